#include "trace/spool/prefetch.h"
#include "spool/streams.h"

// Without the zeros at the end.
static json_t *list_counts(const uint64_t *counts, size_t length) {
    json_t *list = json_array();
    while (length && !counts[length - 1])
        length--;
    for (size_t i = 0; i < length; i++)
        json_array_append_new(list, json_integer((json_int_t)(counts[i] & INT64_MAX)));
    return list;
}

static json_t *text_in(const char *field, size_t size) {
    g_autofree char *text = g_strndup(field, size);
    return tare_json_text(text);
}

json_t *tare_with_streams(json_t *line, const struct tare_spool *spool) {
    g_autoptr(GBytes) bytes = tare_spool_read(spool, "streams", TARE_NONE, 0, UINT32_MAX);
    size_t size;
    const struct tare_stream_tally *tallies = g_bytes_get_data(bytes, &size);
    g_autoptr(json_t) rows = json_array();
    for (size_t i = 0; i < size / sizeof *tallies; i++) {
        const struct tare_stream_tally *tally = &tallies[i];
        if (tally->samples)
            json_array_append_new(
                rows, json_pack("{so so sI so sI sI sI so so}", "function",
                                text_in(tally->function, sizeof tally->function), "loop_file",
                                text_in(tally->loop_file, sizeof tally->loop_file), "loop_line",
                                (json_int_t)tally->loop_line, "file",
                                text_in(tally->file, sizeof tally->file), "line", (json_int_t)tally->line,
                                "samples", (json_int_t)(tally->samples & INT64_MAX), "references",
                                (json_int_t)(tally->references & INT64_MAX), "misses",
                                list_counts(tally->misses, TARE_PREFETCH_CLASS_COUNT), "concurrency",
                                list_counts(tally->concurrency, TARE_MOST_STREAMS)));
    }
    if (json_array_size(rows))
        json_object_set(line, "streams", rows);
    return line;
}
