// Writes pprof's profile.proto, compressed with gzip: one sample for each call path.
#include "export/export.h"

#include <zlib.h>

// The fields of a Profile. Those of the messages in it are numbered from 1, in the order given here.
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING, DURATION = 10, DEFAULT_TYPE = 14 };
enum { NUMBER_FOLLOWS, BYTES_FOLLOW = 2 };

struct profile {
    gzFile file;
    GString *pending, *message, *part;
    uint64_t string_count;
};

static void put_varint(GString *bytes, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(bytes, (char)(value | 0x80));
    g_string_append_c(bytes, (char)value);
}

static void put_number(GString *bytes, uint64_t field, uint64_t value) {
    put_varint(bytes, field << 3 | NUMBER_FOLLOWS);
    put_varint(bytes, value);
}

#define put_numbers(bytes, ...)                                                                              \
    put_number_list(bytes, (uint64_t[]){__VA_ARGS__}, G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__})))
static void put_number_list(GString *bytes, const uint64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i]) // the default
            put_number(bytes, i + 1, values[i]);
}

// Empties `inner`.
static void nest(GString *bytes, uint64_t field, GString *inner) {
    put_varint(bytes, field << 3 | BYTES_FOLLOW);
    put_varint(bytes, inner->len);
    g_string_append_len(bytes, inner->str, (gssize)inner->len);
    g_string_truncate(inner, 0);
}

static void write_message(struct profile *profile, uint64_t field) {
    nest(profile->pending, field, profile->message);
    gzfwrite(profile->pending->str, 1, profile->pending->len, profile->file);
    g_string_truncate(profile->pending, 0);
}

static uint64_t add_string(struct profile *profile, const char *text) {
    nest(profile->pending, STRING, g_string_assign(profile->part, text));
    return profile->string_count++;
}

static uint64_t add_sample_type(struct profile *profile, const char *name, const char *unit) {
    const uint64_t type = add_string(profile, name);
    put_numbers(profile->message, type, add_string(profile, unit));
    write_message(profile, SAMPLE_TYPE);
    return type;
}

// A function and its one location have the region's number plus 1.
static void add_region(struct profile *profile, uint64_t id, const struct tare_region *region) {
    enum { LINE = 4 };
    // pprof shortens a name that equals its linker name, as if it were C++.
    const uint64_t name = add_string(profile, region->name),
                   linker_name = g_str_equal(region->name, region->linker_name)
                                     ? 0
                                     : add_string(profile, region->linker_name);
    put_numbers(profile->message, id, name, linker_name, add_string(profile, region->file), region->line);
    write_message(profile, FUNCTION);
    put_numbers(profile->message, id, 1);
    put_numbers(profile->part, id, region->line);
    nest(profile->message, LINE, profile->part);
    write_message(profile, LOCATION);
}

static uint64_t rounded(double value) {
    return (uint64_t)MIN(value + 0.5, 9e18);
}

static void add_sample(struct profile *profile, const Summary *summary, uint32_t path) {
    enum { LOCATIONS = 1, VALUES };
    const struct tare_totals *totals = &path_at(summary, path)->totals;
    for (; path; path = path_at(summary, path)->parent)
        put_varint(profile->part, path_at(summary, path)->region + 1);
    nest(profile->message, LOCATIONS, profile->part);
    put_varint(profile->part, totals->calls);
    put_varint(profile->part, rounded(1e9 * totals->time.exclusive));
    for (uint32_t i = 0; i < summary->definitions.counters->len; i++)
        put_varint(profile->part, rounded(totals->counters[i].exclusive));
    nest(profile->message, VALUES, profile->part);
    write_message(profile, SAMPLE);
}

void export_pprof(const struct export *request) {
    const Summary *summary = load_summary(request->runs[0], request->selection);
    struct profile *profile = NEW(struct profile, gzdopen(dup(fileno(request->file)), "w"),
                                  g_string_new(NULL), g_string_new(NULL), g_string_new(NULL), 0);
    add_string(profile, "");
    add_sample_type(profile, "calls", "count");
    const uint64_t time = add_sample_type(profile, "time", "nanoseconds");
    for (uint32_t i = 0; i < summary->definitions.counters->len; i++)
        add_sample_type(profile, summary->definitions.counters->pdata[i], "count");
    put_number(profile->pending, DEFAULT_TYPE, time);
    put_number(profile->pending, DURATION, rounded(1e9 * summary->runtime));
    // The last three say that functions, files and lines are known, so that pprof does not look for a binary.
    put_numbers(profile->message, 1, 0, 0, 0, add_string(profile, summary->run->program), 0, true, true,
                true);
    write_message(profile, MAPPING);
    for (uint32_t i = 0; i < summary->definitions.regions->len; i++)
        if (totals_of(summary, i)->seen)
            add_region(profile, i + 1, tare_region(&summary->definitions, i));
    for (uint32_t path = 1; path < summary->tree.paths->len; path++)
        add_sample(profile, summary, path);
    require(gzclose(profile->file) == Z_OK, "cannot write the profile: %s", g_strerror(errno));
}
