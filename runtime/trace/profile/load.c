// Reads a profile, or merges its parts. Jansson parses one member or one row at a time: a whole line would
// take ten times its size in memory.
#include "trace/profile/format.h"

enum { LONGEST_LINE = 1 << 30 };

struct reader {
    const char *path;
    GMappedFile *file;
    size_t line_number;
    const char *at, *end; // the rest of the line
    const char *file_end;
    bool wants_outline;
    struct tare_definitions *definitions;
    struct tare_numbering numbering;
    GError **error;
};

#define REFUSE(reader, pattern, ...)                                                                         \
    tare_fail((reader)->error, "%s:%zu: " pattern, (reader)->path, (reader)->line_number, ##__VA_ARGS__)

static void skip_space(struct reader *reader) {
    while (reader->at < reader->end && g_ascii_isspace(*reader->at))
        reader->at++;
}

static bool skip(struct reader *reader, char mark) {
    skip_space(reader);
    const bool found = reader->at < reader->end && *reader->at == mark;
    reader->at += found;
    return found;
}

static bool expect(struct reader *reader, char mark) {
    return skip(reader, mark) || REFUSE(reader, "'%c' expected", mark);
}

static json_t *parse(struct reader *reader) {
    json_error_t problem;
    json_t *value = json_loadb(reader->at, (size_t)(reader->end - reader->at),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &problem);
    if (value || REFUSE(reader, "%s", problem.text))
        reader->at += problem.position;
    return value;
}

// Into `list`, or if there is no `type` into the tree that it stands for.
static bool read_rows(struct reader *reader, const char *key, void *list, const struct tare_type *type) {
    if (!expect(reader, '['))
        return false;
    for (size_t count = 0; !skip(reader, ']'); count++) {
        g_autoptr(json_t) row = count == 0 || expect(reader, ',') ? parse(reader) : NULL;
        if (!row || !(type ? tare_load_value(tare_add_element(list, type), type, row, &reader->numbering)
                           : tare_load_path(list, row, &reader->numbering)))
            return REFUSE(reader,
                          "row %zu of \"%s\" is malformed, too deep, or refers to something that the profile "
                          "does not define",
                          count, key);
    }
    return true;
}

// The bulk goes into `record` and `tree`, and the other members into `outline`.
static bool read_line(struct reader *reader, json_t *outline, void *record, const struct tare_type *type,
                      struct tare_call_tree *tree) {
    if (!expect(reader, '{'))
        return false;
    for (size_t count = 0; !skip(reader, '}'); count++) {
        g_autoptr(json_t) name = count == 0 || expect(reader, ',') ? parse(reader) : NULL;
        const char *key = json_string_value(name);
        if (!key || !expect(reader, ':'))
            return REFUSE(reader, "a key expected");
        const struct tare_field *field = type->fields;
        while (field->type && !g_str_equal(field->key, key))
            field++;
        const bool is_tree = tree && g_str_equal(key, "tree");
        if (!is_tree && !(field->flags & TARE_BULK))
            json_object_set_new(outline, key, parse(reader));
        else if (reader->wants_outline)
            return true;
        else if (is_tree)
            read_rows(reader, key, tree, NULL);
        else
            read_rows(reader, key, *(GArray **)tare_member(record, field), field->type);
        if (*reader->error)
            return false;
    }
    skip_space(reader);
    return reader->at == reader->end || REFUSE(reader, "end of line expected");
}

static bool load_outline(struct reader *reader, json_t *outline, void *record, const struct tare_type *type) {
    return tare_load_value(record, type, outline, &reader->numbering) ||
           REFUSE(reader, "a member is malformed, or refers to something that the profile does not define");
}

static bool define(struct reader *reader, const struct tare_run_profile *run,
                   const struct tare_stored_definitions *stored) {
    struct tare_definitions *definitions = reader->definitions;
    GArray *regions = reader->numbering.regions, *loops = reader->numbering.loops;
    if (run->shared_regions > definitions->regions->len || run->shared_loops > definitions->loops->len)
        return REFUSE(reader, "this part of a profile needs the first one");
    if (stored->counters->len > TARE_MAX_COUNTERS)
        return REFUSE(reader, "there are more than %d counters", TARE_MAX_COUNTERS);
    for (uint32_t i = 0; !definitions->regions->len && i < stored->counters->len; i++)
        tare_add_counter(definitions, g_array_index(stored->counters, const char *, i));
    for (uint32_t i = 0; i < run->shared_regions; i++)
        g_array_append_val(regions, i);
    for (uint32_t i = 0; i < run->shared_loops; i++)
        g_array_append_val(loops, i);
    TARE_FOR_EACH (struct tare_region, region, stored->regions) {
        const uint32_t number = tare_add_region(definitions, *region);
        g_array_append_val(regions, number);
    }
    TARE_FOR_EACH (struct tare_loop, loop, stored->loops) {
        if (loop->region >= regions->len)
            return REFUSE(reader, "loop %u is not well defined", loops->len);
        loop->region = g_array_index(regions, uint32_t, loop->region);
        const uint32_t number = tare_add_loop(definitions, *loop);
        g_array_append_val(loops, number);
    }
    return true;
}

// NULL after an error.
static struct tare_run_profile *read_run(struct reader *reader) {
    struct tare_run_profile *run = tare_run_profile_new(reader->definitions);
    struct tare_stored_definitions stored = {0};
    tare_init_value(&stored, &tare_definitions_type);
    g_autoptr(json_t) outline = json_object();
    const bool parsed = read_line(reader, outline, &stored, &tare_definitions_type, NULL);
    const json_int_t format = json_integer_value(json_object_get(outline, "format"));
    if (format != TARE_PROFILE_FORMAT && (parsed || format)) {
        g_clear_error(reader->error);
        tare_set_error(reader->error, "%s has profile format %lld, and this Tare reads format %d",
                       reader->path, format, TARE_PROFILE_FORMAT);
    }
    if (*reader->error || !load_outline(reader, outline, run, &tare_run_type) ||
        !define(reader, run, &stored))
        g_clear_pointer(&run, tare_run_profile_free);
    tare_clear_value(&stored, &tare_definitions_type);
    return run;
}

// Returns whether it was that of a process.
static bool read_record(struct reader *reader, struct tare_profile_sink sink) {
    struct tare_thread_profile *thread = tare_thread_profile_new(reader->definitions->counters->len);
    struct tare_process_profile *process = tare_process_profile_new();
    g_autoptr(json_t) outline = json_object();
    const char *kind = read_line(reader, outline, thread, &tare_thread_type, &thread->tree)
                           ? json_string_value(json_object_get(outline, "line"))
                           : NULL;
    if (g_strcmp0(kind, "thread") == 0 && load_outline(reader, outline, thread, &tare_thread_type))
        sink.take_thread(sink.context, thread);
    else
        tare_thread_profile_free(thread);
    if (reader->wants_outline) { // these refer to regions
        json_object_del(outline, "allocations");
        json_object_del(outline, "files");
    }
    const bool is_process =
        g_strcmp0(kind, "process") == 0 && load_outline(reader, outline, process, &tare_process_type);
    if (is_process)
        sink.take_process(sink.context, process);
    else
        tare_process_profile_free(process);
    return is_process;
}

// False at the end of the file, and after an error.
static bool next_line(struct reader *reader) {
    const size_t left = (size_t)(reader->file_end - reader->end);
    if (*reader->error || (!left && reader->line_number))
        return false;
    reader->line_number++;
    reader->at = reader->end;
    const char *feed = memchr(reader->at, '\n', MIN(left, LONGEST_LINE));
    reader->end = feed ? feed + 1 : reader->file_end;
    return feed || left <= LONGEST_LINE || REFUSE(reader, "the line is longer than 1 GiB");
}

// Reads its first line. Whatever the outcome, the part must be closed.
static struct tare_run_profile *open_part(struct reader *reader, const char *path) {
    reader->path = path;
    reader->line_number = 0;
    reader->numbering = (struct tare_numbering){g_array_new(false, false, sizeof(uint32_t)),
                                                g_array_new(false, false, sizeof(uint32_t))};
    reader->file = g_mapped_file_new(path, false, reader->error);
    if (g_error_matches(*reader->error, G_FILE_ERROR, G_FILE_ERROR_NOMEM)) {
        g_clear_error(reader->error);
        g_set_error(reader->error, G_FILE_ERROR, G_FILE_ERROR_NOMEM, "there is not enough memory to read %s",
                    path);
    }
    const size_t size = reader->file ? g_mapped_file_get_length(reader->file) : 0;
    reader->end = size ? g_mapped_file_get_contents(reader->file) : "";
    reader->file_end = reader->end + size;
    return next_line(reader) ? read_run(reader) : NULL;
}

static void close_part(struct reader *reader) {
    g_clear_pointer(&reader->file, g_mapped_file_unref);
    g_array_unref(reader->numbering.regions);
    g_array_unref(reader->numbering.loops);
}

// Returns the number of processes.
static uint32_t read_records(struct reader *reader, struct tare_profile_sink sink) {
    uint32_t processes = 0;
    while (next_line(reader)) {
        skip_space(reader);
        processes += reader->at < reader->end && read_record(reader, sink);
    }
    return processes;
}

// The run comes first and must define everything, so the first line of each later part is read twice.
static void read_parts(struct reader *first, const char *const *paths, struct tare_profile_sink sink) {
    struct reader later = *first;
    struct tare_run_profile *run = open_part(first, paths[0]);
    for (size_t i = 1; paths[i] && !*first->error; i++) {
        struct tare_run_profile *part = open_part(&later, paths[i]);
        run->is_complete &= part && part->is_complete;
        g_clear_pointer(&part, tare_run_profile_free);
        close_part(&later);
    }
    const uint32_t ranks = run ? run->ranks : 0;
    if (!*first->error)
        sink.take_run(sink.context, g_steal_pointer(&run));
    g_clear_pointer(&run, tare_run_profile_free);
    uint32_t processes = read_records(first, sink);
    close_part(first);
    for (size_t i = 1; paths[i] && !*first->error; i++) {
        struct tare_run_profile *part = open_part(&later, paths[i]);
        g_clear_pointer(&part, tare_run_profile_free);
        processes += read_records(&later, sink);
        close_part(&later);
    }
    // The line of each process follows those of its threads.
    if (processes != ranks)
        tare_set_error(first->error, "%s is cut short", paths[0]);
}

bool tare_profile_read(const char *const *paths, struct tare_profile_sink sink, GError **error) {
    struct tare_definitions definitions;
    tare_definitions_init(&definitions);
    g_autoptr(GError) problem = NULL;
    read_parts(
        &(struct reader){.wants_outline = sink.wants_outline, .definitions = &definitions, .error = &problem},
        paths, sink);
    tare_definitions_clear(&definitions);
    if (problem && error && !*error)
        *error = g_error_copy(problem);
    return !problem;
}
