#include "trace/finish/unify.h"

// As GVariant writes types. The format's version comes first, and then the numbers of shared definitions.
enum { VERSION = 1 };
#define FACTS "(uuubdtt)"
#define REGION "(sssuuuu)"
#define LOOP "(usuu)"
#define SCOPE "(tuuusuubau)"
#define LOCATION "(uussbbttt)"
#define PACKED "(u(uuu)" FACTS "asa" REGION "a" LOOP "a" SCOPE "a" LOCATION ")"

void tare_unified_init(struct tare_unified *run) {
    *run = (struct tare_unified){.origin = UINT64_MAX};
    tare_definitions_init(&run->definitions);
}

void tare_unified_clear(struct tare_unified *run) {
    tare_definitions_clear(&run->definitions);
}

// A counter that some thread lacks would be a wrong total.
static void add_facts(struct tare_unified *run, struct tare_unified other, const char *const *counters,
                      size_t count) {
    GPtrArray *known = run->definitions.counters;
    if (!run->ranks) {
        other.definitions = run->definitions;
        *run = other;
        for (size_t i = 0; i < count; i++)
            tare_add_counter(&run->definitions, counters[i]);
    }
    run->origin = MIN(run->origin, other.origin);
    for (size_t i = 0; i < known->len; i++)
        if (count != known->len || known->pdata[i] != tare_intern(counters[i]))
            g_ptr_array_set_size(known, 0);
}

void tare_unify_facts(struct tare_unified *run, const struct tare_spool *spool) {
    const struct tare_process_file *process = &spool->process;
    if (run->ranks && !process->version)
        return;
    const char *counters[TARE_MAX_COUNTERS];
    for (uint32_t i = 0; i < process->counter_count; i++)
        counters[i] = process->counters[i];
    add_facts(run,
              (struct tare_unified){.ranks = MAX(process->job_size, 1),
                                    .mode = process->mode,
                                    .paradigm = process->paradigm,
                                    .is_raw = process->raw != 0,
                                    .ticks_per_second = tare_spool_ticks_per_second(spool),
                                    .origin = tare_clock_map(&spool->map, process->first.ticks) & INT64_MAX,
                                    .date = process->start_date},
              counters, process->incidents[TARE_LOST_COUNTERS] ? 0 : process->counter_count);
}

GBytes *tare_pack(const struct tare_unified *run, struct tare_counts shared, const GArray *locations) {
    const struct tare_definitions *definitions = &run->definitions;
    g_autoptr(GVariantBuilder) regions = g_variant_builder_new(G_VARIANT_TYPE("a" REGION)),
                               loops = g_variant_builder_new(G_VARIANT_TYPE("a" LOOP)),
                               scopes = g_variant_builder_new(G_VARIANT_TYPE("a" SCOPE)),
                               written = g_variant_builder_new(G_VARIANT_TYPE("a" LOCATION));
    for (uint32_t i = shared.regions; i < definitions->regions->len; i++) {
        const struct tare_region *region = tare_region(definitions, i);
        g_variant_builder_add(regions, REGION, region->name, region->linker_name, region->file, region->line,
                              region->kind, region->role, region->class);
    }
    for (uint32_t i = shared.loops; i < definitions->loops->len; i++) {
        const struct tare_loop *loop = tare_loop(definitions, i);
        g_variant_builder_add(loops, LOOP, loop->region, loop->file, loop->line, loop->ordinal);
    }
    for (uint32_t i = shared.scopes; i < definitions->scopes->len; i++) {
        const struct tare_scope *scope = tare_scope(definitions, i);
        g_variant_builder_add(scopes, "(tuuusuub@au)", scope->key, scope->kind, scope->paradigm,
                              scope->parent, scope->name, scope->first_group, scope->rank,
                              scope->has_lifetime,
                              g_variant_new_fixed_array(G_VARIANT_TYPE_UINT32, scope->members, scope->size,
                                                        sizeof *scope->members));
    }
    for (uint32_t i = 0; locations && i < locations->len; i++) {
        const struct tare_location_facts *facts = &g_array_index(locations, struct tare_location_facts, i);
        g_variant_builder_add(written, LOCATION, facts->rank, facts->thread, facts->name, facts->host,
                              facts->is_device, facts->lacks_events, facts->event_count, facts->first_time,
                              facts->last_time);
    }
    g_autoptr(GVariant) packed = g_variant_ref_sink(g_variant_new(
        "(u(uuu)" FACTS "@asa" REGION "a" LOOP "a" SCOPE "a" LOCATION ")", VERSION, shared.regions,
        shared.loops, shared.scopes, run->ranks, run->mode, run->paradigm, run->is_raw, run->ticks_per_second,
        run->origin, run->date,
        g_variant_new_strv((const char *const *)definitions->counters->pdata, definitions->counters->len),
        regions, loops, scopes, written));
    return g_variant_get_data_as_bytes(packed);
}

// TARE_NONE for one that is not defined yet.
static uint32_t renumber(uint32_t number, uint32_t shared, const uint32_t *late, uint32_t late_count) {
    return number < shared ? number : number - shared < late_count ? late[number - shared] : TARE_NONE;
}

static bool add_definitions(struct tare_unified *run, struct tare_counts shared, GVariantIter *regions,
                            GVariantIter *loops, GVariantIter *scopes, struct tare_renumbering *late) {
    struct tare_counts *count = &late->counts;
    *late = (struct tare_renumbering){.regions = g_new(uint32_t, g_variant_iter_n_children(regions)),
                                      .loops = g_new(uint32_t, g_variant_iter_n_children(loops)),
                                      .scopes = g_new(uint32_t, g_variant_iter_n_children(scopes))};
    for (struct tare_region region = {0};
         g_variant_iter_next(regions, "(&s&s&suuuu)", &region.name, &region.linker_name, &region.file,
                             &region.line, &region.kind, &region.role, &region.class);) {
        if (region.kind >= TARE_REGION_KIND_COUNT)
            return false;
        late->regions[count->regions++] = tare_add_region(&run->definitions, region);
    }
    for (struct tare_loop loop = {0};
         g_variant_iter_next(loops, "(u&suu)", &loop.region, &loop.file, &loop.line, &loop.ordinal);) {
        loop.region = renumber(loop.region, shared.regions, late->regions, count->regions);
        if (loop.region >= run->definitions.regions->len)
            return false;
        late->loops[count->loops++] = tare_add_loop(&run->definitions, loop);
    }
    GVariant *list;
    for (struct tare_scope scope = {0}; g_variant_iter_next(
             scopes, "(tuuu&suub@au)", &scope.key, &scope.kind, &scope.paradigm, &scope.parent, &scope.name,
             &scope.first_group, &scope.rank, &scope.has_lifetime, &list);) {
        g_autoptr(GVariant) members = list;
        scope.size = (uint32_t)g_variant_n_children(members);
        scope.parent = renumber(scope.parent, shared.scopes, late->scopes, count->scopes);
        if (scope.kind >= TARE_SCOPE_KIND_COUNT || scope.rank >= run->ranks || scope.first_group > scope.size)
            return false;
        scope.members = g_memdup2(g_variant_get_data(members), g_variant_get_size(members));
        late->scopes[count->scopes++] = tare_add_scope(&run->definitions, scope);
    }
    return true;
}

bool tare_unpack(struct tare_unified *run, GBytes *packed, struct tare_renumbering *late, GArray *locations) {
    g_autoptr(GVariant) value =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(PACKED), packed, false));
    g_autoptr(GVariantIter) regions = NULL, loops = NULL, scopes = NULL, written = NULL;
    g_auto(GStrv) counters = NULL;
    __attribute__((cleanup(tare_renumbering_clear))) struct tare_renumbering unwanted = {0};
    struct tare_unified other = {0};
    struct tare_counts shared;
    uint32_t version;
    g_variant_get(value, "(u(uuu)" FACTS "^asa" REGION "a" LOOP "a" SCOPE "a" LOCATION ")", &version,
                  &shared.regions, &shared.loops, &shared.scopes, &other.ranks, &other.mode, &other.paradigm,
                  &other.is_raw, &other.ticks_per_second, &other.origin, &other.date, &counters, &regions,
                  &loops, &scopes, &written);
    if (version != VERSION || !other.ranks || other.ranks > TARE_MOST_RANKS ||
        !(other.ticks_per_second >= 1) || g_strv_length(counters) > TARE_MAX_COUNTERS ||
        shared.scopes > run->definitions.scopes->len)
        return false;
    add_facts(run, other, (const char *const *)counters, g_strv_length(counters));
    for (struct tare_location_facts facts = {0};
         locations && g_variant_iter_next(written, "(uu&s&sbbttt)", &facts.rank, &facts.thread, &facts.name,
                                          &facts.host, &facts.is_device, &facts.lacks_events,
                                          &facts.event_count, &facts.first_time, &facts.last_time);) {
        facts.name = tare_intern(facts.name);
        facts.host = tare_intern(facts.host);
        g_array_append_val(locations, facts);
    }
    return add_definitions(run, shared, regions, loops, scopes, late ? late : &unwanted);
}

bool tare_unpack_file(struct tare_unified *run, const char *folder, const char *name,
                      struct tare_renumbering *late, GArray *locations, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    g_autoptr(GBytes) packed = file ? g_mapped_file_get_bytes(file) : NULL;
    return packed && (tare_unpack(run, packed, late, locations) ||
                      tare_fail(error, "%s is damaged, or was written by a later Tare", path));
}

struct tare_writer tare_writer_for(struct tare_unified *run, struct tare_counts shared, GArray *locations) {
    return (struct tare_writer){.definitions = &run->definitions,
                                .shared = shared,
                                .rank_count = run->ranks,
                                .paradigm = run->paradigm,
                                .date = run->date,
                                .origin = run->origin,
                                .ticks_per_second = run->ticks_per_second,
                                .locations = locations};
}
