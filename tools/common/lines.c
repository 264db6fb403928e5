#include "common/lines.h"
#include "common/samples.h"

// What a frame of the run's is part of, found when it is first needed.
struct frame_facts {
    bool is_known;
    uint32_t line, loop; // or TARE_NONE
};

// The frames of a team's master from which it has started the team.
struct fork {
    const uint64_t *addresses;
    uint32_t count;
    double seconds;
};

struct adder {
    Summary *summary;
    struct frame_facts *frames;
    GHashTable *index;
    GArray *line_stamps; // a stack counts once for each line and loop, however often it has them
    uint32_t *loop_stamps, stamp;
    GHashTable *forks; // lists, by the path of the parallel region
};

static const uint64_t *addresses_of(const Summary *summary, const struct sampled_stack *stack) {
    return &g_array_index(summary->samples->addresses, uint64_t, stack->first_address);
}

// Code from other people's headers counts for the line that it was inlined into.
static const struct frame_facts *facts_of_frame(const struct adder *self,
                                                const struct tare_source_frame *frame) {
    Summary *summary = self->summary;
    struct frame_facts *facts =
        &self->frames[frame - (const struct tare_source_frame *)summary->run->frames->data];
    if (facts->is_known)
        return facts;
    *facts = (struct frame_facts){true, TARE_NONE, innermost_loop(summary, frame)};
    if (!*frame->file || frame->is_foreign || frame->role == TARE_FRAME_STUB)
        return facts;
    const struct line_totals first = {frame->file, frame->lacks_line ? 0 : frame->line,
                                      .function = frame->region};
    const struct line_totals *line =
        obtain_row(summary->lines, self->index, &first, "%p %u %u", first.file, first.line, first.function);
    facts->line = (uint32_t)(line - line_at(summary, 0));
    g_array_set_size(self->line_stamps, summary->lines->len);
    return facts;
}

static void add_inclusive(struct adder *self, const uint64_t *addresses, uint32_t count, double seconds) {
    Summary *summary = self->summary;
    for (uint32_t i = 0, frames; i < count; i++) {
        for (const struct tare_source_frame *frame = tare_frames_at(summary->run, addresses[i], &frames);
             frames--; frame++) {
            const struct frame_facts *facts = facts_of_frame(self, frame);
            if (facts->line != TARE_NONE &&
                g_array_index(self->line_stamps, uint32_t, facts->line) != self->stamp) {
                g_array_index(self->line_stamps, uint32_t, facts->line) = self->stamp;
                line_at(summary, facts->line)->time.inclusive += seconds;
            }
            for (uint32_t loop = facts->loop; loop != TARE_NONE && self->loop_stamps[loop] != self->stamp;
                 loop = outer_loop(summary, loop)) {
                self->loop_stamps[loop] = self->stamp;
                summary->loops[loop].time.inclusive += seconds;
            }
        }
    }
}

// The outermost path of the library's below the function that has called it; or the kernel's.
static uint32_t entry_of(const Summary *summary, uint32_t path) {
    for (uint32_t parent; (parent = path_at(summary, path)->parent) && !*region_of(summary, parent)->file &&
                          region_of(summary, parent)->kind == TARE_REGION_SAMPLED;)
        path = parent;
    return path;
}

static void add_to_line(const struct adder *self, const struct sampled_stack *stack, uint32_t line,
                        bool is_leaf) {
    Summary *summary = self->summary;
    const uint32_t kind = region_of(summary, stack->path)->kind;
    if (summary->selection->folds_libraries || (is_leaf && stack->kind == TARE_STACK_RUNNING)) {
        line_at(summary, line)->time.exclusive += stack->seconds;
    } else if (kind == TARE_REGION_SAMPLED || kind == TARE_REGION_SYSTEM) {
        const struct library_call first = {
            line, .region = path_at(summary, entry_of(summary, stack->path))->region};
        struct library_call *call =
            obtain_row(summary->library_calls, self->index, &first, "call %u %u", line, first.region);
        call->seconds += stack->seconds;
    }
}

// A loop's own time is that of its own lines, with the helpers that were inlined there and are no regions.
static void add_exclusive(const struct adder *self, const struct sampled_stack *stack) {
    Summary *summary = self->summary;
    const uint64_t *addresses = addresses_of(summary, stack);
    bool is_leaf = true;
    for (uint32_t i = stack->address_count, count; i-- > 0;) {
        const struct tare_source_frame *frames = tare_frames_at(summary->run, addresses[i], &count);
        uint32_t line = TARE_NONE, loop = TARE_NONE;
        for (bool seeks_loop = true; count-- > 0;) {
            const struct frame_facts *facts = facts_of_frame(self, &frames[count]);
            line = line == TARE_NONE ? facts->line : line;
            loop = seeks_loop ? facts->loop : loop;
            seeks_loop &=
                loop == TARE_NONE && (frames[count].role == TARE_FRAME_HIDDEN || frames[count].is_foreign);
        }
        if (line != TARE_NONE) {
            const double before = line_at(summary, line)->time.exclusive;
            add_to_line(self, stack, line, is_leaf);
            if (loop != TARE_NONE)
                summary->loops[loop].time.exclusive += line_at(summary, line)->time.exclusive - before;
            return;
        }
        is_leaf &= frames && frames->role == TARE_FRAME_STUB;
    }
}

// The path of the outermost parallel region that the stack is in, or 0. `fork` gets the frames before it, and
// none on a worker.
static uint32_t find_fork(const Summary *summary, const struct sampled_stack *stack, struct fork *fork) {
    uint32_t parallel = 0;
    for (uint32_t path = stack->timed; path; path = path_at(summary, path)->parent)
        if (region_of(summary, path)->role == OTF2_REGION_ROLE_PARALLEL)
            parallel = path;
    *fork = (struct fork){addresses_of(summary, stack), 0, stack->seconds};
    for (uint32_t i = 0, count; parallel && i < stack->address_count; i++) {
        const struct tare_source_frame *frame = tare_frames_at(summary->run, fork->addresses[i], &count);
        if (frame && frame->is_in_openmp)
            return parallel;
        fork->count = frame && *frame->file ? i + 1 : fork->count;
    }
    return 0;
}

static void note_fork(const struct adder *self, const struct sampled_stack *stack) {
    struct fork fork;
    void *key = GUINT_TO_POINTER(find_fork(self->summary, stack, &fork));
    if (!key || !fork.count || fork.seconds <= 0)
        return;
    GArray *forks = g_hash_table_lookup(self->forks, key);
    if (!forks)
        g_hash_table_insert(self->forks, key, forks = NEW_ROWS(struct fork));
    TARE_FOR_EACH (struct fork, known, forks)
        if (known->count == fork.count &&
            !memcmp(known->addresses, fork.addresses, fork.count * sizeof *fork.addresses)) {
            known->seconds += fork.seconds;
            return;
        }
    g_array_append_val(forks, fork);
}

// A worker's stack lacks the lines and loops that have started its team, so it gets those of the masters.
static void add_stack(struct adder *self, const struct sampled_stack *stack) {
    struct fork own;
    const uint32_t parallel = find_fork(self->summary, stack, &own);
    const GArray *masters =
        parallel && !own.count ? g_hash_table_lookup(self->forks, GUINT_TO_POINTER(parallel)) : NULL;
    const struct fork *forks = masters ? (const struct fork *)masters->data : &(struct fork){.seconds = 1};
    const uint32_t count = masters ? masters->len : 1;
    const double total = SUM(i, count, forks[i].seconds);
    for (const struct fork *fork = forks; fork < forks + count; fork++) {
        self->stamp++;
        add_inclusive(self, fork->addresses, fork->count, stack->seconds * fork->seconds / total);
        add_inclusive(self, own.addresses, stack->address_count, stack->seconds * fork->seconds / total);
    }
    if (stack->kind != TARE_STACK_IN_CALL && tare_is_work(region_of(self->summary, stack->path)))
        add_exclusive(self, stack);
}

void add_up_lines(Summary *summary) {
    g_autofree struct frame_facts *frames = g_new0(struct frame_facts, summary->run->frames->len);
    g_autofree uint32_t *loop_stamps = g_new0(uint32_t, summary->definitions.loops->len);
    g_autoptr(GArray) line_stamps = NEW_ROWS(uint32_t);
    g_autoptr(GHashTable) index = new_row_index(),
                          forks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct adder self = {summary, frames, index, line_stamps, loop_stamps, .forks = forks};
    TARE_FOR_EACH (const struct sampled_stack, stack, summary->samples->stacks)
        note_fork(&self, stack);
    TARE_FOR_EACH (const struct sampled_stack, stack, summary->samples->stacks)
        if (stack->path && stack->seconds > 0)
            add_stack(&self, stack);
}
