// The format is DWARF call frame information, as the Linux Standard Base describes it for .eh_frame.
#include "record/unwind.h"
#include "record/code.h"
#include "spool/frame_index.h"

#ifdef __x86_64__
enum { STACK_POINTER = 7, FRAME_POINTER = 6 };
#else
enum { STACK_POINTER = 31, FRAME_POINTER = 29 };
#endif

enum instruction {
    NOP = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2,
    ADVANCE_4,
    OFFSET_EXTENDED,
    RESTORE_EXTENDED,
    UNDEFINED,
    SAME_VALUE,
    REGISTER,
    REMEMBER_STATE,
    RESTORE_STATE,
    DEFINE_BASE,
    DEFINE_BASE_REGISTER,
    DEFINE_BASE_OFFSET,
    DEFINE_BASE_EXPRESSION,
    EXPRESSION,
    OFFSET_SIGNED,
    DEFINE_BASE_SIGNED,
    DEFINE_BASE_OFFSET_SIGNED,
    SIGN_RETURN_ADDRESS = 0x2d,
    ARGUMENTS_SIZE,
    ADVANCE = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
};

enum operation { DEREFERENCE = 0x06, FROM_FRAME_POINTER = 0x70 + FRAME_POINTER };

struct reader {
    const uint8_t *next, *end;
};

struct machine {
    int64_t code_factor, data_factor, return_register;
    uintptr_t address, wanted;
    struct tare_unwind_rule rule, initial, remembered[8];
    unsigned remembered_count;
    bool is_signal;
};

static uint32_t read_fixed(struct reader *reader, size_t size) {
    uint32_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint32_t)*reader->next++ << 8 * i;
    return value;
}

static int64_t read_number(struct reader *reader, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *reader->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
    } while (byte & 0x80 && shift < 63);
    return (int64_t)(is_signed && byte & 0x40 ? value | ~(uint64_t)0 << shift : value);
}

static struct reader open_entry(const uint8_t *entry) {
    struct reader reader = {entry, NULL};
    const uint32_t length = read_fixed(&reader, 4);
    reader.end = reader.next + length;
    return reader;
}

static size_t pointer_size(uint8_t encoding) {
    return (encoding & 7) == 2 ? 2 : (encoding & 7) == 3 ? 4 : 8;
}

static void save(struct machine *machine, int64_t saved_register, int64_t offset) {
    if (saved_register == machine->return_register)
        machine->rule.return_address = (int32_t)offset;
    else if (saved_register == FRAME_POINTER)
        machine->rule.frame_pointer = (int32_t)offset;
}

static void restore(struct machine *machine, int64_t saved_register) {
    save(machine, saved_register,
         saved_register == FRAME_POINTER ? machine->initial.frame_pointer : machine->initial.return_address);
}

static void set_base(struct machine *machine, int64_t base) {
    machine->rule.base = base == STACK_POINTER   ? TARE_BASE_STACK_POINTER
                         : base == FRAME_POINTER ? TARE_BASE_FRAME_POINTER
                                                 : TARE_BASE_UNKNOWN;
}

// Knows the two expressions with which GCC realigns the stack.
static bool evaluate(struct machine *machine, struct reader *code, int64_t saved_register) {
    const int64_t length = read_number(code, false);
    struct reader expression = {code->next, code->next + length};
    code->next = expression.end;
    const bool is_near = length > 1 && *expression.next++ == FROM_FRAME_POINTER;
    const int64_t offset = is_near ? read_number(&expression, true) : 0;
    if (saved_register < 0) {
        const bool is_saved =
            is_near && expression.next + 1 == expression.end && *expression.next == DEREFERENCE;
        machine->rule.base = is_saved ? TARE_BASE_SAVED : TARE_BASE_UNKNOWN;
        machine->rule.offset = (int32_t)offset;
    } else if (saved_register == FRAME_POINTER) {
        machine->rule.frame_pointer = TARE_AT_FRAME_POINTER;
        return is_near && offset == 0;
    }
    return saved_register != machine->return_register;
}

// False for an instruction that compilers do not use for ordinary functions.
static bool execute(struct machine *machine, struct reader *code) {
    const uint8_t byte = *code->next++, instruction = byte & 0xc0 ? byte & 0xc0 : byte;
    const bool names_register = (instruction >= OFFSET_EXTENDED && instruction <= REGISTER) ||
                                instruction == DEFINE_BASE || instruction == DEFINE_BASE_REGISTER ||
                                (instruction >= EXPRESSION && instruction <= DEFINE_BASE_SIGNED);
    const int64_t operand = names_register ? read_number(code, false) : byte & 0x3f;
    switch (instruction) {
    case NOP:
    case SIGN_RETURN_ADDRESS:
        return true;
    case ADVANCE:
        machine->address += (uintptr_t)(operand * machine->code_factor);
        return true;
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        machine->address +=
            read_fixed(code, (size_t)1 << (instruction - ADVANCE_1)) * (uintptr_t)machine->code_factor;
        return true;
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_SIGNED:
        save(machine, operand, read_number(code, instruction == OFFSET_SIGNED) * machine->data_factor);
        return true;
    case RESTORE:
    case RESTORE_EXTENDED:
    case SAME_VALUE:
        restore(machine, operand);
        return true;
    case UNDEFINED:
        if (operand == machine->return_register)
            machine->rule.base = TARE_BASE_OUTERMOST;
        return true;
    case REGISTER:
    case ARGUMENTS_SIZE:
        read_number(code, false);
        return instruction == ARGUMENTS_SIZE ||
               (operand != machine->return_register && operand != FRAME_POINTER);
    case DEFINE_BASE_EXPRESSION:
    case EXPRESSION:
        return evaluate(machine, code, instruction == EXPRESSION ? operand : -1);
    case REMEMBER_STATE:
        machine->remembered[machine->remembered_count++ % 8] = machine->rule;
        return true;
    case RESTORE_STATE:
        machine->rule = machine->remembered[--machine->remembered_count % 8];
        return true;
    case DEFINE_BASE_REGISTER:
        set_base(machine, operand);
        return true;
    case DEFINE_BASE:
    case DEFINE_BASE_SIGNED:
        set_base(machine, operand);
        __attribute__((fallthrough));
    case DEFINE_BASE_OFFSET:
    case DEFINE_BASE_OFFSET_SIGNED:
        machine->rule.offset =
            (int32_t)(instruction < DEFINE_BASE_SIGNED ? read_number(code, false)
                                                       : read_number(code, true) * machine->data_factor);
        return true;
    default:
        return false;
    }
}

static bool run(struct machine *machine, struct reader *code) {
    while (code->next < code->end && machine->address <= machine->wanted)
        if (!execute(machine, code))
            return false;
    return true;
}

// Reads the common entry up to its instructions, and returns the size of an address in its functions'
// entries.
static size_t read_common(struct machine *machine, struct reader *common, const char **augmentation) {
    common->next += 4;
    const uint32_t version = read_fixed(common, 1);
    *augmentation = (const char *)common->next;
    while (read_fixed(common, 1))
        machine->is_signal |= common->next[-1] == 'S';
    machine->code_factor = read_number(common, false);
    machine->data_factor = read_number(common, true);
    machine->return_register = version == 1 ? read_fixed(common, 1) : read_number(common, false);
    if (**augmentation != 'z')
        return 8;
    const int64_t length = read_number(common, false);
    const uint8_t *data = common->next;
    common->next += length;
    for (const char *letter = *augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return pointer_size(*data);
        data += *letter == 'P' ? 1 + pointer_size(*data) : *letter == 'L';
    }
    return 8;
}

struct tare_unwind_rule tare_unwind_rule(uintptr_t address, uintptr_t *function_start) {
    struct tare_segment code;
    const ElfW(Phdr) *index =
        tare_find_code(address, &code) ? tare_code_header(&code, PT_GNU_EH_FRAME) : NULL;
    const uintptr_t header = index ? code.base + index->p_vaddr : 0;
    const struct tare_indexed_function *function =
        index ? tare_find_indexed((const void *)header, index->p_memsz, (int64_t)(address - header)) : NULL;
    *function_start = 0;
    if (!function)
        return (struct tare_unwind_rule){0};
    const uint8_t *entry = (const uint8_t *)header + function->entry;
    struct reader own = open_entry(entry);
    struct reader common = open_entry(entry + 4 - read_fixed(&own, 4));
    struct machine machine = {.address = header + (uintptr_t)(intptr_t)function->start, .wanted = address};
    const char *augmentation;
    const size_t size = read_common(&machine, &common, &augmentation);
    struct reader length = {own.next + size, own.end};
    if (address - machine.address >= read_fixed(&length, size < 4 ? size : 4))
        return (struct tare_unwind_rule){0};
    *function_start = machine.address;
    if (machine.is_signal)
        return (struct tare_unwind_rule){.base = TARE_BASE_SIGNAL};
    own.next += 2 * size;
    if (*augmentation == 'z') {
        const int64_t skipped = read_number(&own, false);
        own.next += skipped;
    }
    const bool understood = run(&machine, &common);
    machine.initial = machine.rule;
    return understood && run(&machine, &own) ? machine.rule : (struct tare_unwind_rule){0};
}

uintptr_t tare_call_target(uintptr_t return_address) {
    const int32_t last = (int32_t)read_fixed(&(struct reader){(const uint8_t *)return_address - 4, NULL}, 4);
#ifdef __x86_64__
    return *((const uint8_t *)return_address - 5) == 0xe8 ? return_address + (uintptr_t)(intptr_t)last : 0;
#else
    const int32_t distance = (int32_t)((uint32_t)last << 6) >> 4;
    return (uint32_t)last >> 26 == 0x25 ? return_address - 4 + (uintptr_t)(intptr_t)distance : 0;
#endif
}

bool tare_follows_indirect_call(uintptr_t return_address) {
#ifdef __x86_64__
    const uint8_t *end = (const uint8_t *)return_address;
    for (int length = 2; length <= 7; length++) // of FF /2, with its address
        if (length != 5 && end[-length] == 0xff && (end[1 - length] & 0x38) == 0x10)
            return true;
    return false;
#else
    return (((const uint32_t *)return_address)[-1] & 0xfefff000) == 0xd63f0000; // blr and its kin
#endif
}
