// The rules of compensation on one thread, on made-up words.
#include "spool/decoder.h"

#include <glib.h>
#include <setjmp.h>

#include <cmocka.h>

#define WORD(code, high) ((uint32_t)(code) | (uint32_t)(high) << TARE_CODE_BITS)
#define WIDE(value) (uint32_t)(value), (uint32_t)((uint64_t)(value) >> 32)
#define RECORD(code, value) WORD(TARE_CODE_##code, 2), WIDE(value)
#define COST(ticks) WORD(TARE_CODE_COSTS, 2), (uint32_t)((ticks) * (1 << TARE_COST_SHIFT)), 0
#define ENTER(gap) WORD(TARE_CODE_ENTER, gap)
#define LEAVE(gap) WORD(TARE_CODE_LEAVE, gap)
#define TEST(name) static void name(G_GNUC_UNUSED void **state)

// Both the plain and the fast way must give `times`, and use up the words. Returns the final clock.
static struct tare_decoder_clock expect(const uint32_t *first, size_t length, bool keep_raw,
                                        const uint64_t *times, size_t count) {
    struct tare_decoder decoder;
    for (int fast = 0; fast < 2; fast++) {
        decoder = (struct tare_decoder){.region_count = 1, .keep_raw = keep_raw};
        struct tare_words words = {first, first + length};
        struct tare_step steps[TARE_STEP_BATCH];
        size_t seen = 0;
        for (struct tare_event event; tare_decode(&decoder, &words, &event);) {
            const uint32_t more = fast ? tare_decode_steps(&decoder, &words, steps) : 0;
            assert_true(seen + more < count);
            assert_int_equal(event.time, times[seen++]);
            for (uint32_t i = 0; i < more; i++)
                assert_int_equal(steps[i].time, times[seen++]);
        }
        assert_int_equal(seen, count);
        assert_false(decoder.damaged);
    }
    return decoder.clock;
}

#define EXPECT(words, keep_raw, ...)                                                                         \
    expect(words, G_N_ELEMENTS(words), keep_raw, (uint64_t[]){__VA_ARGS__},                                  \
           sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

TEST(each_gap_loses_the_cost_of_a_probe) {
    const uint32_t words[] = {RECORD(START, 1000), COST(30), ENTER(100), ENTER(50), LEAVE(230), LEAVE(40)};
    assert_int_equal(EXPECT(words, false, 1000, 1070, 1090, 1290, 1300).raw_time, 1420);
    EXPECT(words, true, 1000, 1100, 1150, 1380, 1420);
}

TEST(fractions_of_a_tick_add_up) {
    const uint32_t words[] = {RECORD(START, 0), COST(10.25), ENTER(100), LEAVE(100), ENTER(100), LEAVE(100)};
    EXPECT(words, false, 0, 89, 179, 269, 359);
}

TEST(a_measured_interval_is_removed_whole) {
    const uint32_t words[] = {RECORD(START, 0),     COST(10),  ENTER(110), RECORD(TIME, 5000000),
                              RECORD(OWN, 5000000), LEAVE(210)};
    assert_int_equal(EXPECT(words, false, 0, 100, 300).raw_time, 5000320);
}

TEST(counting_takes_at_most_half_of_each_gap) {
    const uint32_t words[] = {RECORD(START, 0), RECORD(COUNTING, 80), ENTER(100), LEAVE(100), ENTER(100)};
    EXPECT(words, false, 0, 50, 120, 220);
}

TEST(a_cost_larger_than_its_gap_is_carried_forward) {
    const uint32_t words[] = {RECORD(START, 0), COST(30), ENTER(10), LEAVE(10), ENTER(200)};
    assert_int_equal(EXPECT(words, false, 0, 1, 2, 220 - 3 * 30).clamped, 0);
}

TEST(an_overestimate_does_not_eat_a_long_region) {
    const uint32_t words[] = {RECORD(START, 0), RECORD(OWN, 1000000), ENTER(1), RECORD(TIME, 1000000),
                              LEAVE(0)};
    assert_int_equal(EXPECT(words, false, 0, 1, 1 + 1000000 - 65536).clamped, 1000000 - 65536);
}

TEST(a_clock_that_steps_back_has_to_catch_up) {
    const uint32_t words[] = {RECORD(START, 1000), ENTER(100), RECORD(TIME, -500),
                              LEAVE(100),          ENTER(100), LEAVE(400)};
    assert_int_equal(EXPECT(words, false, 1000, 1100, 1101, 1102, 1200).raw_time, 1200);
}

TEST(counters_lose_their_cost_and_never_fall) {
    const uint32_t first[] = {RECORD(START, 0),
                              WORD(TARE_CODE_COSTS, 4),
                              0,
                              0,
                              WIDE(40 << TARE_COST_SHIFT),
                              RECORD(COUNTERS, 100),
                              ENTER(10),
                              RECORD(COUNTERS, 110),
                              LEAVE(10),
                              RECORD(COUNTERS, 300),
                              ENTER(10)};
    const uint64_t totals[] = {0, 60, 60, 300 - 3 * 40};
    struct tare_decoder decoder = {.region_count = 1, .counter_count = 1};
    struct tare_words words = {first, first + G_N_ELEMENTS(first)};
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        struct tare_event event;
        assert_true(tare_decode(&decoder, &words, &event));
        assert_int_equal(event.counters[0], totals[i]);
    }
}

#define OPERATION(slot, parts, gap) WORD(TARE_CODE_OPERATION + ((slot) << TARE_OPERATION_BITS) + (parts), gap)

TEST(an_operation_repeats_the_parts_that_it_leaves_out) {
    const struct tare_operation first = {
        .kind = TARE_PUT, .scope = TARE_NONE, .peer = 3, .tag = 4, .bytes = 8, .id = 9};
    uint32_t all[] = {
        RECORD(START, 0),    OPERATION(7, 31, 10),           [14] = OPERATION(7, 4, 20), WIDE(16),
        OPERATION(7, 0, 30), OPERATION(7, TARE_NEXT_TAG, 5), OPERATION(7, 2, 0),         5};
    memcpy(all + 4, (uint64_t[]){TARE_PARTS_OF(first)}, sizeof first);
    const uint64_t times[] = {10, 30, 60, 65}, bytes[] = {8, 16, 16, 16};
    struct tare_decoder decoder = {0};
    struct tare_words words = {all, all + G_N_ELEMENTS(all)};
    struct tare_event event;
    assert_true(tare_decode(&decoder, &words, &event));
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        struct tare_operation expected = first;
        expected.bytes = bytes[i];
        expected.tag += i == 3;
        assert_true(tare_decode(&decoder, &words, &event));
        assert_int_equal(event.time, times[i]);
        assert_memory_equal(&event.operation, &expected, sizeof expected);
    }
    assert_false(tare_decode(&decoder, &words, &event)); // the last is cut short
    assert_false(decoder.damaged);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_gap_loses_the_cost_of_a_probe),
        cmocka_unit_test(fractions_of_a_tick_add_up),
        cmocka_unit_test(a_measured_interval_is_removed_whole),
        cmocka_unit_test(counting_takes_at_most_half_of_each_gap),
        cmocka_unit_test(a_cost_larger_than_its_gap_is_carried_forward),
        cmocka_unit_test(an_overestimate_does_not_eat_a_long_region),
        cmocka_unit_test(a_clock_that_steps_back_has_to_catch_up),
        cmocka_unit_test(counters_lose_their_cost_and_never_fall),
        cmocka_unit_test(an_operation_repeats_the_parts_that_it_leaves_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
