#include "common/samples.h"

// One thread's time with a path as the innermost timed one.
struct timed {
    uint32_t path;
    double own, raw_own;
    double running, asleep; // by the samples
    double off_cpu;         // in calls that Tare does not watch
};

struct sharing {
    Summary *summary;
    struct thread_totals *thread;
    GArray *timed;
    GHashTable *by_path; // plus 1
};

struct samples *new_samples(void) {
    return NEW(struct samples, NEW_ROWS(struct sampled_stack), NEW_ROWS(uint64_t), tare_pair_table_new(NULL),
               g_hash_table_new_full(NULL, NULL, NULL, g_free), tare_pair_table_new(NULL),
               g_hash_table_new(NULL, NULL), .c_library = g_hash_table_new(NULL, NULL));
}

void free_samples(struct samples *samples) {
    g_array_unref(samples->stacks);
    g_array_unref(samples->addresses);
    GHashTable *tables[] = {samples->numbers, samples->unsampled, samples->callers, samples->model_calls,
                            samples->c_library};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    g_free(samples);
}

static struct sampled_stack *stack_at(const Summary *summary, uint32_t number) {
    return &g_array_index(summary->samples->stacks, struct sampled_stack, number - 1);
}

static const struct tare_stack_row *row_at(const GArray *rows, uint32_t number) {
    return &g_array_index(rows, struct tare_stack_row, number - 1);
}

// Returns its number, from 1.
static uint32_t add_stack(Summary *summary, const GArray *rows, uint32_t leaf) {
    enum { DEEPEST = 4 * TARE_MAX_DEPTH };
    struct samples *samples = summary->samples;
    const struct tare_stack_row *chain[DEEPEST], **first = chain + DEEPEST;
    for (uint32_t number = leaf; number && first > chain; number = MIN((*first)->parent, number - 1))
        *--first = row_at(rows, number);
    struct sampled_stack stack = {.first_address = samples->addresses->len};
    for (const struct tare_stack_row **row = first; row < chain + DEEPEST; row++)
        if ((*row)->kind == TARE_STACK_ADDRESS)
            g_array_append_val(samples->addresses, (*row)->address);
    stack.address_count = samples->addresses->len - stack.first_address;
    place_stack(summary, first, (uint32_t)(chain + DEEPEST - first), &stack);
    return g_array_append_val(samples->stacks, stack)->len;
}

// For each row that is a leaf with time, the number of its stack; for the others 0.
static GArray *number_stacks(Summary *summary, const GArray *rows) {
    GArray *numbers = g_array_set_size(NEW_ROWS(uint32_t), rows->len + 1);
    g_autofree uint64_t *hashes = g_new0(uint64_t, rows->len + 1);
    for (uint32_t i = 1; i <= rows->len; i++) {
        const struct tare_stack_row *row = row_at(rows, i);
        const uint64_t mixed = (hashes[MIN(row->parent, i - 1)] + row->address) * 0x9e3779b97f4a7c15u;
        hashes[i] = ((mixed ^ mixed >> 32) + ((uint64_t)row->region << 8 | row->kind)) * 0xc2b2ae3d27d4eb4fu;
        if (!tare_is_leaf(row->kind) || row->seconds <= 0)
            continue;
        uint32_t *number = &g_array_index(numbers, uint32_t, i);
        if (!(*number = GPOINTER_TO_UINT(g_hash_table_lookup(summary->samples->numbers, (void *)hashes[i]))))
            g_hash_table_insert(summary->samples->numbers, (void *)hashes[i],
                                GUINT_TO_POINTER(*number = add_stack(summary, rows, i)));
    }
    return numbers;
}

static struct timed *timed_at(const struct sharing *self, uint32_t path) {
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(self->by_path, GUINT_TO_POINTER(path)));
    if (!number)
        g_hash_table_insert(self->by_path, GUINT_TO_POINTER(path),
                            GUINT_TO_POINTER(number = APPEND(self->timed, struct timed, .path = path)->len));
    return &g_array_index(self->timed, struct timed, number - 1);
}

// The root's is the time outside all regions.
static void list_timed(const struct sharing *self, const uint32_t *in_sum) {
    const struct tare_thread_profile *facts = self->thread->facts;
    double outside = facts->length - facts->paused, raw_outside = facts->raw_length - facts->paused;
    for (uint32_t i = 1; i < facts->tree.paths->len; i++) {
        const struct tare_totals *totals = &tare_path(&facts->tree, i)->totals;
        struct timed *timed = timed_at(self, in_sum[i]);
        timed->own += totals->time.exclusive;
        timed->raw_own += totals->raw_time.exclusive;
        outside -= totals->time.exclusive;
        raw_outside -= totals->raw_time.exclusive;
    }
    timed_at(self, 0)->own = MAX(outside, 0);
    timed_at(self, 0)->raw_own = MAX(raw_outside, 0);
}

static double awake_time(const struct timed *timed) {
    return timed->own - MIN(timed->asleep, timed->own) - timed->off_cpu;
}

static bool is_work(const Summary *summary, uint32_t path) {
    return !path || tare_is_work(region_of(summary, path));
}

// The thread's time off the CPU is known exactly, but its place only from the samples that are missing. Calls
// that may wait come first. The rest goes to where more are missing than chance explains. Time in which the
// thread only waited for a core belongs to what it was doing. `in_calls` is CPU time that no path has samples
// for.
static void find_off_cpu(const struct sharing *self, double in_calls) {
    const struct tare_thread_profile *facts = self->thread->facts;
    const double stretch = facts->cpu > 0 ? 1 + facts->preempted / facts->cpu : 1,
                 period = stretch * facts->sample_time;
    double unplaced = facts->raw_length - facts->cpu - facts->preempted, in_waits = -stretch * in_calls,
           evidence = 0;
    g_autofree double *unexplained = g_new0(double, self->timed->len);
    for (uint32_t i = 0; i < self->timed->len; i++) {
        struct timed *timed = &g_array_index(self->timed, struct timed, i);
        const double missing = MAX(awake_time(timed) - stretch * timed->running, 0);
        unplaced -= timed->asleep;
        if (is_work(self->summary, timed->path))
            evidence += unexplained[i] = MAX(missing - sqrt(period * awake_time(timed)), 0);
        else
            in_waits += timed->off_cpu = missing;
    }
    unplaced -= MAX(in_waits, 0);
    for (uint32_t i = 0; i < self->timed->len && unplaced > period; i++) {
        struct timed *timed = &g_array_index(self->timed, struct timed, i);
        if (unexplained[i] > 0)
            timed->off_cpu =
                MIN(unplaced * unexplained[i] / evidence, awake_time(timed) - stretch * timed->running);
    }
}

// `thread` may be NULL.
static void move_time(Summary *summary, struct thread_totals *thread, uint32_t from, uint32_t to,
                      double seconds, double raw_seconds) {
    for (int sign = -1; sign <= 1 && from != to; sign += 2) {
        const uint32_t path = sign < 0 ? from : to;
        if (!path)
            continue;
        struct tare_totals *totals = &path_at(summary, path)->totals;
        totals->time.exclusive = MAX(totals->time.exclusive + sign * seconds, 0);
        totals->raw_time.exclusive = MAX(totals->raw_time.exclusive + sign * raw_seconds, 0);
        if (thread)
            add_to_thread(summary, thread, path, sign * seconds);
    }
}

static void give(const struct sharing *self, const struct timed *timed, uint32_t path, double seconds) {
    if (seconds > 0)
        move_time(self->summary, self->thread, timed->path, path, seconds,
                  seconds * timed->raw_own / timed->own);
}

static void note_unsampled(Summary *summary, uint32_t path, double seconds) {
    double *sum = g_hash_table_lookup(summary->samples->unsampled, GUINT_TO_POINTER(path));
    if (!sum)
        g_hash_table_insert(summary->samples->unsampled, GUINT_TO_POINTER(path), sum = g_new0(double, 1));
    *sum += seconds;
}

void share_out_thread(Summary *summary, struct thread_totals *thread, const uint32_t *in_sum) {
    const struct tare_thread_profile *facts = thread->facts;
    if (!facts->sampled || (facts->cpu <= 0 && !facts->stacks->len))
        return;
    g_autoptr(GArray) all_timed = NEW_ROWS(struct timed);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    const struct sharing self = {summary, thread, all_timed, by_path};
    list_timed(&self, in_sum);
    const uint32_t *numbers = (const void *)(thread->stacks = number_stacks(summary, facts->stacks))->data;
    double in_calls = 0;
    bool works_outside = facts->thread == 0 || !summary->samples->has_openmp;
    for (uint32_t i = 1; i <= facts->stacks->len; i++) {
        const struct sampled_stack *stack = numbers[i] ? stack_at(summary, numbers[i]) : NULL;
        const double seconds = row_at(facts->stacks, i)->seconds;
        if (!stack)
            continue;
        if (stack->kind == TARE_STACK_IN_CALL)
            in_calls += seconds;
        else if (stack->kind == TARE_STACK_ASLEEP)
            timed_at(&self, stack->timed)->asleep += seconds;
        else
            timed_at(&self, stack->timed)->running += seconds;
        works_outside |= !stack->timed && stack->path;
        summary->sample_count +=
            stack->kind == TARE_STACK_ASLEEP ? 0 : seconds / MAX(facts->sample_time, 1e-9);
    }
    find_off_cpu(&self, in_calls);
    for (uint32_t i = 1; i <= facts->stacks->len; i++) {
        struct sampled_stack *stack = numbers[i] ? stack_at(summary, numbers[i]) : NULL;
        double seconds = row_at(facts->stacks, i)->seconds;
        if (stack && stack->kind != TARE_STACK_IN_CALL) {
            const struct timed *timed = timed_at(&self, stack->timed);
            seconds *= stack->kind == TARE_STACK_ASLEEP ? MIN(timed->own / timed->asleep, 1)
                                                        : awake_time(timed) / timed->running;
            give(&self, timed, stack->path, seconds);
        }
        if (stack)
            stack->seconds += seconds;
    }
    // A worker of a team has nothing to do outside its regions.
    TARE_FOR_EACH (const struct timed, timed, all_timed) {
        if (!is_work(summary, timed->path) || (!timed->path && !works_outside))
            continue;
        if (timed->off_cpu > 0)
            give(&self, timed, place_off_cpu(summary, timed->path), timed->off_cpu);
        if (timed->running <= 0 && awake_time(timed) > 0)
            note_unsampled(summary, timed->path, awake_time(timed));
    }
}

static bool is_on_cpu(const struct sampled_stack *stack) {
    return stack->kind != TARE_STACK_ASLEEP && stack->kind != TARE_STACK_IN_CALL;
}

// Short threads have a sample or none. Those without are taken to have done as the others.
void share_out_unsampled(Summary *summary) {
    g_autofree double *sampled = g_new0(double, summary->tree.paths->len);
    TARE_FOR_EACH (const struct sampled_stack, stack, summary->samples->stacks)
        sampled[stack->timed] += is_on_cpu(stack) ? stack->seconds : 0;
    TARE_FOR_EACH (struct sampled_stack, stack, summary->samples->stacks) {
        const double *unsampled =
            g_hash_table_lookup(summary->samples->unsampled, GUINT_TO_POINTER(stack->timed));
        if (!unsampled || !is_on_cpu(stack) || stack->seconds <= 0)
            continue;
        const double seconds = *unsampled * stack->seconds / sampled[stack->timed];
        move_time(summary, NULL, stack->timed, stack->path, seconds, seconds);
        stack->seconds += seconds;
    }
}

const struct sampled_stack *stack_of_row(const Summary *summary, uint32_t rank, uint32_t thread,
                                         uint32_t row) {
    const struct thread_totals *found = find_thread(summary, rank, thread);
    const uint32_t number =
        found && found->stacks && row < found->stacks->len ? g_array_index(found->stacks, uint32_t, row) : 0;
    return number ? stack_at(summary, number) : NULL;
}

const Summary *load_samples(const Run *run, struct tare_archive *archive) {
    if (!run->directory)
        return NULL;
    Summary *summary = new_summary(*run, NULL);
    summary->shared_definitions = &archive->definitions;
    MUST(read_summary(summary, false, &failure));
    return summary;
}
