#include "trace/spool/accounts.h"
#include "spool/accounts.h"

#include <math.h>

enum { MOST_BYTES = 1 << 30 };

static json_int_t amount(uint64_t total) {
    return (json_int_t)(total > INT64_MAX ? 0 : total);
}

static json_t *heap_to_json(const struct tare_heap_file *heap, double tick) {
    json_t *timeline = json_array();
    const double step = ldexp(tick, (int)(heap->step_shift % 64));
    uint64_t last = 1;
    for (size_t i = 0; i < TARE_HEAP_STEPS; i++) {
        if (!heap->steps[i].most)
            continue;
        json_array_append_new(timeline, json_pack("[f I I]", step * (double)i,
                                                  amount(MAX(last, heap->steps[i].most) - 1),
                                                  amount(heap->steps[i].last - 1)));
        last = heap->steps[i].last;
    }
    return json_pack("{sI sf sI sf so}", "peak_bytes", amount(heap->peak), "peak_s",
                     (double)heap->peak_ticks * tick, "bytes", amount(heap->bytes), "step_s", step,
                     "timeline", timeline);
}

static json_t *path_to_json(const struct tare_spool *spool, const struct tare_account *account) {
    json_t *path = json_array();
    if (account->is_cut)
        json_array_append_new(path, json_null());
    for (uint32_t i = 0; i < MIN(account->depth, TARE_ACCOUNT_DEPTH); i++)
        if (account->regions[i] < spool->regions->len)
            json_array_append_new(path,
                                  json_integer(g_array_index(spool->regions, uint32_t, account->regions[i])));
    return path;
}

static void add_account(const struct tare_spool *spool, const struct tare_account *account, uint64_t peak,
                        double tick, json_t *line) {
    const char *texts[3], *next = account->text, *end = (const char *)account + account->size;
    for (int i = 0; i < 3; i++, next++)
        if (!(next = memchr(texts[i] = next, '\0', (size_t)(end - next))))
            return;
    json_t *row =
        json_pack("{so so}", "path", path_to_json(spool, account), "file", tare_json_text(texts[1]));
    if (account->kind == TARE_ACCOUNT_FILE) {
        static const char *const uses[] = {"read", "write", "other"};
        for (int i = 0; i < TARE_FILE_USES; i++)
            json_object_set_new(row, uses[i],
                                json_pack("[I I f]", amount(account->uses[i].calls),
                                          amount(account->uses[i].bytes),
                                          (double)account->uses[i].ticks * tick));
    } else {
        json_object_update_new(
            row,
            json_pack(
                "{so sI so sb sI sI sI sI sI}", "function", tare_json_text(texts[0]), "line",
                (json_int_t)account->line, "variable", tare_json_text(texts[2]), "own",
                account->kind == TARE_ACCOUNT_PROGRAM_HEAP, "allocations", amount(account->heap.allocations),
                "allocated_bytes", amount(account->heap.allocated_bytes), "blocks",
                amount(account->heap.blocks), "bytes", amount(account->heap.bytes), "peak_bytes",
                amount(account->heap.peak == peak ? account->heap.bytes_at_peak : account->heap.bytes)));
    }
    const char *key = account->kind == TARE_ACCOUNT_FILE ? "files" : "allocations";
    if (!json_object_get(line, key))
        json_object_set_new(line, key, json_array());
    json_array_append_new(json_object_get(line, key), row);
}

void tare_spool_add_accounts(const struct tare_spool *spool, json_t *line) {
    const double tick = 1 / tare_spool_ticks_per_second(spool);
    g_autoptr(GBytes) heap_file = tare_spool_read(spool, "heap", TARE_NONE, 0, sizeof(struct tare_heap_file));
    const struct tare_heap_file *heap =
        g_bytes_get_size(heap_file) == sizeof *heap ? g_bytes_get_data(heap_file, NULL) : NULL;
    if (heap)
        json_object_set_new(line, "heap", heap_to_json(heap, tick));
    g_autoptr(GBytes) file = tare_spool_read(spool, "accounts", TARE_NONE, 0, MOST_BYTES);
    size_t size;
    const char *bytes = g_bytes_get_data(file, &size);
    for (size_t at = 0; at + sizeof(struct tare_account) < size;) {
        const struct tare_account *account = (const void *)(bytes + at);
        const size_t room = TARE_ACCOUNTS_BLOCK - at % TARE_ACCOUNTS_BLOCK;
        const bool is_sound = account->size > sizeof *account && account->size % 8 == 0 &&
                              account->size <= room && account->size <= size - at;
        if (is_sound)
            add_account(spool, account, heap ? heap->peak : 0, tick, line);
        at += is_sound ? account->size : room;
    }
}
