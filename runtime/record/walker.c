#include "record/walker.h"
#include "record/stack.h"

enum { PLACES = 1024, PAGE = 4096 };

static TARE_THREAD_LOCAL struct tare_place *places;

__attribute__((noinline)) static void learn(struct tare_place *place, uintptr_t inside, bool is_return) {
    uintptr_t start;
    place->version = 0; // a signal handler may jump out of this
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    place->address = inside;
    place->rule = tare_unwind_rule(inside, &start);
    const struct tare_function *function = start ? tare_function_at(start) : NULL;
    place->has_probe = function;
    place->region = function ? function->region : TARE_NONE;
    place->inlined = function ? tare_inlined_at(function, start, inside) : NULL;
    const uintptr_t target = start && is_return && inside - start >= 4 ? tare_call_target(inside + 1) : 0;
    function = target ? tare_function_at(target) : NULL;
    place->callee = function ? function->region : TARE_NONE;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

const struct tare_place *tare_place_of(const struct tare_walker *walker, uint32_t module) {
    if (!places && !(places = tare_memory(PLACES * sizeof *places)))
        return NULL;
    const uintptr_t inside = walker->stack.address - !walker->is_interrupted;
    const uint32_t version = tare_definitions_version + 1;
    struct tare_place *place = &places[(uint32_t)inside * 0x9e3779b1u / (UINT32_MAX / PLACES + 1)];
    if (place->address != inside || place->version != version || (module && place->module != module)) {
        learn(place, inside, !walker->is_interrupted);
        place->module = module;
        place->version = version;
    }
    return place;
}

void tare_forget_places(void) {
    if (places)
        tare_unmap(places, PLACES * sizeof *places);
    places = NULL;
}

static bool is_on_stack(uintptr_t address) {
    return address - tare_roomy_stack.start < tare_roomy_stack.size;
}

bool tare_read_stack(struct tare_walker *walker, uintptr_t address, uintptr_t *word) {
    if (address % sizeof *word || address < walker->stack.stack_pointer)
        return false;
    if (!(is_on_stack(address) && is_on_stack(walker->stack.stack_pointer)) &&
        address / PAGE + 1 != walker->readable_page) {
        if (!tare_is_readable(address))
            return false;
        walker->readable_page = address / PAGE + 1;
    }
    *word = *(const uintptr_t *)address;
    return true;
}

static void note_word(struct tare_trail *trail, uintptr_t address, uintptr_t value) {
    if (!trail || trail->count++ >= TARE_TRAIL_WORDS)
        return;
    trail->words[trail->count - 1].address = (const uintptr_t *)address;
    trail->words[trail->count - 1].value = value;
}

uintptr_t tare_frame_top(struct tare_walker *walker, struct tare_unwind_rule rule) {
    if (rule.base == TARE_BASE_STACK_POINTER)
        return walker->stack.stack_pointer + (uintptr_t)(intptr_t)rule.offset;
    if (rule.base != TARE_BASE_FRAME_POINTER && rule.base != TARE_BASE_SAVED)
        return 0;
    // Only here does the frame pointer matter. Elsewhere that register holds any value.
    if (walker->frame_pointer_slot)
        note_word(walker->trail, walker->frame_pointer_slot, walker->stack.frame_pointer);
    else if (walker->trail)
        walker->trail->needs_frame_pointer = true;
    const uintptr_t address = walker->stack.frame_pointer + (uintptr_t)(intptr_t)rule.offset;
    uintptr_t saved = 0;
    if (rule.base == TARE_BASE_FRAME_POINTER)
        return address;
    if (tare_read_stack(walker, address, &saved))
        note_word(walker->trail, address, saved);
    return saved;
}

bool tare_step_out(struct tare_walker *walker, struct tare_unwind_rule rule, uintptr_t top) {
    struct tare_stack *stack = &walker->stack;
    if (top < stack->stack_pointer)
        return false;
    const uintptr_t slot = rule.frame_pointer == TARE_AT_FRAME_POINTER
                               ? stack->frame_pointer
                               : top + (uintptr_t)(intptr_t)rule.frame_pointer;
    // In an epilogue the frame pointer is back in its register, but the tables still name its old slot.
    if (rule.frame_pointer && slot >= stack->stack_pointer &&
        !tare_read_stack(walker, walker->frame_pointer_slot = slot, &stack->frame_pointer))
        return false;
    stack->address = stack->link;
    if (rule.return_address) {
        const uintptr_t saved = top + (uintptr_t)(intptr_t)rule.return_address;
        if (!tare_read_stack(walker, saved, &stack->address))
            return false;
        note_word(walker->trail, saved, stack->address);
    }
    stack->address = tare_plain_address(stack->address);
    stack->link = 0;
    stack->stack_pointer = top;
    walker->is_interrupted = false;
    return stack->address != 0;
}
