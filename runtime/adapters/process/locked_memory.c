// mlockall would count Tare's memory against the program's `ulimit -l`.
#include "record/adapter.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern const char __ehdr_start[] __attribute__((visibility("hidden"))),
    _end[] __attribute__((visibility("hidden")));

struct survey {
    size_t own_count;
    struct tare_address_range own[TARE_MOST_MAPPINGS + 1]; // with the runtime itself
    char maps[1 << 20];
};

static void read_maps(struct survey *survey) {
    const int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    for (ssize_t count; (count = read(file, survey->maps + size, sizeof survey->maps - 1 - size)) > 0;)
        size += (size_t)count;
    close(file);
}

// The first of Tare's ranges that overlaps this one, or an empty one at its end.
static struct tare_address_range first_own_in(const struct survey *survey, struct tare_address_range range) {
    struct tare_address_range first = {range.end, range.end};
    for (const struct tare_address_range *own = survey->own; own < survey->own + survey->own_count; own++)
        if (own->end > range.start && own->start < first.start)
            first = *own;
    return first;
}

// Returns the size of the program's mappings. Like mlockall, this passes over those that cannot be locked.
static size_t walk_programs(const struct survey *survey, bool locks, unsigned flags) {
    size_t total = 0;
    for (char *line = (char *)survey->maps; strchr(line, '\n'); line = strchr(line, '\n') + 1) {
        struct tare_address_range rest = {strtoul(line, &line, 16), 0};
        rest.end = strtoul(line + 1, &line, 16);
        while (rest.start < rest.end) {
            const struct tare_address_range own = first_own_in(survey, rest);
            const size_t size = own.start > rest.start ? own.start - rest.start : 0;
            if (locks)
                mlock2((void *)rest.start, size, flags);
            total += size;
            rest.start = own.end;
        }
    }
    return total;
}

static bool lock_programs_alone(struct survey *survey, int flags) {
    struct rlimit limit;
    read_maps(survey);
    if (!*survey->maps || getrlimit(RLIMIT_MEMLOCK, &limit) != 0 ||
        walk_programs(survey, false, 0) > limit.rlim_cur)
        return false;
    walk_programs(survey, true, flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
    return !(flags & MCL_FUTURE) || mlockall(flags & ~MCL_CURRENT) == 0;
}

static void find_own(struct survey *survey) {
    const uintptr_t page = (uintptr_t)getpagesize();
    survey->own[0] =
        (struct tare_address_range){(uintptr_t)__ehdr_start, ((uintptr_t)_end + page - 1) / page * page};
    survey->own_count = 1 + tare_list_mappings(survey->own + 1);
}

static int watch_mlockall(int flags) {
    const int saved_errno = errno;
    struct survey *survey = flags & MCL_CURRENT ? tare_memory(sizeof *survey) : NULL;
    if (!survey)
        return mlockall(flags);
    find_own(survey);
    int cause = mlockall(flags) == 0 ? 0 : errno;
    for (size_t i = 0; !cause && i < survey->own_count; i++)
        munlock((void *)survey->own[i].start, survey->own[i].end - survey->own[i].start);
    if (cause == ENOMEM && lock_programs_alone(survey, flags))
        cause = 0;
    tare_unmap(survey, sizeof *survey);
    errno = cause ? cause : saved_errno;
    return cause ? -1 : 0;
}

__attribute__((constructor(102))) static void start(void) {
    static const struct tare_binding bindings[] = {TARE_BINDING("mlockall", watch_mlockall)};
    if (tare_is_measuring())
        tare_bind_library(LIBC_SO, bindings, 1, TARE_IN_PROGRAM);
}
