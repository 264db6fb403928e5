// Collects the references of loops in bursts, and keeps their tallies in the spool.
#include "adapters/streams/simulator.h"
#include "record/events.h"
#include "record/map.h"
#include "record/run.h"
#include "record/slots.h"
#include "tare/streams.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// In references. The gaps start small and grow, so that a short run has bursts too.
enum { BURST = 1 << 15, MOST_WEIGHT = 384, TALLIES_AT_ONCE = 16 };

struct tare_bursts {
    uint32_t count, weight;
    struct tare_access accesses[BURST];
    struct tare_simulator simulator;
};

TARE_THREAD_LOCAL int64_t tare_stream_countdown;

struct tallies {
    struct tallies *next;
    struct tare_stream_tally *mapped;
};

static struct tallies *all_tallies;
static size_t tally_count;
static struct tare_map tally_by_place;

// The program's references still lead to the parent's tallies. They now find blank ones, and ask again.
static void restart_in_child(void) {
    for (; all_tallies; all_tallies = all_tallies->next)
        // NOLINTNEXTLINE(bugprone-unused-return-value): it takes the place of a mapping of the same size
        (void)mmap(all_tallies->mapped, TALLIES_AT_ONCE * sizeof *all_tallies->mapped, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    tally_count = 0;
    tally_by_place.table = NULL;
}

__attribute__((constructor(102))) static void start(void) {
    tare_when_forked(restart_in_child);
}

// Needs the lock.
static struct tare_stream_tally *new_tally(struct tare_thread *thread) {
    static struct tare_arena arena;
    if (tally_count % TALLIES_AT_ONCE == 0) {
        const size_t size = sizeof(struct tare_stream_tally);
        struct tallies *more = tare_arena_take(&arena, sizeof *more);
        if (!more || !(more->mapped = tare_map_file(tare_spool_path(thread->path, "streams", TARE_NONE),
                                                    tally_count * size, TALLIES_AT_ONCE * size, false)))
            return NULL;
        more->next = all_tallies;
        all_tallies = more;
    }
    return &all_tallies->mapped[tally_count++ % TALLIES_AT_ONCE];
}

// The copies that the optimiser made of a source line share a tally. Needs the lock.
static struct tare_stream_tally *tally_for(struct tare_thread *thread,
                                           const struct tare_reference *reference) {
    uint64_t key = (uint64_t)reference->loop_line << 32 | reference->line;
    key = tare_hash(key, reference->function, strlen(reference->function));
    key = tare_hash(key, reference->loop_file, strlen(reference->loop_file));
    key = tare_hash(key, reference->file, strlen(reference->file));
    struct tare_stream_tally *tally = (void *)tare_map_get(&tally_by_place, key);
    if (tally || !(tally = new_tally(thread)))
        return tally;
    tally->loop_line = reference->loop_line;
    tally->line = reference->line;
    snprintf(tally->function, sizeof tally->function, "%s", reference->function);
    snprintf(tally->loop_file, sizeof tally->loop_file, "%s", reference->loop_file);
    snprintf(tally->file, sizeof tally->file, "%s", reference->file);
    tare_map_put(&tally_by_place, key, (uintptr_t)tally);
    return tally;
}

// The last reference gets its tally last, so it tells whether all have one.
static bool prepare(struct tare_thread *thread, struct tare_reference *references, uint32_t count) {
    sigset_t signals;
    tare_lock(&signals);
    if (!thread->bursts && (thread->bursts = tare_arena_take(&thread->arena, sizeof *thread->bursts)))
        thread->bursts->weight = 1;
    bool ready = thread->bursts != NULL;
    for (uint32_t i = 0; ready && i < count; i++) {
        struct tare_stream_tally *tally = tally_for(thread, &references[i]);
        __atomic_store_n(&references[i].tally, tally, __ATOMIC_RELEASE);
        ready = tally != NULL;
    }
    tare_unlock(&signals);
    if (!ready)
        tare_report_loss(TARE_LOST_UNITS, 1);
    return ready;
}

// Returns the gap to the next, which is random so as not to keep step with the program.
static int64_t end_burst(struct tare_thread *thread) {
    struct tare_bursts *bursts = thread->bursts;
    tare_simulate(&bursts->simulator, bursts->accesses, bursts->count, bursts->weight);
    bursts->count = 0;
    bursts->weight = bursts->weight < MOST_WEIGHT ? bursts->weight + bursts->weight / 4 + 1 : bursts->weight;
    const uint64_t mean = (uint64_t)(bursts->weight - 1) * BURST;
    return (int64_t)(mean / 2 + tare_random(thread) % mean);
}

static bool is_ready(const struct tare_thread *thread, struct tare_reference *references, uint32_t count) {
    const struct tare_stream_tally *tally = __atomic_load_n(&references[count - 1].tally, __ATOMIC_ACQUIRE);
    return thread->bursts && tally && tally->function[0];
}

// False if the burst is full.
static bool collect(struct tare_bursts *bursts, const struct tare_reference *references,
                    const uintptr_t *addresses, uint32_t count) {
    for (uint32_t i = 0; i < count && bursts->count < BURST; i++)
        bursts->accesses[bursts->count++] =
            (struct tare_access){addresses[i], (uintptr_t)&references[i], references[i].tally};
    return bursts->count < BURST;
}

// The time that this takes is removed from the run's.
__attribute__((noinline)) static int64_t sample_slowly(struct tare_reference *references,
                                                       const uintptr_t *addresses, uint32_t count) {
    const int saved_errno = errno;
    struct tare_thread *thread = tare_thread();
    int64_t gap = BURST;
    if (thread && !thread->busy && !tare_paused) {
        gap = INT64_MAX;
        struct tare_visit visit;
        tare_visit_begin(&visit, thread);
        tare_visit_weigh(&visit);
        if (thread->recording && (is_ready(thread, references, count) || prepare(thread, references, count)))
            gap = collect(thread->bursts, references, addresses, count) ? 0 : end_burst(thread);
        tare_visit_end(&visit);
    }
    errno = saved_errno;
    return gap;
}

int64_t tare_sample_references(struct tare_reference *references, const uintptr_t *addresses,
                               uint32_t count) {
    struct tare_thread *thread = tare_self;
    if (!thread || !is_ready(thread, references, count) || thread->bursts->count + count >= BURST ||
        !tare_claim(thread, (uintptr_t)&thread))
        return sample_slowly(references, addresses, count);
    collect(thread->bursts, references, addresses, count);
    tare_release(thread);
    return 0;
}
