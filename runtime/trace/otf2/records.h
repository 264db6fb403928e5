// The fields of each OTF2 record that is an operation, for both the writer and the reader.
// Each is: its type in OTF2, the member of tare_operation, and the sort of definition that it refers to.
#pragma once

#include "spool/format.h"
#include "spool/operation.h"
#include "trace/path.h"

#include <otf2/otf2.h>

// Each sort has its own series of numbers in an archive.
enum tare_sort { TARE_SORT_COMM, TARE_SORT_GROUP, TARE_SORT_WINDOW, TARE_SORT_FILE, TARE_SORT_PLAIN };

static inline enum tare_sort tare_sort_of(enum tare_scope_kind kind) {
    return kind <= TARE_SCOPE_TEAM ? TARE_SORT_COMM : (enum tare_sort)(kind - TARE_SCOPE_TEAM);
}

// What OTF2 leaves out of a record goes into attributes, and what it has no record for into parameters.
enum { TARE_ATTRIBUTE_PARTNER, TARE_ATTRIBUTE_BYTES, TARE_ATTRIBUTE_VALUE, TARE_ATTRIBUTE_TAG };
enum {
    TARE_PARAMETER_COUNTED,
    TARE_PARAMETER_TIMED,
    TARE_PARAMETER_CALLER,
    TARE_PARAMETER_OPERATIONS,
    TARE_PARAMETER_REGIONS = TARE_PARAMETER_OPERATIONS + TARE_OPERATION_END - TARE_LAST_RECORD - 1
};
extern const char *const tare_attribute_names[], *const tare_parameter_names[]; // each ends in NULL

// In Tare's archives each region has strings of its own, one after another: name, linker name and file.
enum { TARE_STRINGS_PER_REGION = 3 };

// A property of Tare's archives. Those without it were written before Tare kept all of OTF2's rules.
#define TARE_FORMAT_PROPERTY "TARE::ARCHIVE_FORMAT"
#define TARE_TASKS_PROPERTY "TARE::INTERLEAVED_TASKS" // true in a copy of another tool's archive

// clang-format off
#define TARE_FIELDS_NOTHING(F)
#define TARE_FIELDS_REQUEST(F) F(uint64_t, id, PLAIN)
#define TARE_FIELDS_COMMUNICATOR(F) F(OTF2_CommRef, scope, COMM)
#define TARE_FIELDS_WINDOW(F) F(OTF2_RmaWinRef, scope, WINDOW)
#define TARE_FIELDS_HANDLE(F) F(OTF2_IoHandleRef, scope, FILE)
#define TARE_FIELDS_MODEL(F) F(OTF2_Paradigm, detail, PLAIN)
#define TARE_FIELDS_PEER(F) F(uint32_t, peer, PLAIN)
#define TARE_FIELDS_BYTES(F) F(uint64_t, bytes, PLAIN)
#define TARE_FIELDS_BOTH_WAYS(F) TARE_FIELDS_BYTES(F) F(uint64_t, received, PLAIN)
#define TARE_FIELDS_MESSAGE(F) TARE_FIELDS_PEER(F) TARE_FIELDS_COMMUNICATOR(F) F(uint32_t, tag, PLAIN) TARE_FIELDS_BYTES(F)
#define TARE_FIELDS_REQUESTED_MESSAGE(F) TARE_FIELDS_MESSAGE(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_COLLECTIVE(F) \
    F(OTF2_CollectiveOp, detail, PLAIN) TARE_FIELDS_COMMUNICATOR(F) TARE_FIELDS_PEER(F) TARE_FIELDS_BOTH_WAYS(F)
#define TARE_FIELDS_REQUESTED_COLLECTIVE(F) TARE_FIELDS_COLLECTIVE(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_WINDOW_COLLECTIVE(F) \
    F(OTF2_CollectiveOp, detail, PLAIN) F(OTF2_RmaSyncLevel, level, PLAIN) TARE_FIELDS_WINDOW(F) TARE_FIELDS_PEER(F) \
    TARE_FIELDS_BOTH_WAYS(F)
#define TARE_FIELDS_GROUP_SYNC(F) F(OTF2_RmaSyncLevel, level, PLAIN) TARE_FIELDS_WINDOW(F) F(OTF2_GroupRef, tag, GROUP)
#define TARE_FIELDS_REMOTE_UNLOCK(F) TARE_FIELDS_WINDOW(F) TARE_FIELDS_PEER(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_REMOTE_LOCK(F) TARE_FIELDS_REMOTE_UNLOCK(F) F(OTF2_LockType, detail, PLAIN)
#define TARE_FIELDS_TRANSFER(F) TARE_FIELDS_WINDOW(F) TARE_FIELDS_PEER(F) TARE_FIELDS_BYTES(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_ATOMIC(F) \
    TARE_FIELDS_WINDOW(F) TARE_FIELDS_PEER(F) F(OTF2_RmaAtomicType, detail, PLAIN) TARE_FIELDS_BOTH_WAYS(F) \
    TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_COMPLETION(F) TARE_FIELDS_WINDOW(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_FORK(F) TARE_FIELDS_MODEL(F) TARE_FIELDS_PEER(F)
#define TARE_FIELDS_LOCK(F) TARE_FIELDS_MODEL(F) TARE_FIELDS_PEER(F) F(uint32_t, tag, PLAIN) // the lock, its turn
#define TARE_FIELDS_TASK(F) TARE_FIELDS_COMMUNICATOR(F) TARE_FIELDS_PEER(F) F(uint32_t, tag, PLAIN)
#define TARE_FIELDS_THREAD(F) TARE_FIELDS_COMMUNICATOR(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_OPEN(F) \
    TARE_FIELDS_HANDLE(F) F(OTF2_IoAccessMode, detail, PLAIN) F(OTF2_IoCreationFlag, tag, PLAIN) \
    F(OTF2_IoStatusFlag, peer, PLAIN)
#define TARE_FIELDS_SEEK(F) \
    TARE_FIELDS_HANDLE(F) F(int64_t, bytes, PLAIN) F(OTF2_IoSeekOption, detail, PLAIN) F(uint64_t, received, PLAIN)
#define TARE_FIELDS_IO_BEGIN(F) \
    TARE_FIELDS_HANDLE(F) F(OTF2_IoOperationMode, detail, PLAIN) F(OTF2_IoOperationFlag, tag, PLAIN) \
    TARE_FIELDS_BYTES(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_IO_ISSUED(F) TARE_FIELDS_HANDLE(F) TARE_FIELDS_REQUEST(F)
#define TARE_FIELDS_IO_COMPLETE(F) TARE_FIELDS_HANDLE(F) TARE_FIELDS_BYTES(F) TARE_FIELDS_REQUEST(F)
// clang-format on

// Before an archive is opened. Each of its open locations takes a descriptor.
void tare_otf2_prepare(void);
// Of libotf2 or of its files, on any thread.
void tare_otf2_note_problem(const char *text);
// The first since the last call, or NULL.
const char *tare_otf2_problem(void);
