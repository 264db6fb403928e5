// A program repeats itself, so the nearest match often lies in the wrong iteration. What guides the search is
// how many of each symbol are still to come: a side that has more of one than the other must drop some.
#include "diff/align.h"

struct symbol {
    uint32_t remaining;
    uint32_t seen; // in the current search: its least distance, plus 1
};

struct cursor {
    const uint32_t *sequence;
    uint32_t at, length;
    struct symbol *symbols;
};

static void advance(struct cursor *cursor, uint32_t count) {
    while (count--)
        cursor->symbols[cursor->sequence[cursor->at++]].remaining--;
}

static bool has_surplus(const struct cursor *cursor, const struct cursor *other) {
    const uint32_t symbol = cursor->sequence[cursor->at];
    return cursor->symbols[symbol].remaining > other->symbols[symbol].remaining;
}

// Each side's next symbol comes again on the other, so there is a match.
static void go_to_nearest_match(struct cursor cursors[SIDES]) {
    uint32_t skips[SIDES] = {0}, distance = 0;
    for (bool found = false; !found; distance++) {
        for (enum side side = A; side < SIDES && !found; side++) {
            struct cursor *own = &cursors[side];
            if (distance >= own->length - own->at)
                continue;
            const uint32_t symbol = own->sequence[own->at + distance];
            if (!own->symbols[symbol].seen)
                own->symbols[symbol].seen = distance + 1;
            found = cursors[!side].symbols[symbol].seen;
            skips[side] = distance;
            skips[!side] = cursors[!side].symbols[symbol].seen - 1;
        }
    }
    for (enum side side = A; side < SIDES; side++) {
        struct cursor *own = &cursors[side];
        for (uint32_t i = 0; i < MIN(distance, own->length - own->at); i++)
            own->symbols[own->sequence[own->at + i]].seen = 0;
        advance(own, skips[side]);
    }
}

static bool agree(const struct cursor *a, const struct cursor *b) {
    return a->at < a->length && b->at < b->length && a->sequence[a->at] == b->sequence[b->at];
}

static bool lacks_partner(const struct cursor *cursor, const struct cursor *other) {
    return cursor->at < cursor->length && !other->symbols[cursor->sequence[cursor->at]].remaining;
}

static bool is_over(const struct cursor *a, const struct cursor *b) {
    return a->at == a->length && b->at == b->length;
}

static void pass_parting(struct cursor cursors[SIDES]) {
    struct cursor *a = &cursors[A], *b = &cursors[B];
    while (!agree(a, b) && !is_over(a, b)) {
        if (lacks_partner(a, b) || lacks_partner(b, a))
            advance(lacks_partner(a, b) ? a : b, 1);
        else if (has_surplus(a, b) != has_surplus(b, a))
            advance(has_surplus(a, b) ? a : b, 1);
        else
            go_to_nearest_match(cursors);
    }
}

void find_partings(GArray *const sequences[SIDES], uint32_t symbol_count,
                   void (*take)(void *context, const struct parting *parting), void *context) {
    struct cursor cursors[SIDES], *a = &cursors[A], *b = &cursors[B];
    for (enum side side = A; side < SIDES; side++) {
        cursors[side] = (struct cursor){(const void *)sequences[side]->data, 0, sequences[side]->len,
                                        g_new0(struct symbol, symbol_count + 1)};
        for (uint32_t i = 0; i < sequences[side]->len; i++)
            cursors[side].symbols[cursors[side].sequence[i]].remaining++;
    }
    while (!is_over(a, b)) {
        if (agree(a, b)) {
            advance(a, 1);
            advance(b, 1);
            continue;
        }
        struct parting parting = {.start = {a->at, b->at}};
        pass_parting(cursors);
        parting.end[A] = a->at;
        parting.end[B] = b->at;
        take(context, &parting);
    }
    g_free(a->symbols);
    g_free(b->symbols);
}
