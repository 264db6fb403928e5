#include "adapters/mpi/mpi_adapter.h"

#include <pthread.h>
#include <string.h>

// The transfers to one target that are not complete share an id.
struct pending {
    int target;
    uint64_t id;
};

struct partners {
    int *ranks, count; // in MPI_COMM_WORLD
    uint32_t group;
};

struct window {
    uint32_t scope;
    uint64_t key;
    struct partners origins, targets;
    pthread_mutex_t mutex;
    size_t pending_count, capacity;
    struct pending *pending; // sorted by target
};

static struct window *window_of(MPI_Win handle) {
    struct window *window = recall(WINDOWS, HANDLE(handle));
    return window && window->scope != TARE_NONE ? window : NULL;
}

static void record_collective(struct call *call, uint32_t scope, OTF2_CollectiveOp kind,
                              OTF2_RmaSyncLevel level) {
    after(call, (struct tare_operation){.kind = TARE_WINDOW_COLLECTIVE_END,
                                        .detail = kind,
                                        .level = (uint8_t)level,
                                        .scope = scope,
                                        .peer = TARE_NONE});
}

static void record_change(struct call *call, uint32_t scope, uint8_t change, OTF2_CollectiveOp kind) {
    if (scope == TARE_NONE)
        return;
    before(call, (struct tare_operation){.kind = TARE_WINDOW_COLLECTIVE_BEGIN, .scope = TARE_NONE});
    after(call, (struct tare_operation){.kind = change, .scope = scope});
    record_collective(call, scope, kind, OTF2_RMA_SYNC_LEVEL_PROCESS);
}

void window_created(struct call *call, MPI_Comm communicator, MPI_Win handle, bool allocates) {
    struct window window = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    window.scope = define_over(communicator_of(communicator), TARE_SCOPE_WINDOW, "", &window.key);
    remember(WINDOWS, HANDLE(handle), &window, sizeof window);
    record_change(call, window.scope, TARE_WINDOW_CREATE,
                  allocates ? OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE
                            : OTF2_COLLECTIVE_OP_CREATE_HANDLE);
}

uint32_t forget_window(MPI_Win handle) {
    struct window window = {.scope = TARE_NONE};
    forget(WINDOWS, HANDLE(handle), &window, sizeof window);
    heap_free(window.origins.ranks);
    heap_free(window.targets.ranks);
    heap_free(window.pending);
    return window.scope;
}

void window_destroyed(struct call *call, uint32_t scope) {
    record_change(call, scope, TARE_WINDOW_DESTROY, OTF2_COLLECTIVE_OP_DESTROY_HANDLE);
}

static void hold(struct window *window, bool is_held) {
    if (has_threads)
        (is_held ? pthread_mutex_lock : pthread_mutex_unlock)(&window->mutex);
}

static size_t place_of(const struct window *window, int target) {
    size_t low = 0;
    for (size_t high = window->pending_count; low < high;)
        if (window->pending[(low + high) / 2].target < target)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

static uint64_t pending_id(struct window *window, int target) {
    const size_t at = place_of(window, target);
    if (at < window->pending_count && window->pending[at].target == target)
        return window->pending[at].id;
    if (window->pending_count == window->capacity) {
        struct pending *larger = heap_allocate((2 * window->capacity + 4) * sizeof *larger);
        if (!larger)
            return new_id();
        for (size_t i = 0; i < window->pending_count; i++)
            larger[i] = window->pending[i];
        heap_free(window->pending);
        window->pending = larger;
        window->capacity = 2 * window->capacity + 4;
    }
    memmove(window->pending + at + 1, window->pending + at,
            (window->pending_count++ - at) * sizeof *window->pending);
    window->pending[at] = (struct pending){target, new_id()};
    return window->pending[at].id;
}

void transfer(struct call *call, MPI_Win handle, int target, struct tare_operation operation,
              const MPI_Request *request) {
    struct window *window = target >= 0 ? window_of(handle) : NULL;
    if (!window)
        return;
    operation.scope = window->scope;
    operation.peer = (uint32_t)target;
    if (!is_traced(call)) {
        before(call, operation);
        return;
    }
    hold(window, true);
    operation.id = request ? new_id() : pending_id(window, target);
    hold(window, false);
    before(call, operation);
    keep_request(MPI_SUCCESS, request, &(struct request){.operation = operation, .active = true});
}

static void complete_transfers(struct call *call, struct window *window, int target, bool remotely) {
    hold(window, true);
    const size_t first = target == EVERY_TARGET ? 0 : place_of(window, target);
    size_t end = first;
    for (; end < window->pending_count && (target == EVERY_TARGET || window->pending[end].target == target);
         end++) {
        after(call, (struct tare_operation){.kind = TARE_TRANSFER_DONE_LOCALLY,
                                            .scope = window->scope,
                                            .id = window->pending[end].id});
        if (remotely)
            after(call, (struct tare_operation){.kind = TARE_TRANSFER_DONE_REMOTELY,
                                                .scope = window->scope,
                                                .id = window->pending[end].id});
    }
    if (end > first)
        memmove(window->pending + first, window->pending + end,
                (window->pending_count - end) * sizeof *window->pending);
    window->pending_count -= end - first;
    hold(window, false);
}

void fenced(struct call *call, MPI_Win handle) {
    struct window *window = window_of(handle);
    if (!window)
        return;
    before(call, (struct tare_operation){.kind = TARE_WINDOW_COLLECTIVE_BEGIN, .scope = TARE_NONE});
    complete_transfers(call, window, EVERY_TARGET, true);
    record_collective(call, window->scope, OTF2_COLLECTIVE_OP_BARRIER,
                      OTF2_RMA_SYNC_LEVEL_PROCESS | OTF2_RMA_SYNC_LEVEL_MEMORY);
}

static struct tare_operation on_lock(const struct window *window, uint8_t kind, int target) {
    return (struct tare_operation){
        .kind = kind, .scope = window->scope, .peer = target < 0 ? TARE_NONE : (uint32_t)target};
}

void lock_requested(struct call *call, MPI_Win handle, int target, int type) {
    const struct window *window = window_of(handle);
    if (!window || target == MPI_PROC_NULL)
        return;
    struct tare_operation request = on_lock(window, TARE_REMOTE_LOCK_REQUEST, target);
    request.detail = type == MPI_LOCK_EXCLUSIVE ? OTF2_LOCK_EXCLUSIVE : OTF2_LOCK_SHARED;
    before(call, request);
}

void flushed(struct call *call, MPI_Win handle, int target, const char *how) {
    struct window *window = window_of(handle);
    if (!window || target == MPI_PROC_NULL)
        return;
    complete_transfers(call, window, target, strcmp(how, "flush_local") != 0);
    if (strcmp(how, "unlock") == 0)
        after(call, on_lock(window, TARE_REMOTE_LOCK_RELEASE, target));
}

static void set_partners(struct partners *partners, MPI_Group group) {
    heap_free(partners->ranks);
    partners->count = world_ranks(group, &partners->ranks);
    partners->group = define_group(partners->ranks, partners->count);
}

// A post lets the origins start, and a complete lets the targets go on.
enum signal { POSTED, COMPLETED };

static void signal_all(struct call *call, const struct window *window, const struct partners *partners,
                       uint8_t kind, enum signal signal) {
    for (int i = 0; i < partners->count; i++) {
        const struct tare_operation operation = {.kind = kind,
                                                 .scope = TARE_NONE,
                                                 .peer = (uint32_t)partners->ranks[i],
                                                 .id = window->key + signal};
        at_its_time(call, operation);
    }
}

static struct tare_operation group_sync(const struct window *window, const struct partners *partners,
                                        bool with_memory) {
    return (struct tare_operation){.kind = TARE_GROUP_SYNC,
                                   .level = OTF2_RMA_SYNC_LEVEL_PROCESS |
                                            (with_memory ? OTF2_RMA_SYNC_LEVEL_MEMORY : 0),
                                   .scope = window->scope,
                                   .tag = partners->group};
}

static struct window *with_partners(MPI_Win handle, bool origins) {
    struct window *window = window_of(handle);
    if (!window)
        return NULL;
    const struct partners *partners = origins ? &window->origins : &window->targets;
    return partners->ranks && partners->group != TARE_NONE ? window : NULL;
}

void expose(struct call *call, MPI_Win handle, MPI_Group group) {
    struct window *window = window_of(handle);
    if (window)
        set_partners(&window->origins, group);
    if (!(window = with_partners(handle, true)))
        return;
    signal_all(call, window, &window->origins, TARE_SIGNAL, POSTED);
    before(call, group_sync(window, &window->origins, false));
}

void exposure_ended(struct call *call, MPI_Win handle) {
    const struct window *window = with_partners(handle, true);
    if (!window)
        return;
    signal_all(call, window, &window->origins, TARE_AWAIT, COMPLETED);
    after(call, group_sync(window, &window->origins, true));
}

void access_started(struct call *call, MPI_Win handle, MPI_Group group) {
    struct window *window = window_of(handle);
    if (window)
        set_partners(&window->targets, group);
    if (!(window = with_partners(handle, false)))
        return;
    signal_all(call, window, &window->targets, TARE_AWAIT, POSTED);
    after(call, group_sync(window, &window->targets, false));
}

void end_access(struct call *call, MPI_Win handle) {
    const struct window *window = with_partners(handle, false);
    if (window)
        signal_all(call, window, &window->targets, TARE_SIGNAL, COMPLETED);
}

void access_ended(struct call *call, MPI_Win handle) {
    struct window *window = with_partners(handle, false);
    if (!window)
        return;
    complete_transfers(call, window, EVERY_TARGET, true);
    after(call, group_sync(window, &window->targets, true));
}
