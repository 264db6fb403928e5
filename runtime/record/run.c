#include "record/run.h"
#include "record/clock.h"
#include "record/counters.h"
#include "record/early.h"
#include "record/settings.h"
#include "record/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static struct tare_process_file unrecorded;
struct tare_process_file *tare_process = &unrecorded;

enum { LONGEST_SUFFIX = 128 }; // of a spool file, below the run directory
static char wanted[PATH_MAX - 2 * LONGEST_SUFFIX], directory[PATH_MAX - LONGEST_SUFFIX];
static size_t working_directory_length, wanted_length;
static char spool_place[PATH_MAX - LONGEST_SUFFIX];
static bool tried;
static uint32_t own_rank;
static char folder[PATH_MAX]; // of the spool, when it was made
static char mapping_link[64]; // in /proc, to the file `process` wherever it is now
static bool is_linked;        // the folder is not inside the run directory
static bool is_child, starts_at_birth;
static struct tare_clock_pair birth; // of the process, or of the runtime in it

// In UTC. The C library's functions would fix the program's time zone before it has chosen one.
static void write_date(char *text, size_t size) {
    const long now = time(NULL), second = now % 86400;
    long day = now / 86400, year = 1970, month = 0;
    for (;;) {
        const bool is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        const int lengths[] = {31, 28 + is_leap, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
        if (day < lengths[month])
            break;
        day -= lengths[month];
        month = (month + 1) % 12;
        year += month == 0;
    }
    snprintf(text, size, "%ld%02ld%02ld-%02ld%02ld%02ld", year, month + 1, day + 1, second / 3600,
             second / 60 % 60, second % 60);
}

void tare_run_prepare(void) {
    birth = tare_clock_pair();
    const char *output = tare_settings.text[TARE_OPTION_OUTPUT];
    if ((!output || output[0] != '/') && getcwd(wanted, sizeof wanted - 1)) {
        working_directory_length = strlen(wanted) + 1;
        wanted[working_directory_length - 1] = '/';
    }
    const char *spool = tare_settings.text[TARE_OPTION_SPOOL];
    if (spool && (spool[0] == '/' || getcwd(spool_place, sizeof spool_place)))
        snprintf(spool_place + strlen(spool_place), sizeof spool_place - strlen(spool_place), "%s%s",
                 spool[0] == '/' ? "" : "/", spool);
    char *name = wanted + working_directory_length, date[32];
    const size_t room = sizeof wanted - working_directory_length;
    write_date(date, sizeof date);
    if (output)
        snprintf(name, room, "%s", output);
    else
        snprintf(name, room, "tare-%.64s-%s", program_invocation_short_name, date);
    for (size_t end = strlen(wanted); end > 1 && wanted[end - 1] == '/'; end--)
        wanted[end - 1] = '\0';
    // Until the ranks of a job meet, and for good if they never do, each has a run of its own.
    wanted_length = strlen(wanted);
    if (tare_launcher_rank())
        snprintf(wanted + wanted_length, sizeof wanted - wanted_length, output ? "/rank-%lu" : "-rank-%lu",
                 tare_launcher_rank());
}

static void make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

char *tare_run_parent(char *path) {
    snprintf(path, PATH_MAX, "%.*s", (int)wanted_length, wanted);
    make_parents(path);
    *(strrchr(path, '/') ? strrchr(path, '/') : path) = '\0';
    return path;
}

static char *below_run(char *path, const char *name) {
    snprintf(path, PATH_MAX, "%s/%s", directory, name);
    return path;
}

// For the handler of Tare's signal, since sanitizers intercept stpcpy.
static char *append(char *end, const volatile char *text) {
    while ((*end = *text++))
        end++;
    return end;
}

// Returns the end of the folder's path. Someone may have renamed the run, and given its old name to another.
static char *find_folder(char *path) {
    long length =
        tare_system_call(SYS_readlinkat, AT_FDCWD, (long)mapping_link, (long)path, PATH_MAX - LONGEST_SUFFIX);
    while (length > 0 && path[length - 1] != '/')
        length--;
    return length > 0 ? path + length - 1 : append(path, folder);
}

// Without snprintf, which takes kilobytes of stack.
char *tare_spool_path(char *path, const char *name, uint32_t number) {
    char *end = append(append(find_folder(path), "/"), name);
    if (number == TARE_NONE)
        return path;
    *end++ = '-';
    for (uint32_t rest = number / 10; rest; rest /= 10)
        end++;
    end[1] = '\0';
    do
        *end-- = (char)('0' + number % 10);
    while (number /= 10);
    return path;
}

static bool holds_results(char *path) {
    static const char *const results[] = {TARE_PROFILE_FILE, "traces.otf2", "traces.def", "traces"};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        if (access(below_run(path, results[i]), F_OK) == 0)
            return true;
    return false;
}

// On other storage if the user asked for that, behind a link.
static bool make_folder(const char *path) {
    static char elsewhere[PATH_MAX];
    if (!*spool_place)
        return mkdir(path, 0777) == 0;
    snprintf(elsewhere, sizeof elsewhere, "%s/tare-spool-XXXXXX", spool_place);
    make_parents(elsewhere);
    is_linked = mkdtemp(elsewhere);
    if (is_linked)
        return symlink(elsewhere, path) == 0;
    tare_say("cannot use TARE_SPOOL=%s: %s; the spool stays in the run directory", spool_place,
             tare_error_text(errno));
    return mkdir(path, 0777) == 0;
}

// Making `spool` is the claim; it fails with EEXIST if the directory belongs to another run.
static bool claim(char *path) {
    if (mkdir(directory, 0777) != 0 && errno == ENOENT) {
        make_parents(directory);
        mkdir(directory, 0777);
    }
    const int cause = errno;
    if (holds_results(path)) {
        errno = EEXIST;
        return false;
    }
    if (mkdir(below_run(path, "spool"), 0777) != 0) {
        errno = errno == ENOENT ? cause : errno;
        return false;
    }
    if (!holds_results(path)) // another run may have finished in between
        return make_folder(below_run(path, "spool/0"));
    rmdir(below_run(path, "spool"));
    errno = EEXIST;
    return false;
}

static bool claim_any(char *path) {
    snprintf(directory, sizeof directory, "%s", wanted);
    // Many runs can start in one second, and counting up from 2 would make that quadratic.
    const unsigned first = tare_settings.text[TARE_OPTION_OUTPUT] ? 2 : (unsigned)getpid();
    for (unsigned attempt = first; !claim(path); attempt++) {
        if (errno != EEXIST || attempt - first > 1000000)
            return false;
        snprintf(directory, sizeof directory, "%s-%u", wanted, attempt);
    }
    return true;
}

static void describe(struct tare_process_file *process) {
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    process->start_date = (uint64_t)date.tv_sec * 1000000000 + (uint64_t)date.tv_nsec;
    process->first = starts_at_birth ? birth : tare_clock_pair();
    process->cycle_clock = tare_has_cycle_clock;
    process->mode = tare_settings.mode;
    process->raw = tare_settings.raw;
    process->pid = (uint32_t)getpid();
    process->counter_count = tare_counter_count;
    memcpy(process->incidents, unrecorded.incidents, sizeof process->incidents); // those from before the run
#ifdef TARE_STATIC
    process->incidents[TARE_NOT_REDIRECTED] = 1;
#endif
    process->incidents[TARE_NO_COUNTERS] = tare_settings.text[TARE_OPTION_COUNTERS] && !tare_counter_count;
    for (uint32_t i = 0; i < tare_counter_count; i++)
        snprintf(process->counters[i], sizeof process->counters[i], "%s", tare_counter_names[i]);
    struct utsname system;
    if (uname(&system) == 0)
        snprintf(process->host, sizeof process->host, "%s", system.nodename);
    if (readlink("/proc/self/exe", process->program, sizeof process->program - 1) < 0)
        snprintf(process->program, sizeof process->program, "%s", program_invocation_name);
    process->command_size =
        (uint32_t)tare_read_start("/proc/self/cmdline", process->command, sizeof process->command - 1);
    if (tare_settings.text[TARE_OPTION_PARAMS])
        snprintf(process->parameters, sizeof process->parameters, "%s",
                 tare_settings.text[TARE_OPTION_PARAMS]);
    if (tare_settings.text[TARE_OPTION_NOTE])
        snprintf(process->note, sizeof process->note, "%s", tare_settings.text[TARE_OPTION_NOTE]);
    process->version = TARE_SPOOL_VERSION;
    memcpy(process->magic, TARE_SPOOL_MAGIC, sizeof process->magic);
}

static void save_long_texts(const struct tare_process_file *process, char *path) {
    const char *parameters = tare_settings.text[TARE_OPTION_PARAMS],
               *note = tare_settings.text[TARE_OPTION_NOTE];
    parameters = parameters ? parameters : "";
    note = note ? note : "";
    if (strlen(parameters) < sizeof process->parameters && strlen(note) < sizeof process->note &&
        process->command_size < sizeof process->command - 1)
        return;
    char *texts = tare_memory(TARE_MOST_TEXTS), *end = texts;
    if (texts) {
        end = stpcpy(stpcpy(texts, parameters) + 1, note) + 1;
        end += tare_read_start("/proc/self/cmdline", end, TARE_MOST_TEXTS - (size_t)(end - texts));
    }
    if (!texts || !tare_write_at(tare_spool_path(path, "texts", TARE_NONE), 0, texts, (size_t)(end - texts)))
        tare_report_loss(TARE_DAMAGED, 1);
    if (texts)
        tare_unmap(texts, TARE_MOST_TEXTS);
}

// The heartbeat misses a process that is killed in its sleep. But when a thread ends, the kernel stores into
// the robust futex that it was about to take, and a first store into a mapping dates the file. The C library
// uses this entry only while it works on a robust mutex; a program that has those goes without.
static void date_birth_and_death(char *path) {
    const uint32_t owner = (uint32_t)gettid();
    struct robust_list_head *head;
    size_t size;
    char *futex = tare_write_at(tare_spool_path(path, "died", TARE_NONE), 0, &owner, sizeof owner)
                      ? tare_map_file(path, 0, sizeof owner, false)
                      : NULL;
    if (futex && tare_write_at(tare_spool_path(path, "born", TARE_NONE), 0, NULL, 0) &&
        syscall(SYS_get_robust_list, 0, &head, &size) == 0 && head)
        head->list_op_pending = (void *)(futex - head->futex_offset);
}

bool tare_run_open(void) {
    static char path[PATH_MAX];
    if (tried || tare_settings.mode == TARE_MODE_OFF)
        return tare_run_is_open();
    tried = true;
    const bool is_claimed = claim_any(path);
    below_run(folder, "spool/0");
    struct tare_process_file *process =
        is_claimed ? tare_map_file(tare_spool_path(path, "process", TARE_NONE), 0, sizeof *process, true)
                   : NULL;
    if (!process) {
        tare_say("cannot create the run %s: %s. Nothing is measured; set TARE_OUTPUT to another place.",
                 tare_run_name(), tare_error_text(errno));
        return false;
    }
    const uintptr_t start = (uintptr_t)process, page = (uintptr_t)getpagesize();
    snprintf(mapping_link, sizeof mapping_link, "/proc/self/map_files/%lx-%lx", start,
             start + (sizeof *process + page - 1) / page * page);
    describe(process);
    tare_process = process;
    save_long_texts(process, path);
    tare_save_early_totals();
    date_birth_and_death(path);
    tare_clock_estimate_rate(process->first);
    tare_run_note_clock();
    return true;
}

bool tare_run_is_open(void) {
    return tare_process != &unrecorded;
}

void tare_run_detach(void) {
    birth = tare_clock_pair();
    unrecorded.incidents[TARE_FORKS] = 0;
    tare_forget_early_totals();
    if (tare_run_is_open()) {
        snprintf(wanted, sizeof wanted, "%s", tare_run_directory());
        tare_unmap(tare_process, sizeof *tare_process);
        tare_process = &unrecorded;
        tried = false;
        *mapping_link = '\0';
    } else if (!is_child) {
        return;
    }
    // Grandchildren go beside the children, so that the path cannot grow without end.
    char *end = is_child ? strrchr(wanted, '/') : wanted + strlen(wanted);
    snprintf(end, sizeof wanted - (size_t)(end - wanted), "/child-%d", getpid());
    is_child = starts_at_birth = true;
    own_rank = 0;
}

void tare_run_start_at_birth(void) {
    starts_at_birth = true;
}

bool tare_output_is_unused(void) {
    return tare_settings.text[TARE_OPTION_OUTPUT] && access(wanted, F_OK) != 0;
}

uint64_t tare_run_birth(void) {
    return starts_at_birth ? birth.ticks : 0;
}

void tare_run_delete(void) {
    static const char *const names[] = {"thread-0", "events-0", "tree-0",  "sums-0", "definitions",
                                        "accounts", "heap",     "streams", "stacks", "samples-0",
                                        "texts",    "born",     "died",    "process"};
    static char path[PATH_MAX];
    char *end = find_folder(path);
    tare_run_directory();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        stpcpy(stpcpy(end, "/"), names[i]);
        unlink(path);
    }
    *end = '\0';
    rmdir(path);
    unlink(below_run(path, "spool/0")); // a link to it
    rmdir(below_run(path, "spool"));
    rmdir(directory);
}

void tare_run_move(const char *shared, size_t name_offset, uint32_t rank) {
    static char from[PATH_MAX], to[PATH_MAX], target[PATH_MAX];
    snprintf(to, sizeof to, "%s/spool/%u", shared, rank);
    snprintf(from, sizeof from, "%s/spool/0", tare_run_directory());
    // From another file system the folder stays where it is, behind a link.
    const ssize_t length = readlink(from, target, sizeof target - 1);
    target[length > 0 ? length : 0] = '\0';
    const bool is_moved = rename(from, to) == 0;
    if (!is_moved && symlink(length > 0 ? target : from, to) != 0) {
        tare_report_loss(TARE_LOST_THREADS, 1);
        return;
    }
    is_linked |= !is_moved;
    snprintf(folder, sizeof folder, "%s", to);
    rmdir(below_run(from, "spool"));
    rmdir(directory);
    snprintf(directory, sizeof directory, "%s", shared);
    working_directory_length = name_offset;
    own_rank = rank;
}

uint32_t tare_run_rank(void) {
    return own_rank;
}

// The name that the user gave stays for as long as it leads to this run.
const char *tare_run_directory(void) {
    static char found[PATH_MAX];
    static atomic_flag looking = ATOMIC_FLAG_INIT;
    if (is_linked || !tare_run_is_open() || atomic_flag_test_and_set(&looking))
        return directory;
    *find_folder(found) = '\0';
    *strrchr(found, '/') = '\0'; // the rank
    *strrchr(found, '/') = '\0'; // "spool"
    struct stat now, named;
    if (stat(found, &now) == 0 &&
        (stat(directory, &named) != 0 || named.st_ino != now.st_ino || named.st_dev != now.st_dev)) {
        snprintf(directory, sizeof directory, "%s", found);
        working_directory_length = 0;
    }
    atomic_flag_clear(&looking);
    return directory;
}

const char *tare_run_name(void) {
    return directory + working_directory_length;
}

// Two copies, so that death halfway leaves a good one.
void tare_run_note_clock(void) {
    static atomic_flag noting = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&noting))
        return;
    const uint32_t other = !tare_process->latest_index;
    tare_process->latest[other] = tare_clock_pair();
    __atomic_store_n(&tare_process->latest_index, other, __ATOMIC_RELEASE);
    atomic_flag_clear(&noting);
}

void tare_report_loss(enum tare_incident incident, uint64_t count) {
    static atomic_flag told = ATOMIC_FLAG_INIT;
    if (tare_process->ended) // MPI_Finalize goes on after the finish has removed the spool
        return;
    tare_count_incident(incident, count);
    if (!atomic_flag_test_and_set(&told))
        tare_say("cannot record all of the run %s: %s. The program goes on, and the report will say what is "
                 "missing; make room or set TARE_OUTPUT to another place.",
                 tare_run_name(), tare_error_text(errno));
}
