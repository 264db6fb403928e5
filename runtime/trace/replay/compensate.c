#include "trace/replay/compensate.h"

static unsigned size_class(const struct tare_need *need) {
    return MIN(g_bit_storage(need->operation.bytes), TARE_SIZE_CLASSES - 1);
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

uint64_t tare_compensate(struct tare_message_times *times, const struct tare_meeting *meeting) {
    const struct tare_need *last = NULL;
    uint32_t binding = 0;
    for (const struct tare_need *need = meeting->needs; need < meeting->needs + meeting->need_count; need++) {
        binding += need->binding;
        if (need->binding && (!last || need->partner.raw > last->partner.raw))
            last = need;
    }
    if (!last)
        return meeting->time;
    if (last->kind == TARE_NEED_START)
        return last->partner.time + since(last->partner.raw, meeting->raw);

    // The call's own probes are already out of `duration`. `tail` is what it took once the last partner had
    // come.
    const uint64_t duration = since(meeting->since.time, meeting->time);
    const bool waited = last->partner.raw > meeting->since.raw;
    const uint64_t tail = since(since(meeting->since.raw, last->partner.raw), duration);
    const bool copies = waited && last->kind == TARE_NEED_MESSAGE;
    uint64_t end = meeting->since.time + (copies ? at_most(times->copy[size_class(last)], tail) : tail);

    for (const struct tare_need *need = meeting->needs; need < meeting->needs + meeting->need_count; need++) {
        if (!need->binding)
            continue;
        // How long anything took that was hidden behind other work, only an estimate can tell.
        const uint64_t known = need->kind == TARE_NEED_MESSAGE ? times->transfer[size_class(need)] : 0;
        const uint64_t room = tail + since(need->partner.raw, MAX(last->partner.raw, meeting->since.raw));
        end = MAX(end, need->partner.time +
                           (waited && need == last ? tail : at_most(known ? known : MAX(tail, 1), room)));
    }
    // A message that was still on its way tells neither time.
    if (last->kind == TARE_NEED_MESSAGE && (waited || binding == 1)) {
        uint64_t *transfer = &times->transfer[size_class(last)];
        if (waited)
            learn(transfer, tail);
        else if (since(last->partner.raw, meeting->since.raw) > *transfer)
            learn(&times->copy[size_class(last)], duration);
    }
    return end;
}
