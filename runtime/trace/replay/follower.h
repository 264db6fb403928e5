// Follows the call stack of one location, and shows its events properly nested.
//
// In OTF2 each task has a stack of its own, and a thread may switch between tasks at any time. When it does,
// the follower adds a LEAVE for each open region of the task that is suspended, and later a BRACKET to resume
// it.
#pragma once

#include "trace/definitions.h"
#include "trace/stream.h"

struct tare_open_region {
    uint32_t region;
    bool is_untimed;               // it was opened by a BRACKET
    uint64_t data;                 // the client's; it starts as the caller's
    uint64_t entered, interrupted; // the client's too; they start as 0
};

// While an ENTER, BRACKET or LEAVE is shown, its region is the top of the stack.
typedef void tare_event_sink(void *context, const struct tare_event *event);
// A LEAVE that does not fit. `open` is TARE_NONE if no region is open, and `left` if `open` is never left.
typedef void tare_misnesting_sink(void *context, uint32_t left, uint32_t open);

// The caller sets the first three members. `misnested` may be NULL.
struct tare_follower {
    tare_event_sink *sink;
    tare_misnesting_sink *misnested;
    void *context;

    struct tare_open_region *stack; // the first has the region TARE_NONE, and is never left
    uint32_t depth, capacity;
    uint32_t floor;    // the regions up to here are not the running task's
    bool is_switching; // the event that is shown was added for a switch of tasks
    bool interleaves_tasks;
    GArray *tasks;         // those with regions on the stack, and where each team began
    GHashTable *suspended; // the open regions of each other task, innermost first
};

void tare_follower_start(struct tare_follower *follower, const struct tare_stream *stream);
void tare_follower_clear(struct tare_follower *follower);
void tare_follow_slowly(struct tare_follower *follower, const struct tare_event *event);

static inline struct tare_open_region *tare_top(const struct tare_follower *follower) {
    return &follower->stack[follower->depth];
}

// Where the time up to the event that is shown was spent.
static inline struct tare_open_region *tare_top_before(const struct tare_follower *follower,
                                                       const struct tare_event *event) {
    return tare_top(follower) - (event->kind == TARE_EVENT_ENTER || event->kind == TARE_EVENT_BRACKET);
}

static inline void tare_follow(struct tare_follower *follower, const struct tare_event *event) {
    struct tare_open_region *top = tare_top(follower);
    if (event->kind == TARE_EVENT_ENTER && follower->depth + 1 < follower->capacity) {
        top[1] = (struct tare_open_region){event->region, .data = top->data};
        follower->depth++;
        follower->sink(follower->context, event);
    } else if (event->kind == TARE_EVENT_LEAVE && event->region == top->region &&
               follower->depth > follower->floor) {
        follower->sink(follower->context, event);
        follower->depth--;
    } else if (event->kind == TARE_EVENT_OPERATION && event->operation.kind < TARE_TEAM_BEGIN) {
        follower->sink(follower->context, event);
    } else {
        tare_follow_slowly(follower, event);
    }
}

// For a client that needs no other location: follows the stream until it ends or `*done` is set, and closes
// it.
void tare_follow_stream(struct tare_follower *follower, struct tare_stream *stream, const bool *done);
