#include "record/labels.h"
#include "record/map.h"
#include "record/system.h"

struct label {
    uintptr_t address;
    uint64_t key;
};

// A copy, since the library may be unloaded.
struct tare_labels {
    struct tare_labels *next;
    const struct tare_chain_label *original;
    uint64_t identity;
    size_t count;
    struct label all[];
};

enum { PAGE = 4096 };

static struct tare_labels *known_labels;

// `neighbour` is known to be readable.
static bool is_label(const struct tare_chain_label *label, const void *neighbour) {
    const uintptr_t first = (uintptr_t)label, last = (uintptr_t)&label->key;
    const bool is_near = first / PAGE == (uintptr_t)neighbour / PAGE && (last + 7) / PAGE == first / PAGE;
    return (is_near || (tare_is_readable(first) && tare_is_readable(last))) &&
           (uint16_t)label->key == TARE_KEY_MARK;
}

// Another library may be loaded where an earlier one was.
static uint64_t identity_of(const struct tare_chain_label *first) {
    enum { MOST_COMPARED = 256 };
    size_t count = 0;
    while (count < MOST_COMPARED && is_label(first + count, count ? first + count - 1 : NULL))
        count++;
    return tare_hash(0, (const char *)first, count * sizeof *first);
}

// Shell's method, because qsort allocates.
static void sort(struct tare_labels *labels) {
    size_t gap = 1;
    while (gap < labels->count / 3)
        gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (size_t i = gap; i < labels->count; i++) {
            const struct label moved = labels->all[i];
            size_t at = i;
            for (; at >= gap && labels->all[at - gap].address > moved.address; at -= gap)
                labels->all[at] = labels->all[at - gap];
            labels->all[at] = moved;
        }
    }
}

struct tare_labels *tare_labels_of(const struct tare_module *module) {
    const struct tare_chain_label *first = module->labels, *end = module->labels_end;
    if (!first)
        return NULL;
    struct tare_labels *labels = known_labels;
    while (labels && !(first >= labels->original && first < labels->original + labels->count &&
                       identity_of(labels->original) == labels->identity))
        labels = labels->next;
    if (labels)
        return labels;
    while (is_label(first - 1, first))
        first--;
    while (is_label(end, end > first ? end - 1 : NULL))
        end++;
    const size_t count = (size_t)(end - first);
    if (!(labels = tare_memory(sizeof *labels + count * sizeof(struct label))))
        return NULL;
    labels->original = first;
    labels->identity = identity_of(first);
    labels->count = count;
    for (size_t i = 0; i < count; i++) {
        const struct tare_chain_label *label = &first[i];
        labels->all[i] = (struct label){(uintptr_t)label + (uintptr_t)(intptr_t)label->offset, label->key};
    }
    sort(labels);
    labels->next = known_labels;
    return known_labels = labels;
}

uint64_t tare_label_at(struct tare_labels *labels, uintptr_t start, uintptr_t address) {
    size_t low = 0, high = labels->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (labels->all[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && labels->all[low - 1].address >= start ? labels->all[low - 1].key : 0;
}
