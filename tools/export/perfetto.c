// Writes the JSON trace events that Perfetto and chrome://tracing read.
#include "export/export.h"
#include "export/samples.h"

enum { FLUSH_SIZE = 1 << 16 };

struct track {
    Cut *cut;
    const struct tare_definitions *definitions;
    FILE *file;
    GString *text;
    GArray *names; // of the regions, quoted when first needed
    const struct tare_archive_location *location;
    const char *identity, *counter_names[TARE_MAX_COUNTERS];
    uint64_t counters[TARE_MAX_COUNTERS];
    uint64_t bytes; // that the open call has moved
    uint32_t transfers, peer;
    // Samples have a track of their own:
    const char *sample_identity;
    GArray *sampled; // the regions that are open on it
    uint64_t sampled_end;
};

static const char *quote(const char *name) {
    g_autoptr(json_t) text = json_string(name);
    g_autofree char *json = json_dumps(text, JSON_ENCODE_ANY);
    GString *quoted = g_string_new(json);
    // Perfetto takes the quote after an escaped backslash to be escaped itself.
    g_string_replace(quoted, "\\\\", "\\u005c", 0);
    return take_text(quoted);
}

// g_string_append would take a fifth of the export's time.
static inline void put_text(GString *text, const char *more) {
    if (text->len + strlen(more) < text->allocated_len)
        text->len = (size_t)(stpcpy(text->str + text->len, more) - text->str); // NOLINT(*insecureAPI.strcpy)
    else
        g_string_append(text, more);
}

// printf would take most of the export's time. The last `decimals` digits follow a point.
static inline void put_number(GString *text, const char *lead, uint64_t value, int decimals) {
    char digits[24] = "", *start = digits + sizeof digits - 1;
    for (int i = 0; value || i <= decimals; i++, value /= 10) {
        if (i && i == decimals)
            *--start = '.';
        *--start = (char)('0' + value % 10);
    }
    put_text(text, lead);
    put_text(text, start);
}

// Leaves the object open. `name` is quoted, or NULL.
static void begin_event(struct track *track, char phase, uint64_t time, const char *name) {
    const struct tare_archive *archive = track->cut->archive;
    put_text(track->text, track->identity);
    g_string_append_c(track->text, phase);
    put_number(track->text, "\",\"ts\":",
               (uint64_t)((double)(time - MIN(time, archive->origin)) * (1e9 / archive->ticks_per_second)),
               3);
    if (name)
        g_string_append(g_string_append(track->text, ",\"name\":"), name);
}

static void put_counters(struct track *track, const struct tare_event *event) {
    for (uint32_t i = 0; i < track->definitions->counters->len; i++) {
        if (event->counters[i] == track->counters[i])
            continue;
        begin_event(track, 'C', event->time, track->counter_names[i]);
        put_number(track->text, ",\"args\":{\"total\":", track->counters[i] = event->counters[i], 0);
        g_string_append(track->text, "}}");
    }
}

static const char *name_of(const struct track *track, uint32_t region) {
    if (region >= track->names->len)
        g_array_set_size(track->names, track->definitions->regions->len);
    const char **name = &g_array_index(track->names, const char *, region);
    return *name = *name ?: quote(tare_region(track->definitions, region)->name);
}

static void put_frame(struct track *track, const struct tare_event *event) {
    const bool enters = event->kind != TARE_EVENT_LEAVE;
    put_counters(track, event);
    begin_event(track, enters ? 'B' : 'E', event->time, enters ? name_of(track, event->region) : NULL);
    if (!enters && track->transfers) {
        put_number(track->text, ",\"args\":{\"bytes\":", track->bytes, 0);
        if (track->transfers == 1 && track->peer != TARE_NONE)
            put_number(track->text, ",\"peer\":", track->peer, 0);
        g_string_append_c(track->text, '}');
    }
    g_string_append_c(track->text, '}');
    track->bytes = track->transfers = 0;
}

static void put_flow(struct track *track, char phase, uint64_t time, uint64_t message) {
    begin_event(track, phase, time, "\"message\"");
    put_number(track->text, ",\"cat\":\"message\",\"id\":", message, 0);
    g_string_append(track->text, phase == 'f' ? ",\"bp\":\"e\"}" : "}"); // binds to the slice around it
}

// Perfetto turns round a flow that leads to an earlier slice, as the call of a waiting receiver is.
static void put_arrival(struct track *track, const struct tare_event *event, uint64_t message) {
    begin_event(track, 'B', event->time, "\"received\"");
    g_string_append_c(track->text, '}');
    put_flow(track, 'f', event->time, message);
    begin_event(track, 'E', event->time, NULL);
    put_number(track->text, ",\"args\":{\"tag\":", event->operation.tag, 0);
    g_string_append(track->text, "}}");
}

static void put_operation(struct track *track, const struct tare_event *event, uint64_t message) {
    const struct tare_operation *operation = &event->operation;
    if (message && (operation->kind == TARE_SEND || operation->kind == TARE_ISEND))
        put_flow(track, 's', event->time, message);
    else if (message)
        put_arrival(track, event, message);
    if (tare_bytes_moved(operation)) {
        track->bytes += tare_bytes_moved(operation);
        track->peer = tare_rank_of_peer(track->definitions, track->location->rank, operation);
        track->transfers++;
    }
}

static void put_mark(struct track *track, const struct tare_event *event, const char *text) {
    const struct tare_region *region =
        tare_event_has_region(event->kind) ? tare_region(track->definitions, event->region) : &no_region;
    begin_event(track, 'i', event->time, quote(format("%s%s", region->name, text)));
    g_string_append(track->text, ",\"s\":\"t\"}");
}

static void flush(struct track *track) {
    fwrite(track->text->str, 1, track->text->len, track->file);
    g_string_truncate(track->text, 0);
}

static void put_event(void *context, const struct tare_event *event, uint64_t message) {
    static const char *const marks[TARE_EVENT_OPERATION] = {
        [TARE_EVENT_COUNTED] = " is only counted from here on",
        [TARE_EVENT_TIMED_AGAIN] = " is timed again",
        [TARE_EVENT_PAUSE] = "Recording is paused",
        [TARE_EVENT_RESUME] = "Recording resumes",
    };
    struct track *track = context;
    if (event->kind <= TARE_EVENT_BRACKET)
        put_frame(track, event);
    else if (event->kind == TARE_EVENT_OPERATION)
        put_operation(track, event, message);
    else if (marks[event->kind])
        put_mark(track, event, marks[event->kind]);
    if (track->text->len >= FLUSH_SIZE)
        flush(track);
}

static void put_title(struct track *track, const char *sort, const char *name, uint32_t position) {
    g_string_append_printf(track->text,
                           "%sM\",\"name\":\"%s_name\",\"args\":{\"name\":%s}}"
                           "%sM\",\"name\":\"%s_sort_index\",\"args\":{\"sort_index\":%u}}",
                           track->identity, sort, quote(name), track->identity, sort, position);
}

// Samples that follow each other share the slices of the frames that they have in common.
static void put_sample(void *context, const struct timeline_sample *sample) {
    struct track *track = context;
    const char *identity = track->identity;
    track->identity = track->sample_identity;
    if (!track->sampled_end)
        put_title(track, "thread", format("%s, samples", track->location->name), track->location->thread);
    const bool follows = sample->start < track->sampled_end + (sample->end - sample->start) / 2;
    uint32_t common = 0;
    while (follows && common < MIN(track->sampled->len, sample->count) &&
           g_array_index(track->sampled, uint32_t, common) == sample->regions[common])
        common++;
    for (; track->sampled->len > common; track->sampled->len--) {
        begin_event(track, 'E', track->sampled_end, NULL);
        g_string_append_c(track->text, '}');
    }
    for (uint32_t i = common; i < sample->count; i++) {
        begin_event(track, 'B', follows ? track->sampled_end : sample->start,
                    name_of(track, sample->regions[i]));
        g_string_append(track->text, ",\"cat\":\"sample\"}");
        g_array_append_val(track->sampled, sample->regions[i]);
    }
    track->sampled_end = sample->end;
    track->identity = identity;
    if (track->text->len >= FLUSH_SIZE)
        flush(track);
}

// As in Linux: no process is 0, thread ids are unique, and a process's id is that of its first thread.
static const char *identify(const struct tare_archive *archive, uint32_t rank, uint64_t thread) {
    return format(",\n{\"pid\":%u,\"tid\":%" G_GUINT64_FORMAT ",\"ph\":\"", rank + 1,
                  thread * archive->rank_count + rank + 1);
}

static void put_location(struct track *track, struct sample_walk *walk, uint32_t index) {
    const struct tare_archive *archive = track->cut->archive;
    const struct tare_archive_location *location = track->location = tare_archive_location(archive, index);
    const GPtrArray *counters = archive->definitions.counters;
    track->identity = identify(archive, location->rank, location->thread);
    track->sample_identity = identify(
        archive, location->rank, (uint64_t)location->thread + archive->ranks[location->rank].thread_count);
    if (location->thread == 0)
        put_title(track, "process", format("Rank %u (%s)", location->rank, location->host), location->rank);
    put_title(track, "thread", location->name, location->thread);
    for (uint32_t i = 0; i < counters->len; i++) { // a counter's track belongs to the process
        track->counter_names[i] =
            quote(format("%s, thread %u", (const char *)counters->pdata[i], location->thread));
        track->counters[i] = 0;
    }
    walk_cut_with_samples(walk, index);
    if (track->sampled_end)
        put_sample(track, &(struct timeline_sample){0});
    flush(track);
}

void export_perfetto(const struct export *request) {
    Cut *cut = open_cut(request->runs[0], request->selection);
    // Every other event starts with a comma.
    GString *text =
        g_string_new("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"pid\":0,\"tid\":0,"
                     "\"ph\":\"M\",\"name\":\"version\",\"args\":{\"tare\":\"" TARE_VERSION "\"}}");
    struct track track = {cut,  &cut->archive->definitions, request->file,
                          text, NEW_ROWS(const char *),     .sampled = NEW_ROWS(uint32_t)};
    struct sample_walk walk = {cut, put_event, put_sample, .context = &track};
    prepare_samples(&walk);
    TARE_FOR_EACH (const uint32_t, location, cut->locations)
        if (!ferror(request->file))
            put_location(&track, &walk, *location);
    fputs("\n]}\n", request->file);
}
