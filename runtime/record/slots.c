#include "record/slots.h"
#include "record/run.h"

#include <string.h>
#include <unistd.h>

static intptr_t no_cells[TARE_MAX_UNITS];
TARE_EXPORT TARE_THREAD_LOCAL intptr_t *tare_cells = no_cells;
TARE_EXPORT TARE_THREAD_LOCAL const char *tare_openmp_place;
TARE_EXPORT TARE_THREAD_LOCAL uint64_t tare_call_site;
TARE_EXPORT TARE_THREAD_LOCAL const struct tare_allocation_place *tare_allocation_place;
_Atomic bool tare_paused;

struct tare_mapping {
    struct tare_mapping *next;
    void *address;
    size_t size;
};

// Generated code does not check a module's number against the cells, and may load the two in either order. So
// cells grow thousands of modules ahead of need, and outgrown ones stay.
static uint32_t cell_count = 4096;

void tare_slots_prepare(struct tare_thread *thread) {
    thread->cells_pointer = &tare_cells;
}

static bool give_cells(struct tare_thread *thread, uint32_t count) {
    intptr_t *cells = tare_arena_take(&thread->arena, count * sizeof *cells);
    if (!cells)
        return false;
    if (thread->cells)
        memcpy(cells, thread->cells, cell_count * sizeof *cells);
    thread->cells = cells;
    __atomic_store_n(thread->cells_pointer, cells, __ATOMIC_RELEASE);
    return true;
}

bool tare_slots_make_room(uint32_t number) {
    if (number < cell_count / 2 || cell_count >= TARE_MAX_UNITS)
        return true;
    for (struct tare_thread *thread = tare_threads; thread; thread = thread->next)
        if (thread->cells && !give_cells(thread, 2 * cell_count))
            return false;
    cell_count *= 2;
    return true;
}

// Blocks are contiguous in the file. A new mapping starts in the page where the last block ends.
static bool map_more(struct tare_thread *thread, size_t size) {
    const size_t page = (size_t)getpagesize(), used = thread->file->blocks_size;
    const uint64_t start = TARE_BLOCKS_OFFSET + used, lead = start % page;
    const size_t length = (lead + size + used / 2 + page - 1) / page * page;
    struct tare_mapping *mapping = tare_arena_take(&thread->arena, sizeof *mapping);
    char *address = mapping ? tare_map_file(tare_spool_path(thread->path, "thread", thread->number),
                                            start - lead, length, false)
                            : NULL;
    if (!address)
        return false;
    *mapping = (struct tare_mapping){thread->mappings, address, length};
    thread->mappings = mapping;
    thread->block_space = address + lead;
    thread->block_space_end = address + length;
    return true;
}

static struct tare_probe *new_block(struct tare_thread *thread, const struct tare_unit *unit) {
    const size_t size = sizeof(struct tare_block) + (tare_slots_size(unit->table) + 31) / 32 * 32;
    if ((size_t)(thread->block_space_end - thread->block_space) < size && !map_more(thread, size))
        return NULL;
    struct tare_block *block = (void *)thread->block_space;
    *block = (struct tare_block){.unit = unit->number, .size = (uint32_t)size};
    thread->block_space += size;
    __atomic_store_n(&thread->file->blocks_size, thread->file->blocks_size + size, __ATOMIC_RELEASE);
    return (void *)(block + 1);
}

static void point(const struct tare_thread *thread, const struct tare_attachment *attachment,
                  const struct tare_probe *block) {
    if (attachment->cell)
        __atomic_store_n(attachment->cell, (intptr_t)block, __ATOMIC_RELAXED);
    else
        __atomic_store_n(&thread->cells[attachment->module_number],
                         (intptr_t)block - (intptr_t)attachment->spare, __ATOMIC_RELAXED);
}

// The cell of an unloaded library may now be another one's data.
static bool is_live(const struct tare_attachment *attachment) {
    return !attachment->cell || *attachment->cell == (intptr_t)attachment->block ||
           *attachment->cell == (intptr_t)attachment->idle;
}

static void point_at_current(const struct tare_thread *thread, const struct tare_attachment *attachment) {
    point(thread, attachment, tare_paused ? attachment->idle : attachment->block);
}

// The probes of a block in memory were left to run on, and must now come to be timed.
static void save(struct tare_thread *thread, struct tare_attachment *attachment) {
    const struct tare_table *table = attachment->unit->table;
    struct tare_probe *block = new_block(thread, attachment->unit);
    thread->has_unsaved_counts |= !block;
    if (!block)
        return;
    memcpy(block, attachment->block, tare_slots_size(table));
    for (struct tare_probe *probe = block; probe < block + table->probe_count; probe++)
        *probe = (struct tare_probe){.granted = tare_probe_passes(probe)};
    const bool was_live = is_live(attachment);
    attachment->block = block;
    attachment->is_saved = true;
    tare_count_incident(TARE_LOST_UNITS, attachment->counts_as_lost ? (uint64_t)-1 : 0);
    if (was_live)
        point_at_current(thread, attachment);
}

void tare_slots_save(struct tare_thread *thread) {
    if (!thread->file || !thread->has_unsaved_counts)
        return;
    thread->has_unsaved_counts = false;
    for (struct tare_attachment *attachment = thread->attachments; attachment; attachment = attachment->next)
        if (!attachment->is_saved)
            save(thread, attachment);
}

bool tare_slots_have_counted(const struct tare_thread *thread) {
    for (const struct tare_attachment *attachment = thread->attachments; attachment;
         attachment = attachment->next) {
        const uint64_t *slots = (const void *)attachment->block;
        for (size_t i = 0; i < tare_slots_size(attachment->unit->table) / sizeof *slots; i++)
            if (slots[i])
                return true;
    }
    return false;
}

// NULL without memory.
static struct tare_attachment **place_of(struct tare_thread *thread, uint32_t module_number) {
    if (module_number >= thread->attachment_room) {
        const uint32_t room = 2 * module_number;
        struct tare_attachment **places = tare_arena_take(&thread->arena, room * sizeof(void *));
        if (!places)
            return NULL;
        for (uint32_t i = 0; i < thread->attachment_room; i++)
            places[i] = thread->attachment_of_unit[i];
        thread->attachment_of_unit = places;
        thread->attachment_room = room;
    }
    return &thread->attachment_of_unit[module_number];
}

static struct tare_attachment *new_attachment(struct tare_thread *thread,
                                              const struct tare_attachment *like) {
    const size_t size = tare_slots_size(like->unit->table);
    struct tare_attachment *attachment = tare_arena_take(&thread->arena, sizeof *attachment);
    struct tare_probe *idle = tare_arena_take(&thread->arena, size);
    if (!attachment || !idle)
        return NULL;
    struct tare_probe *saved = thread->file ? new_block(thread, like->unit) : NULL;
    *attachment = *like;
    attachment->next = thread->attachments;
    attachment->idle = idle;
    attachment->block = saved ? saved : tare_arena_take(&thread->arena, size);
    attachment->is_saved = saved;
    attachment->counts_as_lost = thread->file && !saved;
    if (!attachment->block)
        return NULL;
    tare_count_incident(TARE_LOST_UNITS, attachment->counts_as_lost);
    thread->has_unsaved_counts |= !saved;
    return thread->attachments = attachment;
}

static const struct tare_attachment *attach(struct tare_thread *thread, struct tare_attachment wanted) {
    struct tare_attachment **known = place_of(thread, wanted.module_number);
    if (!known || (!wanted.cell && !thread->cells && !give_cells(thread, cell_count)))
        return NULL;
    if (!*known)
        *known = new_attachment(thread, &wanted);
    if (*known)
        point_at_current(thread, *known);
    return *known;
}

const struct tare_attachment *tare_slots_attach(struct tare_thread *thread, struct tare_module *module,
                                                intptr_t *cell) {
    const struct tare_unit *unit = tare_define_unit(module);
    if (!unit)
        return NULL;
    return attach(thread,
                  (struct tare_attachment){
                      .unit = unit, .spare = module->spare, .module_number = module->number, .cell = cell});
}

void tare_slots_attach_like(struct tare_thread *thread, const struct tare_thread *model) {
    for (const struct tare_attachment *attachment = model->attachments; attachment;
         attachment = attachment->next)
        attach(thread, *attachment);
}

void tare_slots_detach(struct tare_thread *thread) {
    for (const struct tare_attachment *attachment = thread->attachments; attachment;
         attachment = attachment->next)
        if (is_live(attachment))
            point(thread, attachment, attachment->spare);
    tare_cells = no_cells;
}

void tare_slots_release(struct tare_thread *thread) {
    for (const struct tare_mapping *mapping = thread->mappings; mapping; mapping = mapping->next)
        tare_unmap(mapping->address, mapping->size);
}

void tare_slots_pause(bool paused) {
    tare_paused = paused;
    for (const struct tare_thread *thread = tare_threads; thread; thread = thread->next)
        for (const struct tare_attachment *attachment = thread->attachments; attachment;
             attachment = attachment->next)
            if (is_live(attachment))
                point_at_current(thread, attachment);
}
