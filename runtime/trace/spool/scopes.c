// The communicators, teams, windows and files in a process's definitions.
#include "trace/spool/spool.h"

#include <otf2/OTF2_GeneralDefinitions.h>

enum { LARGEST_TEAM = 1 << 16 };

static bool is_sound(const struct tare_scope_entry *entry, uint64_t room, uint32_t job_size) {
    if (room < sizeof *entry ||
        sizeof *entry + (uint64_t)entry->range_count * sizeof(struct tare_range) >= room ||
        ((const char *)entry)[room - 1] != '\0' || entry->kind >= TARE_SCOPE_KIND_COUNT ||
        entry->first_group > entry->size || entry->paradigm > UINT8_MAX)
        return false;
    uint64_t size = 0;
    const int64_t ranks = MAX(job_size, 1);
    for (const struct tare_range *range = (const void *)(entry + 1), *end = range + entry->range_count;
         range < end; range++) {
        const int64_t last = range->first + ((int64_t)range->count - 1) * range->stride;
        if (range->count > ranks || range->first >= ranks || last < 0 || last >= ranks)
            return false;
        size += range->count;
    }
    return entry->kind == TARE_SCOPE_TEAM ? size == 0 && entry->size <= LARGEST_TEAM
                                          : size == entry->size && size <= (uint64_t)ranks;
}

static uint32_t define_scope(const struct tare_spool *spool, const struct tare_scope_entry *entry,
                             struct tare_definitions *definitions) {
    const uint64_t key = entry->is_local ? entry->key ^ (spool->rank + 1) * 0x9e3779b97f4a7c15u : entry->key;
    const uint32_t known = tare_find_scope(definitions, key);
    if (known != TARE_NONE) // each member has the record, and expanding them all would be quadratic
        return known;
    const struct tare_range *ranges = (const void *)(entry + 1);
    uint32_t *members = g_new0(uint32_t, entry->size), *next = members;
    for (uint32_t i = 0; i < entry->range_count; i++)
        for (uint32_t j = 0; j < ranges[i].count; j++)
            *next++ = ranges[i].first + j * (uint32_t)ranges[i].stride;
    const char *name = (const char *)(ranges + entry->range_count);
    // Only the predefined communicators have names.
    const bool is_created =
        entry->kind == TARE_SCOPE_WINDOW || (entry->kind == TARE_SCOPE_COMMUNICATOR && !*name);
    const struct tare_scope scope = {key,
                                     entry->kind,
                                     entry->paradigm,
                                     tare_run_number(spool->scopes, entry->parent),
                                     name,
                                     entry->size,
                                     entry->first_group,
                                     members,
                                     spool->rank,
                                     .has_lifetime = entry->kind == TARE_SCOPE_FILE ||
                                                     (is_created && entry->paradigm == OTF2_PARADIGM_MPI)};
    return tare_add_scope(definitions, scope);
}

static void define_member(const struct tare_spool *spool, const struct tare_member_entry *member,
                          struct tare_definitions *definitions) {
    const uint32_t number = tare_run_number(spool->scopes, member->scope);
    const struct tare_scope *team = number == TARE_NONE ? NULL : tare_scope(definitions, number);
    if (team && team->kind == TARE_SCOPE_TEAM && member->index < team->size &&
        member->thread < spool->process.thread_count)
        team->members[member->index] = member->thread;
}

bool tare_spool_define_scope(struct tare_spool *spool, const struct tare_definition *record,
                             struct tare_definitions *definitions, bool with_own) {
    const uint64_t room = record->size - sizeof *record;
    if (record->type == TARE_DEFINES_MEMBER && room == sizeof(struct tare_member_entry)) {
        define_member(spool, (const void *)(record + 1), definitions);
        return true;
    }
    const struct tare_scope_entry *entry = (const void *)(record + 1);
    if (record->type != TARE_DEFINES_SCOPE || !is_sound(entry, room, spool->process.job_size))
        return false;
    const bool is_own =
        entry->kind == TARE_SCOPE_TEAM || (entry->kind == TARE_SCOPE_FILE && entry->parent == TARE_NONE);
    const uint32_t number = with_own || !is_own ? define_scope(spool, entry, definitions) : TARE_NONE;
    g_array_append_val(spool->scopes, number);
    return true;
}
