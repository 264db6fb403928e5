#include "record/early.h"
#include "record/run.h"
#include "record/system.h"

#include <string.h>

enum { MOST_PARTS = 256 };

static struct part {
    const char *name;
    uint64_t offset;
    size_t size;
    void *address;
} parts[MOST_PARTS];
static size_t part_count;

void *tare_map_totals(const char *name, uint64_t offset, size_t size) {
    static char path[PATH_MAX];
    if (tare_run_is_open())
        return tare_map_file(tare_spool_path(path, name, TARE_NONE), offset, size, false);
    void *address = part_count < MOST_PARTS ? tare_memory(size) : NULL;
    if (address)
        parts[part_count++] = (struct part){name, offset, size, address};
    tare_run_start_at_birth();
    return address;
}

void tare_save_early_totals(void) {
    for (const struct part *part = parts; part < parts + part_count; part++) {
        void *file = tare_map_totals(part->name, part->offset, part->size);
        if (!file || !tare_move_mapping(memcpy(file, part->address, part->size), part->address, part->size))
            tare_report_loss(TARE_LOST_ACCOUNTS, 1);
    }
    part_count = 0;
}

void tare_forget_early_totals(void) {
    part_count = 0;
}
