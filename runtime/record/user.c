// The functions behind tare/tare.h and tare/tare_fortran.h.
#define TARE_ENABLED
#include "record/events.h"
#include "record/map.h"
#include "record/run.h"
#include "record/slots.h"
#include "record/stack.h"
#include "tare/tare.h"

#include <errno.h>
#include <string.h>

enum action { BEGIN, END, VALUE, PARAMETER, PAUSE, RESUME };

struct request {
    enum action action;
    const char *name;
    size_t length;
    const char *file;
    size_t file_length; // for Fortran's; 0 if it ends in a zero
    int line;
    double value;
    struct tare_stack stack;
};

static bool begin(struct tare_visit *visit, uint32_t region, const struct tare_stack *stack) {
    struct tare_path callers;
    callers.length = 0;
    tare_record_dead_frames(visit, stack->stack_pointer);
    if (visit->thread->has_counted)
        tare_find_callers(visit->thread, *stack, TARE_NONE, &callers);
    return tare_record_enter(visit,
                             (struct tare_frame){.key = stack->stack_pointer,
                                                 .floor = stack->stack_pointer + 1,
                                                 .region = region,
                                                 .kind = TARE_FRAME_NAMED},
                             &callers);
}

static bool end(struct tare_visit *visit, uint32_t region) {
    struct tare_thread *thread = visit->thread;
    if (!tare_frame_is_open_above(thread->top, region)) {
        tare_count_incident(TARE_UNMATCHED_ENDS, !tare_paused);
        return false;
    }
    while (thread->top->region != region)
        tare_record_abandoned(visit);
    tare_record_leave(visit);
    return true;
}

static void note_value(struct tare_visit *visit, enum tare_code code, uint32_t name, double value) {
    uint32_t payload[3] = {name};
    memcpy(payload + 1, &value, sizeof value);
    tare_record_note(visit, code, payload, sizeof payload);
}

static void set_paused(struct tare_visit *visit, bool paused) {
    sigset_t signals;
    tare_lock(&signals);
    tare_slots_pause(paused);
    tare_unlock(&signals);
    tare_record_note(visit, paused ? TARE_CODE_PAUSE : TARE_CODE_RESUME, NULL, 0);
}

static const char *file_of(struct tare_thread *thread, const struct request *request) {
    if (!request->file_length)
        return request->file ? request->file : "";
    const size_t length =
        request->file_length < sizeof thread->path ? request->file_length : sizeof thread->path - 1;
    thread->path[length] = '\0';
    return memcpy(thread->path, request->file, length);
}

// Returns whether the visit ended with an enter or a leave.
static bool perform(struct tare_visit *visit, const struct request *request) {
    if (request->action >= PAUSE) {
        if (tare_paused != (request->action == PAUSE))
            set_paused(visit, request->action == PAUSE);
        return false;
    }
    if (!request->name || (tare_paused && (request->action == BEGIN || request->action == VALUE)))
        return false;
    const uint32_t region = tare_define_region(request->name, request->length,
                                               file_of(visit->thread, request), (uint32_t)request->line,
                                               request->action <= END ? TARE_REGION_USER : TARE_REGION_NAME);
    if (region == TARE_NONE)
        return false;
    if (request->action <= END)
        return request->action == BEGIN ? begin(visit, region, &request->stack) : end(visit, region);
    note_value(visit, request->action == VALUE ? TARE_CODE_VALUE : TARE_CODE_PARAMETER, region,
               request->value);
    return false;
}

static void serve_in_visit(void *request) {
    const int saved_errno = errno;
    struct tare_thread *thread = tare_thread();
    if (thread && thread->recording && thread->busy) {
        tare_count_incident(TARE_REENTERED, 1);
    } else if (thread && thread->recording) {
        struct tare_visit visit;
        tare_visit_begin(&visit, thread);
        if (perform(&visit, request))
            tare_visit_close(&visit);
        else
            tare_visit_end(&visit);
    }
    errno = saved_errno;
}

__attribute__((always_inline)) static inline void serve(struct request request) {
    tare_with_room(serve_in_visit, &request);
}

static size_t c_length(const char *name) {
    return name ? strlen(name) : 0;
}

void tare_region_begin(const char *name, const char *file, int line) {
    serve((struct request){BEGIN, name, c_length(name), file, 0, line, 0, TARE_CALLER_STACK()});
}

void tare_region_end(const char *name) {
    serve((struct request){.action = END, .name = name, .length = c_length(name)});
}

void tare_value(const char *name, double value) {
    serve((struct request){.action = VALUE, .name = name, .length = c_length(name), .value = value});
}

void tare_parameter(const char *name, double value) {
    serve((struct request){.action = PARAMETER, .name = name, .length = c_length(name), .value = value});
}

void tare_pause(void) {
    serve((struct request){.action = PAUSE});
}

void tare_resume(void) {
    serve((struct request){.action = RESUME});
}

int tare_is_paused(void) {
    return tare_paused;
}

const char *tare_keep(const char *name) {
    static struct tare_map copies;
    static struct tare_arena arena;
    const size_t length = c_length(name);
    const uint64_t key = tare_hash(0, name, length);
    char *copy = (char *)tare_map_get(&copies, key);
    if (copy || !name || tare_locked)
        return name ? copy : NULL;
    sigset_t signals;
    tare_lock(&signals);
    if ((copy = tare_arena_take(&arena, length + 1)))
        tare_map_put(&copies, key, (uintptr_t)memcpy(copy, name, length + 1));
    tare_unlock(&signals);
    return copy;
}

// Fortran passes the lengths of strings last, and pads strings with blanks.
static size_t trimmed(const char *name, size_t length) {
    while (length && name[length - 1] == ' ')
        length--;
    return length;
}

TARE_EXPORT void tare_begin_(const char *name, const char *file, const int *line, size_t length,
                             size_t file_length) {
    serve((struct request){BEGIN, name, trimmed(name, length), file, file_length, *line, 0,
                           TARE_CALLER_STACK()});
}

TARE_EXPORT void tare_end_(const char *name, size_t length) {
    serve((struct request){.action = END, .name = name, .length = trimmed(name, length)});
}

TARE_EXPORT void tare_value_(const char *name, const double *value, size_t length) {
    serve((struct request){.action = VALUE, .name = name, .length = trimmed(name, length), .value = *value});
}

TARE_EXPORT void tare_parameter_(const char *name, const double *value, size_t length) {
    serve((struct request){
        .action = PARAMETER, .name = name, .length = trimmed(name, length), .value = *value});
}

TARE_EXPORT void tare_pause_(void) __attribute__((alias("tare_pause")));
TARE_EXPORT void tare_resume_(void) __attribute__((alias("tare_resume")));
