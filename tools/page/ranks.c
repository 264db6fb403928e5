// The charts that have a mark for each thread or rank. Where there are too many, neighbours share a mark.
#include "page/page.h"

enum { MOST_BARS = 128, MOST_BLOCKS = 128 };

static json_t *identify(const struct thread_totals *thread) {
    return JSON_OBJECT(MEMBER("rank", thread->facts->rank), MEMBER("thread", thread->facts->thread),
                       MEMBER("device", thread->facts->is_device));
}

// It has the mean of its threads, and the one that spent the longest in the user's code.
static json_t *make_bar(const struct thread_totals *first, uint32_t count) {
    const struct thread_totals *busiest = first;
    double means[TARE_REGION_KIND_COUNT] = {0};
    for (const struct thread_totals *thread = first; thread < first + count; thread++) {
        for (uint32_t kind = 0; kind < TARE_REGION_KIND_COUNT; kind++)
            means[kind] += thread->by_kind[kind] / count;
        if (thread->by_kind[TARE_REGION_USER] > busiest->by_kind[TARE_REGION_USER])
            busiest = thread;
    }
    return JSON_OBJECT(MEMBER("first", identify(first)), MEMBER("last", identify(first + count - 1)),
                       MEMBER("threads", count), MEMBER("seconds_by_kind", describe_kinds(means)),
                       MEMBER("busiest", identify(busiest)),
                       MEMBER("busiest_s", busiest->by_kind[TARE_REGION_USER]));
}

json_t *make_balance(const Summary *summary) {
    const uint32_t count = summary->threads->len, group = (count + MOST_BARS - 1) / MOST_BARS;
    const struct thread_totals *threads = (const struct thread_totals *)summary->threads->data;
    return JSON_LIST(i, count ? (count + group - 1) / group : 0,
                     make_bar(threads + i * group, MIN(group, count - i * group)));
}

// "bytes" and "count" have `side` rows of senders; each cell covers `block` ranks both ways.
json_t *make_matrix(const Summary *summary) {
    const uint64_t ranks = summary->run->ranks;
    if (!summary->routes->len || ranks < 2)
        return json_null();
    const uint64_t block = (ranks + MOST_BLOCKS - 1) / MOST_BLOCKS, side = (ranks + block - 1) / block;
    g_autofree struct route *cells = g_new0(struct route, side * side);
    TARE_FOR_EACH (const struct route, route, summary->routes) {
        if (route->from >= ranks || route->to >= ranks)
            continue;
        struct route *cell = &cells[route->from / block * side + route->to / block];
        cell->bytes += route->bytes;
        cell->count += route->count;
    }
    return JSON_OBJECT(MEMBER("block", block), MEMBER("side", side),
                       MEMBER("bytes", JSON_LIST(i, side * side, cells[i].bytes)),
                       MEMBER("count", JSON_LIST(i, side * side, cells[i].count)));
}
