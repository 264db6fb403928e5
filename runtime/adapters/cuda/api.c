// The calls of CUDA's runtime and driver. Only the outermost is a region, since the one calls the other.
#include "adapters/cuda/cuda_adapter.h"
#include "adapters/wrap/call.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MOST_CALLS = 4096, REMEMBERED_CONTEXTS = 64 };
enum { LAUNCHES = 1, WAITS = 2, MAY_WAIT = 4, POLLS = 8, RESETS = 16 };

enum { LONG_CALL_NANOSECONDS = 20000 }; // one that may wait has done so

static_assert((int)CUPTI_RUNTIME_TRACE_CBID_SIZE < MOST_CALLS &&
                  (int)CUPTI_DRIVER_TRACE_CBID_SIZE < MOST_CALLS,
              "room for every call");

// These only read a variable, and are called so often that CUPTI's callbacks would cost too much.
static const CUpti_CallbackId unseen_in_runtime[] = {CUPTI_RUNTIME_TRACE_CBID_cudaGetDevice_v3020,
                                                     CUPTI_RUNTIME_TRACE_CBID_cudaGetLastError_v3020,
                                                     CUPTI_RUNTIME_TRACE_CBID_cudaPeekAtLastError_v3020},
                              unseen_in_driver[] = {CUPTI_DRIVER_TRACE_CBID_cuCtxGetCurrent,
                                                    CUPTI_DRIVER_TRACE_CBID_cuCtxGetDevice,
                                                    CUPTI_DRIVER_TRACE_CBID_cuCtxGetDevice_v2,
                                                    CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxGetState,
                                                    CUPTI_DRIVER_TRACE_CBID_cuKernelGetName};

// The first match decides. Any other call is timed until it proves frequent. An `Async` copy waits if the
// host's memory is not pinned.
static const struct {
    const char *pattern;
    unsigned manner;
} manners[] = {
    {"*LaunchKernel*", LAUNCHES},
    {"*LaunchCooperativeKernel*", LAUNCHES},
    {"*GraphLaunch*", LAUNCHES},
    {"*Graph*", 0},
    {"*Memcpy*Async*", LAUNCHES | MAY_WAIT},
    {"*Memcpy*", LAUNCHES | WAITS},
    {"*Memset*", LAUNCHES},
    {"*Synchronize*", WAITS},
    {"cudaDeviceReset*", RESETS},
    {"cuDevicePrimaryCtxReset*", RESETS},
    {"cuCtxDestroy*", RESETS},
    {"cu*StreamQuery*", POLLS},
    {"cu*EventQuery", POLLS},
};

static struct known_call {
    struct tare_call region;
    unsigned manner;
    _Atomic bool is_ready;
} known_calls[2][MOST_CALLS];

static _Atomic bool is_started, has_activities;
static pid_t loader;

static _Thread_local struct {
    unsigned depth;
    struct call call;
    uint32_t launch, awaited;                  // of the open call; 0 for none
    uint32_t last_launch[REMEMBERED_CONTEXTS]; // by context
} self;

static struct known_call *describe(bool is_driver, CUpti_CallbackId id, const char *name) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct known_call *call = &known_calls[is_driver][id];
    if (call->is_ready)
        return call;
    unsigned manner = 0;
    for (size_t i = sizeof manners / sizeof *manners; i-- > 0;)
        manner = fnmatch(manners[i].pattern, name, 0) == 0 ? manners[i].manner : manner;
    const char *file = is_driver ? "CUDRV" : "CUDART";
    pthread_mutex_lock(&lock);
    if (!call->is_ready) {
        call->manner = manner;
        call->region = manner & (WAITS | MAY_WAIT | POLLS)
                           ? (struct tare_call)TARE_CALL(name, file, CUDA, TASK_WAIT)
                           : (struct tare_call)TARE_CALL(name, file, CUDA, WRAPPER);
        call->is_ready = true;
    }
    pthread_mutex_unlock(&lock);
    return call;
}

static struct tare_operation link_of(uint8_t kind, uint64_t id) {
    return (struct tare_operation){.kind = kind, .scope = TARE_NONE, .peer = TARE_NONE, .id = id};
}

static uint32_t *last_launch(const CUpti_CallbackData *data) {
    return &self.last_launch[data->contextUid % REMEMBERED_CONTEXTS];
}

// A wait is taken to be for this thread's last launch in the context. If that ends after the wait, as one in
// another stream may, the replay does not tie the two.
static void ask_to_wait(const CUpti_CallbackData *data) {
    const uint32_t last = self.launch ? self.launch : *last_launch(data);
    self.awaited = self.call.token && ask_for_end(last) ? last : 0;
}

static void enter(struct known_call *call, const CUpti_CallbackData *data) {
    struct callers callers;
    tare_start_thread(TARE_NONE);
    callers.count = call->manner & LAUNCHES ? tare_open_regions(callers.regions, TARE_MAX_PATH) : 0;
    self.call = (struct call){.region = &call->region};
    if (call->manner & POLLS)
        begin_poll(&self.call);
    else if (call->manner || tare_call_is_worth_timing(&call->region))
        self.call.token = tare_construct_enter(&call->region, false);
    self.launch = self.call.token && call->manner & LAUNCHES && has_activities ? data->correlationId : 0;
    self.awaited = 0;
    if (self.launch) {
        before(&self.call, link_of(TARE_SIGNAL, launch_signal(self.launch)));
        note_launch(self.launch, &callers);
    }
    if (call->manner & WAITS)
        ask_to_wait(data);
    if (call->manner & RESETS) // the records of a context go with it
        cuptiActivityFlushAll(0);
}

static void leave(const struct known_call *call, const CUpti_CallbackData *data) {
    // Both kinds of result are enumerations with 0 for success.
    const bool succeeded = call->manner && *(const CUresult *)data->functionReturnValue == CUDA_SUCCESS;
    if (call->manner & POLLS)
        end_poll(&self.call, succeeded);
    if (succeeded && call->manner & (MAY_WAIT | POLLS) &&
        tare_call_time() - tare_last_event_time() > tare_ticks_in(LONG_CALL_NANOSECONDS))
        ask_to_wait(data);
    if (self.launch && succeeded)
        *last_launch(data) = self.launch;
    if (self.awaited && succeeded)
        after(&self.call, link_of(TARE_AWAIT, end_signal(self.awaited)));
    tare_call_leave(self.call.token, self.call.stamped);
    if (call->manner & LAUNCHES)
        keep_writing();
}

static bool succeeds(CUptiResult result) {
    const char *cause = "an unknown error";
    if (result == CUPTI_SUCCESS)
        return true;
    cuptiGetResultString(result, &cause);
    tare_note_gap(TARE_UNTRACED_CUDA);
    tare_adapter_say("CUDA is not traced: CUPTI gives %s. It needs NVIDIA's driver, and no other profiler.",
                     cause);
    return false;
}

// A forked child lacks CUPTI's thread, and would wait for it for ever.
static void start(void) {
    if (getpid() == loader) {
        has_activities = succeeds(start_activities());
        return;
    }
    tare_note_gap(TARE_UNTRACED_CUDA);
    tare_adapter_say(
        "the work on GPUs is not traced in this process, which was forked with the driver loaded");
}

// The call in which CUDA was loaded, and this module with it, ends without having begun.
static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *details) {
    (void)unused;
    if (id >= MOST_CALLS)
        return;
    const int saved_errno = errno;
    const CUpti_CallbackData *data = details;
    struct known_call *call = describe(domain == CUPTI_CB_DOMAIN_DRIVER_API, id, data->functionName);
    if (!is_started && !atomic_exchange(&is_started, true))
        start();
    if (data->callbackSite == CUPTI_API_EXIT) {
        if (self.depth == 1)
            leave(call, data);
        self.depth -= self.depth > 0;
    } else if (self.depth++ == 0) {
        enter(call, data);
    } else if (self.launch && call->manner & LAUNCHES) {
        note_inner_launch(data->correlationId, self.launch);
    }
    errno = saved_errno;
}

// This must not happen in a callback: CUPTI would miss the end of that call, and mix up all later ones.
static bool watch(CUpti_SubscriberHandle subscriber, CUpti_CallbackDomain domain,
                  const CUpti_CallbackId *unseen, size_t count) {
    if (!succeeds(cuptiEnableDomain(1, subscriber, domain)))
        return false;
    for (size_t i = 0; i < count; i++)
        cuptiEnableCallback(0, subscriber, domain, unseen[i]);
    return true;
}

__attribute__((constructor)) static void load(void) {
    CUpti_SubscriberHandle subscriber;
    loader = getpid();
    if (succeeds(cuptiSubscribe(&subscriber, on_call, NULL)) &&
        watch(subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, unseen_in_runtime,
              sizeof unseen_in_runtime / sizeof *unseen_in_runtime))
        watch(subscriber, CUPTI_CB_DOMAIN_DRIVER_API, unseen_in_driver,
              sizeof unseen_in_driver / sizeof *unseen_in_driver);
}
