// Puts the waits that matter into sentences. Those of one pattern at one place make one finding, whoever
// waits.
#include "report/report.h"
#include "waits/walk.h"

// Less than this, as a share of the run and in seconds, is the noise of a balanced program.
static const double least_share = 0.05, least_seconds = 0.005;

struct group {
    struct wait like;
    GTree *waiters;  // seconds, by location
    GTree *culprits; // a tree of blame by location, by region
};

struct blame {
    double seconds, excess;
};

static GTree *new_tree(GDestroyNotify free_value) {
    return g_tree_new_full(tare_compare_pointers, NULL, NULL, free_value);
}

static struct blame *blame_at(GTree *tree, uint32_t key) {
    struct blame *blame = g_tree_lookup(tree, GUINT_TO_POINTER(key));
    if (!blame)
        g_tree_insert(tree, GUINT_TO_POINTER(key), blame = g_new0(struct blame, 1));
    return blame;
}

static void free_group(void *group) {
    g_tree_unref(((struct group *)group)->waiters);
    g_tree_unref(((struct group *)group)->culprits);
    g_free(group);
}

static struct group *group_of(GTree *groups, const struct wait *wait) {
    void *key = GSIZE_TO_POINTER((size_t)wait->region << 36 ^ (size_t)wait->call << 4 ^ wait->pattern);
    struct group *group = g_tree_lookup(groups, key);
    if (!group)
        g_tree_insert(groups, key,
                      group = g_memdup2(
                          &(struct group){*wait, new_tree(g_free), new_tree((GDestroyNotify)g_tree_unref)},
                          sizeof *group));
    return group;
}

struct party {
    const char *name; // "ranks 1-3"
    bool is_plural;
    uint32_t count;
    struct blame total, most;
};

// Leaves out those with under a tenth of the largest part.
static struct party party_of(const struct walk *walk, GTree *parts) {
    struct party party = {0};
    for (GTreeNode *node = g_tree_node_first(parts); node; node = g_tree_node_next(node))
        party.most.seconds = MAX(party.most.seconds, ((struct blame *)g_tree_node_value(node))->seconds);
    const bool by_thread = walk->archive->rank_count == 1;
    uint32_t devices = 0;
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(uint32_t));
    for (GTreeNode *node = g_tree_node_first(parts); node; node = g_tree_node_next(node)) {
        const struct blame *part = g_tree_node_value(node);
        const struct tare_archive_location *location =
            tare_archive_location(walk->archive, GPOINTER_TO_UINT(g_tree_node_key(node)));
        const uint32_t number = by_thread ? location->thread : location->rank;
        if (part->seconds < party.most.seconds / 10)
            continue;
        party.count++;
        devices += location->is_device;
        party.total.seconds += part->seconds;
        party.total.excess += part->excess;
        if (!numbers->len || g_array_index(numbers, uint32_t, numbers->len - 1) != number)
            g_array_append_val(numbers, number);
    }
    g_autofree char *list = format_ranks((const uint32_t *)numbers->data, numbers->len);
    party.name = format("%s%s %s", by_thread ? "thread" : "rank", numbers->len > 1 ? "s" : "", list);
    party.is_plural = numbers->len > 1;
    if (devices && devices == party.count)
        party.name =
            by_thread ? "the GPU" : format("the GPU%s of %s", party.is_plural ? "s" : "", party.name);
    party.is_plural &= !by_thread || devices < party.count;
    return party;
}

static const char *named(const struct walk *walk, uint32_t number) {
    const struct tare_region *region = tare_region(&walk->archive->definitions, number);
    const char *place = strchr(region->name, '@') ? "" : format_place(region->file, region->line);
    return format("%s%s%s%s", shorten(region->name, 60), *place ? " (" : "", place, *place ? ")" : "");
}

static json_t *make_finding(const struct walk *walk, const struct group *group, double runtime) {
    const struct party waiters = party_of(walk, group->waiters);
    const double each = waiters.total.seconds / waiters.count;
    if (each < least_share * runtime || each < least_seconds)
        return NULL;
    uint32_t place = group->like.region == TARE_NONE ? group->like.call : group->like.region;
    g_autoptr(GString) text =
        g_string_new(format("%s wait%s %s (%.0f%%)", waiters.name, waiters.is_plural ? "" : "s",
                            format_seconds(each), 100 * each / runtime));
    text->str[0] = g_ascii_toupper(text->str[0]);
    if (group->like.region != TARE_NONE)
        g_string_append_printf(text, " in %s", named(walk, group->like.region));
    if (group->like.call != group->like.region)
        g_string_append_printf(text, " at %s", named(walk, group->like.call));

    struct party culprits = {0};
    for (GTreeNode *node = g_tree_node_first(group->culprits); node; node = g_tree_node_next(node)) {
        const struct party party = party_of(walk, g_tree_node_value(node));
        if (party.total.seconds > culprits.total.seconds) {
            culprits = party;
            place = GPOINTER_TO_UINT(g_tree_node_key(node));
        }
    }
    if (culprits.count && group->like.pattern == CONTENTION)
        g_string_append_printf(text, ", while the lock is held in %s", named(walk, place));
    else if (culprits.count && place == group->like.call && place != group->like.region)
        g_string_append_printf(text, ", because %s %s still busy with earlier such calls", culprits.name,
                               culprits.is_plural ? "are" : "is");
    else if (culprits.count)
        g_string_append_printf(
            text, ", because %s spend%s %s longer in %s", culprits.name, culprits.is_plural ? "" : "s",
            format_seconds(MIN(culprits.total.excess, culprits.total.seconds) / waiters.count),
            named(walk, place));
    // The gain is what each would save if the waiting time were shared out as work.
    const struct tare_region *region = place == TARE_NONE ? &(struct tare_region){.name = "", .file = ""}
                                                          : tare_region(&walk->archive->definitions, place);
    return with_region(json_pack("{ss+ sf}", "text", text->str, ".", "seconds",
                                 waiters.total.seconds / walk->archive->locations->len),
                       "region", region);
}

json_t *make_findings(const struct walk *walk, const GArray *causes, double runtime) {
    g_autoptr(GTree) groups = new_tree(free_group);
    for (uint32_t location = 0; location < walk->archive->locations->len; location++) {
        const GArray *waits = walk->tracks[location].waits;
        for (uint32_t i = 0; i < waits->len; i++) {
            const struct wait *wait = &g_array_index(waits, struct wait, i);
            blame_at(group_of(groups, wait)->waiters, location)->seconds +=
                (double)wait->ticks / walk->archive->ticks_per_second;
        }
    }
    for (uint32_t i = 0; i < causes->len; i++) {
        const struct cause *cause = &g_array_index(causes, struct cause, i);
        GTree *by_region =
            group_of(groups, &g_array_index(walk->tracks[cause->location].waits, struct wait, cause->wait))
                ->culprits;
        if (!g_tree_lookup(by_region, GUINT_TO_POINTER(cause->region)))
            g_tree_insert(by_region, GUINT_TO_POINTER(cause->region), new_tree(g_free));
        struct blame *blame =
            blame_at(g_tree_lookup(by_region, GUINT_TO_POINTER(cause->region)), cause->culprit);
        blame->seconds += cause->seconds;
        blame->excess += cause->excess;
    }
    json_t *findings = json_array();
    for (GTreeNode *node = g_tree_node_first(groups); node; node = g_tree_node_next(node)) {
        const struct group *group = g_tree_node_value(node);
        // A thread that joins its workers, or has no work, waits by design.
        if (group->like.pattern != AT_JOIN && group->like.pattern != ON_CONDITION)
            json_array_append_new(findings, make_finding(walk, group, runtime));
    }
    return findings;
}
