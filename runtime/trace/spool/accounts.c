#include "spool/accounts.h"
#include "spool/streams.h"
#include "trace/spool/spool.h"

#include <math.h>

enum { MOST_BYTES = 1 << 30 };

static uint64_t amount(uint64_t total) {
    return total > INT64_MAX ? 0 : total;
}

static void take_heap(struct tare_heap_profile *heap, const struct tare_heap_file *file, double tick) {
    heap->peak_bytes = amount(file->peak);
    heap->peak_time = (double)file->peak_ticks * tick;
    heap->bytes = amount(file->bytes);
    heap->step = ldexp(tick, (int)(file->step_shift % 64));
    uint64_t last = 1;
    for (size_t i = 0; i < TARE_HEAP_STEPS; i++) {
        if (!file->steps[i].most)
            continue;
        const struct tare_heap_sample sample = {heap->step * (double)i,
                                                amount(MAX(last, file->steps[i].most) - 1),
                                                amount(file->steps[i].last - 1)};
        g_array_append_val(heap->timeline, sample);
        last = file->steps[i].last;
    }
}

static GArray *path_of(const struct tare_spool *spool, const struct tare_account *account) {
    GArray *path = g_array_new(false, false, sizeof(uint32_t));
    if (account->is_cut)
        g_array_append_vals(path, &(uint32_t){TARE_NONE}, 1);
    for (uint32_t i = 0; i < MIN(account->depth, TARE_ACCOUNT_DEPTH); i++)
        if (account->regions[i] < spool->regions->len)
            g_array_append_val(path, g_array_index(spool->regions, uint32_t, account->regions[i]));
    return path;
}

static void take_account(struct tare_process_profile *process, const struct tare_spool *spool,
                         const struct tare_account *account, double tick) {
    const char *texts[3], *next = account->text, *end = (const char *)account + account->size;
    for (int i = 0; i < 3; i++, next++)
        if (!(next = memchr(texts[i] = next, '\0', (size_t)(end - next))))
            return;
    if (account->kind == TARE_ACCOUNT_FILE) {
        struct tare_file_access access = {.path = path_of(spool, account), .file = tare_intern(texts[1])};
        for (int i = 0; i < TARE_FILE_USES; i++)
            access.uses[i] =
                (struct tare_file_totals){amount(account->uses[i].calls), amount(account->uses[i].bytes),
                                          (double)account->uses[i].ticks * tick};
        g_array_append_val(process->files, access);
        return;
    }
    const bool changed_since_peak = account->heap.peak == process->heap.peak_bytes;
    const struct tare_allocation_site site = {
        .path = path_of(spool, account),
        .function = tare_intern(texts[0]),
        .file = tare_intern(texts[1]),
        .variable = tare_intern(texts[2]),
        .line = account->line,
        .is_own = account->kind == TARE_ACCOUNT_PROGRAM_HEAP,
        .allocations = amount(account->heap.allocations),
        .allocated_bytes = amount(account->heap.allocated_bytes),
        .blocks = amount(account->heap.blocks),
        .bytes = amount(account->heap.bytes),
        .peak_bytes = amount(changed_since_peak ? account->heap.bytes_at_peak : account->heap.bytes)};
    g_array_append_val(process->allocations, site);
}

static void take_accounts(struct tare_process_profile *process, const struct tare_spool *spool) {
    const double tick = 1 / spool->ticks_per_second;
    g_autoptr(GBytes) heap = tare_spool_read(spool, "heap", TARE_NONE, 0, sizeof(struct tare_heap_file));
    if (g_bytes_get_size(heap) == sizeof(struct tare_heap_file))
        take_heap(&process->heap, g_bytes_get_data(heap, NULL), tick);
    g_autoptr(GBytes) file = tare_spool_read(spool, "accounts", TARE_NONE, 0, MOST_BYTES);
    size_t size;
    const char *bytes = g_bytes_get_data(file, &size);
    for (size_t at = 0; at + sizeof(struct tare_account) < size;) {
        const struct tare_account *account = (const void *)(bytes + at);
        const size_t room = TARE_ACCOUNTS_BLOCK - at % TARE_ACCOUNTS_BLOCK;
        const bool is_sound = account->size > sizeof *account && account->size % 8 == 0 &&
                              account->size <= room && account->size <= size - at;
        if (is_sound)
            take_account(process, spool, account, tick);
        at += is_sound ? account->size : room;
    }
}

// Without the zeros at the end.
static GArray *list_counts(const uint64_t *counts, uint32_t length) {
    while (length && !counts[length - 1])
        length--;
    return g_array_append_vals(g_array_new(false, false, sizeof *counts), counts, length);
}

static const char *text_in(const char *field, size_t size) {
    g_autofree char *text = g_strndup(field, size);
    return tare_intern(text);
}

static void take_streams(struct tare_process_profile *process, const struct tare_spool *spool) {
    g_autoptr(GBytes) bytes = tare_spool_read(spool, "streams", TARE_NONE, 0, UINT32_MAX);
    size_t size;
    const struct tare_stream_tally *tallies = g_bytes_get_data(bytes, &size);
    for (size_t i = 0; i < size / sizeof *tallies; i++) {
        const struct tare_stream_tally *tally = &tallies[i];
        if (!tally->samples)
            continue;
        const struct tare_stream_line line = {.function = text_in(tally->function, sizeof tally->function),
                                              .loop_file = text_in(tally->loop_file, sizeof tally->loop_file),
                                              .file = text_in(tally->file, sizeof tally->file),
                                              .loop_line = tally->loop_line,
                                              .line = tally->line,
                                              .samples = tally->samples,
                                              .references = tally->references,
                                              .misses = list_counts(tally->misses, TARE_PREFETCH_CLASS_COUNT),
                                              .concurrency =
                                                  list_counts(tally->concurrency, TARE_MOST_STREAMS)};
        g_array_append_val(process->streams, line);
    }
}

struct tare_process_profile *tare_describe_process(const struct tare_spool *spool) {
    const struct tare_process_file *file = &spool->process;
    struct tare_process_profile *process = tare_process_profile_new();
    process->rank = spool->rank;
    process->pid = file->pid;
    process->host = tare_intern(file->host);
    process->ended = file->ended;
    process->status = file->ended && file->status >= 0 ? (uint32_t)file->status : TARE_NONE;
    memcpy(process->incidents, file->incidents, sizeof process->incidents);
    take_accounts(process, spool);
    take_streams(process, spool);
    return process;
}
