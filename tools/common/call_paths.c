// From a stack of addresses to a call path. Between two regions that have probes it leaves out all that has
// none, so that the path is the one that their timed calls have.
#include "common/samples.h"

struct frame {
    const struct tare_source_frame *source;
    uint32_t region, role;
};

// Those below the innermost timed frame, from the outermost.
struct frames {
    Summary *summary;
    GArray *list;
    uint32_t first; // that is not on the path yet
    bool has_gap;   // before that
};

static const struct tare_source_frame no_source = {.file = "", .callee = TARE_NONE};

static const struct tare_region *region_at(const Summary *summary, uint32_t number) {
    return tare_region(&summary->definitions, number);
}

static struct frame *frame_at(const struct frames *frames, uint32_t index) {
    return &g_array_index(frames->list, struct frame, index);
}

static bool is_probed(const struct frames *frames, uint32_t index) {
    const struct frame *frame = frame_at(frames, index);
    return region_at(frames->summary, frame->region)->kind == TARE_REGION_FUNCTION &&
           frame->role != TARE_FRAME_STUB && frame->role != TARE_FRAME_HIDDEN;
}

static bool is_system(const struct frame *frame) {
    return frame->source->is_in_c_library || frame->source->is_in_openmp;
}

static bool is_unshown(const struct frame *frame) {
    return frame->role == TARE_FRAME_HIDDEN || frame->role == TARE_FRAME_STUB;
}

static bool is_library(const char *module) {
    return strstr(module, ".so");
}

static uint32_t add_row(Summary *summary, const char *name, const char *module) {
    return tare_add_region(&summary->definitions,
                           (struct tare_region){name, name, .kind = TARE_REGION_SYSTEM, .module = module});
}

// MPI_Test, PMPI_Test, mpi_test_ and mpi_test_f08_ are one.
static const char *plain_name(const char *name) {
    g_autofree char *lower = g_ascii_strdown(name, -1);
    const int ending = g_str_has_suffix(lower, "_f08_") ? (int)strlen("_f08_") : g_str_has_suffix(lower, "_"),
              start = g_str_has_prefix(lower, "pmpi_");
    return format("%.*s", (int)strlen(lower) - ending - start, lower + start);
}

void prepare_call_paths(Summary *summary) {
    struct samples *samples = summary->samples;
    for (uint32_t i = 0; summary->run->frames->len && i < summary->definitions.regions->len; i++) {
        const struct tare_region *region = region_at(summary, i);
        samples->has_openmp |= region->kind == TARE_REGION_OPENMP;
        if (region->kind >= TARE_REGION_MPI && !tare_is_work(region))
            g_hash_table_insert(samples->model_calls, (char *)plain_name(region->name), GUINT_TO_POINTER(i));
    }
    TARE_FOR_EACH (const struct tare_source_frame, frame, summary->run->frames)
        if (frame->is_in_c_library || frame->is_in_openmp)
            g_hash_table_add(samples->c_library, (char *)region_at(summary, frame->region)->module);
}

// If the last frame has called a function of its own module that is not `next`, that has made a tail call.
static bool add_vanished_caller(struct frames *frames, uint32_t next) {
    const struct tare_source_frame *last =
        frames->list->len ? frame_at(frames, frames->list->len - 1)->source : &no_source;
    const bool has_vanished =
        last->callee != TARE_NONE && last->callee != next &&
        region_at(frames->summary, last->callee)->module == region_at(frames->summary, last->region)->module;
    if (has_vanished)
        APPEND(frames->list, struct frame, &no_source, last->callee, TARE_FRAME_SHOWN);
    return has_vanished;
}

// `probed` has the regions that the runtime knew to be there. They serve if the file has no lines.
static void add_address(struct frames *frames, uint64_t address, const GArray *probed) {
    uint32_t count;
    const struct tare_source_frame *source = tare_frames_at(frames->summary->run, address, &count);
    if (source)
        add_vanished_caller(frames, source->region);
    if (probed && probed->len && !(source && *source[count - 1].file)) {
        TARE_FOR_EACH (const uint32_t, region, probed)
            APPEND(frames->list, struct frame, source ? source + count - 1 : &no_source,
                   *region == TARE_NONE ? TARE_UNKNOWN_CALLERS : *region,
                   *region == TARE_NONE ? TARE_FRAME_HIDDEN : TARE_FRAME_SHOWN);
        return;
    }
    if (!source)
        APPEND(frames->list, struct frame, &no_source, add_row(frames->summary, "(unknown code)", ""),
               TARE_FRAME_SHOWN);
    for (uint32_t i = 0; source && i < count; i++) {
        const bool is_filtered = i == 0 && probed && probed->len && *(uint32_t *)probed->data == TARE_NONE &&
                                 source->role == TARE_FRAME_SHOWN;
        APPEND(frames->list, struct frame, source + i, source[i].region,
               is_filtered ? TARE_FRAME_HIDDEN : source[i].role);
    }
}

// The innermost path, from this one up, whose region is of one of these kinds; 0 if there is none.
static uint32_t find_above(const Summary *summary, uint32_t path, uint32_t kind, uint32_t other_kind) {
    while (path && region_of(summary, path)->kind != kind && region_of(summary, path)->kind != other_kind)
        path = path_at(summary, path)->parent;
    return path;
}

// With the loops around it that are regions too, unless they are open in this call of their function.
static uint32_t enter_loop(Summary *summary, uint32_t path, uint32_t loop) {
    if (loop == TARE_NONE)
        return path;
    const uint32_t region = region_of_loop(summary, loop),
                   function = tare_loop(&summary->definitions, loop)->region;
    for (uint32_t open = path; open && path_at(summary, open)->region != function;
         open = path_at(summary, open)->parent)
        if (path_at(summary, open)->region == region)
            return path;
    path = enter_loop(summary, path, outer_loop(summary, loop));
    return region == TARE_NONE ? path : tare_descend(&summary->tree, path, region);
}

static uint32_t enter_loops_of(const struct frames *frames, uint32_t path, uint32_t index) {
    return enter_loop(frames->summary, path,
                      innermost_loop(frames->summary, frame_at(frames, index)->source));
}

// The last frame from `first` on that is no part of the C library or the OpenMP runtime, plus 1; or 0.
static uint32_t end_of_program(const struct frames *frames) {
    uint32_t end = frames->list->len;
    while (end > frames->first &&
           (is_system(frame_at(frames, end - 1)) || is_unshown(frame_at(frames, end - 1))))
        end--;
    return end > frames->first ? end : 0;
}

// Passes over the frames that the timed path has already. Returns that path, or one of a loop below it.
static uint32_t skip_timed(struct frames *frames, uint32_t path) {
    const Summary *summary = frames->summary;
    const uint32_t count = frames->list->len;
    const bool is_in_team = find_above(summary, path, TARE_REGION_OPENMP, TARE_REGION_OPENMP);
    for (uint32_t i = count, is_below = false; is_in_team && i-- > 0 && !frames->first;) {
        if (is_below && frame_at(frames, i)->source->is_in_openmp) {
            frames->first = i + 1;
            frames->has_gap = false;
        }
        is_below |= !is_system(frame_at(frames, i));
    }
    const uint32_t function = find_above(summary, path, TARE_REGION_FUNCTION, TARE_REGION_SAMPLED);
    for (uint32_t i = frames->first; function && i < count; i++) {
        if (frame_at(frames, i)->region == path_at(summary, function)->region &&
            frame_at(frames, i)->role != TARE_FRAME_STUB) {
            frames->first = i + 1;
            frames->has_gap = false;
            return tare_is_work(region_of(summary, path)) ? enter_loops_of(frames, path, i) : path;
        }
    }
    // It has made a tail call, or it was inlined and this instruction has been moved out of it.
    for (; frames->first < count &&
           (is_unshown(frame_at(frames, frames->first)) ||
            tare_is_on_path(&summary->tree, path, frame_at(frames, frames->first)->region));
         frames->first++)
        frames->has_gap &= is_unshown(frame_at(frames, frames->first));
    return path;
}

// The region that a frame adds to the path, or TARE_NONE. Inside the C library, and in the parts of others
// that have no names, only the function that was called from outside counts.
static uint32_t region_shown(const struct frames *frames, uint32_t index) {
    const Summary *summary = frames->summary;
    const struct frame *frame = frame_at(frames, index), *caller = index ? frame - 1 : NULL;
    const char *module = region_at(summary, frame->region)->module;
    if (!caller ||
        !(frame->source->is_in_c_library || (frame->role == TARE_FRAME_UNNAMED && is_library(module))))
        return frame->region;
    if (frame->source->is_in_c_library ? caller->source->is_in_c_library
                                       : region_at(summary, caller->region)->module == module)
        return TARE_NONE;
    const uint32_t callee = caller->source->callee;
    const char *callee_module = callee == TARE_NONE ? NULL : region_at(summary, callee)->module;
    const bool agrees = frame->source->is_in_c_library
                            ? g_hash_table_contains(summary->samples->c_library, callee_module)
                            : callee_module == module;
    return agrees ? callee : frame->region;
}

// Of a call that has a region, although this one was not timed; or TARE_NONE.
static uint32_t model_call(const Summary *summary, uint32_t region) {
    const struct tare_region *called = region_at(summary, region);
    void *found = called->kind == TARE_REGION_SAMPLED && is_library(called->module)
                      ? g_hash_table_lookup(summary->samples->model_calls, plain_name(called->name))
                      : NULL;
    return found ? GPOINTER_TO_UINT(found) : TARE_NONE;
}

// Up to where the program's own frames go: those with probes if it has any, else those of its executable or
// with source.
static uint32_t end_of_own(const struct frames *frames, uint32_t path, uint32_t probed_end) {
    if (probed_end || find_above(frames->summary, path, TARE_REGION_FUNCTION, TARE_REGION_FUNCTION))
        return probed_end;
    uint32_t end = frames->list->len;
    while (end && !*frame_at(frames, end - 1)->source->file &&
           is_library(region_at(frames->summary, frame_at(frames, end - 1)->region)->module))
        end--;
    return end;
}

static uint32_t follow(struct frames *frames, uint32_t path, bool may_be_model_call) {
    Summary *summary = frames->summary;
    const bool is_in_call = path && !tare_is_work(region_of(summary, path));
    path = skip_timed(frames, path);
    uint32_t probed_end = frames->list->len;
    while (probed_end > frames->first && !is_probed(frames, probed_end - 1))
        probed_end--;
    probed_end = probed_end > frames->first ? probed_end : 0;
    if (is_in_call && !probed_end)
        return path;
    const uint32_t program_end = end_of_program(frames), end = summary->selection->folds_libraries
                                                                   ? end_of_own(frames, path, probed_end)
                                                                   : frames->list->len;
    if (frames->has_gap && frames->first < end)
        path = tare_descend(&summary->tree, path, TARE_UNKNOWN_CALLERS);
    for (uint32_t i = frames->first; i < end; i++) {
        const struct frame *frame = frame_at(frames, i);
        // What starts a thread or a team is no caller, and the first frame of a program may have no name.
        const bool starts =
            (frame->source->is_in_openmp && i < program_end) ||
            (!path && i + 1 < program_end && (is_system(frame) || (i == 0 && is_system(frame + 1))));
        const bool is_skipped = starts || is_unshown(frame) || (i < probed_end && !is_probed(frames, i));
        const uint32_t region = is_skipped ? TARE_NONE : region_shown(frames, i);
        if (region == TARE_NONE)
            continue;
        if (may_be_model_call && model_call(summary, region) != TARE_NONE)
            return tare_descend(&summary->tree, path, model_call(summary, region));
        if (frame->role != TARE_FRAME_OUTLINED || !tare_is_on_path(&summary->tree, path, region))
            path = tare_descend(&summary->tree, path, region);
        path = enter_loops_of(frames, path, i);
    }
    return path;
}

static uint32_t place_callers(Summary *summary, uint32_t parent, uint32_t region) {
    g_autoptr(GArray) addresses = tare_addresses_of_callers(region_at(summary, region)),
                      list = NEW_ROWS(struct frame);
    struct frames frames = {summary, list, .has_gap = *region_at(summary, region)->linker_name == '?'};
    TARE_FOR_EACH (const uint64_t, address, addresses)
        add_address(&frames, *address, NULL);
    g_array_set_size(list, end_of_program(&frames));
    return follow(&frames, parent, false);
}

uint32_t place_timed_region(Summary *summary, uint32_t parent, uint32_t region) {
    if (region_at(summary, region)->kind == TARE_REGION_CALLERS) {
        void *key = tare_pair(parent, region), *known;
        if (!g_hash_table_lookup_extended(summary->samples->callers, key, NULL, &known))
            g_hash_table_insert(summary->samples->callers, key,
                                known = GUINT_TO_POINTER(place_callers(summary, parent, region)));
        return GPOINTER_TO_UINT(known);
    }
    const uint32_t loop = loop_of_region(summary, region);
    return tare_descend(&summary->tree,
                        loop == TARE_NONE ? parent : enter_loop(summary, parent, outer_loop(summary, loop)),
                        region);
}

static uint32_t place_system_time(Summary *summary, uint32_t path, uint32_t kind) {
    if (summary->selection->folds_libraries || (path && !tare_is_work(region_of(summary, path))))
        return path;
    const char *call =
        path && g_hash_table_contains(summary->samples->c_library, region_of(summary, path)->module)
            ? format(": %s", region_of(summary, path)->name)
            : "";
    const uint32_t region =
        kind == TARE_STACK_ASLEEP       ? add_row(summary, format("(off CPU%s)", call), "[off CPU]")
        : kind == TARE_STACK_PAGE_FAULT ? add_row(summary, "(page faults)", "[kernel]")
                                        : add_row(summary, format("(system call%s)", call), "[kernel]");
    return tare_descend(&summary->tree, path, region);
}

uint32_t place_off_cpu(Summary *summary, uint32_t path) {
    return place_system_time(summary, path, TARE_STACK_ASLEEP);
}

// The innermost function with a probe; else the innermost that is not the system's.
static uint32_t cause_on(const Summary *summary, uint32_t path) {
    uint32_t found = TARE_NONE;
    for (; path; path = path_at(summary, path)->parent) {
        const struct tare_region *region = region_of(summary, path);
        if (region->kind <= TARE_REGION_USER)
            return path_at(summary, path)->region;
        if (found == TARE_NONE && region->kind == TARE_REGION_SAMPLED &&
            !g_hash_table_contains(summary->samples->c_library, region->module))
            found = path_at(summary, path)->region;
    }
    return found;
}

// A sleep is noted when its call has returned, so only the caller's code tells which it was.
static void add_sleeping_call(struct frames *frames) {
    static const struct tare_source_frame in_c_library = {
        .file = "", .callee = TARE_NONE, .is_in_c_library = true};
    const struct tare_source_frame *last =
        frames->list->len ? frame_at(frames, frames->list->len - 1)->source : &no_source;
    if (last->callee == TARE_NONE || last->is_in_c_library || add_vanished_caller(frames, TARE_NONE))
        return;
    g_hash_table_add(frames->summary->samples->c_library,
                     (char *)region_at(frames->summary, last->callee)->module);
    APPEND(frames->list, struct frame, &in_c_library, last->callee, TARE_FRAME_SHOWN);
}

void place_stack(Summary *summary, const struct tare_stack_row *const *rows, uint32_t count,
                 struct sampled_stack *stack) {
    g_autoptr(GArray) list = NEW_ROWS(struct frame), probed = NEW_ROWS(uint32_t);
    struct frames frames = {summary, .list = list};
    stack->kind = rows[count - 1]->kind;
    for (uint32_t i = 0; i < count; i++) {
        if (rows[i]->kind == TARE_STACK_TIMED && rows[i]->region != TARE_NONE) {
            stack->timed = place_timed_region(summary, stack->timed, rows[i]->region);
        } else if (rows[i]->kind == TARE_STACK_GAP || rows[i]->kind == TARE_STACK_BOUNDARY) {
            frames.has_gap = rows[i]->kind == TARE_STACK_GAP;
            list->len = 0;
        } else if (rows[i]->kind == TARE_STACK_PROBED) {
            g_array_append_val(probed, rows[i]->region);
        } else if (rows[i]->kind == TARE_STACK_ADDRESS) {
            add_address(&frames, rows[i]->address, probed);
            probed->len = 0;
        }
    }
    if (stack->kind == TARE_STACK_ASLEEP)
        add_sleeping_call(&frames);
    // Between parallel regions a worker has only the runtime on its stack.
    const bool is_idle = !stack->timed && summary->samples->has_openmp && !end_of_program(&frames) &&
                         ANY(i, list->len, frame_at(&frames, i)->source->is_in_openmp);
    stack->path = is_idle || stack->kind == TARE_STACK_IN_CALL
                      ? stack->timed
                      : follow(&frames, stack->timed, stack->kind != TARE_STACK_ASLEEP);
    stack->cause = cause_on(summary, stack->path);
    // The runtime has measured the time in failed polls, and given it to them.
    if (stack->path != stack->timed && region_of(summary, stack->path)->class == TARE_CLASS_POLLS)
        stack->kind = TARE_STACK_IN_CALL;
    if (!is_idle && stack->kind != TARE_STACK_RUNNING && stack->kind != TARE_STACK_IN_CALL)
        stack->path = place_system_time(summary, stack->path, stack->kind);
}
