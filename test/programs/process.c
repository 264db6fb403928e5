// Things that programs do to their process. The argument picks one.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile long sink, signals;
static sigjmp_buf landing;

APART static void leaf(void) {
    sink++;
}

APART static void in_child(void) {
    sink++;
}

APART static void repeat(long count) {
    for (long i = 0; i < count; i++)
        leaf();
}

APART static void end_here(const char *how) {
    for (int i = 0; i < 100; i++) {
        leaf();
        if (i < 41)
            continue;
        if (strcmp(how, "exit") == 0)
            exit(4);
        if (strcmp(how, "_exit") == 0)
            _exit(4);
        if (strcmp(how, "_exit(0)") == 0)
            _exit(0);
        if (strcmp(how, "abort") == 0)
            abort();
        if (strcmp(how, "thread") == 0)
            pthread_exit(NULL);
        raise(atoi(how));
    }
}

APART static void *end_deeper(void *how) {
    end_here(how);
    sink++;
    return NULL;
}

static void *forever(void *unused) {
    for (;;)
        in_child();
    return unused;
}

static void *briefly(void *unused) {
    repeat(10);
    return unused;
}

static void *thirty_thousand(void *unused) {
    repeat(30000);
    return unused;
}

static pthread_t start(void *(*routine)(void *), void *argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, routine, argument);
    return thread;
}

APART static void in_handler(void) {
    signals++;
}

static void on_timer(int number) {
    (void)number;
    in_handler();
}

static void jump_out(int number) {
    signals++;
    siglongjmp(landing, number);
}

static void set_timer(void (*handler)(int), int microseconds) {
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void forks(void) {
    const pthread_t thread = start(thirty_thousand, NULL);
    repeat(5000);
    if (fork() == 0) {
        for (int i = 0; i < 7; i++)
            in_child();
        exit(0);
    }
    wait(NULL);
    if (vfork() == 0) { // NOLINT
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    wait(NULL);
    sink += system("true");
    repeat(5000);
    pthread_join(thread, NULL);
}

static void descriptors(void) {
    repeat(50000);
    for (int i = 0; i < 1024; i++)
        close(i);
    int files[8];
    for (int i = 0; i < 8; i++)
        files[i] = open("own", O_WRONLY | O_CREAT | O_APPEND, 0666);
    sink += chdir("/");
    repeat(50000);
    sink += write(files[2], "mine", 4);
}

static void libraries(char **paths) {
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW | RTLD_LOCAL);
        void (*entry)(void) = (void (*)(void))dlsym(library, "entry");
        entry();
        dlclose(library);
    }
}

static void signal_handling(void) {
    repeat(3000000);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int i = 1; i < NSIG; i++) {
        struct sigaction action = {0};
        sigaction(i, NULL, &action);
        printf("%d%d", action.sa_handler == SIG_DFL, sigismember(&blocked, i));
    }
    printf(" %d %d\n", usleep(50000), dup(0));
}

int main(int count, char **arguments) {
    const char *what = count > 1 ? arguments[1] : "";
    if (strcmp(what, "end") == 0)
        end_deeper(arguments[2]);
    if (strcmp(what, "pthread_exit") == 0)
        pthread_join(start(end_deeper, "thread"), NULL);
    if (strcmp(what, "detached") == 0) {
        pthread_detach(start(forever, NULL));
        while (sink < 200000)
            usleep(1000);
    }
    for (int i = 0; strcmp(what, "threads") == 0 && i < 5000; i++)
        pthread_join(start(briefly, NULL), NULL);
    if (strcmp(what, "timer") == 0) {
        set_timer(on_timer, 20);
        repeat(1000000);
        set_timer(SIG_IGN, 0);
        printf("%ld\n", signals);
    }
    if (strcmp(what, "jump") == 0) {
        if (sigsetjmp(landing, 1) == 0)
            set_timer(jump_out, 200);
        while (signals < 300)
            leaf();
        set_timer(SIG_IGN, 0);
        in_child();
    }
    if (strcmp(what, "fork") == 0)
        forks();
    if (strcmp(what, "descriptors") == 0)
        descriptors();
    if (strcmp(what, "dlopen") == 0)
        libraries(arguments + 2);
    if (strcmp(what, "signals") == 0)
        signal_handling();
    if (strcmp(what, "calls") == 0)
        repeat(atol(arguments[2]));
    if (strcmp(what, "wait") == 0) {
        repeat(10);
        puts("waiting");
        fflush(stdout);
        sink += getchar();
    }
    return 0;
}
