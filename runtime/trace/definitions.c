#include "trace/definitions.h"

#include <inttypes.h>
#include <otf2/otf2.h>

#define NAME(identifier, name, ...) name,
#define PARADIGM(identifier, name, paradigm) OTF2_PARADIGM_##paradigm,
const char *const tare_region_kinds[] = {"function", "loop", TARE_REGION_KINDS(NAME) NULL};
const char *const tare_region_classes[] = {"", TARE_REGION_CLASSES(NAME) NULL};
const uint8_t tare_region_paradigms[] = {OTF2_PARADIGM_COMPILER, OTF2_PARADIGM_COMPILER,
                                         TARE_REGION_KINDS(PARADIGM)};

uint32_t tare_find_name(const char *const *names, const char *name, uint32_t unknown) {
    for (uint32_t i = 0; names[i]; i++)
        if (g_strcmp0(names[i], name) == 0)
            return i;
    return unknown;
}

uint32_t tare_region_kind_of(uint32_t paradigm, uint32_t role) {
    if (role == OTF2_REGION_ROLE_FILE_IO || role == OTF2_REGION_ROLE_FILE_IO_METADATA)
        return paradigm == OTF2_PARADIGM_MPI ? TARE_REGION_MPI : TARE_REGION_IO;
    if (paradigm == OTF2_PARADIGM_SAMPLING)
        return role == OTF2_REGION_ROLE_WRAPPER ? TARE_REGION_CALLERS : TARE_REGION_SAMPLED;
    if (paradigm == OTF2_PARADIGM_COMPILER && role == OTF2_REGION_ROLE_LOOP)
        return TARE_REGION_LOOP;
    uint32_t kind = 0;
    while (kind < TARE_REGION_OTHER && (tare_region_paradigms[kind] != paradigm || kind == TARE_REGION_IO))
        kind++;
    return kind;
}

static void clear_scope(void *scope) {
    g_free(((struct tare_scope *)scope)->members);
}

void tare_definitions_init(struct tare_definitions *definitions) {
    *definitions = (struct tare_definitions){NEW_ROWS(struct tare_region), NEW_ROWS(struct tare_loop),
                                             NEW_ROWS(struct tare_scope), g_ptr_array_new(),
                                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_array_set_clear_func(definitions->scopes, clear_scope);
}

void tare_definitions_share(struct tare_definitions *to, const struct tare_definitions *from) {
    *to = (struct tare_definitions){g_array_ref(from->regions), g_array_ref(from->loops),
                                    g_array_ref(from->scopes), g_ptr_array_ref(from->counters),
                                    g_hash_table_ref(from->numbers)};
}

void tare_definitions_clear(struct tare_definitions *definitions) {
    g_array_unref(definitions->regions);
    g_array_unref(definitions->loops);
    g_array_unref(definitions->scopes);
    g_ptr_array_unref(definitions->counters);
    g_hash_table_unref(definitions->numbers);
}

// Not g_intern_string, whose memory grows with the square of the number of strings.
const char *tare_intern(const char *text) {
    static GStringChunk *texts;
    if (!texts)
        texts = g_string_chunk_new(65536);
    text = text ? text : "";
    g_autofree char *repaired = g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    return g_string_chunk_insert_const(texts, repaired ? repaired : text);
}

static guint hash_pair(const void *pair) {
    return (guint)(GPOINTER_TO_SIZE(pair) * 0x9e3779b97f4a7c15u >> 32);
}

GHashTable *tare_pair_table_new(GDestroyNotify free_value) {
    return g_hash_table_new_full(hash_pair, NULL, NULL, free_value);
}

// Takes the key.
static uint32_t add(struct tare_definitions *definitions, GArray *array, const void *element, char *key) {
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(definitions->numbers, key));
    if (known) {
        g_free(key);
        return known - 1;
    }
    g_array_append_vals(array, element, 1);
    g_hash_table_insert(definitions->numbers, key, GUINT_TO_POINTER(array->len));
    return array->len - 1;
}

uint32_t tare_add_region(struct tare_definitions *definitions, struct tare_region region) {
    region.name = tare_intern(region.name);
    region.linker_name = tare_intern(region.linker_name);
    region.file = tare_intern(region.file);
    region.module = tare_intern(region.module);
    if (!region.role)
        region.role = region.kind == TARE_REGION_FUNCTION || region.kind == TARE_REGION_SAMPLED
                          ? OTF2_REGION_ROLE_FUNCTION
                      : region.kind == TARE_REGION_LOOP ? OTF2_REGION_ROLE_LOOP
                      : region.kind == TARE_REGION_USER ? OTF2_REGION_ROLE_CODE
                                                        : OTF2_REGION_ROLE_ARTIFICIAL;
    if (region.class == TARE_CLASS_UNSET || region.class >= TARE_CLASS_COUNT)
        region.class = tare_region_class_of(&region);
    // Interned strings are equal if their addresses are. What the user named is known by its name alone.
    // Parts of a sampled function have lines of their own, and the archive has no modules.
    const bool named = region.kind == TARE_REGION_USER || region.kind == TARE_REGION_NAME,
               sampled = region.kind == TARE_REGION_SAMPLED;
    const uint32_t number =
        add(definitions, definitions->regions, &region,
            g_strdup_printf("%u %p %p %p %u %p", region.kind, (void *)region.name, (void *)region.linker_name,
                            named ? NULL : (void *)region.file, named || sampled ? 0 : region.line,
                            sampled ? (void *)region.module : NULL));
    struct tare_region *known = &g_array_index(definitions->regions, struct tare_region, number);
    known->module = *known->module ? known->module : region.module;
    known->counts_are_estimated |= region.counts_are_estimated;
    known->line = sampled ? MIN(known->line, region.line) : known->line;
    return number;
}

void tare_add_unknown_callers(struct tare_definitions *definitions) {
    const char *name = TARE_UNKNOWN_CALLERS_NAME;
    tare_add_region(definitions, (struct tare_region){name, name, .kind = TARE_REGION_ARTIFICIAL});
}

uint32_t tare_add_loop(struct tare_definitions *definitions, struct tare_loop loop) {
    loop.file = tare_intern(loop.file);
    const uint32_t number = add(definitions, definitions->loops, &loop,
                                g_strdup_printf("loop %u %u %u", loop.region, loop.ordinal, loop.line));
    g_array_index(definitions->loops, struct tare_loop, number).counts_are_estimated |=
        loop.counts_are_estimated;
    return number;
}

uint32_t tare_find_scope(const struct tare_definitions *definitions, uint64_t key) {
    g_autofree char *text = g_strdup_printf("scope %" PRIu64, key);
    return GPOINTER_TO_UINT(g_hash_table_lookup(definitions->numbers, text)) - 1;
}

uint32_t tare_add_scope(struct tare_definitions *definitions, struct tare_scope scope) {
    scope.name = tare_intern(scope.name);
    const uint32_t count = definitions->scopes->len;
    const uint32_t number =
        add(definitions, definitions->scopes, &scope, g_strdup_printf("scope %" PRIu64, scope.key));
    if (number != count)
        g_free(scope.members);
    return number;
}

const struct tare_scope *tare_scope_members(const struct tare_definitions *definitions, uint32_t number) {
    const struct tare_scope *scope = number == TARE_NONE ? NULL : tare_scope(definitions, number);
    if (scope && scope->kind >= TARE_SCOPE_WINDOW)
        scope = scope->parent == TARE_NONE ? NULL : tare_scope(definitions, scope->parent);
    return scope && scope->kind < TARE_SCOPE_WINDOW ? scope : NULL;
}

void tare_add_counter(struct tare_definitions *definitions, const char *name) {
    g_ptr_array_add(definitions->counters, (char *)tare_intern(name));
}

bool tare_has_gaps(const struct tare_definitions *definitions) {
    TARE_FOR_EACH (const struct tare_region, region, definitions->regions)
        if (region->class == TARE_CLASS_GAP)
            return true;
    return false;
}
