#include "adapters/wrap/call.h"

static const double tight_seconds = 2e-6; // between two polls
static const double estimate_seconds = 500e-6;

// Polls that failed, with no event and next to no time between them.
static _Thread_local struct streak {
    uint64_t start, end, ticks;
    uint64_t pauses;        // interrupts make some, so they may add up to a quarter of it
    uint64_t earlier_ticks; // of the streaks that no success ended
    uint64_t failures;      // since the last estimate
} streak;

void begin_poll(struct call *call) {
    struct streak *own = &streak;
    call->poll_start = tare_call_time();
    own->pauses +=
        tare_call_seconds(call->poll_start - own->end) > tight_seconds ? call->poll_start - own->end : 0;
    if (own->end && own->pauses <= (own->end - own->start) / 4 && tare_last_event_time() <= own->start)
        return;
    uint64_t earlier = own->earlier_ticks + own->ticks;
    if (tare_call_seconds(earlier) > estimate_seconds) {
        tare_call_estimate(call->region, own->failures, earlier, 0);
        call->poll_start = tare_call_time();
        earlier = own->failures = 0;
    }
    *own = (struct streak){.start = call->poll_start, .earlier_ticks = earlier, .failures = own->failures};
}

void end_poll(struct call *call, bool succeeded) {
    struct streak *own = &streak;
    if (succeeded) {
        if (tare_call_seconds(own->ticks) > estimate_seconds) {
            tare_call_estimate(call->region, own->failures, 0, own->start);
            own->failures = 0;
        }
        own->end = own->ticks = 0;
        call->token = tare_call_enter_since(call->region, own->start);
    } else {
        own->end = tare_call_time();
        own->ticks += own->end - call->poll_start;
        own->failures++;
        tare_call_count(call->region);
    }
}
