#include "trace/spool/scopes.h"

#include <otf2/OTF2_GeneralDefinitions.h>

enum { LARGEST_TEAM = 1 << 16 };

bool tare_scope_record_is_sound(const struct tare_definition *record, uint32_t job_size) {
    const struct tare_scope_entry *entry = (const void *)(record + 1);
    if (record->type == TARE_DEFINES_MEMBER)
        return record->size == sizeof *record + sizeof(struct tare_member_entry);
    if (record->type != TARE_DEFINES_SCOPE || record->size < sizeof *record + sizeof *entry ||
        sizeof *record + sizeof *entry + (uint64_t)entry->range_count * sizeof(struct tare_range) >=
            record->size ||
        ((const char *)record)[record->size - 1] != '\0' || entry->kind >= TARE_SCOPE_KIND_COUNT ||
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
    const uint32_t parent = entry->parent < spool->scopes->len
                                ? g_array_index(spool->scopes, uint32_t, entry->parent)
                                : TARE_NONE;
    const char *name = (const char *)(ranges + entry->range_count);
    // Only the predefined communicators have names.
    const bool is_created =
        entry->kind == TARE_SCOPE_WINDOW || (entry->kind == TARE_SCOPE_COMMUNICATOR && !*name);
    return tare_add_scope(
        definitions, (struct tare_scope){.key = key,
                                         .kind = entry->kind,
                                         .paradigm = entry->paradigm,
                                         .parent = parent,
                                         .name = name,
                                         .size = entry->size,
                                         .first_group = entry->first_group,
                                         .members = members,
                                         .rank = spool->rank,
                                         .has_lifetime = is_created && entry->paradigm == OTF2_PARADIGM_MPI});
}

static bool is_own(const struct tare_scope_entry *entry) {
    return entry->kind == TARE_SCOPE_TEAM || (entry->kind == TARE_SCOPE_FILE && entry->parent == TARE_NONE);
}

void tare_spool_define_scopes(struct tare_spool *spool, struct tare_definitions *definitions, bool with_own) {
    g_array_set_size(spool->scopes, 0);
    for (uint32_t i = 0; i < spool->scope_records->len; i++) {
        const struct tare_definition *record = spool->scope_records->pdata[i];
        const struct tare_member_entry *member = (const void *)(record + 1);
        if (record->type == TARE_DEFINES_SCOPE) {
            const struct tare_scope_entry *entry = (const void *)(record + 1);
            const uint32_t number =
                with_own || !is_own(entry) ? define_scope(spool, entry, definitions) : TARE_NONE;
            g_array_append_val(spool->scopes, number);
        } else if (with_own && member->scope < spool->scopes->len &&
                   member->thread < spool->process.thread_count) {
            const struct tare_scope *team =
                tare_scope(definitions, g_array_index(spool->scopes, uint32_t, member->scope));
            if (team->kind == TARE_SCOPE_TEAM && member->index < team->size)
                team->members[member->index] = member->thread;
        }
    }
}
