// The latest launches, until CUPTI tells what came of them. An old one is overwritten: that of a graph has
// any number of activities, so nothing says when it can go.
#include "adapters/cuda/cuda_adapter.h"

#include <pthread.h>

enum { REMEMBERED = 1 << 16, MOST_WAITS = 4 };

static struct launch {
    uint32_t correlation, outer;
    uint16_t waits; // that have no signal yet
    bool has_run;
    uint64_t time;
    struct callers callers;
} launches[REMEMBERED];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t used; // of the launches
static struct tare_thread *nowhere;
static bool is_closed;

static struct launch *find(uint32_t correlation) {
    struct launch *launch = &launches[correlation % REMEMBERED];
    return correlation && launch->correlation == correlation ? launch : NULL;
}

// Nothing comes of an empty copy, or of a launch that is captured into a graph. Their waits get their signals
// from a location that has nothing else.
static void release_waits(struct launch *launch) {
    if (launch->waits && !is_closed && (nowhere || (nowhere = tare_device_open("CUDA, without work"))))
        tare_device_put(nowhere, &(struct tare_device_work){.signals = end_signal(launch->correlation),
                                                            .signal_count = launch->waits});
    launch->waits = 0;
}

static void store(const struct launch *launch) {
    const size_t index = launch->correlation % REMEMBERED;
    pthread_mutex_lock(&lock);
    release_waits(&launches[index]);
    launches[index] = *launch;
    used = index < used ? used : index + 1;
    pthread_mutex_unlock(&lock);
}

void note_launch(uint32_t correlation, const struct callers *callers) {
    store(&(struct launch){correlation, correlation, .time = tare_call_time(), .callers = *callers});
}

void note_inner_launch(uint32_t correlation, uint32_t outer) {
    if (correlation != outer)
        store(&(struct launch){.correlation = correlation, .outer = outer});
}

bool ask_for_end(uint32_t correlation) {
    pthread_mutex_lock(&lock);
    struct launch *launch = find(correlation);
    const bool is_granted = launch && !is_closed && !launch->has_run && launch->waits < MOST_WAITS;
    if (is_granted)
        launch->waits++;
    pthread_mutex_unlock(&lock);
    return is_granted;
}

void link_to_launch(struct activity *activity) {
    pthread_mutex_lock(&lock);
    const struct launch *inner = find(activity->correlation);
    struct launch *launch = inner ? find(inner->outer) : NULL;
    if (launch) {
        activity->launched = launch->time;
        activity->callers = launch->callers;
        activity->awaits = launch->has_run ? 0 : launch_signal(launch->correlation);
        activity->signals = end_signal(launch->correlation);
        activity->signal_count = launch->waits;
        launch->waits = 0;
        launch->has_run = true;
    }
    pthread_mutex_unlock(&lock);
}

void close_launches(void) {
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < used; i++)
        release_waits(&launches[i]);
    if (nowhere)
        tare_device_close(nowhere);
    is_closed = true;
    pthread_mutex_unlock(&lock);
}
