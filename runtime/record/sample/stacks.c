#include "record/sample/stacks.h"
#include "record/counters.h"
#include "record/run.h"
#include "record/system.h"

#include <stdatomic.h>
#include <sys/syscall.h>

enum {
    CHUNK_NODES = 2048,
    CHUNK_SIZE = CHUNK_NODES * sizeof(struct tare_stack_node),
    BUCKETS = 1 << 17,
};

static struct tare_stack_node *_Atomic chunks[TARE_MOST_STACK_NODES / CHUNK_NODES];
static _Atomic uint32_t *_Atomic buckets;
static _Atomic uint32_t node_count = 1;
static uint32_t chunk_count, saved_count;

struct tare_stack_node *tare_stack_node(uint32_t number) {
    return &chunks[number / CHUNK_NODES][number % CHUNK_NODES];
}

bool tare_stacks_are_crowded(void) {
    return node_count > TARE_MOST_STACK_NODES / 2;
}

static bool save(struct tare_stack_node *chunk) {
    static char path[PATH_MAX];
    const uint64_t offset = (uint64_t)saved_count * CHUNK_SIZE;
    if (!tare_run_is_open() || tare_process->ended ||
        !tare_write_at(tare_spool_path(path, "stacks", TARE_NONE), offset, chunk, CHUNK_SIZE))
        return false;
    void *file = tare_map_file(path, offset, CHUNK_SIZE, false);
    return file && tare_move_mapping(file, chunk, CHUNK_SIZE) && ++saved_count;
}

bool tare_save_stacks(void) {
    while (saved_count < chunk_count)
        if (!save(chunks[saved_count]))
            return false;
    return true;
}

// A counter would take their page faults for the program's.
static _Atomic uint32_t *new_buckets(void) {
    _Atomic uint32_t *memory = tare_memory(BUCKETS * sizeof *memory);
    for (size_t i = 0; memory && tare_counter_count && i < BUCKETS; i += 1024)
        memory[i] = 0;
    return memory;
}

bool tare_grow_stacks(void) {
    if (node_count < chunk_count * CHUNK_NODES)
        return true;
    if (!buckets)
        buckets = new_buckets();
    struct tare_stack_node *chunk = buckets ? tare_memory(CHUNK_SIZE) : NULL;
    if (!chunk)
        return false;
    if (tare_save_stacks()) // before any thread can store into it
        save(chunk);
    chunks[chunk_count++] = chunk;
    return true;
}

// Whoever holds the lock may be waiting for the code that the signal has interrupted.
static bool has_room_for(uint32_t number) {
    sigset_t signals;
    if (number == TARE_MOST_STACK_NODES)
        return false;
    if (!chunks[number / CHUNK_NODES] && tare_try_lock(&signals)) {
        tare_grow_stacks();
        tare_unlock(&signals);
    }
    return chunks[number / CHUNK_NODES];
}

static _Atomic uint32_t *bucket_of(uint32_t parent, uint64_t value) {
    return &buckets[((value * 0x9e3779b97f4a7c15u + parent) * 0xc2b2ae3d27d4eb4fu >> 32) % BUCKETS];
}

static uint32_t find(uint32_t parent, enum tare_stack_kind kind, uint64_t value) {
    uint32_t number = buckets ? *bucket_of(parent, value) : 0;
    for (const struct tare_stack_node *node; number; number = node->next) {
        node = tare_stack_node(number);
        if (node->parent == parent && node->kind == kind && node->value == value)
            break;
    }
    return number;
}

// Two threads may both add the same node, which does no harm.
uint32_t tare_store_node(uint32_t parent, enum tare_stack_kind kind, uint64_t value) {
    uint32_t number = find(parent, kind, value);
    if (number)
        return number;
    for (number = node_count; has_room_for(number);) {
        if (!atomic_compare_exchange_weak(&node_count, &number, number + 1))
            continue;
        struct tare_stack_node *node = tare_stack_node(number);
        node->value = value;
        node->parent = parent;
        __atomic_store_n(&node->kind, kind, __ATOMIC_RELEASE);
        _Atomic uint32_t *bucket = bucket_of(parent, value);
        uint32_t next = *bucket;
        do
            node->next = next;
        while (!atomic_compare_exchange_weak(bucket, &next, number));
        return number;
    }
    return 0;
}

struct text {
    uint32_t node, length;
    uint64_t bytes;
};

static void add_byte(struct text *text, char byte) {
    text->bytes |= (uint64_t)(uint8_t)byte << 8 * text->length++;
    if (text->length == sizeof text->bytes || !byte)
        *text =
            (struct text){.node = text->node ? tare_store_node(text->node, TARE_STACK_TEXT, text->bytes) : 0};
}

static void add_text(struct text *text, const char *more) {
    while (*more)
        add_byte(text, *more++);
}

__attribute__((noinline)) static bool describe(uint32_t node, const char *path, const uint8_t *id,
                                               size_t size) {
    struct text text = {.node = node};
    for (size_t i = 0; i < 2 * size; i++)
        add_byte(&text, "0123456789abcdef"[id[i / 2] >> (i % 2 ? 0 : 4) & 15]);
    add_byte(&text, ' ');
    char folder[PATH_MAX];
    *folder = '\0';
    if (*path != '/' && tare_system_call(SYS_getcwd, (long)folder, sizeof folder, 0, 0) > 0) {
        add_text(&text, folder);
        add_byte(&text, '/');
    }
    add_text(&text, path);
    add_byte(&text, '\0');
    return text.node;
}

uint32_t tare_store_module(const struct tare_segment *code) {
    const uint8_t *build_id = NULL;
    const size_t size = tare_build_id(code, &build_id);
    const char *path = tare_code_path(code);
    uint32_t id = tare_file_hash(path);
    for (size_t i = 0; i < size; i++)
        id = (id ^ build_id[i]) * 16777619u;
    id = id >> 1 ?: 1; // so that an address is a number that JSON's readers take
    const uint32_t number = tare_store_node(0, TARE_STACK_MODULE, id);
    _Atomic uint32_t *is_described =
        number ? (_Atomic uint32_t *)&tare_stack_node(number)->is_described : NULL;
    if (is_described && !*is_described)
        *is_described = describe(number, path, build_id, size);
    return is_described && *is_described ? id : 0;
}

// The parent's chunks stay mapped, since a signal handler that forked may return into an update.
void tare_forget_stacks(void) {
    while (chunk_count)
        chunks[--chunk_count] = NULL;
    buckets = NULL;
    node_count = 1;
    saved_count = 0;
}
