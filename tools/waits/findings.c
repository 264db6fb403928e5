// Puts the waits that matter into sentences. Those of one pattern at one line and call path, and with the
// same main cause, make one finding, whoever waits. Paths that are too small alone get another chance
// together.
#include "waits/walk.h"

// Less than this, as a share of the run and in seconds, is the noise of a balanced program.
static const double least_share = 0.05, least_seconds = 0.005;

#define TOLD TARE_NONE // as a wait's `finding`

struct group {
    uint32_t location, wait; // the first that is in it
    bool is_told;
};

// What one location waited in a group, or made others wait there in one region.
struct part {
    uint32_t group, region, location; // the region is TARE_NONE for one who waited
    double seconds, excess;
};

// Those with at least a tenth of the largest part.
struct party {
    const struct part *first, *end;
    double least, seconds, excess;
    uint32_t count;
    bool has_other_threads;
};

static int by_group(const void *a, const void *b) {
    const struct part *left = a, *right = b;
    if (left->group != right->group)
        return TARE_COMPARE(left->group, right->group);
    return TARE_COMPARE(tare_pair(left->region + 1, left->location),
                        tare_pair(right->region + 1, right->location));
}

// Of the parts from `first` on that have its group and region.
static struct party party_at(const struct walk *walk, const struct part *first, const struct part *end) {
    struct party party = {.first = first, .end = first};
    for (; party.end < end && party.end->group == first->group && party.end->region == first->region;
         party.end++)
        party.least = MAX(party.least, party.end->seconds / 10);
    for (const struct part *part = first; part < party.end; part++) {
        const struct tare_archive_location *location = tare_archive_location(walk->archive, part->location);
        if (part->seconds < party.least)
            continue;
        party.count++;
        party.seconds += part->seconds;
        party.excess += part->excess;
        party.has_other_threads |= location->thread && !location->is_device;
    }
    return party;
}

// "ranks 1-3", "thread 0 of rank 2" or "the GPU".
static const char *name_party(const struct walk *walk, const struct party *party, bool with_threads) {
    g_autoptr(GArray) ranks = NEW_ROWS(uint32_t), threads = NEW_ROWS(uint32_t);
    for (const struct part *part = party->first; part < party->end; part++) {
        const struct tare_archive_location *location = tare_archive_location(walk->archive, part->location);
        if (part->seconds < party->least)
            continue;
        g_array_append_val(ranks, location->rank);
        if (!location->is_device)
            g_array_append_val(threads, location->thread);
    }
    const char *rank_list = format_ranks(ranks), *thread_list = format_ranks(threads);
    const char *of_ranks = format("rank%s %s", ranks->len > 1 ? "s" : "", rank_list);
    const char *of_threads = threads->len ? format("thread%s %s", threads->len > 1 ? "s" : "", thread_list)
                                          : format("the GPU%s", party->count > 1 ? "s" : "");
    if (walk->archive->rank_count == 1)
        return of_threads;
    return with_threads || !threads->len ? format("%s of %s", of_threads, of_ranks) : of_ranks;
}

static bool overlap(const struct party *one, const struct party *other) {
    const struct part *match = other->first;
    for (const struct part *part = one->first; part < one->end; part++) {
        while (match < other->end && match->location < part->location)
            match++;
        if (match < other->end && match->location == part->location && part->seconds >= one->least &&
            match->seconds >= other->least)
            return true;
    }
    return false;
}

// The name of a construct has its place already.
static const char *named(struct place place, bool is_construct) {
    const char *source = is_construct ? "" : format_source(place);
    return *source ? format("%s (%s)", shorten(place.function, 60), source) : shorten(place.function, 60);
}

static const char *name_region(const struct walk *walk, uint32_t region) {
    return named(place_of_region(walk, region), region_in(walk, region)->kind == TARE_REGION_OPENMP);
}

static const char *give_reason(const struct walk *walk, const struct wait *wait, const struct party *waiters,
                               const struct party *culprits, bool with_threads) {
    const uint32_t region = culprits->first->region;
    if (wait->pattern == CONTENTION)
        return format(", while the lock is held in %s", name_region(walk, region));
    const char *who = name_party(walk, culprits, with_threads);
    bool is_plural = culprits->count > 1;
    if (overlap(waiters, culprits) || g_str_equal(who, name_party(walk, waiters, with_threads))) {
        who = format(is_plural ? "the last to arrive (%s in turn)" : "the last to arrive (mostly %s)", who);
        is_plural = false;
    }
    if (region == wait->call && region != wait->function)
        return format(", because %s %s still busy with earlier such calls", who, is_plural ? "are" : "is");
    return format(", because %s spend%s %s longer in %s", who, is_plural ? "" : "s",
                  format_seconds(MIN(culprits->excess, culprits->seconds) / waiters->count),
                  name_region(walk, region));
}

static struct finding make_finding(const struct walk *walk, const struct wait *wait, const char *callers,
                                   const struct party *waiters, const struct party *culprits,
                                   double runtime) {
    const bool with_threads = waiters->has_other_threads || culprits->has_other_threads;
    const double each = waiters->seconds / waiters->count;
    g_autoptr(GString) text = g_string_new(name_party(walk, waiters, with_threads));
    text->str[0] = g_ascii_toupper(text->str[0]);
    g_string_append_printf(text, " wait%s %s (%.0f%%)", waiters->count > 1 ? "" : "s", format_seconds(each),
                           100 * each / runtime);
    if (wait->function != TARE_NONE)
        g_string_append_printf(text, " in %s", named(place_of_wait(walk, wait), false));
    if (wait->call != wait->function)
        g_string_append_printf(text, " at %s", name_region(walk, wait->call));
    if (*callers)
        g_string_append_printf(text, ", called from %s", callers);
    struct place place =
        wait->function == TARE_NONE ? place_of_region(walk, wait->call) : place_of_wait(walk, wait);
    if (culprits->count) {
        g_string_append(text, give_reason(walk, wait, waiters, culprits, with_threads));
        place = place_of_region(walk, culprits->first->region);
    }
    // The gain is what each would save if the waiting time were shared out as work.
    return (struct finding){format("%s.", text->str), waiters->seconds / walk->archive->locations->len,
                            place};
}

static void add_part(GArray *parts, GHashTable *index, struct part part) {
    const struct part first = {.group = part.group, part.region, part.location};
    struct part *sum = obtain_row(parts, index, &first, "%x %x %x", part.group, part.region, part.location);
    sum->seconds += part.seconds;
    sum->excess += part.excess;
}

static GArray *find_parts(const struct walk *walk, const GArray *causes, bool by_path, GArray *groups) {
    GArray *parts = NEW_ROWS(struct part);
    g_autoptr(GHashTable) group_index = new_row_index(), part_index = new_row_index();
    for (uint32_t location = 0; location < walk->archive->locations->len; location++) {
        for (uint32_t i = 0; i < walk->tracks[location].waits->len; i++) {
            struct wait *wait = wait_at(walk, location, i);
            // A thread that joins its workers, or has no work, waits by design.
            if (wait->pattern == AT_JOIN || wait->pattern == ON_CONDITION || wait->pattern == NO_PATTERN)
                wait->finding = TOLD;
            if (wait->finding == TOLD)
                continue;
            const uint64_t way = by_path ? wait->path_hash + wait->main_cause : 0;
            const struct group *group = obtain_row(groups, group_index, &(struct group){location, i, false},
                                                   "%x %x %x %x %" G_GUINT64_FORMAT, wait->pattern,
                                                   wait->function, wait->call, wait->line, way);
            wait->finding = (uint32_t)(group - (struct group *)groups->data);
            add_part(parts, part_index,
                     (struct part){wait->finding, TARE_NONE, location, seconds_in(walk, wait->ticks), 0});
        }
    }
    TARE_FOR_EACH (const struct cause, cause, causes) {
        const uint32_t group = wait_at(walk, cause->location, cause->wait)->finding;
        if (group != TOLD)
            add_part(parts, part_index,
                     (struct part){group, cause->region, cause->culprit, cause->seconds, cause->excess});
    }
    g_array_sort(parts, by_group);
    return parts;
}

static void tell(const struct walk *walk, const GArray *causes, double runtime, bool by_path,
                 GArray *findings) {
    g_autoptr(GArray) groups = NEW_ROWS(struct group), parts = find_parts(walk, causes, by_path, groups);
    const struct part *next = (const struct part *)parts->data;
    TARE_FOR_EACH (struct group, group, groups) {
        const struct part *end = (const struct part *)parts->data + parts->len;
        const struct party waiters = party_at(walk, next, end);
        struct party culprits = {0};
        for (next = waiters.end; next < end && next->region != TARE_NONE;) {
            const struct party party = party_at(walk, next, end);
            culprits = party.seconds > culprits.seconds ? party : culprits;
            next = party.end;
        }
        group->is_told = waiters.seconds / waiters.count >= MAX(least_share * runtime, least_seconds);
        if (!group->is_told)
            continue;
        const struct wait *wait = wait_at(walk, group->location, group->wait);
        const char *callers = by_path ? callers_of_wait(walk, group->location, wait) : "several places";
        const struct finding finding = make_finding(walk, wait, callers, &waiters, &culprits, runtime);
        g_array_append_val(findings, finding);
    }
    for (uint32_t location = 0; location < walk->archive->locations->len; location++)
        TARE_FOR_EACH (struct wait, wait, walk->tracks[location].waits)
            if (wait->finding != TOLD && g_array_index(groups, struct group, wait->finding).is_told)
                wait->finding = TOLD;
}

void make_findings(const struct walk *walk, const GArray *causes, double runtime, GArray *findings) {
    tell(walk, causes, runtime, true, findings);
    tell(walk, causes, runtime, false, findings);
}
