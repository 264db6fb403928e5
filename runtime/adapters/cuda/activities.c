// CUPTI's activity records, which arrive in buffers on a thread of its own or in a flush.
#include "adapters/cuda/cuda_adapter.h"
#include "spool/gpu.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { BUFFER_SIZE = 1 << 19 }; // some 2,400 kernels: few enough for their launches to be remembered

enum { PERIOD_MICROSECONDS = 100000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, flush_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool is_closed;
static _Atomic pid_t owner;

#define PLACE_OF(record)                                                                                     \
    .device = (record)->deviceId, .stream = (record)->streamId, .correlation = (record)->correlationId,      \
    .start = (record)->start, .end = (record)->end
#define NAMED(text) .name = "GPU " text, .value_name = "GPU " text TARE_BYTES_SUFFIX
#define COPY(record, text) ((struct activity){PLACE_OF(record), NAMED(text), .bytes = (record)->bytes})

static struct activity translate_copy(const CUpti_ActivityMemcpy6 *copy) {
    switch (copy->copyKind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return COPY(copy, "copy host to device");
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return COPY(copy, "copy device to host");
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return COPY(copy, "copy host to host");
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return COPY(copy, "copy between devices");
    case CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN:
        return COPY(copy, "copy");
    default:
        return COPY(copy, "copy within a device");
    }
}

// Without a name if the record is of another kind.
static struct activity translate(const CUpti_Activity *record) {
    const CUpti_ActivityKernel10 *kernel = (const void *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return (struct activity){PLACE_OF(kernel), .name = kernel->name ? kernel->name : "(kernel)"};
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return translate_copy((const void *)record);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return COPY((const CUpti_ActivityMemcpyPtoP4 *)record, "copy between devices");
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return COPY((const CUpti_ActivityMemset4 *)record, "memset");
    default:
        return (struct activity){0};
    }
}

static void take_record(const CUpti_Activity *record) {
    struct activity activity = translate(record);
    if (!activity.name)
        return;
    // A forced flush also hands over work that has not ended. Its times are zero.
    if (is_closed || !activity.start || activity.end < activity.start) {
        tare_device_lose(1);
        return;
    }
    link_to_launch(&activity);
    queue_activity(&activity);
}

static void CUPTIAPI give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = calloc(1, BUFFER_SIZE); // aligned well enough
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    (void)size;
    size_t dropped;
    if (cuptiActivityGetNumDroppedRecords(context, stream, &dropped) == CUPTI_SUCCESS)
        tare_device_lose(dropped);
    pthread_mutex_lock(&lock);
    for (CUpti_Activity *record = NULL;
         used && cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        take_record(record);
    pthread_mutex_unlock(&lock);
    free(buffer);
}

static void write_before(uint64_t time) {
    pthread_mutex_lock(&flush_lock);
    if (!is_closed)
        cuptiActivityFlushAll(0);
    pthread_mutex_lock(&lock);
    write_activities_before(time);
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&flush_lock);
}

// CUPTI hands over only full buffers by itself, so a run that is killed would lose the rest.
static void *write_regularly(void *unused) {
    for (uint64_t earlier = 0, last = 0; !is_closed; earlier = last, last = tare_call_time()) {
        usleep(PERIOD_MICROSECONDS);
        write_before(earlier);
    }
    return unused;
}

static void write_all(void) {
    write_before(UINT64_MAX);
}

static void finish(void) {
    if (owner != getpid())
        return;
    tare_own_work_begin();
    pthread_mutex_lock(&flush_lock);
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_lock(&lock);
    close_queues();
    close_launches();
    is_closed = true;
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&flush_lock);
    tare_own_work_end();
}

// A handler that is this late runs before those with which CUDA shuts down.
void keep_writing(void) {
    static _Atomic bool is_writing;
    if (is_writing || owner != getpid() || atomic_exchange(&is_writing, true))
        return;
    atexit(finish);
    tare_flush_devices = write_all;
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t signals;
    sigfillset(&signals);
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &signals);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_create(&thread, &attributes, write_regularly, NULL);
    pthread_attr_destroy(&attributes);
}

CUptiResult start_activities(void) {
    // The plain kind for kernels would make them run one at a time.
    static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                               CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                               CUPTI_ACTIVITY_KIND_MEMSET};
    owner = getpid();
    // CUPTI fits the devices' clocks to this one, in whatever unit it has.
    CUptiResult result = cuptiActivityRegisterTimestampCallback(tare_call_time);
    if (result == CUPTI_SUCCESS)
        result = cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
    for (size_t i = 0; result == CUPTI_SUCCESS && i < sizeof kinds / sizeof *kinds; i++)
        result = cuptiActivityEnable(kinds[i]);
    return result;
}
