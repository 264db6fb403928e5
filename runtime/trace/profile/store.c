// Writes a profile. The bulk of a line goes out row by row, so that it is never all held as JSON.
#include "trace/profile/format.h"

enum { FORM = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(13) };

// Takes the value.
static void put(FILE *file, const char *before, json_t *value, size_t flags) {
    g_autofree char *text = json_dumps(value, FORM | flags);
    fputs(before, file);
    fputs(text ? text : "", file);
    json_decref(value);
}

// Takes `first`, which has the members that the line starts with.
static void put_outline(FILE *file, json_t *first, const void *record, const struct tare_type *type) {
    json_object_update_new(first, tare_store_value(record, type));
    put(file, "{", first, JSON_EMBED);
}

static void put_bulk(FILE *file, const void *record, const struct tare_type *type) {
    for (const struct tare_field *field = type->fields; field->type; field++) {
        if (field->flags != TARE_BULK)
            continue;
        const GArray *list = tare_list_in(record, field);
        fprintf(file, ",\"%s\":[", field->key);
        for (uint32_t i = 0; i < list->len; i++)
            put(file, i ? "," : "", tare_store_value(list->data + i * field->type->size, field->type), 0);
        fputs("]", file);
    }
}

static void put_run(void *file, struct tare_run_profile *run) {
    const struct tare_definitions *all = &run->definitions;
    struct tare_file_definitions own = {0};
    tare_init_value(&own, &tare_definitions_type);
    for (uint32_t i = run->shared_regions; i < all->regions->len; i++)
        g_array_append_vals(own.regions, tare_region(all, i), 1);
    for (uint32_t i = run->shared_loops; i < all->loops->len; i++)
        g_array_append_vals(own.loops, tare_loop(all, i), 1);
    g_array_append_vals(own.counters, all->counters->pdata, all->counters->len);
    put_outline(file, json_pack("{si ss}", "format", TARE_PROFILE_FORMAT, "tare", TARE_VERSION), run,
                &tare_run_type);
    put_bulk(file, &own, &tare_definitions_type);
    fputs("}\n", file);
    if (run->modules->len) {
        fputs("{\"line\":\"symbols\"", file);
        put_bulk(file, run, &tare_symbols_type);
        fputs("}\n", file);
    }
    tare_clear_value(&own, &tare_definitions_type);
    tare_run_profile_free(run);
}

static void put_thread(void *file, struct tare_thread_profile *thread) {
    put_outline(file, JSON_OBJECT(MEMBER("line", "thread")), thread, &tare_thread_type);
    put_bulk(file, thread, &tare_thread_type);
    fputs(",\"tree\":[", file);
    for (uint32_t i = 1; i < thread->tree.paths->len; i++)
        put(file, i > 1 ? "," : "", tare_store_path(&thread->tree, i), 0);
    fputs("]}\n", file);
    tare_thread_profile_free(thread);
}

static void put_process(void *file, struct tare_process_profile *process) {
    put_outline(file, JSON_OBJECT(MEMBER("line", "process")), process, &tare_process_type);
    fputs("}\n", file);
    tare_process_profile_free(process);
}

struct tare_profile_sink tare_profile_writer(FILE *file) {
    return (struct tare_profile_sink){put_run, put_thread, put_process, .context = file};
}
