#include "trace/finish/serials.h"
#include "trace/arrays.h"

struct range {
    uint64_t first, last;
};

// Its ranges follow it, in order.
struct header {
    struct tare_channel channel;
    uint32_t parties, count;
};

static void free_serials(void *serials) {
    g_array_unref(((struct tare_serials *)serials)->ranges);
    g_free(serials);
}

GHashTable *tare_serials_new(void) {
    return g_hash_table_new_full(tare_hash_channel, tare_is_same_channel, free_serials, NULL);
}

static struct tare_serials *obtain(GHashTable *table, struct tare_channel channel, uint32_t parties) {
    struct tare_serials *serials = g_hash_table_lookup(table, &channel);
    if (!serials)
        g_hash_table_add(table, serials = NEW(struct tare_serials, channel, parties, NEW_ROWS(struct range)));
    return serials;
}

static void add_range(GArray *ranges, struct range range) {
    struct range *last = ranges->len ? &g_array_index(ranges, struct range, ranges->len - 1) : NULL;
    if (last && last->last + 1 == range.first)
        last->last = range.last;
    else
        g_array_append_val(ranges, range);
}

void tare_note_serial(GHashTable *table, struct tare_channel channel, uint64_t serial) {
    add_range(obtain(table, channel, 1)->ranges, (struct range){serial, serial});
}

static int by_first(const void *a, const void *b) {
    return TARE_COMPARE(((const struct range *)a)->first, ((const struct range *)b)->first);
}

void tare_pack_serials(GByteArray *bytes, struct tare_serials *serials) {
    g_autoptr(GArray) joined = NEW_ROWS(struct range);
    g_array_sort(serials->ranges, by_first);
    TARE_FOR_EACH (const struct range, range, serials->ranges)
        add_range(joined, *range);
    const struct header header = {serials->channel, serials->parties, joined->len};
    g_byte_array_append(bytes, (const void *)&header, sizeof header);
    g_byte_array_append(bytes, (const void *)joined->data, joined->len * sizeof(struct range));
}

static GArray *intersect(const GArray *known, const struct range *other, uint32_t count) {
    GArray *both = NEW_ROWS(struct range);
    for (uint32_t i = 0, j = 0; i < known->len && j < count;) {
        const struct range own = g_array_index(known, struct range, i),
                           shared = {MAX(own.first, other[j].first), MIN(own.last, other[j].last)};
        if (shared.first <= shared.last)
            g_array_append_val(both, shared);
        ++*(own.last < other[j].last ? &i : &j);
    }
    return both;
}

void tare_add_parties(GHashTable *table, const void *bytes, size_t size) {
    for (size_t at = 0; at < size;) {
        const struct header *header = (const void *)((const char *)bytes + at);
        const struct range *ranges = (const void *)(header + 1);
        struct tare_serials *serials = obtain(table, header->channel, 0);
        g_autoptr(GArray) known = serials->ranges;
        serials->ranges = serials->parties
                              ? intersect(known, ranges, header->count)
                              : g_array_append_vals(NEW_ROWS(struct range), ranges, header->count);
        serials->parties += header->parties;
        at += sizeof *header + header->count * sizeof *ranges;
    }
}

static int against_range(const void *serial, const void *range) {
    return *(const uint64_t *)serial<((const struct range *)range)->first ? -1 : *(const uint64_t *)serial>(
                (const struct range *)range)
                ->last;
}

bool tare_all_have_serial(GHashTable *table, struct tare_channel channel, uint32_t parties, uint64_t serial) {
    const struct tare_serials *serials = g_hash_table_lookup(table, &channel);
    return serials && serials->parties == parties && serials->ranges->len &&
           bsearch(&serial, serials->ranges->data, serials->ranges->len, sizeof(struct range), against_range);
}
