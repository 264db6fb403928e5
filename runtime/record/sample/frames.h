// The machine frames of a whole stack, whoever compiled them, from the innermost outwards.
#pragma once

#include "record/code.h"
#include "record/walker.h"

struct tare_machine_frame {
    uint64_t address; // as spool/stacks.h has it
    uintptr_t top;    // the caller's stack pointer
    const struct tare_inlined *inlined;
    uint32_t region;
    bool has_probe;
    bool is_own, is_openmp, is_c_library; // whose code it is; OpenMP's only if that is traced. The last is
                                          // also the loader's and the vDSO's
};

// The caller sets the walker and clears the rest.
struct tare_frames {
    struct tare_walker walker;
    struct tare_segment code;
    uint32_t module, count;
    bool is_own, has_ended;
    bool is_whole; // it ended at the start of its thread or fiber
};

enum { TARE_MOST_FRAMES = 512 };

// False when there are no more. The stacks come to know the module of each.
bool tare_next_frame(struct tare_frames *frames, struct tare_machine_frame *frame);

// Set by the adapter, to any address of that runtime's code.
extern _Atomic uintptr_t tare_openmp_code;

// The region that stands for the callers of a library call, in a program without probes: their addresses are
// its name. TARE_NONE if the OpenMP runtime has started the only one.
uint32_t tare_region_of_callers(struct tare_walker walker);
