// The sampled stacks of a process, and each thread's part of them.
#include "trace/spool/spool.h"

static const struct tare_stack_node *node_at(const struct tare_spool *spool, uint32_t number) {
    return (const struct tare_stack_node *)g_bytes_get_data(spool->stacks, NULL) + number;
}

static uint32_t count_nodes(const struct tare_spool *spool) {
    return (uint32_t)(g_bytes_get_size(spool->stacks) / sizeof(struct tare_stack_node));
}

// A text is read from its end, which has a zero.
static void note_module(const struct tare_spool *spool, const struct tare_stack_node *node,
                        struct tare_run_profile *run) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (; node->kind == TARE_STACK_TEXT && text->len < 2 * PATH_MAX; node = node_at(spool, node->parent))
        g_string_prepend_len(text, (const char *)&node->value, sizeof node->value);
    char *path = strchr(text->str, ' ');
    if (node->kind != TARE_STACK_MODULE || !path)
        return;
    *path++ = '\0';
    tare_note_module(run, (struct tare_module_facts){(uint32_t)node->value, tare_intern(path),
                                                     .build_id = tare_intern(text->str)});
}

// A node whose parent is not sound, as death can leave one, becomes unused.
void tare_spool_read_stacks(struct tare_spool *spool) {
    size_t size;
    struct tare_stack_node *nodes = g_bytes_unref_to_data(
        tare_spool_read(spool, "stacks", TARE_NONE, 0, TARE_MOST_STACK_NODES * sizeof *nodes), &size);
    uint32_t used = 0;
    for (uint32_t i = 0; i < size / sizeof *nodes; i++) {
        const uint32_t parent = nodes[i].parent;
        if (nodes[i].kind >= TARE_STACK_KIND_COUNT || parent >= i ||
            (parent && (!nodes[parent].kind || tare_is_leaf(nodes[parent].kind))))
            nodes[i] = (struct tare_stack_node){0};
        used = nodes[i].kind ? i + 1 : used;
        if (!tare_is_leaf(nodes[i].kind))
            continue;
        // From here on `next` leads to the thread's previous leaf.
        nodes[i].next = GPOINTER_TO_UINT(g_hash_table_lookup(spool->last_leaves, (void *)nodes[i].value));
        g_hash_table_insert(spool->last_leaves, (void *)nodes[i].value, GUINT_TO_POINTER(i));
    }
    spool->stacks = g_bytes_new_take(g_realloc(nodes, used * sizeof *nodes), used * sizeof *nodes);
}

void tare_spool_note_addresses(const struct tare_spool *spool, struct tare_run_profile *run) {
    for (uint32_t i = 1; i < count_nodes(spool); i++) {
        const struct tare_stack_node *node = node_at(spool, i);
        if (node->kind == TARE_STACK_ADDRESS)
            tare_note_address(run, node->value);
        else if (node->kind == TARE_STACK_TEXT && node->value >> 56 == 0)
            note_module(spool, node, run);
    }
}

struct tare_timeline {
    const struct tare_spool *spool;
    uint32_t thread;
    GHashTable *rows; // by node
    GBytes *chunk;
    const struct tare_sample *next, *end;
    uint64_t stored_read, ring_read;
};

static void add_rows(struct tare_timeline *self, uint32_t leaf, GArray *rows) {
    g_autoptr(GArray) missing = NEW_ROWS(uint32_t);
    uint32_t number = leaf, parent = 0;
    for (; number && !(parent = GPOINTER_TO_UINT(g_hash_table_lookup(self->rows, GUINT_TO_POINTER(number))));
         number = node_at(self->spool, number)->parent)
        g_array_append_val(missing, number);
    for (uint32_t i = missing->len; i-- > 0;) {
        const struct tare_stack_node *node =
            node_at(self->spool, number = g_array_index(missing, uint32_t, i));
        struct tare_stack_row row = {parent, node->kind, .region = TARE_NONE};
        if (node->kind == TARE_STACK_TIMED || node->kind == TARE_STACK_PROBED)
            row.region = tare_run_number(self->spool->regions, (uint32_t)node->value);
        else if (node->kind == TARE_STACK_ADDRESS)
            row.address = node->value & INT64_MAX;
        else if (tare_is_leaf(node->kind))
            row.seconds = 1e-9 * (double)(node->nanoseconds > INT64_MAX ? 0 : node->nanoseconds);
        parent = g_array_append_val(rows, row)->len;
        g_hash_table_insert(self->rows, GUINT_TO_POINTER(number), GUINT_TO_POINTER(parent));
    }
}

struct tare_timeline *tare_spool_samples(const struct tare_spool *spool, uint32_t thread,
                                         struct tare_thread_profile *profile) {
    const struct tare_thread_file *file = &spool->threads[thread];
    profile->cpu = 1e-9 * (double)file->cpu_nanoseconds;
    profile->system = MIN(1e-9 * (double)file->system_nanoseconds, profile->cpu);
    profile->preempted = 1e-9 * (double)file->preempted_nanoseconds;
    const uint32_t last = GPOINTER_TO_UINT(g_hash_table_lookup(spool->last_leaves, (void *)file->sampler));
    if (!last)
        return NULL;
    struct tare_timeline *self =
        NEW(struct tare_timeline, spool, thread, .rows = g_hash_table_new(NULL, NULL));
    for (uint32_t leaf = last; leaf; leaf = node_at(spool, leaf)->next)
        add_rows(self, leaf, profile->stacks);
    return self;
}

// The stored samples, and then those of the ring, in up to two parts.
static bool read_chunk(struct tare_timeline *self) {
    enum { CHUNK = 1024, SIZE = sizeof(struct tare_sample) };
    const struct tare_thread_file *file = &self->spool->threads[self->thread];
    const uint64_t waiting = MIN(file->samples_written - file->samples_drained, TARE_RING_SAMPLES),
                   at = (file->samples_drained + self->ring_read) % TARE_RING_SAMPLES;
    const bool is_stored = self->stored_read < file->samples_stored;
    const uint64_t count = is_stored ? MIN(CHUNK, file->samples_stored - self->stored_read)
                                     : MIN(waiting - self->ring_read, TARE_RING_SAMPLES - at);
    if (!count)
        return false;
    g_bytes_unref(self->chunk);
    self->chunk =
        tare_spool_read(self->spool, is_stored ? "samples" : "thread", self->thread,
                        is_stored ? self->stored_read * SIZE : TARE_SAMPLES_OFFSET + at * SIZE, count * SIZE);
    size_t size;
    self->next = g_bytes_get_data(self->chunk, &size);
    self->end = size ? self->next + size / SIZE : self->next;
    if (is_stored)
        self->stored_read = size < count * SIZE ? UINT64_MAX : self->stored_read + count;
    else
        self->ring_read += count;
    return true;
}

bool tare_next_sample(struct tare_timeline *self, struct tare_sample *sample) {
    do {
        while (self->next == self->end)
            if (!read_chunk(self))
                return false;
        *sample = *self->next++;
        sample->time = tare_clock_map(&self->spool->map, sample->time);
        sample->leaf = GPOINTER_TO_UINT(g_hash_table_lookup(self->rows, GUINT_TO_POINTER(sample->leaf)));
    } while (!sample->leaf);
    return true;
}

void tare_timeline_free(struct tare_timeline *self) {
    g_hash_table_unref(self->rows);
    g_bytes_unref(self->chunk);
    g_free(self);
}
