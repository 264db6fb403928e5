#include "diff/ledger.h"
#include "diff/pairing.h"

struct item *find_region(const Ledger *ledger, uint32_t key) {
    return g_hash_table_lookup(ledger->by_key[REGIONS], tare_pair(0, key));
}

static void *path_key(const struct item *parent, const struct item *region) {
    return tare_pair(parent ? parent->number : 0, region->number);
}

struct item *find_path(const Ledger *ledger, const struct item *parent, const struct item *region) {
    return g_hash_table_lookup(ledger->by_key[PATHS], path_key(parent, region));
}

static struct item *obtain(Ledger *ledger, enum subject subject, void *key, struct place place) {
    struct item *item = g_hash_table_lookup(ledger->by_key[subject], key);
    if (!item) {
        item = g_malloc0(sizeof *item + sizeof(double) * MEASURES * ledger->comparison->count);
        g_ptr_array_add(ledger->items[subject], item);
        g_hash_table_insert(ledger->by_key[subject], key, item);
        *item = (struct item){ledger->items[subject]->len, .run_count = ledger->comparison->count};
    }
    item->place = place;
    return item;
}

// One run, while it is entered.
struct entry {
    Ledger *ledger;
    uint32_t run;
    const Summary *summary;
    double scale;
    struct item **regions;
};

static void add(const struct entry *entry, struct item *item, enum measure measure, double value) {
    series(item, measure)[entry->run] += entry->scale * value;
}

static bool is_estimated(const struct tare_totals *totals) {
    return totals->timed_calls < totals->calls || (!totals->calls && totals->time.inclusive > 0);
}

static void add_totals(const struct entry *entry, struct item *item, const struct tare_region *region,
                       const struct tare_totals *totals) {
    item->kind = region->kind;
    item->class = region->class;
    add(entry, item, EXCLUSIVE, totals->time.exclusive);
    add(entry, item, INCLUSIVE, totals->time.inclusive);
    add(entry, item, COUNT, (double)totals->calls);
    item->estimated |= is_estimated(totals);
}

static void enter_regions(const struct entry *entry) {
    const struct tare_definitions *definitions = &entry->summary->definitions;
    g_autofree uint32_t *keys = region_keys(entry->ledger->shared_names, definitions);
    for (uint32_t i = 0; i < definitions->regions->len; i++) {
        const struct tare_totals *totals = &totals_of(entry->summary, i)->totals;
        const struct tare_region *region = tare_region(definitions, i);
        entry->regions[i] = obtain(entry->ledger, REGIONS, tare_pair(0, keys[i]), place_of(region));
        add_totals(entry, entry->regions[i], region, totals);
        for (uint32_t j = 0; j < definitions->counters->len && totals->calls; j++) {
            const char *name = definitions->counters->pdata[j];
            struct item *item =
                obtain(entry->ledger, COUNTERS, tare_pair(key_of_text(name), keys[i]), place_of(region));
            item->counter = name;
            add(entry, item, AMOUNT, totals->counters[j].exclusive);
        }
    }
}

static void enter_paths(const struct entry *entry) {
    const Summary *summary = entry->summary;
    g_autofree struct item **items = g_new0(struct item *, summary->tree.paths->len);
    for (uint32_t i = 1; i < summary->tree.paths->len; i++) {
        const struct tare_call_path *path = path_at(summary, i);
        struct item *region = entry->regions[path->region];
        items[i] = obtain(entry->ledger, PATHS, path_key(items[path->parent], region), region->place);
        items[i]->parent = items[path->parent];
        add_totals(entry, items[i], region_of(summary, i), &path->totals);
        // A timed region has what the samples leave of its time, so it shares in their noise.
        double sampled = is_estimated(&path->totals) ? path->totals.time.exclusive : 0;
        for (uint32_t child = path->first_child; child; child = path_at(summary, child)->next_sibling)
            if (is_estimated(&path_at(summary, child)->totals))
                sampled += path_at(summary, child)->totals.time.inclusive;
        sampled = MIN(sampled, path->totals.time.exclusive);
        add(entry, items[i], SAMPLED, sampled);
        add(entry, region, SAMPLED, sampled);
    }
}

static void enter_loops_of(const struct entry *entry, uint32_t region, GArray *loops) {
    Ledger *ledger = entry->ledger;
    struct item *function = entry->regions[region];
    g_array_sort(loops, by_rising_number);
    if (!g_hash_table_contains(ledger->known_loops, function))
        g_hash_table_insert(ledger->known_loops, function, loops);
    // Repeats must get the same pairing, even if their counts vary.
    void *shape = tare_pair(function->number, loops->len);
    if (!g_hash_table_contains(ledger->loop_partners, shape))
        g_hash_table_insert(ledger->loop_partners, shape,
                            pair_loops(g_hash_table_lookup(ledger->known_loops, function), loops));
    const uint32_t *partners = g_hash_table_lookup(ledger->loop_partners, shape);
    for (uint32_t i = 0; i < loops->len; i++) {
        const struct loop_facts *facts = &g_array_index(loops, struct loop_facts, i);
        struct item *item = obtain(ledger, LOOPS, tare_pair(function->number, partners[i]),
                                   place_of_loop(&entry->summary->definitions, facts->number));
        add(entry, item, COUNT, (double)facts->totals.entries);
        add(entry, item, AMOUNT, (double)facts->totals.iterations);
        add(entry, function, AMOUNT, (double)facts->totals.iterations);
    }
}

static void enter_loops(const struct entry *entry) {
    const struct tare_definitions *definitions = &entry->summary->definitions;
    g_autofree GArray **by_region = g_new0(GArray *, definitions->regions->len + 1);
    for (uint32_t i = 0; i < definitions->loops->len; i++) {
        const struct tare_loop *loop = tare_loop(definitions, i);
        const struct loop_facts facts = {loop->ordinal, i,
                                         (int64_t)loop->line - tare_region(definitions, loop->region)->line,
                                         entry->summary->loops[i]};
        if (!by_region[loop->region])
            by_region[loop->region] = NEW_ROWS(struct loop_facts);
        g_array_append_val(by_region[loop->region], facts);
    }
    for (uint32_t region = 0; region < definitions->regions->len; region++)
        if (by_region[region])
            enter_loops_of(entry, region, by_region[region]);
}

static void enter_route(const struct entry *entry, const struct route *route, uint32_t from, uint32_t to) {
    struct item *item = obtain(entry->ledger, MESSAGES, tare_pair(from, to * TARE_WAYS + route->way),
                               (struct place){tare_way_names[route->way], "", 0});
    item->from = from;
    item->to = to;
    add(entry, item, COUNT, (double)route->count);
    add(entry, item, AMOUNT, (double)route->bytes);
}

void fill_ledger(Ledger *ledger, const Comparison *comparison) {
    *ledger = (Ledger){comparison, .shared_names = find_shared_names(comparison),
                       g_hash_table_new(NULL, NULL), tare_pair_table_new(NULL)};
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        ledger->items[subject] = g_ptr_array_new();
        ledger->by_key[subject] = tare_pair_table_new(NULL);
    }
    // A rank's number means the same on both sides only if they have the same ranks.
    const struct repeat *repeats = comparison->repeats;
    const bool by_route =
        !comparison->per_rank && !ANY(run, comparison->count, repeats[run].ranks != repeats->ranks);
    for (uint32_t run = 0; run < comparison->count; run++) {
        g_autofree struct item **regions =
            g_new(struct item *, repeats[run].summary->definitions.regions->len + 1);
        const struct entry entry = {ledger, run, repeats[run].summary, repeats[run].scale, regions};
        enter_regions(&entry);
        enter_paths(&entry);
        enter_loops(&entry);
        TARE_FOR_EACH (const struct route, route, entry.summary->routes) {
            enter_route(&entry, route, TARE_NONE, TARE_NONE);
            if (by_route)
                enter_route(&entry, route, route->from, route->to);
        }
    }
}
