#include "trace/profile/profile.h"

#include <glib/gstdio.h>
#include <math.h>
#include <setjmp.h>

#include <cmocka.h>

static uint32_t define(struct tare_definitions *definitions, const char *name) {
    return tare_add_region(definitions, (struct tare_region){.name = name, .kind = TARE_REGION_USER});
}

// Rank r has the shared region "main", and below it two of its own: "late" and "own r", in an order that
// depends on the rank. Each has a loop. The counts tell the rank and the name.
static char *write_part(const char *folder, uint32_t rank, uint32_t ranks) {
    char *path = g_strdup_printf("%s/part-%u", folder, rank);
    FILE *file = fopen(path, "w");
    g_assert(file);
    const struct tare_profile_sink sink = tare_profile_writer(file);
    struct tare_definitions definitions;
    tare_definitions_init(&definitions);
    struct tare_thread_profile *thread = tare_thread_profile_new(0);
    struct tare_process_profile *process = tare_process_profile_new();
    const uint32_t top = tare_add_path(&thread->tree, 0, define(&definitions, "main"), false);
    g_autofree char *own = g_strdup_printf("own %u", rank);
    for (uint32_t i = 0; i < 2; i++) {
        const char *name = (rank + i) % 2 ? "late" : own;
        const uint32_t region = define(&definitions, name);
        const uint64_t mark = 100 * rank + strlen(name);
        const struct tare_loop_count loop = {
            tare_add_loop(&definitions, (struct tare_loop){.region = region}), mark, 0};
        tare_path(&thread->tree, tare_add_path(&thread->tree, top, region, false))->totals.calls = mark;
        g_array_append_vals(thread->calls, &(struct tare_region_count){region, mark, 0, INFINITY}, 1);
        g_array_append_val(thread->loops, loop);
    }
    struct tare_run_profile *run = tare_run_profile_new(&definitions);
    run->ranks = ranks;
    run->is_complete = rank != 2;
    run->shared_regions = rank ? 1 : 0;
    thread->rank = process->rank = rank;
    sink.take_run(sink.context, run);
    sink.take_thread(sink.context, thread);
    sink.take_process(sink.context, process);
    tare_definitions_clear(&definitions);
    fclose(file);
    return path;
}

struct merged {
    struct tare_run_profile *run;
    uint32_t threads, processes;
};

static void take_run(void *context, struct tare_run_profile *run) {
    ((struct merged *)context)->run = run;
}

static void expect_mark(const struct merged *merged, uint32_t rank, uint32_t region, uint64_t mark) {
    g_autofree char *own = g_strdup_printf("own %u", rank);
    assert_string_equal(tare_region(&merged->run->definitions, region)->name,
                        mark % 100 == strlen(own) ? own : "late");
    assert_int_equal(mark / 100, rank);
}

static void take_thread(void *context, struct tare_thread_profile *thread) {
    struct merged *merged = context;
    assert_int_equal(thread->rank, merged->threads++);
    assert_string_equal(tare_region(&merged->run->definitions, tare_path(&thread->tree, 1)->region)->name,
                        "main");
    for (uint32_t i = 0; i < 2; i++) {
        const struct tare_call_path *path = tare_path(&thread->tree, 2 + i);
        const struct tare_region_count *count = &g_array_index(thread->calls, struct tare_region_count, i);
        const struct tare_loop_count *loop = &g_array_index(thread->loops, struct tare_loop_count, i);
        expect_mark(merged, thread->rank, path->region, path->totals.calls);
        expect_mark(merged, thread->rank, count->region, count->calls);
        expect_mark(merged, thread->rank, tare_loop(&merged->run->definitions, loop->loop)->region,
                    loop->entries);
    }
    tare_thread_profile_free(thread);
}

static void take_process(void *context, struct tare_process_profile *process) {
    ((struct merged *)context)->processes++;
    tare_process_profile_free(process);
}

static void parts_are_renumbered(G_GNUC_UNUSED void **state) {
    enum { RANKS = 4 };
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_auto(GStrv) parts = g_new0(char *, RANKS + 1);
    for (uint32_t rank = 0; rank < RANKS; rank++)
        parts[rank] = write_part(folder, rank, RANKS);
    struct merged merged = {0};
    const struct tare_profile_sink sink = {take_run, take_thread, take_process, .context = &merged};
    g_autoptr(GError) error = NULL;
    assert_true(tare_profile_read((const char *const *)parts, sink, &error));
    assert_int_equal(merged.threads, RANKS);
    assert_int_equal(merged.processes, RANKS);
    assert_int_equal(merged.run->definitions.regions->len, 2 + RANKS);
    assert_int_equal(merged.run->definitions.loops->len, 1 + RANKS);
    assert_false(merged.run->is_complete);
    tare_run_profile_free(merged.run);

    merged = (struct merged){0};
    assert_false(tare_profile_read((const char *[]){parts[0], parts[1], NULL}, sink, &error));
    assert_non_null(strstr(error->message, "is cut short"));
    tare_run_profile_free(merged.run);
    g_clear_error(&error);
    assert_false(tare_profile_read((const char *[]){parts[1], NULL}, sink, &error));
    assert_non_null(strstr(error->message, "needs the first one"));
    for (uint32_t rank = 0; rank < RANKS; rank++)
        g_remove(parts[rank]);
    g_rmdir(folder);
}

static void parameters_are_read_as_meant(G_GNUC_UNUSED void **state) {
    static const struct {
        const char *typed, *json, *unread;
    } cases[] = {
        {"n=400,steps=10", "{\"n\":400.0,\"steps\":10.0}", ""},
        {" n = 400 ; steps=1e1, \r\n", "{\"n\":400.0,\"steps\":10.0}", ""},
        {"n=400 steps=10\tsolver=cg", "{\"n\":400.0,\"steps\":10.0,\"solver\":\"cg\"}", ""},
        {"\"n=400,steps=10\"", "{\"n\":400.0,\"steps\":10.0}", ""},
        {"n=1,000,m=1,048,576,2d=1", "{\"n\":1000.0,\"m\":1048576.0,\"2d\":1.0}", ""},
        {"a=1_500,b=1'500,c=2\u00a0000,d=1.5d3,e=\u22122",
         "{\"a\":1500.0,\"b\":1500.0,\"c\":2000.0,\"d\":1500.0,\"e\":-2.0}", ""},
        {"a=1,5,b=1,500,c=100,200,400,d=0,001",
         "{\"a\":\"1,5\",\"b\":\"1,500\",\"c\":\"100,200,400\",\"d\":\"0,001\"}", ""},
        {"grid=128 128 128,n=1.000.000,m=4k", "{\"grid\":\"128 128 128\",\"n\":\"1.000.000\",\"m\":\"4k\"}",
         ""},
        {"a=1099511627777,b=12345678901234567891", "{\"a\":1099511627777,\"b\":\"12345678901234567891\"}",
         ""},
        {"grid size=8,flags=-O2 -DX=1,who=\"a, b\"",
         "{\"grid size\":8.0,\"flags\":\"-O2 -DX=1\",\"who\":\"a, b\"}", ""},
        {"n=4,fast,m:3,=2,k=", "{\"n\":4.0}", "fast, m:3, =2, k="},
        {"n=1,n=2", "{\"n\":2.0}", "n=1"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GArray) parameters = g_array_new(false, false, sizeof(struct tare_parameter));
        const char *unread = tare_parse_parameters(cases[i].typed, parameters);
        g_autoptr(json_t) object = tare_parameters_to_json(parameters);
        g_autofree char *text = json_dumps(object, JSON_COMPACT);
        assert_string_equal(text, cases[i].json);
        assert_string_equal(unread, cases[i].unread);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(parts_are_renumbered),
                                       cmocka_unit_test(parameters_are_read_as_meant)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
