#include "diff/pairing.h"

// Names such as "loop at line 9 of solve" and "!$omp for @a.c:9" hold their line.
static const char *lasting_name(const struct tare_region *region) {
    if (region->kind == TARE_REGION_PROGRAM)
        return "(program)";
    if (region->kind == TARE_REGION_CALLERS) // it has a function's name, and is in no summary's tree
        return "(callers)";
    if (!region->line || region->kind == TARE_REGION_USER)
        return region->name;
    static const char *const leads[] = {":", "line "};
    for (size_t i = 0; i < G_N_ELEMENTS(leads) && strpbrk(region->name, ": "); i++) {
        const char *place = format("%s%u", leads[i], region->line), *at = strstr(region->name, place);
        if (at && !g_ascii_isdigit(at[strlen(place)]))
            return format("%.*s%s", (int)(at - region->name), region->name, at + strlen(place));
    }
    return region->name;
}

struct named {
    const char *name, *file;
    uint32_t line, region;
};

static int by_name_and_place(const void *a, const void *b) {
    const struct named *left = a, *right = b;
    return strcmp(left->name, right->name) ?: strcmp(basename(left->file), basename(right->file)) ?: strcmp(left->file, right->file) ?: TARE_COMPARE(left->line, right->line);
}

static struct named *sorted_names(const struct tare_definitions *definitions) {
    struct named *names = g_new(struct named, definitions->regions->len + 1);
    for (uint32_t i = 0; i < definitions->regions->len; i++) {
        const struct tare_region *region = tare_region(definitions, i);
        names[i] = (struct named){lasting_name(region), region->file, region->line, i};
    }
    qsort(names, definitions->regions->len, sizeof *names, by_name_and_place);
    return names;
}

GHashTable *find_shared_names(const Comparison *comparison) {
    GHashTable *shared = g_hash_table_new(NULL, NULL);
    for (uint32_t run = 0; run < comparison->count; run++) {
        const struct tare_definitions *definitions = &comparison->repeats[run].summary->definitions;
        g_autofree struct named *names = sorted_names(definitions);
        for (uint32_t i = 1; i < definitions->regions->len; i++)
            if (names[i].name == names[i - 1].name && by_name_and_place(&names[i], &names[i - 1]))
                g_hash_table_add(shared, (char *)names[i].name);
    }
    return shared;
}

// Not g_quark_from_string, whose memory grows with the square of the number of texts.
uint32_t key_of_text(const char *interned) {
    static GHashTable *keys;
    if (!keys)
        keys = g_hash_table_new(NULL, NULL);
    if (!g_hash_table_contains(keys, interned))
        g_hash_table_insert(keys, (char *)interned, GUINT_TO_POINTER(g_hash_table_size(keys) + 1));
    return GPOINTER_TO_UINT(g_hash_table_lookup(keys, interned));
}

// Regions that share a name are told apart by the name of their file, and then by their order.
uint32_t *region_keys(GHashTable *shared_names, const struct tare_definitions *definitions) {
    g_autofree struct named *names = sorted_names(definitions);
    uint32_t *keys = g_new(uint32_t, definitions->regions->len + 1);
    for (uint32_t i = 0, order = 0; i < definitions->regions->len; i++) {
        const struct named *name = &names[i];
        const bool follows =
            i && name->name == name[-1].name && g_str_equal(basename(name->file), basename(name[-1].file));
        order = follows ? order + (by_name_and_place(name, name - 1) != 0) : 0;
        keys[name->region] = key_of_text(g_hash_table_contains(shared_names, name->name)
                                             ? format("%s\n%s\n%u", name->name, basename(name->file), order)
                                             : name->name);
    }
    return keys;
}

static uint32_t likeness(const GArray *known, uint32_t i, const GArray *loops, uint32_t j) {
    const struct loop_facts *a = &g_array_index(known, struct loop_facts, i),
                            *b = &g_array_index(loops, struct loop_facts, j);
    return 1U + 4U * (a->totals.iterations == b->totals.iterations) +
           2U * (a->totals.entries == b->totals.entries) + (a->offset == b->offset);
}

// If loops were added or removed, this is the pairing in order with the most equal counts and lines.
uint32_t *pair_loops(const GArray *known, const GArray *loops) {
    enum { MOST_CELLS = 1 << 24 };
    uint32_t *partners = g_new(uint32_t, loops->len);
    const size_t width = loops->len + 1, cells = (known->len + 1) * width;
    const bool by_position = known->len == loops->len || cells > MOST_CELLS;
    for (uint32_t j = 0; j < loops->len; j++)
        partners[j] = by_position ? j : known->len + j;
    if (by_position)
        return partners;
    g_autofree uint32_t *best = g_new0(uint32_t, cells); // for the loops from i and from j on
    for (uint32_t i = known->len; i-- > 0;)
        for (uint32_t j = loops->len; j-- > 0;) {
            uint32_t *cell = &best[i * width + j];
            *cell = MAX(MAX(cell[1], cell[width]), cell[width + 1] + likeness(known, i, loops, j));
        }
    for (uint32_t i = 0, j = 0; i < known->len && j < loops->len;) {
        const uint32_t *cell = &best[i * width + j];
        if (*cell == cell[width + 1] + likeness(known, i, loops, j))
            partners[j++] = i++;
        else if (*cell == cell[1])
            j++;
        else
            i++;
    }
    return partners;
}
