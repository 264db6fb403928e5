// An overview of a trace in a fixed number of cells. Each thread is a band, each column a stretch of time,
// and the regions share the lanes of a band in proportion to their own time in that stretch.
#include "page/page.h"

enum { COLUMNS = 1000, MOST_BANDS = 128, MOST_LANES = 192, LANES_IN_A_BAND = 32 };
// A cell is a byte: one of these, or the place of its region in "regions", from 1.
enum { IDLE, MOST_NAMED = 254, UNNAMED };
enum { LONGEST_NAME = 200 };

struct share {
    uint32_t region; // first, to sort by
    uint64_t count;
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

// Sainte-Laguë's rule, by which a single lane goes to the largest share.
static void end_column(struct painter *painter) {
    g_array_sort(painter->shares, by_rising_number);
    for (uint32_t lane = 0; lane < painter->lanes; lane++) {
        struct share *next = (struct share *)painter->shares->data;
        TARE_FOR_EACH (struct share, share, painter->shares)
            if (share->ticks / (double)(2 * share->count + 1) > next->ticks / (double)(2 * next->count + 1))
                next = share;
        next->count++;
    }
    uint32_t lane = 0;
    TARE_FOR_EACH (struct share, share, painter->shares) {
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
            painter->places[region] = APPEND(painter->shares, struct share, .region = region)->len;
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

// Names the regions that cover the most.
static json_t *encode(const struct tare_definitions *definitions, const uint32_t *cells, size_t count) {
    const uint32_t idle = definitions->regions->len;
    GArray *covers = NEW_ROWS(struct share);
    for (uint32_t i = 0; i < idle; i++)
        APPEND(covers, struct share, .region = i);
    for (size_t i = 0; i < count; i++)
        if (cells[i] != idle)
            g_array_index(covers, struct share, cells[i]).count++;
    SORT_ROWS(covers, struct share, count);
    guchar *codes = memset(g_malloc0(idle + 1), UNNAMED, idle), *bytes = g_malloc(count);
    json_t *regions = json_array();
    FOR_EACH_SHOWN (struct share, cover, covers, MOST_NAMED) {
        const struct tare_region *region = tare_region(definitions, cover->region);
        if (cover->count)
            json_array_append_new(regions,
                                  JSON_OBJECT(MEMBER("name", format("%.*s", LONGEST_NAME, region->name)),
                                              MEMBER("kind", tare_region_kinds[region->kind]),
                                              MEMBER("cells", cover->count)));
        codes[cover->region] = (guchar)json_array_size(regions);
    }
    for (size_t i = 0; i < count; i++)
        bytes[i] = codes[cells[i]];
    return JSON_OBJECT(MEMBER("regions", regions), MEMBER("cells", g_base64_encode(bytes, count)));
}

// Of more threads than there are bands, an evenly spaced sample is read.
json_t *make_timeline(const Summary *summary) {
    struct tare_archive *archive = open_archive(summary->source.anchor);
    uint64_t from, to;
    select_ticks(summary->selection, archive, &from, &to);
    from = MAX(from, archive->origin);
    to = MIN(to, archive->origin + archive->length);
    const GArray *selected = select_locations(summary->selection, archive);
    const uint32_t bands = MIN(selected->len, MOST_BANDS), idle = archive->definitions.regions->len;
    if (!bands || to <= from)
        return json_null();
    const uint32_t lanes = MIN(MOST_LANES / bands, LANES_IN_A_BAND), band_size = lanes * COLUMNS;
    uint32_t *cells = g_new(uint32_t, bands *band_size);
    struct painter painter = {from,
                              lanes,
                              idle,
                              .column_ticks = (double)(to - from) / (int)COLUMNS,
                              NEW_ROWS(struct share),
                              g_new0(uint32_t, idle + 1)};
    json_t *threads = json_array();
    for (uint32_t band = 0; band < bands; band++) {
        const uint32_t index = g_array_index(selected, uint32_t, (uint64_t)band * selected->len / bands);
        const struct tare_archive_location *location = tare_archive_location(archive, index);
        painter.cells = cells + band * band_size;
        paint_band(&painter, archive, index);
        json_array_append_new(threads,
                              JSON_OBJECT(MEMBER("rank", location->rank), MEMBER("thread", location->thread),
                                          MEMBER("device", location->is_device)));
    }
    json_t *timeline =
        JSON_ADD(encode(&archive->definitions, cells, bands * band_size),
                 MEMBER("from_s", (double)(from - archive->origin) / archive->ticks_per_second),
                 MEMBER("to_s", (double)(to - archive->origin) / archive->ticks_per_second),
                 MEMBER("columns", (uint32_t)COLUMNS), MEMBER("lanes", lanes), MEMBER("threads", threads),
                 MEMBER("thread_count", selected->len));
    close_archive(archive);
    return timeline;
}
