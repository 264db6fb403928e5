// Defines evenly spaced ranks as a communicator with a window over it, for the models that have no handles.
#pragma once

#include "record/adapter.h"

struct ranks {
    uint32_t communicator, window;
};

// The ranks agree on the keys, which follow from the arguments.
static inline struct ranks define_ranks(OTF2_Paradigm paradigm, struct tare_range range, const char *name) {
    const uint64_t odd = 0x9e3779b97f4a7c15u;
    const uint64_t key =
        (((paradigm * odd + range.first) * odd + range.count) * odd + (uint32_t)range.stride) * odd;
    const struct tare_scope_entry members = {.key = key,
                                             .kind = TARE_SCOPE_COMMUNICATOR,
                                             .paradigm = paradigm,
                                             .parent = TARE_NONE,
                                             .size = range.count,
                                             .first_group = range.count,
                                             .range_count = 1};
    const uint32_t communicator = tare_define_scope(&members, &range, name);
    const struct tare_scope_entry window = {
        .key = key + 1, .kind = TARE_SCOPE_WINDOW, .paradigm = paradigm, .parent = communicator};
    return (struct ranks){communicator, tare_define_scope(&window, NULL, name)};
}
