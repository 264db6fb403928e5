// The calls of CUDA's runtime and driver. Only the outermost is a region, since the one calls the other.
#include "adapters/cuda/cuda_adapter.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>

enum { MOST_CALLS = 4096, REMEMBERED_CONTEXTS = 64 };
enum { LAUNCHES = 1, WAITS = 2, RESETS = 4 };

static_assert((int)CUPTI_RUNTIME_TRACE_CBID_SIZE < MOST_CALLS &&
                  (int)CUPTI_DRIVER_TRACE_CBID_SIZE < MOST_CALLS,
              "room for every call");

// The first match decides. Any other call is timed until it proves frequent.
static const struct {
    const char *pattern;
    unsigned manner;
} manners[] = {
    {"*LaunchKernel*", LAUNCHES}, {"*LaunchCooperativeKernel*", LAUNCHES},
    {"*GraphLaunch*", LAUNCHES},  {"*Graph*", 0},
    {"*Memcpy*Async*", LAUNCHES}, {"*Memcpy*", LAUNCHES | WAITS},
    {"*Memset*", LAUNCHES},       {"*Synchronize*", WAITS},
    {"cudaDeviceReset*", RESETS}, {"cuDevicePrimaryCtxReset*", RESETS},
    {"cuCtxDestroy*", RESETS},
};

static struct known_call {
    struct tare_call region;
    unsigned manner;
    _Atomic bool is_ready;
} known_calls[2][MOST_CALLS];

static _Thread_local struct {
    unsigned depth;
    uintptr_t token;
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
        call->region = manner & WAITS ? (struct tare_call)TARE_CALL(name, file, CUDA, TASK_WAIT)
                                      : (struct tare_call)TARE_CALL(name, file, CUDA, WRAPPER);
        call->is_ready = true;
    }
    pthread_mutex_unlock(&lock);
    return call;
}

static void operate(uint8_t kind, uint64_t id) {
    tare_operate(&(struct tare_operation){.kind = kind, .scope = TARE_NONE, .peer = TARE_NONE, .id = id});
}

// A wait is taken to be for this thread's last launch in the context. If that ends after the wait, as one in
// another stream may, the replay does not tie the two.
static void enter(struct known_call *call, const CUpti_CallbackData *data) {
    struct callers callers;
    tare_start_thread(TARE_NONE);
    callers.count = call->manner & LAUNCHES ? tare_open_regions(callers.regions, TARE_MAX_PATH) : 0;
    self.token = call->manner || tare_call_is_worth_timing(&call->region)
                     ? tare_construct_enter(&call->region, false)
                     : 0;
    self.launch = self.token && call->manner & LAUNCHES ? data->correlationId : 0;
    if (self.launch) {
        operate(TARE_SIGNAL, launch_signal(self.launch));
        note_launch(self.launch, &callers);
    }
    const uint32_t last =
        self.launch ? self.launch : self.last_launch[data->contextUid % REMEMBERED_CONTEXTS];
    self.awaited = self.token && call->manner & WAITS && ask_for_end(last) ? last : 0;
    if (call->manner & RESETS) // the records of a context go with it
        cuptiActivityFlushAll(0);
}

static void leave(const struct known_call *call, const CUpti_CallbackData *data) {
    // Both kinds of result are enumerations with 0 for success.
    const bool succeeded =
        (self.launch || self.awaited) && *(const CUresult *)data->functionReturnValue == CUDA_SUCCESS;
    if (self.launch && succeeded)
        self.last_launch[data->contextUid % REMEMBERED_CONTEXTS] = self.launch;
    if (self.awaited && succeeded) {
        tare_stamp();
        operate(TARE_AWAIT, end_signal(self.awaited));
    }
    tare_call_leave(self.token, self.awaited && succeeded);
    if (call->manner & LAUNCHES)
        finish_at_exit();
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

__attribute__((constructor)) static void load(void) {
    CUpti_SubscriberHandle subscriber;
    CUptiResult result = cuptiSubscribe(&subscriber, on_call, NULL);
    if (result == CUPTI_SUCCESS)
        result = start_activities();
    if (result == CUPTI_SUCCESS)
        result = cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API);
    if (result == CUPTI_SUCCESS)
        result = cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    if (result == CUPTI_SUCCESS)
        return;
    const char *cause = "an unknown error";
    cuptiGetResultString(result, &cause);
    tare_adapter_say("CUDA is not traced: CUPTI gives %s. It needs NVIDIA's driver, and no other profiler.",
                     cause);
}
