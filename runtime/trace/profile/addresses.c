// The addresses of a run's samples, and their frames.
#include "trace/profile/profile.h"

static bool is_new(struct tare_run_profile *run, uint64_t key) {
    if (!run->noted)
        run->noted = tare_pair_table_new(NULL);
    return g_hash_table_add(run->noted, (void *)key);
}

void tare_note_address(struct tare_run_profile *run, uint64_t address) {
    if (address >> 32 && is_new(run, address))
        g_array_append_val(run->addresses, address);
}

void tare_note_module(struct tare_run_profile *run, struct tare_module_facts module) {
    if (is_new(run, module.id))
        g_array_append_val(run->modules, module);
}

const struct tare_source_frame *tare_frames_at(const struct tare_run_profile *run, uint64_t address,
                                               uint32_t *count) {
    const struct tare_source_frame *frames = (const void *)run->frames->data;
    uint32_t low = 0, high = run->frames->len;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (frames[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < run->frames->len && frames[high].address == address)
        high++;
    *count = high - low;
    return *count ? frames + low : NULL;
}

GArray *tare_addresses_of_callers(const struct tare_region *callers) {
    GArray *addresses = NEW_ROWS(uint64_t);
    g_auto(GStrv) words = g_strsplit(callers->linker_name + (*callers->linker_name == '?'), " ", -1);
    for (char **word = words; *word; word++)
        APPEND(addresses, uint64_t, g_ascii_strtoull(*word, NULL, 16));
    return addresses;
}
