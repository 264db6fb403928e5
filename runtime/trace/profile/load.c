// Reads a profile, or merges its parts. Jansson parses one member or one row at a time: a whole line would
// take ten times its size in memory.
#include "trace/profile/format.h"

enum { LONGEST_LINE = 1 << 30 };

struct reader {
    struct tare_profile_sink sink;
    struct tare_definitions *definitions;
    GError **error;
    struct tare_run_profile *run; // until the sink has it
    uint32_t parts, ranks, processes;
    // Of the current file.
    const char *path;
    size_t line_number;
    const char *at, *end, *file_end; // the first two hold the rest of the line
    struct tare_file_definitions numbers;
};

#define UNDEFINED "refers to something that the profile does not define"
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
        if (!row || !(type ? tare_load_element(list, type, row, &reader->numbers)
                           : tare_load_path(list, row, &reader->numbers)))
            return REFUSE(reader, "row %zu of \"%s\" is malformed, too deep, or " UNDEFINED, count, key);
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
        if (!is_tree && field->flags != TARE_BULK)
            json_object_set_new(outline, key, parse(reader));
        else if (reader->sink.wants_outline)
            return true;
        else if (is_tree)
            read_rows(reader, key, tree, NULL);
        else
            read_rows(reader, key, tare_list_in(record, field), field->type);
        if (*reader->error)
            return false;
    }
    skip_space(reader);
    return reader->at == reader->end || REFUSE(reader, "end of line expected");
}

static bool load_outline(struct reader *reader, json_t *outline, void *record, const struct tare_type *type) {
    return tare_load_value(record, type, outline, &reader->numbers) ||
           REFUSE(reader, "a member is malformed, or " UNDEFINED);
}

static bool define(struct reader *reader, const struct tare_run_profile *run,
                   const struct tare_file_definitions *stored) {
    struct tare_definitions *definitions = reader->definitions;
    GArray *regions = reader->numbers.regions, *loops = reader->numbers.loops;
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
    TARE_FOR_EACH (struct tare_region, region, stored->regions)
        APPEND(regions, uint32_t, tare_add_region(definitions, *region));
    TARE_FOR_EACH (struct tare_loop, loop, stored->loops) {
        if (loop->region >= regions->len)
            return REFUSE(reader, "loop %u is not well defined", loops->len);
        loop->region = g_array_index(regions, uint32_t, loop->region);
        APPEND(loops, uint32_t, tare_add_loop(definitions, *loop));
    }
    return true;
}

// NULL after an error.
static struct tare_run_profile *read_run(struct reader *reader) {
    struct tare_run_profile *run = tare_run_profile_new(reader->definitions);
    struct tare_file_definitions stored = {0};
    tare_init_value(&stored, &tare_definitions_type);
    g_autoptr(json_t) outline = json_object();
    const bool parsed = read_line(reader, outline, &stored, &tare_definitions_type, NULL);
    const json_int_t format = json_integer_value(json_object_get(outline, "format"));
    if ((format < 1 || format > TARE_PROFILE_FORMAT) && (parsed || format)) {
        g_clear_error(reader->error);
        tare_set_error(reader->error, "%s has profile format %lld, and this Tare reads formats up to %d",
                       reader->path, format, TARE_PROFILE_FORMAT);
    }
    if (*reader->error || !load_outline(reader, outline, run, &tare_run_type) ||
        !define(reader, run, &stored))
        g_clear_pointer(&run, tare_run_profile_free);
    tare_clear_value(&stored, &tare_definitions_type);
    return run;
}

static void read_record(struct reader *reader, struct tare_profile_sink sink) {
    struct tare_thread_profile *thread = tare_thread_profile_new(reader->definitions->counters->len);
    struct tare_process_profile *process = tare_process_profile_new();
    g_autoptr(json_t) outline = json_object();
    const char *kind = read_line(reader, outline, thread, &tare_thread_type, &thread->tree)
                           ? json_string_value(json_object_get(outline, "line"))
                           : NULL;
    if (reader->sink.wants_outline) { // these refer to regions
        json_object_del(outline, "allocations");
        json_object_del(outline, "files");
    }
    if (g_strcmp0(kind, "thread") == 0 && load_outline(reader, outline, thread, &tare_thread_type))
        sink.take_thread(sink.context, g_steal_pointer(&thread));
    if (g_strcmp0(kind, "process") == 0 && load_outline(reader, outline, process, &tare_process_type))
        sink.take_process(sink.context, g_steal_pointer(&process));
    reader->processes += !process;
    g_clear_pointer(&thread, tare_thread_profile_free);
    g_clear_pointer(&process, tare_process_profile_free);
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

static bool has_symbols_next(const struct reader *reader) {
    static const char start[] = "{\"line\":\"symbols\"";
    return (size_t)(reader->file_end - reader->end) > strlen(start) &&
           !memcmp(reader->end, start, strlen(start));
}

// Those of a later part join the first's. Once the sink has the run, they have been read before.
static void read_symbols(struct reader *reader) {
    struct tare_run_profile *part = tare_run_profile_new(reader->definitions), *run = reader->run;
    g_autoptr(json_t) outline = json_object();
    if (next_line(reader) && run && read_line(reader, outline, part, &tare_symbols_type, NULL)) {
        TARE_FOR_EACH (const struct tare_module_facts, module, part->modules)
            tare_note_module(run, *module);
        TARE_FOR_EACH (const uint64_t, address, part->addresses)
            tare_note_address(run, *address);
        g_array_append_vals(run->frames, part->frames->data, part->frames->len);
    }
    tare_run_profile_free(part);
}

// Reads the first line of a file, and with `wants_records` the others. The first run that is read is the
// whole's.
static void read_part(struct reader *reader, const char *path, bool wants_records) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, reader->error);
    if (g_error_matches(*reader->error, G_FILE_ERROR, G_FILE_ERROR_NOMEM)) {
        g_clear_error(reader->error);
        g_set_error(reader->error, G_FILE_ERROR, G_FILE_ERROR_NOMEM, "there is not enough memory to read %s",
                    path);
    }
    g_autoptr(GArray) regions = NEW_ROWS(uint32_t), loops = NEW_ROWS(uint32_t);
    const size_t size = file ? g_mapped_file_get_length(file) : 0;
    reader->path = path;
    reader->line_number = 0;
    reader->numbers = (struct tare_file_definitions){regions, loops, NULL};
    reader->end = size ? g_mapped_file_get_contents(file) : "";
    reader->file_end = reader->end + size;
    struct tare_run_profile *run = next_line(reader) ? read_run(reader) : NULL;
    if (run && reader->parts++ == 0) {
        reader->ranks = run->ranks;
        reader->run = g_steal_pointer(&run);
    } else if (run && reader->run) {
        reader->run->is_complete &= run->is_complete;
    }
    g_clear_pointer(&run, tare_run_profile_free);
    if (has_symbols_next(reader))
        read_symbols(reader);
    if (wants_records && reader->run && !*reader->error)
        reader->sink.take_run(reader->sink.context, g_steal_pointer(&reader->run));
    while (wants_records && next_line(reader)) {
        skip_space(reader);
        if (reader->at < reader->end)
            read_record(reader, reader->sink);
    }
}

bool tare_profile_read(const char *const *paths, struct tare_profile_sink sink, GError **error) {
    struct tare_definitions definitions;
    if (sink.definitions)
        tare_definitions_share(&definitions, sink.definitions);
    else
        tare_definitions_init(&definitions);
    g_autoptr(GError) problem = NULL;
    struct reader reader = {sink, &definitions, .error = &problem};
    // The run comes first and must define everything, so the first line of each of several parts is read
    // twice.
    for (size_t i = 0; paths[1] && paths[i] && !problem; i++)
        read_part(&reader, paths[i], false);
    for (size_t i = 0; paths[i] && !problem; i++)
        read_part(&reader, paths[i], true);
    if (reader.processes != reader.ranks) // the line of each process follows those of its threads
        tare_set_error(&problem, "%s is cut short", paths[0]);
    g_clear_pointer(&reader.run, tare_run_profile_free);
    tare_definitions_clear(&definitions);
    if (problem && error && !*error)
        *error = g_error_copy(problem);
    return !problem;
}
