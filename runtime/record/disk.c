#include "record/disk.h"
#include "record/counters.h"
#include "record/run.h"
#include "record/settings.h"

#include <sys/vfs.h>

enum { FIRST_LOOK = 65536, LOOKS = 16 }; // at the disk, on the way to its limit

static _Atomic uint64_t archive_bytes, spool_bytes, next_look;
static _Atomic bool is_disk_short;

// Tare's share of what would be free without it: a quarter, or three for a user who has set the limit.
static uint64_t allowance(const char *path, uint64_t taken) {
    struct statfs disk;
    if (statfs(path, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX;
    const uint64_t quarter = (disk.f_bavail * (uint64_t)disk.f_bsize + taken) / 4;
    return tare_settings.text[TARE_OPTION_TRACE_LIMIT] ? 3 * quarter : quarter;
}

// The finish writes the archive while the spool is still there. The other ranks are taken to need as much.
static void look_at_disk(struct tare_thread *thread) {
    const uint64_t ranks = tare_process->job_size ? tare_process->job_size : 1;
    const char *spool = tare_spool_path(thread->path, "process", TARE_NONE);
    uint64_t needed = archive_bytes + spool_bytes, allowed = allowance(spool, ranks * spool_bytes) / ranks;
    if (tare_settings.text[TARE_OPTION_SPOOL]) {
        const uint64_t for_spool = allowance(spool, spool_bytes);
        const uint64_t for_archive = allowance(tare_run_directory(), 0) / ranks;
        const bool spool_is_tighter =
            (__uint128_t)spool_bytes * for_archive > (__uint128_t)archive_bytes * for_spool;
        needed = spool_is_tighter ? spool_bytes : archive_bytes;
        allowed = spool_is_tighter ? for_spool : for_archive;
    }
    is_disk_short = needed > allowed;
    // The program may be filling the disk too.
    const uint64_t step = allowed / LOOKS < archive_bytes ? allowed / LOOKS : archive_bytes;
    next_look = archive_bytes + spool_bytes + (is_disk_short ? 0 : step);
}

// An enter or leave takes 12 bytes of OTF2 with its timestamp, and each counter up to 10 more.
bool tare_trace_is_over_limit(struct tare_thread *thread) {
    if (thread->tree_state || !thread->recording || thread->backlog)
        return false;
    const uint64_t words = thread->file->written,
                   events = words - thread->other_words + thread->untimed_events;
    const uint64_t bytes = events * (tare_counter_count ? 17 + 10 * tare_counter_count : 12);
    archive_bytes += bytes - thread->archive_bytes;
    spool_bytes += (words - thread->spool_words) * sizeof *thread->ring;
    thread->archive_bytes = bytes;
    thread->spool_words = words;
    if (archive_bytes + spool_bytes > FIRST_LOOK + next_look)
        look_at_disk(thread);
    return is_disk_short || archive_bytes > tare_settings.trace_limit;
}

void tare_forget_trace_size(void) {
    archive_bytes = spool_bytes = next_look = 0;
    is_disk_short = false;
}
