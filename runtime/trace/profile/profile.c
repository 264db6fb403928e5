#include "trace/profile/profile.h"
#include "spool/options.h"
#include "trace/otf2/reader.h"
#include "trace/profile/origin.h"
#include "trace/replay/replay.h"
#include "trace/spool/accounts.h"

#include <math.h>

enum { LONGEST_LINE = 1 << 30 };

static json_t *run_line(const char *mode, bool complete, uint32_t ranks) {
    return json_pack("{si ss ss sb si}", "format", TARE_PROFILE_FORMAT, "tare", TARE_VERSION, "mode", mode,
                     "complete", complete, "ranks", ranks);
}

// A value that is no number stays text.
static json_t *parse_parameters(const char *text) {
    json_t *parameters = json_object();
    g_auto(GStrv) settings = g_strsplit_set(text, ",;", -1);
    for (char **setting = settings; *setting; setting++) {
        g_autofree char *name = g_utf8_make_valid(*setting, -1);
        char *value = strchr(name, '='), *end;
        if (!value)
            continue;
        *value++ = '\0';
        const double number = g_ascii_strtod(g_strstrip(value), &end);
        json_object_set_new(parameters, g_strstrip(name),
                            *value && !*end && isfinite(number) ? json_real(number) : json_string(value));
    }
    return parameters;
}

json_t *tare_run_line(const struct tare_spool *first, const struct tare_definitions *definitions,
                      bool complete) {
    static const char *const modes[] = {TARE_MODE_NAMES};
    const struct tare_process_file *process = &first->process;
    json_t *line = run_line(modes[process->mode], complete, MAX(process->job_size, 1)),
           *command = json_array();
    for (size_t at = 0; at < process->command_size; at += strlen(process->command + at) + 1)
        json_array_append_new(command, tare_json_text(process->command + at));
    json_object_update_new(line, json_pack("{sb so so sf so}", "compensated", !process->raw, "program",
                                           tare_json_text(process->program), "command", command, "date",
                                           (double)process->start_date * 1e-9, "parameters",
                                           parse_parameters(process->parameters)));
    json_object_set_new(line, "note", tare_json_text(process->note));
    tare_add_origin(line, first, definitions);
    tare_definitions_to_json(definitions, line);
    return line;
}

json_t *tare_process_line(const struct tare_spool *spool) {
    static const char *const keys[] = {
#define X(identifier, key, sentence) key,
        TARE_INCIDENTS(X)
#undef X
    };
    const struct tare_process_file *process = &spool->process;
    json_t *incidents = json_object();
    for (int i = 0; i < TARE_INCIDENT_COUNT; i++)
        if (process->incidents[i])
            json_object_set_new(incidents, keys[i],
                                json_integer((json_int_t)(process->incidents[i] & INT64_MAX)));
    json_t *line =
        json_pack("{ss si so si sb so so}", "line", "process", "rank", spool->rank, "host",
                  tare_json_text(process->host), "pid", process->pid, "ended", process->ended, "status",
                  process->ended && process->status >= 0 ? json_integer(process->status) : json_null(),
                  "incidents", incidents);
    tare_spool_add_accounts(spool, line);
    return line;
}

json_t *tare_thread_line(struct tare_builder *builder, const struct tare_tallies *tallies, uint32_t rank,
                         uint32_t thread, const char *name, bool is_device) {
    json_t *line = json_pack("{ss si si so sb}", "line", "thread", "rank", rank, "thread", thread, "name",
                             tare_json_text(name), "device", is_device);
    json_object_update_new(line, tare_builder_to_json(builder, tallies));
    return line;
}

// The bulk of a line comes last, and starts at one of these. Inside a string their quotes would be escaped.
static json_t *parse_outline(const char *text, size_t length, json_error_t *problem) {
    static const char *const bulk[] = {",\"regions\":[", ",\"calls\":["};
    for (size_t i = 0; i < G_N_ELEMENTS(bulk); i++) {
        const char *start = memmem(text, length, bulk[i], strlen(bulk[i]));
        g_autofree char *outline = start ? g_strdup_printf("%.*s}", (int)(start - text), text) : NULL;
        if (outline)
            return json_loads(outline, 0, problem);
    }
    return json_loadb(text, length, 0, problem);
}

bool tare_profile_read(const char *path, struct tare_profile_sink sink, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    if (!file)
        return false;
    json_int_t processes_due = 1;
    const char *next = g_mapped_file_get_contents(file);
    for (uint64_t number = 1, left = g_mapped_file_get_length(file); left; number++) {
        const char *text = next, *end = memchr(text, '\n', MIN(left, LONGEST_LINE));
        const size_t length = end ? (size_t)(end - text) + 1 : left;
        next += length;
        left -= length;
        if (end && length <= strlen("\r\n") && number > 1)
            continue;
        json_error_t problem = {.text = "the line is longer than 1 GiB"};
        g_autoptr(json_t) line = length > LONGEST_LINE ? NULL
                                 : sink.wants_outline  ? parse_outline(text, length, &problem)
                                                       : json_loadb(text, length, 0, &problem);
        if (!line)
            return tare_fail(error, "%s:%" G_GUINT64_FORMAT ": %s", path, number, problem.text);
        if (number == 1) {
            const json_int_t format = json_integer_value(json_object_get(line, "format"));
            if (format != TARE_PROFILE_FORMAT)
                return tare_fail(error, "%s has profile format %lld, and this Tare reads format %d", path,
                                 format, TARE_PROFILE_FORMAT);
            processes_due = json_integer_value(json_object_get(line, "ranks"));
        }
        processes_due -= g_strcmp0(json_string_value(json_object_get(line, "line")), "process") == 0;
        sink.take(sink.context, line);
    }
    // Each process's line follows those of its threads.
    return processes_due == 0 || tare_fail(error, "%s is cut short", path);
}

struct tare_stream *tare_import_open(struct tare_import *self) {
    if (self->lines)
        self->builder = tare_builder_new(&self->archive->definitions, self->archive->ticks_per_second,
                                         self->archive->origin);
    return tare_archive_stream(self->archive, self->index);
}

void tare_import_event(struct tare_import *self, struct tare_replay_location *location,
                       const struct tare_event *event) {
    if (event->kind <= TARE_EVENT_LEAVE && !self->builder->fold.counter_count) {
        tare_fold_steps(&self->builder->fold, &self->builder->handle,
                        &(struct tare_step){event->raw_time, event->raw_time, event->region, event->kind}, 1);
    } else if (event->kind == TARE_EVENT_OPERATION) { // these change no time
        tare_builder_add_traffic(self->builder, &event->operation,
                                 tare_replay_peer(location, &event->operation));
    } else {
        struct tare_event measured = *event;
        measured.time = event->raw_time;
        tare_builder_put(self->builder, &measured, location);
    }
}

void tare_import_close(struct tare_import *self) {
    const struct tare_archive_location *facts = tare_archive_location(self->archive, self->index);
    tare_builder_end_events(self->builder);
    json_array_append_new(self->lines, tare_thread_line(self->builder, NULL, facts->rank, facts->thread,
                                                        facts->name, facts->is_device));
    if (facts->thread == 0)
        json_array_append_new(self->lines, json_pack("{ss si ss sb}", "line", "process", "rank", facts->rank,
                                                     "host", facts->host, "ended", true));
    tare_builder_free(self->builder);
}

static struct tare_stream *open_location(struct tare_replay_location *location) {
    return tare_import_open(location->data);
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    tare_import_event(location->data, location, event);
}

static uint64_t meet(struct tare_replay_location *location, const struct tare_sync *meeting) {
    (void)location;
    return meeting->raw;
}

static void close_location(struct tare_replay_location *location) {
    tare_import_close(location->data);
}

json_t *tare_archive_run_line(const struct tare_archive *archive) {
    json_t *header =
        run_line(archive->has_counted ? "partial archive" : "archive", true, archive->rank_count);
    json_object_set_new(header, "program", json_string(archive->program ? archive->program : ""));
    json_object_set_new(header, "creator", tare_json_text(archive->creator ? archive->creator : ""));
    tare_definitions_to_json(&archive->definitions, header);
    return header;
}

static bool import(struct tare_archive *archive, struct tare_profile_sink sink, GError **error) {
    const uint32_t count = archive->locations->len;
    g_autoptr(json_t) lines = json_array();
    g_autofree struct tare_import *states = g_new(struct tare_import, count);
    for (uint32_t i = 0; i < count; i++)
        states[i] = (struct tare_import){archive, NULL, lines, i};
    static const struct tare_replay_client client = {
        .open = open_location, .event = take_event, .sync = meet, .close = close_location};
    tare_replay_archive(archive, TARE_ALONE, &client, states, sizeof *states);
    if (archive->damage)
        return tare_fail(error, "%s", archive->damage->message);
    g_autoptr(json_t) header = tare_archive_run_line(archive);
    sink.take(sink.context, header);
    for (size_t i = 0; i < json_array_size(lines); i++)
        sink.take(sink.context, json_array_get(lines, i));
    return true;
}

bool tare_profile_from_archive(const char *anchor, struct tare_profile_sink sink, GError **error) {
    struct tare_archive archive;
    const bool imported =
        tare_archive_open(&archive, anchor, NULL, NULL, error) && import(&archive, sink, error);
    tare_archive_close(&archive);
    return imported;
}
