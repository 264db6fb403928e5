// The regions and loops of a process's source files, and each thread's counts of them.
#include "trace/spool/spool.h"

// The process's number for each of the table's regions.
static const uint32_t *region_numbers(const struct tare_table *table) {
    return (const void *)((const char *)table + table->size);
}

static bool is_sound(const struct tare_table *table, uint64_t room, uint32_t region_count) {
    if (room < sizeof *table || table->size % 8 ||
        table->size + (uint64_t)table->region_count * sizeof(uint32_t) > room)
        return false;
    const uint64_t entries =
        sizeof *table + (uint64_t)table->term_count * sizeof(struct tare_term) +
        (uint64_t)table->chain_count * sizeof(struct tare_chain) +
        (uint64_t)table->region_count * sizeof(struct tare_region_entry) +
        (uint64_t)table->loop_count * sizeof(struct tare_loop_entry) +
        (table->has_extents ? (uint64_t)table->loop_count * sizeof(struct tare_loop_extent) : 0) +
        (uint64_t)table->probe_count * sizeof(uint32_t);
    if (entries >= table->size || ((const char *)table)[table->size - 1] != '\0')
        return false;
    const uint64_t strings = table->size - entries;
    const struct tare_table_parts parts = tare_table_parts(table);
    const uint32_t *numbers = region_numbers(table);
    bool sound = true;
    for (uint32_t i = 0; i < table->region_count; i++) {
        const struct tare_region_entry *region = &parts.regions[i];
        sound &= region->name < strings && region->linker_name < strings && region->file < strings &&
                 (region->kind & 0xff) < TARE_REGION_KIND_COUNT &&
                 (numbers[i] == TARE_NONE || numbers[i] <= region_count);
        region_count += numbers[i] == region_count;
    }
    for (uint32_t i = 0; i < table->loop_count; i++)
        sound &= parts.loops[i].region < table->region_count && parts.loops[i].file < strings;
    for (uint32_t i = 0; i < table->term_count; i++) {
        const struct tare_term *term = &parts.terms[i];
        sound &= term->slot < (uint64_t)table->probe_count + table->counter_count &&
                 term->quantity <= TARE_ITERATIONS &&
                 term->subject < (term->quantity == TARE_CALLS ? table->region_count : table->loop_count);
    }
    return sound;
}

static bool define_unit(struct tare_spool *spool, const struct tare_definition *record, const char *module,
                        struct tare_definitions *definitions) {
    const struct tare_table *table = (const void *)(record + 1);
    if (!is_sound(table, record->size - sizeof *record, spool->regions->len))
        return false;
    g_array_append_vals(spool->units, &(struct tare_spool_unit){table, spool->loops->len}, 1);
    const struct tare_table_parts parts = tare_table_parts(table);
    for (uint32_t i = 0; i < table->region_count; i++) {
        const struct tare_region_entry *entry = &parts.regions[i];
        const struct tare_region region = {parts.strings + entry->name, parts.strings + entry->linker_name,
                                           parts.strings + entry->file, entry->line,
                                           entry->kind & 0xff,          entry->kind >> 8 & 0xff,
                                           entry->kind >> 16 & 0xff,    module,
                                           entry->kind & TARE_ESTIMATED};
        if (region_numbers(table)[i] == spool->regions->len)
            g_array_append_vals(spool->regions, &(uint32_t){tare_add_region(definitions, region)}, 1);
    }
    for (const struct tare_loop_entry *entry = parts.loops; entry < parts.loops + table->loop_count;
         entry++) {
        const struct tare_loop loop = {tare_run_number(spool->regions, region_numbers(table)[entry->region]),
                                       parts.strings + entry->file,
                                       entry->line,
                                       entry->ordinal & ~TARE_ESTIMATED,
                                       parts.extents ? parts.extents[entry - parts.loops]
                                                     : (struct tare_loop_extent){0},
                                       entry->ordinal & TARE_ESTIMATED};
        const uint32_t number = loop.region == TARE_NONE ? TARE_NONE : tare_add_loop(definitions, loop);
        g_array_append_val(spool->loops, number);
    }
    return true;
}

char *tare_shell_word(const char *word) {
    const bool is_plain = *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+-./_=:,@")];
    return is_plain ? g_strdup(word) : g_shell_quote(word);
}

// Its linker name is the whole command, as a shell would take it.
uint32_t tare_add_program(struct tare_definitions *definitions, const char *path, const GArray *command) {
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, tare_shell_word(path));
    for (uint32_t i = 1; command && i < command->len; i++)
        g_ptr_array_add(words, tare_shell_word(g_array_index(command, const char *, i)));
    g_ptr_array_add(words, NULL);
    g_autofree char *name = g_path_get_basename(path), *line = g_strjoinv(" ", (char **)words->pdata);
    return tare_add_region(definitions, (struct tare_region){name, line, path, .kind = TARE_REGION_PROGRAM});
}

// False if it is damaged.
static bool define_record(struct tare_spool *spool, const struct tare_definition *record, const char **module,
                          struct tare_definitions *definitions, bool with_own_scopes) {
    if (record->size % sizeof *record || record->size <= sizeof *record)
        return false;
    if (record->type == TARE_DEFINES_UNIT)
        return define_unit(spool, record, *module, definitions);
    if (record->type != TARE_DEFINES_MODULE)
        return tare_spool_define_scope(spool, record, definitions, with_own_scopes);
    *module = (const char *)(record + 1);
    return !((const char *)record)[record->size - 1];
}

void tare_spool_define(struct tare_spool *spool, struct tare_definitions *definitions, bool with_own_scopes) {
    tare_add_unknown_callers(definitions);
    spool->units->len = spool->regions->len = spool->loops->len = spool->scopes->len = 0;
    size_t left;
    const char *module = "";
    // A record that death cut short is no damage: nothing refers to it yet.
    for (const struct tare_definition *record = g_bytes_get_data(spool->definitions, &left);
         left >= sizeof *record && record->size && record->size <= left;
         record += record->size / sizeof *record) {
        if (!define_record(spool, record, &module, definitions, with_own_scopes)) {
            spool->process.incidents[TARE_DAMAGED]++;
            break;
        }
        left -= record->size;
    }
    spool->program = tare_add_program(definitions, spool->process.program, spool->command);
}

// False if the block is damaged.
static bool tally_block(const struct tare_spool *spool, const struct tare_block *block,
                        const struct tare_tallies *tallies) {
    if (block->unit >= spool->units->len || block->size % sizeof *block)
        return false;
    const struct tare_spool_unit *unit = &g_array_index(spool->units, struct tare_spool_unit, block->unit);
    const struct tare_table *table = unit->table;
    if (block->size < sizeof *block + tare_slots_size(table))
        return false;
    const struct tare_probe *probes = (const void *)(block + 1);
    const uint64_t *counters = (const void *)(probes + table->probe_count);
    for (const struct tare_term *term = tare_table_parts(table).terms, *end = term + table->term_count;
         term < end; term++) {
        const uint64_t value = term->slot < table->probe_count ? tare_probe_passes(&probes[term->slot])
                                                               : counters[term->slot - table->probe_count];
        struct tare_tally tally = {
            .subject = term->quantity == TARE_CALLS
                           ? tare_run_number(spool->regions, region_numbers(table)[term->subject])
                           : tare_run_number(spool->loops, unit->first_loop + term->subject)};
        tally.counts[term->quantity == TARE_ITERATIONS] = value * term->factor;
        if (value && tally.subject != TARE_NONE)
            g_array_append_val(term->quantity == TARE_CALLS ? tallies->regions : tallies->loops, tally);
    }
    return true;
}

static int by_subject(const void *a, const void *b) {
    return TARE_COMPARE(((const struct tare_tally *)a)->subject, ((const struct tare_tally *)b)->subject);
}

static void add_up(GArray *array) {
    g_array_sort(array, by_subject);
    struct tare_tally *tallies = (void *)array->data;
    uint32_t count = 0;
    for (uint32_t i = 0; i < array->len; i++) {
        if (count == 0 || tallies[count - 1].subject != tallies[i].subject) {
            tallies[count++] = tallies[i];
        } else {
            tallies[count - 1].counts[0] += tallies[i].counts[0];
            tallies[count - 1].counts[1] += tallies[i].counts[1];
        }
    }
    g_array_set_size(array, count);
}

void tare_spool_tally(struct tare_spool *spool, uint32_t thread, const struct tare_tallies *tallies) {
    const uint64_t expected = spool->threads[thread].blocks_size;
    g_autoptr(GBytes) blocks = tare_spool_read(spool, "thread", thread, TARE_BLOCKS_OFFSET, expected);
    size_t left;
    for (const struct tare_block *block = g_bytes_get_data(blocks, &left);
         left >= sizeof *block && block->size <= left && tally_block(spool, block, tallies);
         block += block->size / sizeof *block)
        left -= block->size;
    spool->process.incidents[TARE_DAMAGED] += left || g_bytes_get_size(blocks) != expected;
    add_up(tallies->regions);
    add_up(tallies->loops);
}
