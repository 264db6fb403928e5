// Stands in for CUPTI and for the driver. It makes callbacks, and constructs records by CUPTI's own headers.
// Its clock has another origin than the host's, and it hands the records over late and backwards.
#define _GNU_SOURCE
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

union record {
    CUpti_ActivityKernel10 kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 set;
};

enum { HELD = 1000, STREAMS = 4096 };
static union record records[HELD];
static size_t held;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc host_clock;
static struct moment {
    uint64_t device, host;
} first;
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static uint32_t correlation;
static uint64_t busy_until[2][STREAMS];
static char enabled[CUPTI_ACTIVITY_KIND_COUNT], domains[CUPTI_CB_DOMAIN_SIZE];

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1700000000000000000u + time.tv_sec * 1000000000u + time.tv_nsec;
}

static struct moment both_clocks(void) {
    for (;;) {
        const struct moment moment = {now(), host_clock()};
        if (now() - moment.device < 1000)
            return moment;
    }
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function) {
    return host_clock = function, first = both_clocks(), CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function, void *data) {
    callback = function;
    return getenv("OTHER_PROFILER") ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
    return *text = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain) {
    return domains[domain] = enable, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    return enabled[kind] = 1, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc empty,
                                           CUpti_BuffersCallbackCompleteFunc full) {
    return request = empty, complete = full, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
    return *dropped = getenv("DROPPED") ? atoi(getenv("DROPPED")) : 0, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t size, CUpti_Activity **record) {
    *record = (CUpti_Activity *)(*record ? (uint8_t *)*record + sizeof(union record) : buffer);
    return (uint8_t *)*record < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

// The two times have the same place in every kind of record. The rate is fitted once, so that order is kept.
static void convert(union record *record) {
    static double rate;
    while (!rate && now() - first.device < 10000000)
        continue;
    if (!rate) {
        const struct moment last = both_clocks();
        rate = (double)(last.host - first.host) / (double)(last.device - first.device);
    }
    for (uint64_t *time = &record->kernel.start; time <= &record->kernel.end; time++)
        *time = *time ? first.host + (uint64_t)((double)(*time - first.device) * rate) : 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    uint8_t *buffer;
    size_t size, most, used = 0;
    pthread_mutex_lock(&lock);
    const int is_ready = flag || held == HELD || (held && records[held - 1].kernel.end + 1000000 < now());
    for (request(&buffer, &size, &most); is_ready && held; used += sizeof *records) {
        convert(&records[--held]);
        memcpy(buffer + used, &records[held], sizeof *records);
    }
    if (used)
        complete(NULL, 0, buffer, size, used);
    else
        free(buffer);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static void tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const char *name, int site, int device,
                 uint32_t number) {
    if (domains[domain])
        callback(NULL, domain, id,
                 &(CUpti_CallbackData){.callbackSite = site,
                                       .functionName = name,
                                       .contextUid = device + 1,
                                       .functionReturnValue = &(CUresult){0},
                                       .correlationId = number});
}

#define RUNTIME(name, version, site, number)                                                                 \
    tell(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name##_##version, #name, CUPTI_API_##site,  \
         device, number)
#define DRIVER(name, site, number)                                                                           \
    tell(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name, CUPTI_API_##site, device, number)

// The work starts when its stream is free.
#define QUEUE(member, kind_, ...)                                                                            \
    do {                                                                                                     \
        uint64_t *end = &busy_until[device][stream], start = *end > now() ? *end : now();                    \
        *end = start + 1000 * (uint64_t)microseconds;                                                        \
        pthread_mutex_lock(&lock);                                                                           \
        if (held == HELD)                                                                                    \
            cuptiActivityFlushAll(0);                                                                        \
        if (enabled[CUPTI_ACTIVITY_KIND_##kind_])                                                            \
            records[held++] = (union record){.member = {CUPTI_ACTIVITY_KIND_##kind_, .deviceId = device,     \
                                                        .streamId = stream, .correlationId = correlation,    \
                                                        .start = start, .end = *end, __VA_ARGS__}};          \
        pthread_mutex_unlock(&lock);                                                                         \
    } while (0)

static void await(int device, int stream) {
    while (busy_until[device][stream] && now() < busy_until[device][stream])
        nanosleep(&(struct timespec){0, 100000}, NULL);
}

// The driver's call has a correlation id of its own, and the kernel has that one.
void fake_launch(int device, int stream, const char *name, int microseconds) {
    RUNTIME(cudaLaunchKernel, v7000, ENTER, ++correlation);
    DRIVER(cuLaunchKernel, ENTER, ++correlation);
    QUEUE(kernel, CONCURRENT_KERNEL, .name = name);
    DRIVER(cuLaunchKernel, EXIT, correlation);
    RUNTIME(cudaLaunchKernel, v7000, EXIT, correlation - 1);
}

void fake_launch_unfinished(int device) {
    fake_launch(device, 3, "unfinished", 0);
    if (held)
        records[held - 1].kernel.start = records[held - 1].kernel.end = 0;
}

// The kinds are CUpti_ActivityMemcpyKind's, or 0 for a memset.
void fake_copy(int device, int stream, int kind, size_t bytes, int microseconds) {
    RUNTIME(cudaMemcpy, v3020, ENTER, ++correlation);
    if (kind == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP)
        QUEUE(peer, MEMCPY2, .copyKind = kind, .bytes = bytes);
    else if (kind)
        QUEUE(copy, MEMCPY, .copyKind = kind, .bytes = bytes);
    else
        QUEUE(set, MEMSET, .bytes = bytes);
    await(device, stream);
    RUNTIME(cudaMemcpy, v3020, EXIT, correlation);
}

void fake_synchronize(int device) {
    RUNTIME(cudaDeviceSynchronize, v3020, ENTER, ++correlation);
    for (int stream = 0; stream < STREAMS; stream++)
        await(device, stream);
    RUNTIME(cudaDeviceSynchronize, v3020, EXIT, correlation);
}
