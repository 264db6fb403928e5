#include "adapters/io/descriptors.h"
#include "adapters/io/files.h"
#include "record/adapter.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

// A descriptor can be closed and used again where no wrapper sees it. So the kernel is asked whether it is
// still the same file: at each of its first uses, and then as often as costs a busy program about 1%.
enum { CHECKED_USES = 16, CHECK_NANOSECONDS = 50000 };
enum { PART_SIZE = 1024, PARTS = 1024 }; // the kernel's usual limit on descriptors

struct descriptor {
    struct tare_file *_Atomic file; // NULL if unknown
    _Atomic uint64_t identity, next_check, checks;
};

#define NO_FILE ((struct tare_file *)&tare_files_process)
#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

int tare_files_process;
static struct descriptor first_part[PART_SIZE], *_Atomic later_parts[PARTS];

static void note_process(void) {
    tare_files_process = getpid();
}

void tare_descriptors_prepare(void) {
    note_process();
    tare_when_forked(note_process);
}

static struct descriptor *entry_of(int descriptor) {
    const unsigned number = (unsigned)descriptor;
    if (number < PART_SIZE)
        return &first_part[number];
    struct descriptor *part = number / PART_SIZE < PARTS ? later_parts[number / PART_SIZE] : NULL;
    return part ? &part[number % PART_SIZE] : NULL;
}

static struct descriptor *make_entry(int descriptor) {
    if (!entry_of(descriptor) && (unsigned)descriptor / PART_SIZE < PARTS) {
        const int saved_errno = errno;
        sigset_t signals;
        tare_lock(&signals);
        if (!entry_of(descriptor))
            later_parts[descriptor / PART_SIZE] = tare_memory(sizeof first_part);
        tare_unlock(&signals);
        errno = saved_errno;
    }
    return entry_of(descriptor);
}

static bool may_change(void) {
    return !tare_locked && getpid() == tare_files_process;
}

struct tare_file *tare_descriptor_opened(int descriptor, const char *name) {
    if (descriptor < 0 || !may_change())
        return NULL;
    const int saved_errno = errno;
    struct stat status;
    const bool is_open = fstat(descriptor, &status) == 0;
    struct tare_file *file = is_open && !tare_job_process()->ended
                                 ? tare_identify_file(descriptor, &status, name ? name : "")
                                 : NULL;
    struct descriptor *entry = is_open ? make_entry(descriptor) : entry_of(descriptor);
    if (entry) {
        SET(entry->identity, file ? tare_identity_of(&status) : 0);
        SET(entry->next_check, 0);
        SET(entry->checks, 0);
        entry->file = file ? file : is_open ? NO_FILE : NULL;
    }
    errno = saved_errno;
    return file;
}

__attribute__((noinline)) static struct tare_file *check(struct descriptor *entry, int descriptor,
                                                         struct tare_file *file) {
    const int saved_errno = errno;
    struct stat status;
    const bool is_same = fstat(descriptor, &status) == 0 && tare_identity_of(&status) == GET(entry->identity);
    errno = saved_errno;
    if (!is_same)
        return NULL;
    if (GET(entry->checks) < CHECKED_USES)
        SET(entry->checks, GET(entry->checks) + 1);
    else
        SET(entry->next_check, tare_call_time() + tare_ticks_in(CHECK_NANOSECONDS));
    return file;
}

static struct tare_file *look_up(int descriptor, bool is_programs) {
    struct descriptor *entry = entry_of(descriptor);
    struct tare_file *file = entry ? entry->file : NULL;
    if (file == NO_FILE)
        return NULL;
    if (file && (tare_call_time() < GET(entry->next_check) || check(entry, descriptor, file)))
        return file;
    return is_programs ? tare_descriptor_opened(descriptor, NULL) : NULL;
}

struct tare_file *tare_file_at(int descriptor) {
    return look_up(descriptor, true);
}

struct tare_file *tare_known_file_at(int descriptor) {
    return look_up(descriptor, false);
}

// It is always safe to forget that a descriptor is no file.
static struct tare_file *forget(struct descriptor *entry) {
    struct tare_file *file = entry ? entry->file : NULL;
    if (!file || (file != NO_FILE && !may_change()))
        return NULL;
    entry->file = NULL;
    return file == NO_FILE ? NULL : file;
}

struct tare_file *tare_descriptor_closing(int descriptor) {
    return forget(entry_of(descriptor));
}

void tare_descriptors_closing(unsigned first, unsigned last) {
    for (unsigned number = first; number <= last && number < PARTS * PART_SIZE; number++)
        if (entry_of((int)number))
            forget(entry_of((int)number));
        else
            number |= PART_SIZE - 1;
}

int tare_descriptor_is_no_file(int made) {
    struct descriptor *entry = entry_of(made);
    forget(entry);
    if (entry && !entry->file)
        entry->file = NO_FILE;
    return made;
}

int tare_descriptor_copied(int descriptor, int made) {
    if (made < 0 || made == descriptor)
        return made;
    forget(entry_of(made));
    const struct descriptor *source = entry_of(descriptor);
    struct tare_file *file = source ? source->file : NULL;
    struct descriptor *copy = file && file != NO_FILE && may_change() ? make_entry(made) : NULL;
    if (copy) {
        SET(copy->identity, GET(source->identity));
        SET(copy->next_check, 0);
        SET(copy->checks, 0);
        copy->file = file;
    }
    return made;
}
