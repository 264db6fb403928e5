// Each scene looks at something that belongs to the program, after work that makes Tare count, sample and
// write. It must print the same with Tare as without. The first argument picks one.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <tare/tare.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum { CALLS = 300000, MOST_THREADS = 10000 };

static volatile long sink;
static char **words;

APART static void tiny(void) {
    __asm__ volatile("");
}

APART static void work(void) {
    for (int i = 0; i < CALLS; i++)
        tiny();
}

APART static void steps(const char *name, long count) {
    for (long i = 0; i < count; i++) {
        TARE_BEGIN(name);
        TARE_END(name);
    }
}

// Long enough for several samples.
APART static void spin(void) {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 25; clock() < end;)
        for (int i = 0; i < 20000; i++)
            __asm__ volatile("");
}

static pthread_t start(void *(*routine)(void *), size_t stack_size) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    if (pthread_create(&thread, &attributes, routine, NULL) != 0)
        exit(puts("no thread"));
    return thread;
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = -2;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void floats(void) {
    static const double values[] = {0.1, 1e308, 1e308, 1e-300};
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    work();
    spin();
    for (int i = 0; i < 20000; i++)
        TARE_VALUE("value", values[i % 4]);
    fedisableexcept(FE_ALL_EXCEPT);
    printf("%d\n", fetestexcept(FE_ALL_EXCEPT));
}

static void library_state(void) {
    work();
    spin();
    const size_t allocated = mallinfo2().uordblks;
    struct tm noon;
    setenv("TZ", "XYZ-7", 1);
    localtime_r(&(time_t){12 * 3600}, &noon);
    printf("%zu %d %d %ld %s\n", allocated, noon.tm_hour, rand(), lrand48(), setlocale(LC_ALL, NULL));
}

static void one_thread(void) {
    work();
    spin();
    const int threads = count_entries("/proc/self/task");
    printf("%d %d\n", threads, unshare(CLONE_NEWUSER) == 0 ? 0 : errno);
    fflush(stdout);
    syscall(SYS_exit, 0);
}

static void *spin_until_told(void *unused) {
    work();
    while (!sink)
        spin();
    return unused;
}

// Every thread must take part, and the C library tells them by the signal that Tare uses too.
static void identity(void) {
    work();
    const pthread_t thread = start(spin_until_told, 0);
    spin();
    for (int i = 0; i < 200; i++)
        if (setgid(getgid()) != 0)
            perror("setgid");
    sink = 1;
    printf("%d\n", pthread_join(thread, NULL));
}

static void naps(void) {
    int interrupted = 0;
    work();
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
        interrupted += (usleep(1) != 0) + (poll(NULL, 0, 0) != 0);
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    spin();
    printf("%d %d\n", interrupted, sigtimedwait(&all, NULL, &(struct timespec){0}));
}

static void signal_stacks(void) {
    enum { SIZE = 2048 }; // too small for a signal on most processors
    static char area[3][SIZE];
    stack_t old;
    work();
    sigaltstack(&(stack_t){.ss_sp = area[1], .ss_size = SIZE}, &old);
    spin();
    printf("%d %d\n", old.ss_flags, memcmp(area[0], area[2], SIZE));
}

// Leaves `spare` bytes of the stack that ends at `bottom`.
APART static void work_near(const char *bottom, size_t spare) {
    volatile char *filling = __builtin_alloca((size_t)((char *)__builtin_frame_address(0) - bottom) - spare);
    filling[0] = 1;
    for (int i = 0; i < 100 * CALLS; i++)
        tiny();
    steps("step", 20000);
}

static void *fill_own_stack(void *unused) {
    pthread_attr_t attributes;
    void *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &bottom, &size);
    work_near(bottom, 640);
    return unused;
}

static char *fiber_stack;

static void fill_fiber(void) {
    work_near(fiber_stack, 640);
}

static void stacks(void) {
    pthread_join(start(fill_own_stack, 16384), NULL);
    pthread_join(start(fill_own_stack, 1 << 20), NULL);
    static ucontext_t fiber, caller;
    fiber_stack = (char *)mmap(NULL, 12288, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 4096;
    mprotect(fiber_stack, 8192, PROT_READ | PROT_WRITE);
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = fiber_stack, .ss_size = 8192};
    fiber.uc_link = &caller;
    makecontext(&fiber, fill_fiber, 0);
    printf("%d\n", swapcontext(&caller, &fiber));
}

APART static long descend(long depth) {
    return depth ? descend(depth - 1) + sink : 0;
}

static void *recurse(void *unused) {
    printf("%ld\n", descend(1000));
    return unused;
}

static void recursion(void) {
    pthread_join(start(recurse, 32768), NULL);
}

static pthread_barrier_t barrier;

static void *meet(void *unused) {
    tiny();
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

// While all of them live, the program still gets memory and descriptors.
static void crowd(void) {
    static pthread_t threads[MOST_THREADS];
    const int count = atoi(words[2]);
    pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
    for (int i = 0; i < count; i++)
        threads[i] = start(meet, 65536);
    pthread_barrier_wait(&barrier);
    int opened = 0;
    while (opened < 700 && open("/dev/null", O_RDONLY) >= 0)
        opened++;
    printf("%d %d\n", opened, malloc(600 << 20) != NULL);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *work_and_meet(void *unused) {
    for (int i = 0; i < 20000; i++)
        tiny();
    return meet(unused);
}

// The user's timers and queued signals share one limit.
static void timers(void) {
    setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){200, 200});
    enum { THREADS = 250 };
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        threads[i] = start(work_and_meet, 65536);
    pthread_barrier_wait(&barrier);
    printf("%d\n", timer_create(CLOCK_MONOTONIC, NULL, &(timer_t){0}));
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void locked_memory(void) {
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20});
    const int locked = mlockall(MCL_FUTURE);
    work();
    spin();
    steps("step", 20000);
    printf("%d %d\n", locked, malloc(7 << 20) != NULL);
}

static long kilobytes_of(const char *key) {
    char status[4096] = "";
    return read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0
               ? atol(strstr(status, key) + strlen(key))
               : 0;
}

// With its code it has under 7 MB to lock.
static void all_memory(void) {
    work();
    sink = (long)malloc(2 << 20);
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){(rlim_t)atol(words[2]) << 20, (rlim_t)atol(words[2]) << 20});
    const int result = mlockall(MCL_CURRENT | MCL_FUTURE);
    steps("step", 20000);
    const long locked = kilobytes_of("VmLck:");
    printf("%d %d\n", result, locked > 5500 && locked < 8000);
}

static void *in_shortage(void *unused) {
    steps("thread", 20000);
    return unused;
}

static void no_descriptors(void) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32});
    while (dup(0) >= 0)
        continue;
    steps("during", 20000);
    pthread_join(start(in_shortage, 0), NULL);
    puts("still full at exit");
}

static void no_space(void) {
    static char block[4096];
    const int file = open("filling", O_WRONLY | O_CREAT, 0600);
    while (write(file, block, sizeof block) > 0)
        continue;
    steps("during", 20000);
    printf("%d\n", ftruncate(file, 0));
    steps("after", 20000);
}

static void results(void) {
    static char block[1 << 20];
    steps("step", 1000000);
    FILE *file = fopen("result", "w");
    int written = 0;
    for (int i = 0; i < 12; i++)
        written += (int)fwrite(block, sizeof block, 1, file);
    printf("%d %d\n", written, fclose(file));
}

static void renamed(void) {
    steps("before", 20000);
    if (rename(words[2], words[3]) != 0 || mkdir(words[2], 0777) != 0)
        perror("rename");
    steps("after", 20000);
    pthread_join(start(in_shortage, 0), NULL);
}

APART static void in_child(void) {
    work();
    for (int i = 0; i < 77; i++)
        sink++;
}

static int cloned(void *unused) {
    in_child();
    return unused != NULL;
}

static void print_child(void) {
    int status = -1;
    wait(&status);
    printf("%d\n", status);
    fflush(stdout);
}

static void forks(void) {
    static char stack[1 << 18];
    work();
    spin();
    if (_Fork() == 0)
        _exit(cloned(NULL));
    print_child();
    clone(cloned, stack + sizeof stack, SIGCHLD, NULL);
    print_child();
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
        _exit(cloned(NULL));
    print_child();
    work();
}

// No function of the C library has a part in this fork.
static void bare_fork(void) {
    work();
    long child = SYS_clone;
#ifdef __x86_64__
    __asm__ volatile("syscall" : "+a"(child) : "D"(SIGCHLD), "S"(0) : "rcx", "r11", "memory");
#else
    child = fork();
#endif
    if (child == 0)
        exit(cloned(NULL));
    print_child();
    work();
}

APART static void launch(void) {
    close(open("log", O_WRONLY | O_CREAT, 0600));
    execlp("no such program", "", NULL);
    execlp("true", "true", NULL);
    _exit(1);
}

static void launches(void) {
    for (int i = 0; i < 20; i++) {
        if (fork() == 0)
            i % 2 ? launch() : (void)execl("/bin/true", "true", NULL);
        print_child();
    }
}

static void replaced(void) {
    work();
    execl("/no/such/program", "", NULL);
    work();
    execle("/bin/sh", "sh", "-c", "echo $WORD $0", "two", NULL, (char *[]){"WORD=one", NULL});
}

static void *impatient(void *unused) {
    while (!sink)
        usleep(1000);
    usleep(60000);
    _exit(9);
    return unused;
}

static void deadlines(void) {
    start(impatient, 0);
    steps("step", 3000000);
    sink = 1;
    ualarm(60000, 0);
}

int main(int count, char **arguments) {
#define SCENE(name) {#name, name}
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {SCENE(floats),    SCENE(library_state), SCENE(one_thread),     SCENE(identity),
                  SCENE(naps),      SCENE(signal_stacks), SCENE(stacks),         SCENE(recursion),
                  SCENE(crowd),     SCENE(locked_memory), SCENE(no_descriptors), SCENE(no_space),
                  SCENE(results),   SCENE(renamed),       SCENE(forks),          SCENE(bare_fork),
                  SCENE(launches),  SCENE(replaced),      SCENE(deadlines),      SCENE(timers),
                  SCENE(all_memory)};
    words = arguments;
    for (size_t i = 0; count > 1 && i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(arguments[1], scenes[i].name) == 0)
            return scenes[i].play(), 0;
    return 2;
}
