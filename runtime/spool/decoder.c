#include "spool/decoder.h"

#include <string.h>

// No real gap or amount comes near this (weeks of ticks), and sums of shifted ones cannot overflow.
#define MOST_TICKS ((int64_t)1 << 53)

// Probes overlap with the program's own work, so a gap can be shorter than their cost. The rest is taken from
// the gaps that follow, but only this many ticks: an overestimate must not eat a long region far away.
#define MOST_DEBT ((int64_t)1 << (16 + TARE_COST_SHIFT))

enum outcome { DAMAGE, NO_EVENT, EVENT };

static uint64_t wide(const uint32_t *words) {
    return words[0] | (uint64_t)words[1] << 32;
}

static int64_t within(int64_t value, int64_t least, int64_t most) {
    return value < least ? least : value > most ? most : value;
}

static int64_t amount(const uint32_t *words) {
    return within((int64_t)wide(words), 0, MOST_TICKS);
}

// A clock for a few steps, counted from where it was. In this form no step has to wait for the one before it.
struct stride {
    int64_t ticks;
    int64_t ideal; // shifted, and without regard to order
};

// Times rise strictly, since some readers reorder equal ones.
static inline void take_step(struct stride *stride, struct tare_decoder_clock *clock, int64_t gap,
                             int64_t cost) {
    stride->ideal += gap * (1 << TARE_COST_SHIFT) - cost;
    const int64_t least = stride->ticks + 1, whole = stride->ideal >> TARE_COST_SHIFT;
    stride->ticks = whole > least ? whole : least;
    const int64_t excess = (stride->ticks << TARE_COST_SHIFT) - stride->ideal - MOST_DEBT;
    if (__builtin_expect(excess > 0, 0)) {
        clock->clamped += (uint64_t)excess >> TARE_COST_SHIFT;
        stride->ideal += excess;
    }
    clock->raw_time += (uint64_t)gap;
}

static inline void end_stride(struct stride stride, struct tare_decoder_clock *clock) {
    clock->time += (uint64_t)stride.ticks;
    clock->debt = (stride.ticks << TARE_COST_SHIFT) - stride.ideal;
}

// Pushes or pops a frame, and returns its region. TARE_NONE if that is impossible.
static inline uint32_t nest(uint32_t *stack, uint32_t *depth, uint32_t region_count, uint32_t code) {
    if (code == TARE_CODE_LEAVE)
        return *depth ? stack[--*depth] : TARE_NONE;
    return code - TARE_CODE_ENTER < region_count && *depth < TARE_MAX_DEPTH
               ? stack[(*depth)++] = code - TARE_CODE_ENTER
               : TARE_NONE;
}

static void set_time(const struct tare_decoder *decoder, struct tare_event *event) {
    event->time = decoder->clock.time;
    event->raw_time = decoder->clock.raw_time;
    event->counters = decoder->counters;
}

static void advance(struct tare_decoder *decoder, int64_t cost, struct tare_event *event) {
    const int64_t gap = within(decoder->gap, 0, MOST_TICKS);
    // Counting slows all the code around it by a fraction, so no gap pays more than one. With GCC's hooks it
    // can be most of a long gap. A very long one that reported none, such as a sleep, had none.
    enum { LONG_GAP = 1 << 16, VERY_LONG_GAP = 1 << 23 };
    const int64_t useful = within(gap - (decoder->clock.debt >> TARE_COST_SHIFT), 0, gap);
    const int64_t most = useful < LONG_GAP ? useful / 2 : useful - useful / 16;
    const int64_t paid =
        useful > VERY_LONG_GAP && !decoder->gap_counted ? 0 : within(decoder->spread, 0, most);
    decoder->gap_counted = false;
    decoder->spread -= paid;
    decoder->gap = decoder->gap < 0 ? decoder->gap : 0; // a clock that stepped back has to catch up first
    decoder->uncertainty +=
        (uint64_t)(cost ? decoder->cost_uncertainty : 0) + ((uint64_t)paid << TARE_COST_SHIFT);
    struct stride stride = {0, -decoder->clock.debt};
    take_step(&stride, &decoder->clock, gap, cost + (paid << TARE_COST_SHIFT));
    end_stride(stride, &decoder->clock);
    set_time(decoder, event);
}

static void take_counters(struct tare_decoder *decoder, const uint32_t *payload) {
    for (uint32_t i = 0; i < decoder->counter_count; i++) {
        const uint64_t value = wide(payload + 2 * i);
        const int64_t cost = decoder->counter_costs[i];
        const int64_t net =
            (within((int64_t)(value - decoder->raw_counters[i]), 0, MOST_TICKS) << TARE_COST_SHIFT) - cost -
            decoder->counter_debts[i];
        const int64_t step = net < 0 ? 0 : net >> TARE_COST_SHIFT;
        decoder->counter_debts[i] =
            within((step << TARE_COST_SHIFT) - net, -(1 << TARE_COST_SHIFT), 64 * cost);
        decoder->raw_counters[i] = value;
        decoder->counters[i] += (uint64_t)step;
    }
}

static enum outcome take_path(struct tare_decoder *decoder, const uint32_t *path, uint32_t length,
                              struct tare_event *event) {
    for (uint32_t i = 0; i < length; i++)
        if (path[i] >= decoder->region_count)
            return DAMAGE;
    event->path = path;
    event->path_length = length;
    set_time(decoder, event);
    return EVENT;
}

static enum outcome take_note(struct tare_decoder *decoder, enum tare_event_kind kind,
                              const uint32_t *payload, uint32_t length, struct tare_event *event) {
    if (length && payload[0] >= decoder->region_count)
        return DAMAGE;
    event->kind = kind;
    event->region = length ? payload[0] : 0;
    if (length == 3)
        memcpy(&event->value, payload + 1, sizeof event->value);
    advance(decoder, 0, event);
    return EVENT;
}

static enum outcome take_skip(struct tare_decoder *decoder, const uint32_t *payload,
                              struct tare_event *event) {
    decoder->spread = decoder->clock.debt = 0;
    decoder->gap = amount(payload + 1);
    return take_note(decoder, TARE_EVENT_SKIP, payload, 1, event);
}

static uint32_t operation_length(uint32_t code) {
    uint32_t length = 0;
    for (uint32_t parts = code % (1 << TARE_OPERATION_PARTS); parts; parts &= parts - 1)
        length += 2;
    return length;
}

static enum outcome take_operation(struct tare_decoder *decoder, uint32_t code, const uint32_t *payload,
                                   struct tare_event *event) {
    struct tare_operation *operation =
        &decoder->operations[(code - TARE_CODE_OPERATION) >> TARE_OPERATION_BITS];
    operation->tag += (code & TARE_NEXT_TAG) != 0;
    for (uint32_t parts = code % (1 << TARE_OPERATION_PARTS); parts; parts &= parts - 1, payload += 2)
        memcpy((uint64_t *)operation + __builtin_ctz(parts), payload, sizeof(uint64_t));
    event->operation = *operation;
    if (!decoder->running || !tare_is_operation_kind(operation->kind) ||
        (operation->scope >= decoder->scope_count && operation->scope != TARE_NONE) ||
        (operation->kind == TARE_GROUP_SYNC && operation->tag >= decoder->scope_count))
        return DAMAGE;
    event->kind = TARE_EVENT_OPERATION;
    advance(decoder, 0, event);
    return EVENT;
}

static enum outcome take_frame(struct tare_decoder *decoder, uint32_t code, bool timed,
                               struct tare_event *event) {
    event->region =
        decoder->running ? nest(decoder->stack, &decoder->depth, decoder->region_count, code) : TARE_NONE;
    if (event->region == TARE_NONE)
        return DAMAGE;
    event->kind = code == TARE_CODE_LEAVE ? TARE_EVENT_LEAVE : timed ? TARE_EVENT_ENTER : TARE_EVENT_BRACKET;
    advance(decoder, timed ? decoder->cost : 0, event);
    return EVENT;
}

static bool close_one(struct tare_decoder *decoder, struct tare_event *event) {
    decoder->closing--;
    if (decoder->depth > 0)
        return take_frame(decoder, TARE_CODE_LEAVE, false, event) == EVENT;
    decoder->running = decoder->closing = 0;
    event->kind = TARE_EVENT_STOP;
    advance(decoder, 0, event);
    return true;
}

static bool has_right_length(const struct tare_decoder *decoder, uint32_t code, uint32_t length) {
    static const uint8_t fixed[TARE_CODE_OPERATION] = {
        [TARE_CODE_START] = 2,       [TARE_CODE_TIME] = 2,      [TARE_CODE_OWN] = 2,
        [TARE_CODE_COUNTING] = 2,    [TARE_CODE_BRACKET] = 1,   [TARE_CODE_ENTER_FAR] = 1,
        [TARE_CODE_VALUE] = 3,       [TARE_CODE_PARAMETER] = 3, [TARE_CODE_COUNTED] = 1,
        [TARE_CODE_TIMED_AGAIN] = 1, [TARE_CODE_CLOSE_TO] = 1,  [TARE_CODE_GAP] = 1,
        [TARE_CODE_SKIP] = 3,
    };
    switch (code) {
    case TARE_CODE_COSTS:
        return length == 2 + 2 * decoder->counter_count;
    case TARE_CODE_COUNTERS:
        return length == 2 * decoder->counter_count;
    case TARE_CODE_SAMPLE:
        return length >= 2 && length <= 2 + TARE_MAX_PATH;
    case TARE_CODE_SPOT:
        return length > 4 && length <= 4 + TARE_MAX_PATH;
    default:
        return length == fixed[code];
    }
}

static void take_cost(struct tare_decoder *decoder, uint32_t code, const uint32_t *payload) {
    if (code == TARE_CODE_OWN) {
        decoder->clock.debt = within(decoder->clock.debt + (amount(payload) << TARE_COST_SHIFT), 0,
                                     MOST_TICKS << TARE_COST_SHIFT);
    } else if (code == TARE_CODE_COUNTING) {
        decoder->spread = within(decoder->spread + amount(payload), 0, MOST_TICKS);
        decoder->gap_counted = true;
    } else {
        decoder->cost = payload[0];
        decoder->cost_uncertainty = payload[1];
        for (uint32_t i = 0; i < decoder->counter_count; i++)
            decoder->counter_costs[i] = amount(payload + 2 + 2 * i);
    }
}

static enum outcome take_record(struct tare_decoder *decoder, uint32_t code, const uint32_t *payload,
                                uint32_t length, struct tare_event *event) {
    if (decoder->running == (code == TARE_CODE_START))
        return DAMAGE;
    switch (code) {
    case TARE_CODE_START:
        decoder->running = true;
        decoder->clock.time = decoder->clock.raw_time = wide(payload);
        event->kind = TARE_EVENT_START;
        return take_path(decoder, NULL, 0, event);
    case TARE_CODE_STOP:
        return tare_decode_closing(decoder, event) ? EVENT : DAMAGE;
    case TARE_CODE_CLOSE_TO:
        decoder->closing = payload[0] < decoder->depth ? decoder->depth - payload[0] : 0;
        return decoder->closing && close_one(decoder, event) ? EVENT : NO_EVENT;
    case TARE_CODE_TIME:
        decoder->gap = within(decoder->gap + within((int64_t)wide(payload), -MOST_TICKS, MOST_TICKS),
                              -MOST_TICKS, MOST_TICKS);
        return NO_EVENT;
    case TARE_CODE_OWN:
    case TARE_CODE_COUNTING:
    case TARE_CODE_COSTS:
        if (!decoder->keep_raw)
            take_cost(decoder, code, payload);
        return NO_EVENT;
    case TARE_CODE_COUNTERS:
        take_counters(decoder, payload);
        return NO_EVENT;
    case TARE_CODE_ENTER_FAR:
    case TARE_CODE_BRACKET:
        return payload[0] >= decoder->region_count
                   ? DAMAGE
                   : take_frame(decoder, TARE_CODE_ENTER + payload[0], code == TARE_CODE_ENTER_FAR, event);
    case TARE_CODE_UNBRACKET:
        return take_frame(decoder, TARE_CODE_LEAVE, false, event);
    case TARE_CODE_SAMPLE:
        event->kind = TARE_EVENT_SAMPLE;
        event->ticks = (uint64_t)amount(payload);
        return take_path(decoder, payload + 2, length - 2, event);
    case TARE_CODE_SPOT:
        event->kind = TARE_EVENT_SPOT;
        event->calls = (uint64_t)amount(payload);
        event->ticks = (uint64_t)amount(payload + 2);
        return take_path(decoder, payload + 4, length - 4, event);
    case TARE_CODE_COUNTED:
        return take_note(decoder, TARE_EVENT_COUNTED, payload, length, event);
    case TARE_CODE_TIMED_AGAIN:
        return take_note(decoder, TARE_EVENT_TIMED_AGAIN, payload, length, event);
    case TARE_CODE_VALUE:
        return take_note(decoder, TARE_EVENT_VALUE, payload, length, event);
    case TARE_CODE_PARAMETER:
        return take_note(decoder, TARE_EVENT_PARAMETER, payload, length, event);
    case TARE_CODE_GAP:
        return take_note(decoder, TARE_EVENT_GAP, payload, length, event);
    case TARE_CODE_SKIP:
        return take_skip(decoder, payload, event);
    case TARE_CODE_PAUSE:
        return take_note(decoder, TARE_EVENT_PAUSE, payload, length, event);
    case TARE_CODE_RESUME:
        return take_note(decoder, TARE_EVENT_RESUME, payload, length, event);
    default:
        return DAMAGE;
    }
}

bool tare_decode(struct tare_decoder *decoder, struct tare_words *words, struct tare_event *event) {
    if (decoder->closing)
        return close_one(decoder, event);
    while (words->next != words->end && !decoder->damaged) {
        const uint32_t code = *words->next & ((1u << TARE_CODE_BITS) - 1),
                       high = *words->next >> TARE_CODE_BITS;
        enum outcome outcome = DAMAGE;
        uint32_t length = 0;
        if (code >= TARE_CODE_LEAVE) {
            decoder->gap += high;
            outcome = take_frame(decoder, code, true, event);
        } else if (code >= TARE_CODE_OPERATION) {
            length = operation_length(code);
            if (length >= words->end - words->next)
                return false;
            decoder->gap += high;
            outcome = take_operation(decoder, code, words->next + 1, event);
        } else if (has_right_length(decoder, code, high)) {
            length = high;
            if (length >= words->end - words->next)
                return false;
            outcome = take_record(decoder, code, words->next + 1, length, event);
        }
        words->next += 1 + length;
        if (outcome == EVENT)
            return true;
        if (outcome == DAMAGE) {
            decoder->damaged = true;
            words->next = words->end;
        }
    }
    return false;
}

uint32_t tare_decode_steps(struct tare_decoder *decoder, struct tare_words *words, struct tare_step *steps) {
    if (decoder->gap || decoder->spread || decoder->closing || decoder->counter_count || !decoder->running)
        return 0;
    struct tare_decoder_clock clock = decoder->clock;
    struct stride stride = {0, -clock.debt};
    const uint32_t *first = words->next, region_count = decoder->region_count;
    const uint32_t most = (uint32_t)within(words->end - first, 0, TARE_STEP_BATCH);
    const int64_t cost = decoder->cost;
    uint32_t count = 0, depth = decoder->depth;
    for (; count < most; count++) {
        const uint32_t word = first[count], code = word & ((1u << TARE_CODE_BITS) - 1);
        const uint32_t region =
            code < TARE_CODE_LEAVE ? TARE_NONE : nest(decoder->stack, &depth, region_count, code);
        if (region == TARE_NONE)
            break;
        take_step(&stride, &clock, word >> TARE_CODE_BITS, cost);
        steps[count] = (struct tare_step){clock.time + (uint64_t)stride.ticks, clock.raw_time, region,
                                          code == TARE_CODE_LEAVE ? TARE_EVENT_LEAVE : TARE_EVENT_ENTER};
    }
    end_stride(stride, &clock);
    decoder->clock = clock;
    decoder->depth = depth;
    decoder->uncertainty += count * (uint64_t)decoder->cost_uncertainty;
    words->next = count ? first + count : first;
    return count;
}

bool tare_decode_closing(struct tare_decoder *decoder, struct tare_event *event) {
    decoder->closing = decoder->running ? decoder->depth + 1 : 0;
    return decoder->running && close_one(decoder, event);
}

static bool is_amount(int64_t value, int shift) {
    return value >= -(MOST_TICKS << shift) && value <= MOST_TICKS << shift;
}

bool tare_decoder_is_sound(const struct tare_decoder *decoder) {
    bool sound = is_amount(decoder->gap, 0) && is_amount(decoder->spread, 0) && decoder->spread >= 0 &&
                 is_amount(decoder->clock.debt, TARE_COST_SHIFT) && is_amount(decoder->cost, 0) &&
                 decoder->depth <= TARE_MAX_DEPTH && decoder->closing <= decoder->depth + 1;
    for (uint32_t i = 0; sound && i < decoder->depth; i++)
        sound = decoder->stack[i] < decoder->region_count;
    for (uint32_t i = 0; i < decoder->counter_count; i++)
        sound = sound && is_amount(decoder->counter_costs[i], 0) && is_amount(decoder->counter_debts[i], 6);
    return sound;
}
