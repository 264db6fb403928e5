#include "trace/replay/compensate.h"

static unsigned size_class(const struct tare_dependency *dependency) {
    return MIN(g_bit_storage(dependency->operation.bytes), TARE_SIZE_CLASSES - 1);
}

// Falls fast and rises slowly, since noise only ever adds time.
static void learn(uint64_t *estimate, uint64_t observed) {
    observed = MAX(observed, 1);
    *estimate = !*estimate             ? observed
                : observed < *estimate ? (*estimate + observed) / 2
                                       : *estimate + (MIN(observed, 2 * *estimate) - *estimate) / 8;
}

static uint64_t at_most(uint64_t estimate, uint64_t bound) {
    return estimate && estimate < bound ? estimate : bound;
}

static uint64_t since(uint64_t from, uint64_t to) {
    return to > from ? to - from : 0;
}

uint64_t tare_compensate(struct tare_message_times *times, const struct tare_sync *sync) {
    const struct tare_dependency *last = NULL;
    uint32_t binding = 0;
    for (const struct tare_dependency *dependency = sync->dependencies;
         dependency < sync->dependencies + sync->count; dependency++) {
        binding += dependency->binding;
        if (dependency->binding && (!last || dependency->partner.raw > last->partner.raw))
            last = dependency;
    }
    if (!last)
        return sync->time;
    if (last->kind == TARE_ON_START)
        return last->partner.time + since(last->partner.raw, sync->raw);

    // The call's own probes are already out of `duration`. `tail` is what it took once the last partner had
    // come.
    const uint64_t duration = since(sync->since.time, sync->time);
    const bool waited = last->partner.raw > sync->since.raw;
    const uint64_t tail = since(since(sync->since.raw, last->partner.raw), duration);
    const bool copies = waited && last->kind == TARE_ON_MESSAGE;
    uint64_t end = sync->since.time + (copies ? at_most(times->copy[size_class(last)], tail) : tail);

    for (const struct tare_dependency *dependency = sync->dependencies;
         dependency < sync->dependencies + sync->count; dependency++) {
        if (!dependency->binding)
            continue;
        // How long anything took that was hidden behind other work, only an estimate can tell.
        const uint64_t known =
            dependency->kind == TARE_ON_MESSAGE ? times->transfer[size_class(dependency)] : 0;
        const uint64_t room = tail + since(dependency->partner.raw, MAX(last->partner.raw, sync->since.raw));
        end =
            MAX(end, dependency->partner.time +
                         (waited && dependency == last ? tail : at_most(known ? known : MAX(tail, 1), room)));
    }
    // A message that was still on its way tells neither time.
    if (last->kind == TARE_ON_MESSAGE && (waited || binding == 1)) {
        uint64_t *transfer = &times->transfer[size_class(last)];
        if (waited)
            learn(transfer, tail);
        else if (since(last->partner.raw, sync->since.raw) > *transfer)
            learn(&times->copy[size_class(last)], duration);
    }
    return end;
}
