// Writes a cut as an OTF2 archive of its own. Ranks are numbered from 0 again, as every reader expects, and
// communicators keep the members that remain.
#include "common/text.h"
#include "export/export.h"
#include "export/samples.h"
#include "trace/otf2/writer.h"
#include "trace/spool/spool.h"

#include <errno.h>

struct copy {
    Cut *cut;
    struct tare_unified *run;
    uint32_t *ranks, *scopes; // the new number of each; of a rank, TARE_NONE if it is left out
    uint32_t **peers;         // for each scope, the new number of each member within its group
    struct tare_location_writer *location;
    const struct tare_archive_location *source;
    int64_t lead; // of the most frequent length of a sample over the others
};

static void copy_members(const struct copy *copy, const struct tare_scope *old, struct tare_scope *scope) {
    uint32_t *peers = copy->peers[old->key] = g_new(uint32_t, old->size);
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
    const struct tare_definitions *source = &copy->cut->archive->definitions;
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
        copy->scopes[i] = copy->run->definitions.scopes->len;
        copy_members(copy, tare_scope(source, i), &scope);
        scope.parent = scope.parent == TARE_NONE ? TARE_NONE : copy->scopes[scope.parent];
        scope.has_lifetime &= !copy->cut->selection->has_window && !copy->cut->selection->ranks;
        scope.rank = copy->ranks[scope.rank] == TARE_NONE ? 0 : copy->ranks[scope.rank];
        if (scope.kind == TARE_SCOPE_TEAM && scope.paradigm != OTF2_PARADIGM_OPENMP &&
            scope.paradigm != OTF2_PARADIGM_CUDA)
            scope.paradigm = OTF2_PARADIGM_PTHREAD;
        g_array_append_val(copy->run->definitions.scopes, scope);
    }
}

static void renumber(const struct copy *copy, struct tare_operation *operation) {
    const struct tare_definitions *source = &copy->cut->archive->definitions;
    const uint32_t place = tare_place_of_peer(source, copy->source->rank, operation);
    if (place != TARE_NONE)
        operation->peer = copy->peers[tare_scope_members(source, operation->scope)->key][place];
    else if ((operation->kind == TARE_SIGNAL || operation->kind == TARE_AWAIT) &&
             operation->peer < copy->cut->archive->rank_count)
        operation->peer = copy->ranks[operation->peer];
    if (operation->kind == TARE_GROUP_SYNC && operation->tag != TARE_NONE)
        operation->tag = copy->scopes[operation->tag];
    if (operation->scope != TARE_NONE)
        operation->scope = copy->scopes[operation->scope];
}

static void write_event(void *context, const struct tare_event *event, G_GNUC_UNUSED uint64_t message) {
    struct copy *copy = context;
    struct tare_event changed = *event;
    if (event->kind == TARE_EVENT_OPERATION)
        renumber(copy, &changed.operation);
    // No event may precede the program's begin, and the cut opens each thread's regions a few ticks early.
    const struct tare_archive *archive = copy->cut->archive;
    if (event->kind == TARE_EVENT_START && !copy->source->thread && event->time > archive->origin &&
        event->time < copy->cut->from)
        changed.time -= MIN(event->time - archive->origin, 32 + (uint64_t)(1e-6 * archive->ticks_per_second));
    tare_encode(copy->location, &changed);
}

// Most samples stand for one period of the timer.
static void write_sample(void *context, const struct timeline_sample *sample) {
    struct copy *copy = context;
    const uint64_t microseconds =
        (uint64_t)((double)(sample->end - sample->start) * 1e6 / copy->cut->archive->ticks_per_second + 0.5);
    if (!copy->lead)
        copy->run->sample_microseconds = microseconds;
    copy->lead += microseconds == copy->run->sample_microseconds ? 1 : -1;
    tare_encode_sample(copy->location, sample->end, sample->regions + sample->timed,
                       sample->count - sample->timed);
}

static void write_archive(struct copy *copy, const char *folder) {
    struct tare_archive *archive = copy->cut->archive;
    const uint32_t program =
        archive->program ? tare_add_program(&archive->definitions, archive->program, NULL) : TARE_NONE;
    struct sample_walk walk = {copy->cut, write_event, write_sample, .context = copy};
    if (copy->run->contexts.paths)
        prepare_samples(&walk);
    struct tare_writer *writer =
        tare_writer_open(copy->run, folder, archive->locations->len, false, &failure);
    MUST(writer);
    for (uint32_t i = 0; i < archive->locations->len; i++) {
        const struct tare_archive_location *old = copy->source = tare_archive_location(archive, i);
        const uint32_t rank = copy->ranks[old->rank];
        if (rank == TARE_NONE)
            continue;
        const char *name = rank == old->rank ? old->name : format("%s (was rank %u)", old->name, old->rank);
        struct tare_location_facts facts = {rank,
                                            old->thread,
                                            name,
                                            old->host,
                                            .is_device = old->is_device && old->thread,
                                            .lacks_events = !archive->claims_complete,
                                            .thread_count = archive->ranks[old->rank].thread_count,
                                            .program = program,
                                            .status = OTF2_UNDEFINED_INT64};
        copy->location = tare_location_open(writer, facts);
        tare_open_events(copy->location);
        walk_cut_with_samples(&walk, i);
        tare_location_close(copy->location, NULL);
    }
    MUST(tare_writer_close(writer, &failure));
}

void export_otf2(const struct export *request) {
    Cut *cut = open_cut(request->runs[0], request->selection);
    cut->is_for_otf2 = true;
    require(g_mkdir_with_parents(request->path, 0777) == 0, "cannot make the folder %s: %s", request->path,
            g_strerror(errno));
    GDir *entries = g_dir_open(request->path, 0, &failure);
    MUST(entries);
    require(!g_dir_read_name(entries), "%s is not empty", request->path);
    const struct tare_archive *archive = cut->archive;
    uint32_t *ranks = g_new(uint32_t, archive->rank_count);
    GArray *kept = NEW_ROWS(uint32_t);
    for (uint32_t rank = 0; rank < archive->rank_count; rank++)
        ranks[rank] =
            selects_rank(request->selection, rank) ? g_array_append_val(kept, rank)->len - 1 : TARE_NONE;
    struct tare_unified run = {{.ranks = kept->len,
                                .paradigm = archive->paradigm,
                                .interleaves_tasks = archive->interleaves_tasks,
                                .ticks_per_second = archive->ticks_per_second,
                                .origin = MAX(cut->from, archive->origin)},
                               archive->definitions,
                               .locations = NEW_ROWS(struct tare_location_facts)};
    if (request->with_samples)
        tare_call_tree_init(&run.contexts, 0);
    run.definitions.scopes = NEW_ROWS(struct tare_scope);
    const uint32_t scope_count = archive->definitions.scopes->len;
    struct copy copy = {cut, &run, ranks, g_new0(uint32_t, scope_count),
                        .peers = g_new0(uint32_t *, scope_count)};
    copy_scopes(&copy);
    write_archive(&copy, request->path);
    if (g_array_index(kept, uint32_t, kept->len - 1) >= kept->len)
        fprintf(stderr, "tare: in %s, the ranks (%s) are numbered from 0\n", request->path,
                format_ranks(kept));
}
