// Turns a thread's words into events, and takes Tare's own cost out of their times and counters.
// The decoder holds no pointers and allocates nothing, so it can live in a mapped file inside the program.
#pragma once

#include "spool/event.h"
#include "spool/format.h"

struct tare_words {
    const uint32_t *next, *end;
};

struct tare_decoder_clock {
    uint64_t time, raw_time;
    int64_t debt;     // cost not yet removed, shifted
    uint64_t clamped; // should have been removed, but time would have run backwards
};

struct tare_decoder {
    struct tare_decoder_clock clock;
    int64_t gap;         // raw ticks since the previous event
    int64_t spread;      // ticks of counting not yet removed
    int64_t gap_counted; // whether some of them were reported since the last event
    int64_t cost, cost_uncertainty;
    uint64_t uncertainty; // of what was removed, shifted
    uint32_t counter_count, region_count, scope_count, keep_raw;
    uint32_t closing; // how many frames are yet to be closed, the thread itself included
    uint32_t damaged, running;
    uint64_t counters[TARE_MAX_COUNTERS], raw_counters[TARE_MAX_COUNTERS];
    int64_t counter_costs[TARE_MAX_COUNTERS], counter_debts[TARE_MAX_COUNTERS];
    struct tare_operation operations[TARE_OPERATION_SLOTS];
    uint32_t depth, stack[TARE_MAX_DEPTH];
};

// False when the words have run out, or end in part of a record, or are `damaged`.
bool tare_decode(struct tare_decoder *decoder, struct tare_words *words, struct tare_event *event);

// A faster way to the next events, for as long as they are steps. Returns how many, up to TARE_STEP_BATCH.
uint32_t tare_decode_steps(struct tare_decoder *decoder, struct tare_words *words, struct tare_step *steps);

// The events that close a thread whose words end without a stop. False when there are no more.
bool tare_decode_closing(struct tare_decoder *decoder, struct tare_event *event);

// For a decoder that was read from a file.
bool tare_decoder_is_sound(const struct tare_decoder *decoder);
