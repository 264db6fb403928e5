#include "trace/finish/unify.h"

enum { VERSION = 3 };

// What is packed is a series of structures as they are in memory, each followed by the texts that it points
// to.
struct header {
    uint32_t version, location_count;
    struct tare_counts shared, all;
    struct tare_run_facts facts;
};

#define PUT(bytes, item, ...) put(bytes, item, sizeof *(item), (const char *[]){__VA_ARGS__, NULL})
#define TAKE(input, item, ...) take(input, item, sizeof *(item), (const char **[]){__VA_ARGS__, NULL})

struct input {
    const char *next;
    size_t left;
};

static void put(GByteArray *bytes, const void *item, size_t size, const char *const *texts) {
    g_byte_array_append(bytes, item, (guint)size);
    for (; texts && *texts; texts++)
        put(bytes, *texts, strlen(*texts) + 1, NULL);
}

static bool take(struct input *input, void *item, size_t size, const char **const *texts) {
    if (size > input->left)
        return false;
    memcpy(item, input->next, size);
    for (; texts && *texts; texts++) {
        if (!memchr(input->next + size, '\0', input->left - size))
            return false;
        **texts = tare_intern(input->next + size);
        size += strlen(input->next + size) + 1;
    }
    *input = (struct input){input->next + size, input->left - size};
    return true;
}

static void clear_part(void *part) {
    const struct tare_renumbering *numbers = part;
    g_array_unref(numbers->regions);
    g_array_unref(numbers->loops);
    g_array_unref(numbers->scopes);
}

void tare_unified_init(struct tare_unified *run) {
    *run = (struct tare_unified){.locations = g_array_new(false, false, sizeof(struct tare_location_facts)),
                                 .parts = g_array_new(false, false, sizeof(struct tare_renumbering))};
    g_array_set_clear_func(run->parts, clear_part);
    tare_definitions_init(&run->definitions);
}

void tare_unified_clear(struct tare_unified *run) {
    tare_definitions_clear(&run->definitions);
    g_array_unref(run->locations);
    g_array_unref(run->parts);
}

static void add_facts(struct tare_unified *run, const struct tare_run_facts *other) {
    struct tare_run_facts *facts = &run->facts;
    if (!facts->ranks)
        *facts = *other;
    facts->origin = MIN(facts->origin, other->origin);
    // A counter that some thread lacks would be a wrong total.
    if (memcmp(facts->counters, other->counters, sizeof facts->counters) != 0)
        memset(facts->counters, 0, sizeof facts->counters);
    g_ptr_array_set_size(run->definitions.counters, 0);
    for (int i = 0; i < TARE_MAX_COUNTERS && facts->counters[i][0]; i++)
        tare_add_counter(&run->definitions,
                         TARE_PATH("%.*s", (int)sizeof *facts->counters, facts->counters[i]));
}

void tare_unify_facts(struct tare_unified *run, const struct tare_spool *spool) {
    const struct tare_process_file *process = &spool->process;
    struct tare_run_facts facts = {.ranks = MAX(process->job_size, 1),
                                   .mode = process->mode,
                                   .paradigm = process->paradigm,
                                   .is_raw = process->raw != 0,
                                   .ticks_per_second = spool->ticks_per_second,
                                   .origin = tare_clock_map(&spool->map, process->first.ticks) & INT64_MAX,
                                   .date = process->start_date};
    if (!process->incidents[TARE_LOST_COUNTERS])
        memcpy(facts.counters, process->counters, process->counter_count * sizeof *facts.counters);
    if (process->version || !run->facts.ranks)
        add_facts(run, &facts);
}

GBytes *tare_pack(const struct tare_unified *run) {
    const struct tare_definitions *definitions = &run->definitions;
    const struct header header = {VERSION, run->locations->len, run->shared,
                                  tare_count_definitions(definitions), run->facts};
    GByteArray *bytes = g_byte_array_new();
    PUT(bytes, &header, NULL);
    for (uint32_t i = header.shared.regions; i < header.all.regions; i++) {
        const struct tare_region *region = tare_region(definitions, i);
        PUT(bytes, region, region->name, region->linker_name, region->file, region->module);
    }
    for (uint32_t i = header.shared.loops; i < header.all.loops; i++)
        PUT(bytes, tare_loop(definitions, i), tare_loop(definitions, i)->file);
    for (uint32_t i = header.shared.scopes; i < header.all.scopes; i++) {
        const struct tare_scope *scope = tare_scope(definitions, i);
        PUT(bytes, scope, scope->name);
        put(bytes, scope->members, scope->size * sizeof *scope->members, NULL);
    }
    TARE_FOR_EACH (const struct tare_location_facts, location, run->locations)
        PUT(bytes, location, location->name, location->host);
    return g_byte_array_free_to_bytes(bytes);
}

static uint32_t renumber(uint32_t number, uint32_t shared, const GArray *late) {
    return number < shared ? number : tare_run_number(late, number - shared);
}

static bool take_definitions(struct tare_definitions *definitions, const struct header *header,
                             struct input *input, const struct tare_renumbering *late) {
    for (struct tare_region region; header->shared.regions + late->regions->len < header->all.regions;) {
        if (!TAKE(input, &region, &region.name, &region.linker_name, &region.file, &region.module) ||
            region.kind >= TARE_REGION_KIND_COUNT)
            return false;
        g_array_append_vals(late->regions, &(uint32_t){tare_add_region(definitions, region)}, 1);
    }
    for (struct tare_loop loop; header->shared.loops + late->loops->len < header->all.loops;) {
        if (!TAKE(input, &loop, &loop.file) ||
            (loop.region = renumber(loop.region, header->shared.regions, late->regions)) >=
                definitions->regions->len)
            return false;
        g_array_append_vals(late->loops, &(uint32_t){tare_add_loop(definitions, loop)}, 1);
    }
    for (struct tare_scope scope; header->shared.scopes + late->scopes->len < header->all.scopes;) {
        if (!TAKE(input, &scope, &scope.name) || scope.kind >= TARE_SCOPE_KIND_COUNT ||
            scope.rank >= header->facts.ranks || scope.first_group > scope.size ||
            scope.size > input->left / sizeof *scope.members)
            return false;
        scope.parent = renumber(scope.parent, header->shared.scopes, late->scopes);
        scope.members = g_new(uint32_t, scope.size + 1);
        take(input, scope.members, scope.size * sizeof *scope.members, NULL);
        g_array_append_vals(late->scopes, &(uint32_t){tare_add_scope(definitions, scope)}, 1);
    }
    return true;
}

bool tare_unpack(struct tare_unified *run, GBytes *packed) {
    GArray *none = g_array_new(false, false, sizeof(uint32_t));
    const struct tare_renumbering late = {none, g_array_copy(none), g_array_copy(none)};
    g_array_append_val(run->parts, late);
    struct input input = {g_bytes_get_data(packed, NULL), g_bytes_get_size(packed)};
    struct header header;
    if (!TAKE(&input, &header, NULL) || header.version != VERSION || !header.facts.ranks ||
        header.facts.ranks > (run->facts.ranks ? run->facts.ranks : TARE_MOST_RANKS) ||
        !(header.facts.ticks_per_second >= 1) || header.shared.scopes > run->definitions.scopes->len ||
        !take_definitions(&run->definitions, &header, &input, &late))
        return false;
    add_facts(run, &header.facts);
    for (struct tare_location_facts location; header.location_count; header.location_count--) {
        if (!TAKE(&input, &location, &location.name, &location.host))
            return false;
        g_array_append_val(run->locations, location);
    }
    return true;
}

bool tare_unpack_file(struct tare_unified *run, const char *path, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    g_autoptr(GBytes) packed = file ? g_mapped_file_get_bytes(file) : NULL;
    return packed && (tare_unpack(run, packed) ||
                      tare_fail(error, "%s is damaged, or was written by another version of Tare", path));
}
