#include "trace/progress.h"

#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    const char *what; // NULL if nothing is to be shown
    uint64_t done, total;
    int64_t next;
    bool in_job, is_shown;
} progress;

void tare_start_progress(const char *what, uint64_t total, bool in_job) {
    progress = (__typeof__(progress)){in_job || isatty(STDERR_FILENO) ? what : NULL, 0,      MAX(total, 1),
                                      g_get_monotonic_time() + G_USEC_PER_SEC,       in_job, false};
}

// Ranks are in the background, where writing to the terminal can stop them.
static void show(const char *text) {
    const int terminal =
        progress.in_job ? open("/dev/tty", O_WRONLY | O_CLOEXEC | O_NONBLOCK) : STDERR_FILENO;
    sigset_t stop, saved;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stop, &saved);
    if (terminal < 0 || write(terminal, text, strlen(text)) < 0)
        progress.what = NULL;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (progress.in_job && terminal >= 0)
        close(terminal);
}

void tare_add_progress(uint64_t amount) {
    progress.done += amount;
    if (!progress.what || g_get_monotonic_time() < progress.next)
        return;
    char text[128];
    snprintf(text, sizeof text, "\rtare: %s: %3.0f%%\r", progress.what,
             100 * (double)MIN(progress.done, progress.total) / (double)progress.total);
    progress.next = g_get_monotonic_time() + G_USEC_PER_SEC / 5;
    progress.is_shown = true;
    show(text);
}

void tare_end_progress(void) {
    if (progress.what && progress.is_shown)
        show("\033[K");
    progress.what = NULL;
}
