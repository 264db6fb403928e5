#include "common/samples.h"

struct loop_index {
    GHashTable *by_function; // lists, in the order of the source
    GHashTable *by_region;   // plus 1
    uint32_t *outer, *regions;
};

// A place without a column is anywhere in its line.
static bool holds(const struct tare_loop *loop, const char *file, uint32_t line, uint32_t column) {
    const struct tare_loop_extent *extent = &loop->extent;
    return file == loop->file && line >= loop->line && line <= extent->end_line &&
           (line > loop->line || !column || column >= extent->column) &&
           (line < extent->end_line || column <= extent->end_column);
}

static uint32_t last_that_holds(const struct tare_definitions *definitions, const GArray *loops,
                                const char *file, uint32_t line, uint32_t column) {
    for (uint32_t i = loops ? loops->len : 0; i-- > 0;)
        if (holds(tare_loop(definitions, g_array_index(loops, uint32_t, i)), file, line, column))
            return g_array_index(loops, uint32_t, i);
    return TARE_NONE;
}

struct loop_index *index_loops(const struct tare_definitions *definitions) {
    const uint32_t count = definitions->loops->len;
    struct loop_index *index =
        NEW(struct loop_index, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
            g_hash_table_new(NULL, NULL), g_new(uint32_t, count), g_new(uint32_t, count));
    g_autoptr(GHashTable) timed = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < definitions->regions->len; i++)
        if (tare_region(definitions, i)->kind == TARE_REGION_LOOP)
            g_hash_table_insert(timed, (char *)tare_region(definitions, i)->linker_name,
                                GUINT_TO_POINTER(i + 1));
    for (uint32_t i = 0; i < count; i++) {
        const struct tare_loop *loop = tare_loop(definitions, i);
        GArray *loops = g_hash_table_lookup(index->by_function, GUINT_TO_POINTER(loop->region));
        if (!loops)
            g_hash_table_insert(index->by_function, GUINT_TO_POINTER(loop->region),
                                loops = NEW_ROWS(uint32_t));
        index->outer[i] = last_that_holds(definitions, loops, loop->file, loop->line, loop->extent.column);
        g_array_append_val(loops, i);
        g_autofree char *name =
            g_hash_table_size(timed)
                ? g_strdup_printf("%s.loop.%u", tare_region(definitions, loop->region)->linker_name,
                                  loop->ordinal)
                : NULL;
        index->regions[i] = (name ? GPOINTER_TO_UINT(g_hash_table_lookup(timed, name)) : 0) - 1;
        if (index->regions[i] != TARE_NONE)
            g_hash_table_insert(index->by_region, GUINT_TO_POINTER(index->regions[i]),
                                GUINT_TO_POINTER(i + 1));
    }
    return index;
}

void free_loop_index(struct loop_index *index) {
    g_hash_table_unref(index->by_function);
    g_hash_table_unref(index->by_region);
    g_free(index->outer);
    g_free(index->regions);
    g_free(index);
}

uint32_t innermost_loop(const Summary *summary, const struct tare_source_frame *frame) {
    const GArray *loops =
        g_hash_table_lookup(summary->loop_index->by_function, GUINT_TO_POINTER(frame->region));
    return last_that_holds(&summary->definitions, loops, frame->file, frame->line, frame->column);
}

uint32_t outer_loop(const Summary *summary, uint32_t loop) {
    return summary->loop_index->outer[loop];
}

uint32_t region_of_loop(const Summary *summary, uint32_t loop) {
    return summary->loop_index->regions[loop];
}

uint32_t loop_of_region(const Summary *summary, uint32_t region) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(summary->loop_index->by_region, GUINT_TO_POINTER(region))) -
           1;
}
