#include "record/sample/frames.h"
#include "record/sample/stacks.h"
#include "record/system.h"

#include <gnu/libc-version.h>
#include <link.h>
#include <otf2/OTF2_Definitions.h>
#include <sys/auxv.h>

_Atomic uintptr_t tare_openmp_code;

static bool is_in(const struct tare_segment *code, uintptr_t address) {
    return address - code->start < code->end - code->start;
}

// The address after a call, and that call's target if it is a direct one.
static bool is_return_address(uintptr_t address, struct tare_segment *code, uintptr_t *target) {
    enum { LONGEST_CALL = 8, LOWEST_CODE = 65536 };
    if (address < LOWEST_CODE || address >> 48 || !tare_find_code(address - 1, code) ||
        !code->is_executable || address - code->start < LONGEST_CALL)
        return false;
    *target = tare_call_target(address);
    return *target ? is_in(code, *target) : tare_follows_indirect_call(address);
}

// Whether the unwind tables lead from here to the start of the thread, or at least far.
static bool leads_on(struct tare_walker walker) {
    enum { FAR = 24 };
    walker.trail = NULL;
    for (int count = 0; count < FAR; count++) {
        const struct tare_place *place = tare_place_of(&walker, 0);
        if (!place || place->rule.base == TARE_BASE_OUTERMOST)
            return place;
        const uintptr_t top = tare_frame_top(&walker, place->rule);
        if (!top || !tare_step_out(&walker, place->rule, top))
            return false;
    }
    return true;
}

// Assembly, as in OpenBLAS, and Flang's code can lack unwind tables. Then the stack is searched for the
// return address. Stale ones lie there too, so it takes the direct call with the nearest target before this
// code, and looks no further once the tables confirm a caller.
static bool search_caller(struct tare_walker *walker) {
    enum { LARGEST_FRAME = 49152, LONGEST_FUNCTION = 1 << 18 };
    struct tare_walker best = {0};
    uintptr_t nearest = LONGEST_FUNCTION, word = walker->stack.link, target;
    for (uintptr_t top = walker->stack.stack_pointer; top - walker->stack.stack_pointer < LARGEST_FRAME;
         top += sizeof word) {
        struct tare_segment code;
        if (is_return_address(word = tare_plain_address(word), &code, &target)) {
            const struct tare_walker caller = {{word, top, walker->stack.frame_pointer, 0},
                                               .trail = walker->trail};
            const bool is_near = target && is_in(&code, walker->stack.address);
            const uintptr_t distance = walker->stack.address - target;
            if (is_near && distance < nearest) {
                best = caller;
                nearest = distance;
            }
            // Within one module, a direct call of some other function has left this.
            if ((!is_near || distance < LONGEST_FUNCTION) && leads_on(caller)) {
                best = best.stack.address ? best : caller;
                break;
            }
        }
        if (!tare_read_stack(walker, top, &word))
            break;
    }
    if (walker->trail)
        walker->trail->count = TARE_TRAIL_WORDS + 1;
    *walker = best;
    return best.stack.address;
}

// The kernel has left the interrupted state on the stack.
static bool leave_signal_handler(struct tare_walker *walker) {
    uintptr_t word;
    const uintptr_t context = walker->stack.stack_pointer + TARE_SIGNAL_CONTEXT_OFFSET;
    if (!tare_read_stack(walker, context, &word) || !tare_read_stack(walker, context + 512, &word))
        return false;
    if (walker->trail)
        walker->trail->count = TARE_TRAIL_WORDS + 1;
    *walker =
        (struct tare_walker){tare_interrupted_stack((const void *)context), true, .trail = walker->trail};
    return true;
}

static bool step(struct tare_frames *frames, struct tare_unwind_rule rule) {
    frames->is_whole = rule.base == TARE_BASE_OUTERMOST;
    if (frames->is_whole)
        return false;
    if (rule.base == TARE_BASE_SIGNAL)
        return leave_signal_handler(&frames->walker);
    struct tare_walker caller = frames->walker;
    const uintptr_t top = tare_frame_top(&caller, rule);
    struct tare_segment code;
    if (!top || !tare_step_out(&caller, rule, top) ||
        !(is_in(&frames->code, caller.stack.address - 1) ||
          (tare_find_code(caller.stack.address - 1, &code) && code.is_executable)))
        return search_caller(&frames->walker);
    frames->walker = caller;
    return true;
}

bool tare_next_frame(struct tare_frames *frames, struct tare_machine_frame *frame) {
    if (frames->has_ended || frames->count++ == TARE_MOST_FRAMES)
        return false;
    const uintptr_t address = frames->walker.stack.address - !frames->walker.is_interrupted;
    if (!is_in(&frames->code, address)) {
        const bool is_known = tare_find_code(address, &frames->code);
        frames->code.end = is_known ? frames->code.end : frames->code.start;
        frames->is_own = is_known && tare_is_own_code(&frames->code);
        frames->module = is_known && !frames->is_own ? tare_store_module(&frames->code) : 0;
    }
    const struct tare_place *place = tare_place_of(&frames->walker, frames->module);
    if (!place)
        return false;
    *frame = (struct tare_machine_frame){
        frames->module ? tare_address_in(frames->module, address - frames->code.base) : 0,
        UINTPTR_MAX,
        place->inlined,
        place->region,
        place->has_probe,
        frames->is_own,
        is_in(&frames->code, tare_openmp_code),
        is_in(&frames->code, (uintptr_t)gnu_get_libc_version) ||
            is_in(&frames->code, getauxval(AT_SYSINFO_EHDR)) || is_in(&frames->code, _r_debug.r_brk)};
    frames->has_ended = !step(frames, place->rule);
    if (!frames->has_ended)
        frame->top = frames->walker.stack.stack_pointer;
    else if (!frames->is_whole)
        frame->top = 0;
    return true;
}

uint32_t tare_region_of_callers(struct tare_walker walker) {
    enum { MOST_CALLERS = 128, DIGITS = 16, MOST_REGIONS = 1 << 15 };
    char text[(MOST_CALLERS + 1) * (DIGITS + 1)], *const end = text + sizeof text, *start = end;
    struct tare_frames frames = {.walker = walker};
    struct tare_machine_frame frame = {0};
    uint64_t last = 0;
    while (start > text + DIGITS + 1 && tare_next_frame(&frames, &frame) &&
           !(frame.is_openmp && start < end)) {
        if (frame.is_own || frame.is_openmp || frame.address == last)
            continue;
        *--start = ' ';
        for (int i = 0; i < DIGITS; i++)
            *--start = "0123456789abcdef"[frame.address >> 4 * i & 15];
        last = frame.address;
    }
    if (frame.is_openmp && start < end) // the construct stands for its outlined body
        start += DIGITS + 1;
    else if (!frames.is_whole && start < end)
        *--start = '?';
    if (start == end || tare_region_count() > MOST_REGIONS)
        return TARE_NONE;
    return tare_define_region(start, (size_t)(end - start - 1), "", 0,
                              TARE_REGION_CALLERS | OTF2_REGION_ROLE_WRAPPER << 8);
}
