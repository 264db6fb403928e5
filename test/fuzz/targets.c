// Each of Tare's parsers, for libFuzzer and for the quick seeded runs. TARE_FUZZ names one: filter, spool or
// profile.
#include "common/summary.h"
#include "filter/filter.h"
#include "report/report.h"
#include "trace/finish/convert.h"

#include <glib/gstdio.h>

static char *folder;

static void write_file(const char *name, const uint8_t *bytes, size_t size) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "w");
    if (!file)
        abort();
    fwrite(bytes, 1, size, file);
    fclose(file);
}

static void fuzz_filter(const uint8_t *bytes, size_t size) {
    struct tare_filter *filter = tare_filter_parse("f", (const char *)bytes, size, NULL, NULL);
    const struct tare_filter_subject subjects[] = {
        {"double ns::sum<double>(double*, int)", "_ZN2ns3sumIdEET_PS1_i", "/w/a.cpp", false, true},
        {"grid::flux", "_QMgridPflux", NULL, true, false}};
    for (size_t i = 0; filter && i < G_N_ELEMENTS(subjects); i++)
        tare_filter_loop_levels(filter, &subjects[i]);
    if (filter)
        tare_filter_free(filter);
}

static void read_run(void) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Summary) summary = new_summary((Run){folder, .directory = folder}, NULL);
    if (!read_summary(summary, false, &error))
        return;
    Report *report = make_report(summary);
    json_decref(describe_report(report));
    TARE_FOR_EACH (const struct listing, table, report->tables)
        json_decref(JSON_LIST(i, table->rows->len, describe_row(table, i)));
    free_report(report);
}

// The input is the files of a spool, one after another with a separator. A thread file lacks its ring, which
// the next part holds.
static void fuzz_spool(const uint8_t *bytes, size_t size) {
    static const char separator[] = "<next>", *const names[] = {"process", "definitions", "events-0",
                                                                "tree-0", "thread-0"};
    const uint8_t *parts[G_N_ELEMENTS(names) + 2];
    size_t sizes[G_N_ELEMENTS(parts)];
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const uint8_t *end = memmem(bytes, size, separator, strlen(separator));
        parts[i] = bytes;
        sizes[i] = end ? (size_t)(end - bytes) : size;
        bytes += sizes[i] + (end ? strlen(separator) : 0);
        size -= sizes[i] + (end ? strlen(separator) : 0);
    }
    g_autofree uint8_t *thread = g_malloc0(TARE_BLOCKS_OFFSET + sizes[6]);
    memcpy(thread, parts[4], MIN(sizes[4], TARE_RING_OFFSET));
    memcpy(thread + TARE_RING_OFFSET, parts[5], MIN(sizes[5], TARE_BLOCKS_OFFSET - TARE_RING_OFFSET));
    memcpy(thread + TARE_BLOCKS_OFFSET, parts[6], sizes[6]);
    parts[4] = thread;
    sizes[4] = TARE_BLOCKS_OFFSET + sizes[6];
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        write_file(format("spool/0/%s", names[i]), parts[i], sizes[i]);
    read_run();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *target = g_getenv("TARE_FUZZ");
    if (!folder)
        g_mkdir_with_parents(format("%s/spool/0", folder = g_strdup_printf("scratch-%s", target)), 0777);
    if (g_strcmp0(target, "filter") == 0) {
        fuzz_filter(bytes, size);
    } else if (g_strcmp0(target, "spool") == 0) {
        fuzz_spool(bytes, size);
    } else {
        write_file(TARE_PROFILE_FILE, bytes, size);
        read_run();
    }
    return 0;
}
