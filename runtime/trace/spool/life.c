// Whether a process is still running, and until when it was.
#include "trace/spool/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// Lustre and NFS can be mounted so that a lock is unknown on other hosts.
static bool hides_locks(int descriptor) {
    static const char *const options[] = {"localflock", "local_lock=flock", "local_lock=all", "nolock"};
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    struct stat file, root;
    bool hides = false;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
            hides |= hasmntopt(mount, options[i]) && stat(mount->mnt_dir, &root) == 0 &&
                     fstat(descriptor, &file) == 0 && root.st_dev == file.st_dev;
    if (mounts)
        endmntent(mounts);
    return hides;
}

// Where nothing tells, the process is taken to live: to finish its run would take its spool away.
static bool may_live(int descriptor, const struct tare_process_file *process) {
    const bool is_here = strncmp(process->host, g_get_host_name(), sizeof process->host) == 0;
    if (flock(descriptor, LOCK_SH | LOCK_NB) == 0)
        return !is_here && hides_locks(descriptor);
    return errno == EWOULDBLOCK || !is_here || kill((pid_t)process->pid, 0) == 0 || errno == EPERM;
}

bool tare_spool_is_live(const char *folder) {
    const int descriptor = open(TARE_PATH("%s/process", folder), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct tare_process_file process = {0};
    if (descriptor < 0)
        return false;
    const bool ended = read(descriptor, &process, sizeof process) == sizeof process && process.ended;
    const bool lives = !ended && may_live(descriptor, &process);
    close(descriptor);
    return lives;
}

// In seconds, from two dates of files (record/run.c). A copy that did not keep them gives next to nothing.
static double lifetime(const char *folder) {
    struct stat first, last;
    if (stat(TARE_PATH("%s/born", folder), &first) != 0 || stat(TARE_PATH("%s/died", folder), &last) != 0)
        return 0;
    const double precision = first.st_mtim.tv_nsec || last.st_mtim.tv_nsec ? 0.01 : 1;
    return difftime(last.st_mtime, first.st_mtime) +
           1e-9 * (double)(last.st_mtim.tv_nsec - first.st_mtim.tv_nsec) - precision;
}

// The heartbeat stops while all threads sleep. The time of day is the one clock that other hosts have too.
uint64_t tare_spool_last_alive(const struct tare_spool *spool) {
    const struct tare_process_file *process = &spool->process;
    if (process->ended)
        return 0;
    const double seconds = tare_spool_is_live(spool->folder)
                               ? 1e-6 * (double)g_get_real_time() - 1e-9 * (double)process->start_date
                               : lifetime(spool->folder);
    return MAX(process->alive_ticks,
               process->first.ticks + (uint64_t)CLAMP(seconds * spool->ticks_per_second, 0, 1e18));
}
