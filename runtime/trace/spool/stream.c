// The events of one thread: those that were traced, and those that the program folded itself.
#include "trace/progress.h"
#include "trace/spool/spool.h"

#include <unistd.h>

// Further streams open their file for each chunk.
enum { CHUNK_WORDS = 16384, MOST_OPEN_FILES = 64 };

static uint32_t open_files;

struct spool_stream {
    struct tare_stream stream;
    struct tare_spool *spool;
    struct tare_builder *builder;
    uint32_t thread;
    const uint32_t *regions;
    uint64_t position, drained, end; // in words
    bool closing, renumbers;
    uint64_t last_time, offset; // the latter from gaps
    uint64_t place;
    uint32_t next_half_traced;
    uint32_t last_gap[4];
    uint64_t shift, last_shifted_time;
    const GSList *shifts; // those that are left
    uint64_t next_shift;
    bool has_shifts;
    int events; // a descriptor, or -1
    GBytes *chunk;
    struct tare_words words;
    uint32_t path[TARE_MAX_PATH];
    struct tare_decoder decoder;
};

// Starts at the first word that has not been decoded, which may be the start of a record that was cut in two.
static bool read_chunk(struct spool_stream *self) {
    const uint64_t left = (uint64_t)(self->words.end - self->words.next), from = self->position - left;
    const bool in_ring = from >= self->drained;
    const uint64_t count = MIN(CHUNK_WORDS, (in_ring ? self->end : MIN(self->drained, self->end)) - from);
    g_bytes_unref(self->chunk);
    self->chunk = in_ring ? tare_spool_read(self->spool, "thread", self->thread,
                                            TARE_RING_OFFSET + 4 * (from - self->drained), 4 * count)
                  : self->events >= 0
                      ? tare_read_range(self->events, 4 * from, 4 * count)
                      : tare_spool_read(self->spool, "events", self->thread, 4 * from, 4 * count);
    // A live thread may have moved these words to the file meanwhile, and be filling its ring anew.
    struct tare_thread_file file;
    if (in_ring && !self->spool->process.ended &&
        tare_spool_read_whole(self->spool, "thread", self->thread, &file, sizeof file) &&
        file.drained > self->drained) {
        self->drained = file.drained;
        return read_chunk(self);
    }
    size_t size;
    self->words.next = g_bytes_get_data(self->chunk, &size);
    self->words.end = size ? self->words.next + size / 4 : self->words.next;
    self->position = from + size / 4;
    tare_add_progress(size / 4);
    return size / 4 > left;
}

// The words that the thread would have written next if it was summing up. There are none if it was not.
static struct tare_words end_last_gap(const struct tare_spool *spool, uint32_t thread,
                                      const struct tare_decoder *decoder, uint32_t words[4]) {
    const struct tare_thread_file *file = &spool->threads[thread];
    const uint64_t ticks =
        MAX(MAX(file->summed_until, spool->last_alive), decoder->clock.raw_time) - decoder->clock.raw_time;
    memcpy(words,
           (uint32_t[]){3 << TARE_CODE_BITS | TARE_CODE_SKIP, file->gap_region, (uint32_t)ticks,
                        (uint32_t)(ticks >> 32)},
           4 * sizeof *words);
    return (struct tare_words){words,
                               words + (file->is_summing && decoder->running && !decoder->damaged ? 4 : 0)};
}

// What a thread did after its events were lost, or damaged, cannot be known.
static void note_end(struct tare_spool *spool, uint32_t thread, struct tare_decoder *decoder,
                     struct tare_builder *builder) {
    if (spool->last_alive > decoder->clock.raw_time && !spool->threads[thread].is_device &&
        !decoder->damaged && !spool->process.incidents[TARE_LOST_EVENTS])
        decoder->gap = MAX(decoder->gap, (int64_t)(spool->last_alive - decoder->clock.raw_time));
    spool->process.incidents[TARE_DAMAGED] += decoder->damaged;
    if (!builder)
        return;
    builder->sampled = spool->threads[thread].sampled;
    builder->sample_nanoseconds = spool->threads[thread].sample_nanoseconds;
    for (uint32_t i = 0; decoder->running && i < decoder->depth; i++)
        g_array_append_val(builder->open, g_array_index(spool->regions, uint32_t, decoder->stack[i]));
    builder->clamped += decoder->clock.clamped;
    builder->uncertainty += decoder->uncertainty >> TARE_COST_SHIFT;
}

__attribute__((noinline)) static bool decode_further(struct spool_stream *self, struct tare_event *event) {
    while (!self->closing && !self->decoder.damaged && self->position < self->end && read_chunk(self))
        if (tare_decode(&self->decoder, &self->words, event))
            return true;
    if (!self->closing) {
        self->decoder.damaged |= self->position < self->end || self->words.next != self->words.end;
        self->words = end_last_gap(self->spool, self->thread, &self->decoder, self->last_gap);
        const bool has_gap = tare_decode(&self->decoder, &self->words, event);
        note_end(self->spool, self->thread, &self->decoder, self->builder);
        self->closing = true;
        if (has_gap)
            return true;
    }
    return tare_decode_closing(&self->decoder, event);
}

static inline void align(struct spool_stream *self, uint64_t *time, uint64_t *raw_time, bool ends_gap) {
    if (self->spool->map.moves) {
        *raw_time = tare_clock_map(&self->spool->map, *raw_time);
        *time = self->last_time = MAX(tare_clock_map(&self->spool->map, *time), self->last_time + 1);
    }
    if (ends_gap && *raw_time > self->spool->lag && *raw_time - self->spool->lag > *time + self->offset)
        self->offset = *raw_time - self->spool->lag - *time;
    *time += self->offset;
    if (!self->has_shifts)
        return;
    for (const struct tare_shifts *some;
         self->shifts && (some = self->shifts->data)->shifts[self->next_shift].time <= *time;) {
        self->shift = some->shifts[self->next_shift].shift;
        self->next_shift = self->next_shift + 1 < some->count ? self->next_shift + 1 : 0;
        self->shifts = self->next_shift ? self->shifts : self->shifts->next;
    }
    *time = self->last_shifted_time = MAX(*time + self->shift, self->last_shifted_time);
}

// It keeps its bytes and, for the profile's traffic, its partner.
static void check_pairing(struct spool_stream *self, struct tare_operation *operation) {
    const GArray *half_traced = self->spool->half_traced;
    const uint64_t place = self->place++;
    if (self->next_half_traced == half_traced->len ||
        g_array_index(half_traced, uint64_t, self->next_half_traced) != place)
        return;
    self->next_half_traced++;
    const uint8_t kind = operation->kind;
    const bool has_both =
        kind == TARE_COLLECTIVE_END || kind == TARE_WINDOW_COLLECTIVE_END || kind == TARE_COLLECTIVE_COMPLETE;
    *operation = (struct tare_operation){TARE_HALF_TRACED, kind, .scope = operation->scope, operation->peer,
                                         .bytes = has_both             ? tare_bytes_moved(operation)
                                                  : kind <= TARE_IRECV ? operation->bytes
                                                                       : 0};
}

static bool next_event(struct tare_stream *stream, struct tare_event *event) {
    struct spool_stream *self = (struct spool_stream *)stream;
    if (!tare_decode(&self->decoder, &self->words, event) && !decode_further(self, event))
        return false;
    if (tare_event_has_region(event->kind)) {
        event->region = self->regions[event->region];
    } else if (event->kind == TARE_EVENT_SAMPLE || event->kind == TARE_EVENT_SPOT) {
        for (uint32_t i = 0; i < event->path_length; i++)
            self->path[i] = self->regions[event->path[i]];
        event->path = self->path;
    } else if (event->kind == TARE_EVENT_OPERATION) {
        struct tare_operation *operation = &event->operation;
        operation->scope = tare_run_number(self->spool->scopes, operation->scope);
        if (operation->kind == TARE_GROUP_SYNC)
            operation->tag = tare_run_number(self->spool->scopes, operation->tag);
        check_pairing(self, operation);
    }
    align(self, &event->time, &event->raw_time, event->kind == TARE_EVENT_SKIP);
    return true;
}

static uint32_t next_steps(struct tare_stream *stream, struct tare_step *steps) {
    struct spool_stream *self = (struct spool_stream *)stream;
    if (self->words.next == self->words.end || *self->words.next % (1 << TARE_CODE_BITS) < TARE_CODE_LEAVE)
        return 0; // without the cost of setting out
    const uint32_t count = tare_decode_steps(&self->decoder, &self->words, steps);
    for (uint32_t i = 0; self->renumbers && i < count; i++)
        steps[i].region = self->regions[steps[i].region];
    for (uint32_t i = 0; (self->spool->map.moves || self->has_shifts || self->offset) && i < count; i++)
        align(self, &steps[i].time, &steps[i].raw_time, false);
    return count;
}

static void close_stream(struct tare_stream *stream) {
    g_bytes_unref(((struct spool_stream *)stream)->chunk);
    if (((struct spool_stream *)stream)->events >= 0) {
        close(((struct spool_stream *)stream)->events);
        open_files--;
    }
    g_free(stream);
}

struct tare_stream *tare_spool_stream(struct tare_spool *spool, uint32_t thread,
                                      struct tare_builder *builder) {
    const struct tare_thread_file file = spool->threads[thread];
    struct spool_stream *self = g_new0(struct spool_stream, 1);
    self->stream = (struct tare_stream){.next = next_event, close_stream, next_steps};
    self->spool = spool;
    self->builder = builder;
    self->thread = thread;
    self->regions = (const uint32_t *)spool->regions->data;
    for (uint32_t i = 0; i < spool->regions->len && !self->renumbers; i++)
        self->renumbers = self->regions[i] != i;
    self->place = tare_place_in_spool(thread, 0);
    while (self->next_half_traced < spool->half_traced->len &&
           g_array_index(spool->half_traced, uint64_t, self->next_half_traced) < self->place)
        self->next_half_traced++;
    self->drained = file.drained;
    self->end = MIN(file.written, file.folded_from);
    self->decoder.counter_count = spool->process.counter_count;
    self->decoder.region_count = spool->regions->len;
    self->decoder.scope_count = spool->scopes->len;
    self->decoder.keep_raw = spool->process.raw;
    self->has_shifts = (self->shifts = spool->shifts_of ? spool->shifts_of[thread] : NULL);
    self->events =
        file.drained && open_files < MOST_OPEN_FILES ? tare_spool_open_file(spool, "events", thread) : -1;
    open_files += self->events >= 0;
    return &self->stream;
}

static bool is_sound(struct tare_tree_file *state, size_t size, const struct tare_spool *spool) {
    if (size < sizeof *state)
        return false;
    struct tare_tree *tree = (struct tare_tree *)(state + 1);
    const uint32_t counters = spool->process.counter_count;
    if (!spool->regions->len ||
        !tare_tree_restore(tree, size - sizeof *state, counters, spool->regions->len) ||
        state->decoder.depth > TARE_MAX_DEPTH || state->fold.depth > TARE_MAX_DEPTH)
        return false;
    struct tare_decoder *decoder = &state->decoder;
    decoder->counter_count = state->fold.counter_count = counters;
    decoder->region_count = spool->regions->len;
    decoder->scope_count = spool->scopes->len;
    bool sound = tare_decoder_is_sound(decoder);
    for (uint32_t i = 0; i <= state->fold.depth; i++) {
        const uint32_t node = i < state->fold.depth ? state->fold.callers[i] : state->fold.node;
        sound = sound && node < tree->count && tare_tree_node(tree, node)->kind == TARE_NODE_CALL;
    }
    return sound;
}

void tare_spool_add_folded(struct tare_spool *spool, uint32_t thread, struct tare_builder *builder) {
    const struct tare_thread_file file = spool->threads[thread];
    if (file.folded_from == UINT64_MAX)
        return;
    size_t size;
    g_autofree struct tare_tree_file *state =
        g_bytes_unref_to_data(tare_spool_read(spool, "tree", thread, 0, UINT32_MAX), &size);
    if (!is_sound(state, size, spool)) {
        spool->process.incidents[TARE_DAMAGED]++;
        return;
    }
    struct tare_tree_handle handle = {g_memdup2(state + 1, size - sizeof *state), tare_resize_in_memory,
                                      &handle};
    // If it died while folding, no one knows which of the ring's events are in the tree already.
    const uint64_t count = state->folding || state->folded != file.drained ? 0 : file.written - file.drained;
    g_autoptr(GBytes) ring = tare_spool_read(spool, "thread", thread, TARE_RING_OFFSET, 4 * count);
    const uint32_t *first = g_bytes_get_data(ring, &size);
    tare_fold_words(state, &handle, (struct tare_words){first, size ? first + size / 4 : first});
    tare_fold_words(state, &handle, end_last_gap(spool, thread, &state->decoder, (uint32_t[4]){0}));
    note_end(spool, thread, &state->decoder, builder);
    for (struct tare_event event; tare_decode_closing(&state->decoder, &event);)
        tare_fold(&state->fold, &handle, &event);
    tare_builder_add_tree(builder, handle.tree, &state->fold, (const uint32_t *)spool->regions->data,
                          &spool->map);
    g_free(handle.tree);
}
