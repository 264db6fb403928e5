// What an adapter uses to translate a programming model into regions and operations. Adapters that need a
// library, such as MPI's, are modules that the runtime loads only into programs that have it.
// All of these keep errno. What accounts.h, map.h and system.h declare is only for adapters inside the
// runtime.
#pragma once

#include "record/accounts.h"
#include "record/binding.h"
#include "record/device.h"
#include "record/lifetime.h"
#include "record/map.h"
#include "record/system.h"
#include "spool/format.h"
#include "spool/operation.h"

#include <otf2/OTF2_Definitions.h>
#include <otf2/OTF2_Events.h>

// A call of the model, or one of its constructs. It is defined as a region when it is first used.
struct tare_call {
    const char *name, *file;
    uint32_t line, kind;
    _Atomic uint32_t region; // plus 1
    struct tare_module *_Atomic counter;
    bool may_be_summed;          // between windows (record/windows.h)
    _Atomic uint8_t rare_starts; // of a parallel region
};

#define TARE_CALL_OF_CLASS(name_, file_, kind_, role, class_, ...)                                           \
    {.name = (name_),                                                                                        \
     .file = (file_),                                                                                        \
     .kind = TARE_REGION_##kind_ | OTF2_REGION_ROLE_##role << 8 | (class_) << 16,                            \
     __VA_ARGS__}
#define TARE_CALL(name, file, kind, role) TARE_CALL_OF_CLASS(name, file, kind, role, TARE_CLASS_UNSET)

#pragma GCC visibility push(default)

// Whether this process is to be measured; an adapter that is told no binds nothing.
bool tare_is_measuring(void);
// Whether the calling thread's events are being recorded now. Starts neither the thread's record nor the run.
bool tare_is_recording(void);

// The same, but also while recording is paused: for operations whose partners are recorded in any case.
bool tare_may_operate(void);
// Starts the calling thread's record, and the run, if they have not started. The number may be TARE_NONE.
void tare_start_thread(uint32_t reserved_number);
// Threads are numbered as they are created, since they may start in any order. Give the number back if the
// creation fails.
uint32_t tare_reserve_thread(void);
void tare_give_back_thread(uint32_t number);
// As the kernel numbers threads; 0 if the thread has no record.
int tare_thread_id(void);

// Returns a token, or 0 if the call is not recorded; then neither must its operations be.
// The frame dies with its caller's, as a function's does.
uintptr_t tare_call_enter(struct tare_call *call);
// For a call that began at an earlier tare_call_time().
uintptr_t tare_call_enter_since(struct tare_call *call, uint64_t time);
// For a callback that returns while the construct goes on. `stamped` says that the clock has just been read.
uintptr_t tare_construct_enter(struct tare_call *call, bool stamped);
void tare_call_leave(uintptr_t token, bool stamped);
uint64_t tare_call_time(void);

// Such a call has only its time and its traffic recorded. Its messages and collectives must still be told,
// but no other operation need be.
static inline bool tare_is_summed(uintptr_t token) {
    return (intptr_t)token < 0;
}
// The threads of a team must all sum a construct up, or none. So one of them asks, for a parallel region or,
// with NULL, for what follows a barrier.
bool tare_should_team_sum(struct tare_call *parallel);
uintptr_t tare_construct_sum(struct tare_call *call, bool stamped);
// As tare_stamp, before summed constructs and their callers. So many callbacks have cost time without an
// event.
void tare_stamp_sums(unsigned callbacks);
// All ranks call this at the same moment, as nearly as they can.
void tare_align_windows(void);
// An adapter sets this if several threads may send or receive at once.
extern bool tare_messages_are_concurrent;

// Nothing can be dated earlier than this.
uint64_t tare_last_event_time(void);
// For up to half an hour.
uint64_t tare_ticks_in(uint64_t nanoseconds);

// The flags and traps of floating point are the program's. Code that cannot do without it goes between these.
uint64_t tare_save_float_state(void);
void tare_restore_float_state(uint64_t saved);

// Reads the clock, for the operations that follow. With a time, takes that instead, if no event is later.
void tare_stamp_at(uint64_t time);
static inline void tare_stamp(void) {
    tare_stamp_at(0);
}
void tare_operate_in_parts(uint64_t what, uint64_t whom, uint64_t bytes, uint64_t received, uint64_t id,
                           bool now);
// At the time of the last enter or stamp.
static inline void tare_operate(const struct tare_operation *operation) {
    tare_operate_in_parts(TARE_PARTS_OF(*operation), false);
}
// A stamp and an operation in one.
static inline void tare_operate_now(const struct tare_operation *operation) {
    tare_operate_in_parts(TARE_PARTS_OF(*operation), true);
}

bool tare_times_every_call(void);
// For calls that are cheap and may be very frequent. False if this one is only to be counted, which is then
// done.
bool tare_call_is_worth_timing(struct tare_call *call);
// After that has said no: true if the budget allows timing the call after all, with this many events.
bool tare_call_is_affordable(struct tare_call *call, unsigned events);
// Counts a call that is not timed.
void tare_call_count(struct tare_call *call);
// Tells the profile that such calls were made under the present call path, and what they took. `time` is as
// for tare_stamp_at.
void tare_call_estimate(struct tare_call *call, uint64_t calls, uint64_t ticks, uint64_t time);
// Spends events of the default mode's budget. False if there are none left.
bool tare_may_spend(unsigned events);

// The time between these two is Tare's own and is removed.
void tare_own_work_begin(void);
void tare_own_work_end(void);

// The innermost open regions of the program's, outermost first, and the way to continue under them on another
// thread. The token closes them again.
uint32_t tare_open_regions(uint32_t *regions, uint32_t room);
uintptr_t tare_continue_under(const uint32_t *regions, uint32_t count);
void tare_discontinue(uintptr_t token);

// Returns the scope's number. The entry's range count says how many ranges there are.
uint32_t tare_define_scope(const struct tare_scope_entry *entry, const struct tare_range *ranges,
                           const char *name);
// Says that the calling thread is this member of a team.
void tare_define_member(uint32_t scope, uint32_t index);
// Has the thread end with this operation.
void tare_operate_at_thread_end(const struct tare_operation *operation);

// A job is several processes that share a run.
struct tare_job_place {
    char directory[4096]; // empty if there is no run
    uint32_t name_offset;
    double ticks_per_second;
};

// On rank 0: the run that all will share.
void tare_job_found(struct tare_job_place *place, uint32_t size, uint32_t paradigm);
// On the others: moves this process's spool there.
void tare_job_join(const struct tare_job_place *place, uint32_t rank, uint32_t size, uint32_t paradigm);
// For the clock's matches, and to tell whether two processes of a host share a clock.
struct tare_process_file *tare_job_process(void);
// Makes the directory that the run would be made in.
const char *tare_job_parent_directory(char path[4096]);
// Brings the spool up to date, for the replay inside MPI_Finalize. Returns the run directory, or NULL if
// recording has ended.
const char *tare_job_settle(void);
// If an adapter sets this, it is called for that, to write the work that devices have done.
extern void (*tare_flush_devices)(void);
// Calls `work` on a stack of Tare's, if the program's is short.
void tare_job_with_room(void (*work)(void *unused));
// After MPI_Finalize. From then on _exit is a regular end too.
void tare_job_leave(void);

// Has the report say that something was not measured, also if the run has yet to start.
void tare_note_incident(enum tare_incident incident, uint64_t count);
// The same for the kinds that count processes.
void tare_note_gap(enum tare_incident incident);

// Says which library makes the regions of a kind, by any address of its code.
void tare_note_library(uint32_t kind, const void *address);

// Messages come from rank 0 alone, and from a rank that has called this.
void tare_speak_for_job(void);
__attribute__((format(printf, 1, 2))) void tare_adapter_say(const char *format, ...);

#pragma GCC visibility pop
