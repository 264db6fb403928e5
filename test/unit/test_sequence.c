#include "diff/align.h"

#include <setjmp.h>

#include <cmocka.h>

enum { SYMBOLS = 6, TRIALS = 2000 };

struct check {
    GArray *sequences[SIDES];
    uint32_t at[SIDES], unmatched[SIDES];
};

static uint32_t symbol_at(const struct check *check, enum side side, uint32_t index) {
    return g_array_index(check->sequences[side], uint32_t, index);
}

static void expect_equal_until(struct check *check, const uint32_t end[SIDES]) {
    assert_int_equal(end[A] - check->at[A], end[B] - check->at[B]);
    while (check->at[A] < end[A])
        assert_true(symbol_at(check, A, check->at[A]++) == symbol_at(check, B, check->at[B]++));
}

static void take(void *context, const struct parting *parting) {
    struct check *check = context;
    expect_equal_until(check, parting->start);
    if (parting->start[A] < check->sequences[A]->len && parting->start[B] < check->sequences[B]->len)
        assert_int_not_equal(symbol_at(check, A, parting->start[A]), symbol_at(check, B, parting->start[B]));
    for (enum side side = A; side < SIDES; side++) {
        check->unmatched[side] += parting->end[side] - parting->start[side];
        check->at[side] = parting->end[side];
    }
}

// Each symbol of one random sequence goes to each side with the given chance.
static struct check align_random(GRand *generator, const double chances[SIDES]) {
    g_autoptr(GArray) a = g_array_new(false, false, sizeof(uint32_t)),
                      b = g_array_new(false, false, sizeof(uint32_t));
    struct check check = {.sequences = {a, b}};
    for (int i = g_rand_int_range(generator, 0, 60); i > 0; i--) {
        const uint32_t symbol = g_rand_int(generator) % SYMBOLS;
        for (enum side side = A; side < SIDES; side++)
            if (g_rand_double(generator) < chances[side])
                g_array_append_val(check.sequences[side], symbol);
    }
    find_partings(check.sequences, SYMBOLS, take, &check);
    expect_equal_until(&check, (uint32_t[]){a->len, b->len});
    return check;
}

static void insertions_are_found_exactly(void **state) {
    (void)state;
    g_autoptr(GRand) generator = g_rand_new_with_seed(1);
    for (int trial = 0; trial < TRIALS; trial++) {
        assert_int_equal(align_random(generator, (double[]){0.7, 1}).unmatched[A], 0);
        assert_int_equal(align_random(generator, (double[]){1, 0.7}).unmatched[B], 0);
    }
}

static void what_lies_between_partings_is_equal(void **state) {
    (void)state;
    g_autoptr(GRand) generator = g_rand_new_with_seed(2);
    uint32_t unmatched = 0, all = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const struct check check = align_random(generator, (double[]){0.9, 0.9});
        unmatched += check.unmatched[A];
        all += check.at[A];
    }
    assert_in_range(unmatched, 1, all / 5); // a tenth was dropped
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(insertions_are_found_exactly),
                                       cmocka_unit_test(what_lies_between_partings_is_equal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
