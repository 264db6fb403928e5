// An overview of a trace in a fixed number of cells. Each thread is a band, each column a stretch of time,
// and the regions share the lanes of a band in proportion to their own time in that stretch.
#include "page/report.h"

enum { COLUMNS = 1000, MOST_BANDS = 128, MOST_LANES = 192, LANES_IN_A_BAND = 32 };
// A cell is a byte: one of these, or the place of its region in "regions", from 1.
enum { IDLE, MOST_NAMED = 254, UNNAMED };
enum { LONGEST_NAME = 200 };

struct share {
    uint32_t region, count;
    double ticks;
};

struct painter {
    uint64_t from;
    uint32_t lanes, idle; // `idle` stands for a region wherever none is open
    uint32_t *cells;      // of the current band, by lane and then column
    uint32_t column;
    double time, column_ticks; // since `from`
    GArray *shares;            // of the current column
    uint32_t *places;          // of each region in `shares`, plus 1
    struct tare_follower follower;
    bool paused, is_full;
};

static int by_region(const void *a, const void *b) {
    const struct share *left = a, *right = b;
    return (left->region > right->region) - (left->region < right->region);
}

// Sainte-Laguë's rule, by which a single lane goes to the largest share.
static void end_column(struct painter *painter) {
    g_array_sort(painter->shares, by_region);
    struct share *const first = (struct share *)painter->shares->data, *const end =
                                                                           first + painter->shares->len;
    for (uint32_t lane = 0; lane < painter->lanes; lane++) {
        struct share *next = first;
        for (struct share *share = first; share < end; share++)
            next = share->ticks / (2 * share->count + 1) > next->ticks / (2 * next->count + 1) ? share : next;
        next->count++;
    }
    uint32_t lane = 0;
    for (struct share *share = first; share < end; share++) {
        painter->places[share->region] = 0;
        while (share->count--)
            painter->cells[lane++ * COLUMNS + painter->column] = share->region;
    }
    painter->shares->len = 0;
    painter->column++;
}

static void paint(struct painter *painter, uint32_t region, double until) {
    while (painter->column < COLUMNS && painter->time < until) {
        const double edge = (painter->column + 1) * painter->column_ticks, end = MIN(until, edge);
        if (!painter->places[region])
            painter->places[region] =
                g_array_append_val(painter->shares, ((struct share){.region = region}))->len;
        g_array_index(painter->shares, struct share, painter->places[region] - 1).ticks +=
            end - painter->time;
        painter->time = end;
        if (end == edge)
            end_column(painter);
    }
}

static void take_event(void *context, const struct tare_event *event) {
    struct painter *painter = context;
    const uint32_t region = tare_top_before(&painter->follower, event)->region;
    paint(painter, painter->paused || region == TARE_NONE ? painter->idle : region,
          (double)(int64_t)(event->time - painter->from));
    painter->is_full = painter->column == COLUMNS;
    if (event->kind == TARE_EVENT_PAUSE || event->kind == TARE_EVENT_RESUME)
        painter->paused = event->kind == TARE_EVENT_PAUSE;
}

static void paint_band(struct painter *painter, struct tare_archive *archive, uint32_t location) {
    painter->follower = (struct tare_follower){.sink = take_event, .context = painter};
    painter->paused = painter->is_full = false;
    painter->time = painter->column = 0;
    tare_follow_stream(&painter->follower, tare_archive_stream(archive, location), &painter->is_full);
    paint(painter, painter->idle, G_MAXDOUBLE);
}

static int by_falling_count(const void *a, const void *b) {
    const struct share *left = a, *right = b;
    return (left->count < right->count) - (left->count > right->count);
}

// Names the regions that cover the most.
static void encode(json_t *timeline, const struct tare_definitions *definitions, const uint32_t *cells,
                   size_t count) {
    const uint32_t idle = definitions->regions->len;
    g_autoptr(GArray) covers = g_array_set_size(g_array_new(false, true, sizeof(struct share)), idle);
    for (size_t i = 0; i < count; i++)
        if (cells[i] != idle) {
            g_array_index(covers, struct share, cells[i]).region = cells[i];
            g_array_index(covers, struct share, cells[i]).count++;
        }
    g_array_sort(covers, by_falling_count);
    g_autofree guchar *codes = memset(g_malloc0(idle + 1), UNNAMED, idle), *bytes = g_malloc(count);
    json_t *regions = json_array();
    for (uint32_t i = 0; i < MIN(idle, MOST_NAMED) && g_array_index(covers, struct share, i).count; i++) {
        const uint32_t number = g_array_index(covers, struct share, i).region;
        const struct tare_region *region = tare_region(definitions, number);
        codes[number] = (guchar)(i + 1);
        g_autofree char *name =
            g_utf8_substring(region->name, 0, MIN(g_utf8_strlen(region->name, -1), LONGEST_NAME));
        json_array_append_new(regions, json_pack("{ss ss si}", "name", name, "kind",
                                                 tare_region_kind_name(region->kind), "cells",
                                                 g_array_index(covers, struct share, i).count));
    }
    for (size_t i = 0; i < count; i++)
        bytes[i] = codes[cells[i]];
    g_autofree char *text = g_base64_encode(bytes, count);
    json_object_update_new(timeline, json_pack("{so ss}", "regions", regions, "cells", text));
}

// Of more threads than there are bands, an evenly spaced sample is read.
static json_t *paint_archive(struct tare_archive *archive, const struct selection *selection, uint64_t from,
                             uint64_t to) {
    g_autoptr(GArray) selected = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i < archive->locations->len; i++)
        if (selects_rank(selection, tare_archive_location(archive, i)->rank))
            g_array_append_val(selected, i);
    const uint32_t bands = MIN(selected->len, MOST_BANDS), idle = archive->definitions.regions->len;
    if (!bands || to <= from)
        return json_null();
    const uint32_t lanes = MIN(MOST_LANES / bands, LANES_IN_A_BAND);
    g_autofree uint32_t *cells = g_new(uint32_t, (size_t)bands *lanes *COLUMNS),
                        *places = g_new0(uint32_t, idle + 1);
    g_autoptr(GArray) shares = g_array_new(false, false, sizeof(struct share));
    struct painter painter = {from,   lanes, idle, .column_ticks = (double)(to - from) / (int)COLUMNS,
                              shares, places};
    json_t *threads = json_array();
    for (uint32_t band = 0; band < bands; band++) {
        const uint32_t index = g_array_index(selected, uint32_t, (uint64_t)band * selected->len / bands);
        const struct tare_archive_location *location = tare_archive_location(archive, index);
        painter.cells = cells + (size_t)band * lanes * COLUMNS;
        paint_band(&painter, archive, index);
        json_array_append_new(threads, json_pack("{si si sb}", "rank", location->rank, "thread",
                                                 location->thread, "device", location->is_device));
    }
    json_t *timeline = json_pack("{sf sf si si so si}", "from_s",
                                 (double)(from - archive->origin) / archive->ticks_per_second, "to_s",
                                 (double)(to - archive->origin) / archive->ticks_per_second, "columns",
                                 COLUMNS, "lanes", lanes, "threads", threads, "thread_count", selected->len);
    encode(timeline, &archive->definitions, cells, (size_t)bands * lanes * COLUMNS);
    return timeline;
}

json_t *make_timeline(const char *anchor, const struct selection *selection, GError **error) {
    struct tare_archive archive;
    json_t *timeline = NULL;
    uint64_t from, to;
    if (tare_archive_open(&archive, anchor, NULL, NULL, error) &&
        select_ticks(selection, &archive, &from, &to, error))
        timeline = paint_archive(&archive, selection, MAX(from, archive.origin),
                                 MIN(to, archive.origin + archive.length));
    if (archive.damage) {
        tare_set_error(error, "%s", archive.damage->message);
        g_clear_pointer(&timeline, json_decref);
    }
    tare_archive_close(&archive);
    return timeline;
}
