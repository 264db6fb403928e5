// Writes a cut as an OTF2 archive of its own. Ranks are numbered from 0 again, as every reader expects, and
// communicators keep the members that remain.
#include "common/cut.h"
#include "export/export.h"
#include "trace/otf2/writer.h"

#include <errno.h>

struct new_scope {
    uint32_t number;
    uint32_t *peers; // the new number of each member within its group
};

struct copy {
    Cut *cut;
    uint32_t *ranks; // the new number of each, or TARE_NONE
    struct new_scope *scopes;
    struct tare_definitions definitions; // shares all but the scopes with the cut's
    struct tare_writer writer;
    struct tare_location_writer *location;
    uint32_t rank;
};

static void copy_members(const struct copy *copy, const struct tare_scope *old, struct tare_scope *scope,
                         uint32_t *peers) {
    scope->members = g_new(uint32_t, old->size);
    scope->size = scope->first_group = 0;
    for (uint32_t i = 0; i < old->size; i++) {
        const uint32_t member = old->kind == TARE_SCOPE_TEAM ? old->members[i] : copy->ranks[old->members[i]];
        peers[i] = TARE_NONE;
        if (member == TARE_NONE)
            continue;
        peers[i] = i < old->first_group ? scope->first_group++ : scope->size - scope->first_group;
        scope->members[scope->size++] = member;
    }
    if (scope->first_group == 0) // an intercommunicator with one side left is an ordinary one
        scope->first_group = scope->size;
}

// Only those in use: another tool's archive may have some of paradigms that the writer does not know.
static void copy_scopes(struct copy *copy) {
    const struct tare_definitions *source = &copy->cut->archive.definitions;
    bool *used = copy->cut->uses_scope;
    for (uint32_t i = source->scopes->len; i-- > 0;) {
        used[i] |= g_str_equal(tare_scope(source, i)->name, "MPI_COMM_WORLD");
        if (used[i] && tare_scope(source, i)->parent != TARE_NONE)
            used[tare_scope(source, i)->parent] = true;
    }
    for (uint32_t i = 0; i < source->scopes->len; i++) {
        if (!used[i])
            continue;
        struct tare_scope scope = *tare_scope(source, i);
        copy->scopes[i] = (struct new_scope){copy->definitions.scopes->len, g_new(uint32_t, scope.size)};
        copy_members(copy, tare_scope(source, i), &scope, copy->scopes[i].peers);
        scope.parent = scope.parent == TARE_NONE ? TARE_NONE : copy->scopes[scope.parent].number;
        scope.rank = copy->ranks[scope.rank] == TARE_NONE ? 0 : copy->ranks[scope.rank];
        if (scope.kind == TARE_SCOPE_TEAM && scope.paradigm != OTF2_PARADIGM_OPENMP &&
            scope.paradigm != OTF2_PARADIGM_CUDA)
            scope.paradigm = OTF2_PARADIGM_PTHREAD;
        g_array_append_val(copy->definitions.scopes, scope);
    }
}

static void renumber(const struct copy *copy, struct tare_operation *operation) {
    const struct tare_definitions *source = &copy->cut->archive.definitions;
    const uint32_t place = tare_place_of_peer(source, copy->rank, operation);
    if (place != TARE_NONE)
        operation->peer =
            copy->scopes[tare_scope_members(source, operation->scope) - tare_scope(source, 0)].peers[place];
    else if ((operation->kind == TARE_SIGNAL || operation->kind == TARE_AWAIT) &&
             operation->peer < copy->cut->archive.rank_count)
        operation->peer = copy->ranks[operation->peer];
    if (operation->kind == TARE_GROUP_SYNC && operation->tag != TARE_NONE)
        operation->tag = copy->scopes[operation->tag].number;
    if (operation->scope != TARE_NONE)
        operation->scope = copy->scopes[operation->scope].number;
}

static void write_event(void *context, const struct tare_event *event, G_GNUC_UNUSED uint64_t message) {
    struct copy *copy = context;
    struct tare_event renumbered;
    if (event->kind == TARE_EVENT_OPERATION) {
        renumbered = *event;
        renumber(copy, &renumbered.operation);
        event = &renumbered;
    }
    tare_location_write(copy->location, event);
}

static uint32_t define_program(struct tare_archive *archive) {
    if (!archive->program)
        return TARE_NONE;
    g_autofree char *name = g_path_get_basename(archive->program),
                    *command = tare_shell_word(archive->program);
    return tare_add_region(&archive->definitions, (struct tare_region){name, command, archive->program,
                                                                       .kind = TARE_REGION_PROGRAM});
}

static bool write_archive(struct copy *copy, const char *folder, GError **error) {
    struct tare_archive *archive = &copy->cut->archive;
    const uint32_t program = define_program(archive);
    if (!tare_writer_open(&copy->writer, folder, error))
        return false;
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        const struct tare_archive_location *location = tare_archive_location(archive, i);
        const uint32_t rank = copy->ranks[copy->rank = location->rank];
        if (rank == TARE_NONE)
            continue;
        g_autofree char *name = rank == location->rank
                                    ? g_strdup(location->name)
                                    : g_strdup_printf("%s (was rank %u)", location->name, location->rank);
        uint32_t threads = 1;
        while (!location->thread && i + threads < archive->locations->len &&
               tare_archive_location(archive, i + threads)->thread)
            threads++;
        copy->location = tare_location_open(
            &copy->writer, (struct tare_location_facts){.rank = rank,
                                                        .thread = location->thread,
                                                        .thread_count = threads,
                                                        .name = tare_intern(name),
                                                        .host = location->host,
                                                        .is_device = location->is_device && location->thread,
                                                        .lacks_events = !archive->claims_complete,
                                                        .program = location->thread ? TARE_NONE : program,
                                                        .status = OTF2_UNDEFINED_INT64});
        walk_cut(copy->cut, i, write_event, copy);
        tare_location_close(copy->location, NULL);
    }
    return tare_writer_close(&copy->writer, error);
}

static bool make_empty_folder(const char *folder, GError **error) {
    if (g_mkdir_with_parents(folder, 0777) != 0)
        return tare_fail(error, "cannot make the folder %s: %s", folder, g_strerror(errno));
    g_autoptr(GDir) entries = g_dir_open(folder, 0, error);
    return entries && (!g_dir_read_name(entries) || tare_fail(error, "%s is not empty", folder));
}

bool export_otf2(const struct export *request, GError **error) {
    g_auto(Cut) cut = {.is_for_otf2 = true};
    if (!open_cut(&cut, request->runs[0], request->selection, error) ||
        !make_empty_folder(request->path, error))
        return false;
    const uint32_t scope_count = cut.archive.definitions.scopes->len;
    g_autofree uint32_t *ranks = g_new(uint32_t, cut.archive.rank_count),
                        *kept = g_new(uint32_t, cut.archive.rank_count);
    g_autofree struct new_scope *scopes = g_new0(struct new_scope, scope_count);
    g_autoptr(GArray) new_scopes = g_array_new(false, false, sizeof(struct tare_scope)),
                      written_locations = g_array_new(false, false, sizeof(struct tare_location_facts));
    uint32_t count = 0;
    bool renumbered = false;
    for (uint32_t rank = 0; rank < cut.archive.rank_count; rank++) {
        ranks[rank] = selects_rank(request->selection, rank) ? count : TARE_NONE;
        renumbered |= ranks[rank] < rank;
        if (ranks[rank] != TARE_NONE)
            kept[count++] = rank;
    }
    struct copy copy = {&cut, ranks, scopes, .definitions = cut.archive.definitions};
    copy.definitions.scopes = new_scopes;
    copy.writer = (struct tare_writer){.definitions = &copy.definitions,
                                       .rank_count = count,
                                       .paradigm = cut.archive.paradigm,
                                       .longest_list = cut.archive.locations->len,
                                       .origin = MAX(cut.from, cut.archive.origin),
                                       .ticks_per_second = cut.archive.ticks_per_second,
                                       .locations = written_locations};
    copy_scopes(&copy);
    const bool written = write_archive(&copy, request->path, error);
    g_autofree char *list = format_ranks(kept, count);
    if (written && renumbered)
        fprintf(stderr, "tare: in %s, the ranks (%s) are numbered from 0\n", request->path, list);
    for (uint32_t i = 0; i < scope_count; i++)
        g_free(scopes[i].peers);
    for (uint32_t i = 0; i < new_scopes->len; i++)
        g_free(tare_scope(&copy.definitions, i)->members);
    return written;
}
