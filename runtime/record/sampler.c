#include "record/sampler.h"
#include "record/buffer.h"
#include "record/clock.h"
#include "record/probe.h"
#include "record/run.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STACK_BYTES = 4096, RING_BYTES = 262144 };

// The kernel lists registers by rising number.
#ifdef __x86_64__
#define REGISTERS (1u << PERF_REG_X86_BP | 1u << PERF_REG_X86_SP | 1u << PERF_REG_X86_IP)
struct registers {
    uint64_t frame_pointer, stack_pointer, address;
};
#else
#define REGISTERS ((uint64_t)15 << PERF_REG_ARM64_X29)
struct registers {
    uint64_t frame_pointer, link, stack_pointer, address;
};
#endif

struct sample {
    struct perf_event_header header;
    uint64_t abi;
    struct registers registers;
    uint64_t stack_size;
    char stack[STACK_BYTES];
    uint64_t used_stack_size;
};

struct perf_event_attr tare_sampler_attributes(bool exclude_kernel) {
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = TARE_SAMPLE_NANOSECONDS,
                                    .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                    .sample_regs_user = REGISTERS,
                                    .sample_stack_user = STACK_BYTES,
                                    .exclude_kernel = exclude_kernel,
                                    .exclude_hv = true};
}

static _Atomic uint64_t sample_cost; // in ticks; 0 until some thread has measured it

static int open_event(bool exclude_kernel) {
    const struct perf_event_attr attributes = tare_sampler_attributes(exclude_kernel);
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static size_t mapping_size(void) {
    return RING_BYTES + (size_t)getpagesize();
}

// Takes a few samples in quick succession, and watches the clock jump at each.
static void measure_cost(int descriptor, struct perf_event_mmap_page *ring) {
    enum { SAMPLES = 4, NANOSECONDS = 60000 };
    if (syscall(SYS_ioctl, descriptor, PERF_EVENT_IOC_PERIOD, &(uint64_t){NANOSECONDS}) != 0)
        return;
    const uint64_t deadline = tare_now() + tare_ticks(4 * SAMPLES * NANOSECONDS);
    uint64_t least = UINT64_MAX, head = 0;
    for (uint64_t before = tare_now(), seen = 0; seen < SAMPLES && before < deadline;) {
        const uint64_t now = tare_now(), moved = __atomic_load_n(&ring->data_head, __ATOMIC_RELAXED);
        if (moved != head) {
            const uint64_t jump = tare_now() - before;
            least = jump < least ? jump : least;
            head = moved;
            seen++;
        }
        before = now;
    }
    syscall(SYS_ioctl, descriptor, PERF_EVENT_IOC_PERIOD, &(uint64_t){TARE_SAMPLE_NANOSECONDS});
    ring->data_tail = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    sample_cost = least < tare_ticks(NANOSECONDS) ? least : 1;
}

void tare_sampler_start(struct tare_thread *thread) {
    thread->tried_sampling = true;
    // With the kernel included, the time of a system call goes to the function that made it.
    int descriptor = open_event(false);
    if (descriptor < 0 && errno == EACCES)
        descriptor = open_event(true);
    void *ring = descriptor < 0
                     ? MAP_FAILED
                     : mmap(NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (ring != MAP_FAILED && !sample_cost)
        measure_cost(descriptor, ring);
    if (descriptor >= 0)
        syscall(SYS_close, descriptor); // the mapping keeps the event alive
    if (ring == MAP_FAILED)
        tare_count_incident(TARE_NO_SAMPLER, 1);
    else
        thread->samples = ring;
    thread->file->sampled = ring != MAP_FAILED;
    thread->samples_time = tare_now();
}

void tare_sampler_stop(struct tare_thread *thread) {
    if (thread->samples)
        munmap(thread->samples, mapping_size());
}

// Only a record that wraps around the end of the ring is copied.
static const struct sample *record_at(struct tare_thread *thread, uint64_t position) {
    const char *data = (const char *)thread->samples + thread->samples->data_offset;
    const size_t offset = position % RING_BYTES;
    if (offset + sizeof(struct sample) <= RING_BYTES)
        return (const void *)(data + offset);
    static_assert(sizeof thread->scratch >= sizeof(struct sample), "");
    memcpy(thread->scratch, data + offset, RING_BYTES - offset);
    memcpy((char *)thread->scratch + RING_BYTES - offset, data,
           sizeof(struct sample) - (RING_BYTES - offset));
    return (const void *)thread->scratch;
}

static void record_sample(struct tare_visit *visit, const struct sample *sample, uint64_t ticks) {
    const struct tare_stack stack = {.address = sample->registers.address,
                                     .stack_pointer = sample->registers.stack_pointer,
                                     .frame_pointer = sample->registers.frame_pointer,
#ifdef __aarch64__
                                     .link = sample->registers.link,
#endif
                                     .copy = sample->stack,
                                     .copy_size = sample->used_stack_size};
    struct tare_path path;
    path.length = 0;
    const bool is_counting =
        stack.address >= (uintptr_t)tare_counting_start && stack.address < (uintptr_t)tare_counting_end;
    if (!is_counting)
        tare_find_callers(visit->thread, stack, TARE_NONE, &path);
    tare_record_path(visit, is_counting ? TARE_CODE_COUNTING : TARE_CODE_SAMPLE, &ticks, 1, &path);
}

void tare_take_samples(struct tare_visit *visit) {
    struct tare_thread *thread = visit->thread;
    const uint64_t head = __atomic_load_n(&thread->samples->data_head, __ATOMIC_ACQUIRE);
    const uint64_t period = tare_ticks(TARE_SAMPLE_NANOSECONDS),
                   elapsed = visit->start - thread->samples_time;
    uint64_t position = thread->samples->data_tail;
    // A full ring means that no probe has run for long, so what its later half shows most likely went on.
    const uint64_t count = (head - position) / sizeof(struct sample);
    const bool overflowed =
        head - position + 2 * sizeof(struct sample) > RING_BYTES && elapsed > count * period;
    const uint64_t extra = overflowed ? (elapsed - count * period) / (count - count / 2) : 0;
    // Time in which the thread had to yield its core belongs to what it was doing. Sleep does not.
    struct rusage usage = {0};
    const bool slept = getrusage(RUSAGE_THREAD, &usage) != 0 || usage.ru_nvcsw != thread->sleeps;
    const uint64_t weight = slept || overflowed || !count ? period : elapsed / count;
    thread->sleeps = usage.ru_nvcsw;
    tare_record_path(visit, TARE_CODE_COUNTING, &(uint64_t){count * sample_cost}, 1, &(struct tare_path){0});
    // Those that came after the event of a backdated visit lie in the call that it starts, or in idle time.
    const uint64_t late = visit->backdate && visit->backdate < visit->start && !slept
                              ? (visit->start - visit->backdate) / (weight + 1)
                              : 0;
    for (uint64_t index = 0; position < head && index + late < count && thread->recording;) {
        const struct sample *sample = record_at(thread, position);
        position += sample->header.size;
        if (sample->header.type == PERF_RECORD_SAMPLE && sample->header.size == sizeof *sample)
            record_sample(visit, sample, weight + (index++ >= count / 2 ? extra : 0));
    }
    __atomic_store_n(&thread->samples->data_tail, head, __ATOMIC_RELEASE);
    thread->samples_time = visit->start;
}
