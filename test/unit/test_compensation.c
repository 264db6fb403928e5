// Each rule of compensation across locations, on made-up events whose answers follow from the rule alone.
#include "trace/replay/compensate.h"

#include <otf2/otf2.h>
#include <setjmp.h>
#include <unistd.h>

#include <cmocka.h>

enum { MOST_LOCATIONS = 20, MOST_EVENTS = 1024, WORLD = 0, TICKS_PER_SECOND = 1000000 };

// As measured, and with only the location's own probes taken out.
struct moment {
    uint64_t raw, local;
};

#define AT(raw, local) ((struct moment){raw, local})

static struct script {
    struct tare_stream stream;
    struct tare_message_times learnt;
    uint32_t count, read, shown;
    struct tare_event events[MOST_EVENTS];
    uint64_t results[MOST_EVENTS];
} scripts[MOST_LOCATIONS];

// Returns where the event's compensated time will be.
static const uint64_t *add(uint32_t location, enum tare_event_kind kind, struct moment at,
                           struct tare_operation operation) {
    struct script *script = &scripts[location];
    assert_true(script->count < MOST_EVENTS);
    script->events[script->count] =
        (struct tare_event){.kind = kind, .time = at.local, .raw_time = at.raw, .operation = operation};
    return &script->results[script->count++];
}

static const uint64_t *mark(uint32_t location, enum tare_event_kind kind, struct moment at) {
    return add(location, kind, at, (struct tare_operation){0});
}

// Returns the compensated time of the leave. That of the operation is just before it.
static const uint64_t *call(uint32_t location, struct moment enter, struct moment leave,
                            struct tare_operation operation) {
    mark(location, TARE_EVENT_ENTER, enter);
    add(location, TARE_EVENT_OPERATION, operation.kind == TARE_SEND ? enter : leave, operation);
    return mark(location, TARE_EVENT_LEAVE, leave);
}

static struct tare_operation to(uint32_t rank) {
    return (struct tare_operation){.kind = TARE_SEND, .peer = rank, .bytes = 8};
}

static struct tare_operation synchronously_to(uint32_t rank) {
    return (struct tare_operation){.kind = TARE_SEND, .level = TARE_SYNCHRONOUS, .peer = rank, .bytes = 8};
}

static struct tare_operation from(uint32_t rank) {
    return (struct tare_operation){.kind = TARE_RECV, .peer = rank, .bytes = 8};
}

static struct tare_operation collective(uint8_t which, uint32_t root) {
    return (struct tare_operation){
        .kind = TARE_COLLECTIVE_END, .detail = which, .peer = root, .bytes = 8, .received = 8};
}

static bool next_event(struct tare_stream *stream, struct tare_event *event) {
    struct script *script = (void *)stream;
    if (script->read == script->count)
        return false;
    *event = script->events[script->read++];
    return true;
}

static void close_stream(struct tare_stream *stream) {
    (void)stream;
}

static struct tare_stream *open_script(struct tare_replay_location *location) {
    struct script *script = location->data;
    script->stream = (struct tare_stream){.next = next_event, .close = close_stream};
    return &script->stream;
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    struct script *script = location->data;
    assert_int_equal(event->kind, script->events[script->shown].kind);
    assert_int_equal(event->raw_time, script->events[script->shown].raw_time);
    assert_true(!script->shown || event->time >= script->results[script->shown - 1]);
    script->results[script->shown++] = event->time;
}

static uint64_t meet(struct tare_replay_location *location, const struct tare_sync *meeting) {
    return tare_compensate(&((struct script *)location->data)->learnt, meeting);
}

static void close_script(struct tare_replay_location *location) {
    (void)location;
}

// Also checks that each location shows all its events, in order, and that its time never falls.
static struct tare_replay_totals replay(uint32_t ranks, uint32_t threads) {
    static const struct tare_replay_client client = {
        .open = open_script, .event = take_event, .sync = meet, .close = close_script};
    struct tare_replay_location locations[MOST_LOCATIONS];
    struct tare_definitions definitions;
    tare_definitions_init(&definitions);
    uint32_t *members = g_new(uint32_t, ranks);
    for (uint32_t i = 0; i < ranks; i++)
        members[i] = i;
    const struct tare_scope world = {
        .parent = TARE_NONE, .name = "world", .size = ranks, .first_group = ranks, .members = members};
    assert_int_equal(tare_add_scope(&definitions, world), WORLD);
    for (uint32_t i = 0; i < ranks * threads; i++)
        locations[i] =
            (struct tare_replay_location){.rank = i / threads, .thread = i % threads, .data = &scripts[i]};
    const struct tare_replay_totals totals =
        tare_replay(TARE_ALONE, &definitions, TICKS_PER_SECOND, locations, ranks * threads, &client);
    tare_definitions_clear(&definitions);
    for (uint32_t i = 0; i < ranks * threads; i++)
        assert_int_equal(scripts[i].shown, scripts[i].count);
    return totals;
}

static int clear_scripts(void **state) {
    (void)state;
    memset(scripts, 0, sizeof scripts);
    return 0;
}

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

TEST(a_wait_shrinks_with_the_senders_probes) {
    const uint64_t *sent = call(0, AT(1000, 600), AT(1010, 610), to(1)),
                   *received = call(1, AT(200, 200), AT(1050, 1050), from(0)),
                   *later = mark(1, TARE_EVENT_STOP, AT(1500, 1400));
    const struct tare_replay_totals totals = replay(2, 1);
    assert_int_equal(*sent, 610);
    assert_int_equal(*received, 600 + 50);
    assert_int_equal(*later, 650 + 350);
    assert_int_equal(totals.messages, 1);
    assert_int_equal(totals.clamps, 0);
}

TEST(a_wait_grows_with_the_receivers_probes) {
    call(0, AT(1000, 1000), AT(1010, 1010), to(1));
    const uint64_t *received = call(1, AT(900, 200), AT(1050, 350), from(0));
    replay(2, 1);
    assert_int_equal(*received, 1000 + 50);
}

TEST(a_message_that_was_there_only_takes_its_copy_time) {
    call(0, AT(100, 100), AT(110, 110), to(1));
    const uint64_t *received = call(1, AT(1000, 700), AT(1020, 720), from(0));
    replay(2, 1);
    assert_int_equal(*received, 700 + 20);
}

TEST(a_wait_vanishes_and_leaves_the_copy_time) {
    call(0, AT(100, 100), AT(110, 110), to(1));
    call(1, AT(300, 300), AT(320, 320), from(0)); // shows that a copy takes 20
    call(0, AT(1000, 200), AT(1010, 210), to(1));
    const uint64_t *received = call(1, AT(500, 500), AT(1050, 1050), from(0));
    replay(2, 1);
    assert_int_equal(*received, 500 + 20);
}

TEST(a_wait_appears_with_the_transfer_time_of_like_messages) {
    struct tare_operation large_send = to(1), large_receive = from(0);
    large_send.bytes = large_receive.bytes = 200;
    call(0, AT(100, 100), AT(110, 110), to(1));
    call(1, AT(50, 50), AT(150, 150), from(0)); // shows that a small message takes 50
    call(0, AT(200, 200), AT(210, 210), large_send);
    call(1, AT(160, 160), AT(290, 290), large_receive); // and a large one 90
    call(0, AT(1000, 1000), AT(1010, 1010), to(1));
    const uint64_t *small = call(1, AT(2000, 400), AT(2020, 420), from(0));
    call(0, AT(3000, 3000), AT(3010, 3010), large_send);
    const uint64_t *large = call(1, AT(4000, 500), AT(4020, 520), large_receive);
    replay(2, 1);
    assert_int_equal(*small, 1000 + 50);
    assert_int_equal(*large, 3000 + 90);
}

TEST(delay_is_taken_out_along_a_chain_of_ranks) {
    call(2, AT(1000, 400), AT(1010, 410), to(1));
    call(1, AT(100, 100), AT(1050, 1050), from(2));
    call(1, AT(1150, 1150), AT(1160, 1160), to(0));
    const uint64_t *received = call(0, AT(100, 100), AT(1180, 1180), from(1));
    replay(3, 1);
    assert_int_equal(*received, 400 + 50 + 100 + 30);
}

TEST(both_ends_of_a_synchronous_send_leave_after_the_later_enter) {
    static const struct {
        struct moment sender, receiver;
        uint64_t later;
    } cases[] = {{{100, 100}, {1000, 600}, 600},
                 {{1000, 600}, {100, 100}, 600},
                 {{800, 800}, {1000, 300}, 800},
                 {{1000, 300}, {800, 800}, 800}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const struct moment sender = cases[i].sender, receiver = cases[i].receiver;
        clear_scripts(NULL);
        const uint64_t *sent =
            call(0, sender, AT(1050, 1050 - sender.raw + sender.local), synchronously_to(1));
        const uint64_t *received = call(1, receiver, AT(1050, 1050 - receiver.raw + receiver.local), from(0));
        replay(2, 1);
        assert_int_equal(*sent, cases[i].later + 50);
        assert_int_equal(*received, cases[i].later + 50);
    }
}

TEST(one_to_all_is_a_message_from_the_root) {
    const struct tare_operation broadcast = collective(OTF2_COLLECTIVE_OP_BCAST, 1);
    const uint64_t *root = call(1, AT(1000, 600), AT(1010, 610), broadcast),
                   *waited = call(0, AT(200, 200), AT(1050, 1050), broadcast),
                   *now_waits = call(2, AT(2000, 300), AT(2030, 330), broadcast),
                   *late = call(3, AT(3000, 2900), AT(3020, 2920), broadcast);
    replay(4, 1);
    assert_int_equal(*root, 610);
    assert_int_equal(*waited, 600 + 50);
    assert_int_equal(*now_waits, 600 + 30);
    assert_int_equal(*late, 2920);
}

TEST(a_broadcast_that_overtakes_a_slow_send_keeps_its_root) {
    const struct tare_operation broadcast = collective(OTF2_COLLECTIVE_OP_BCAST, 0);
    call(0, AT(1000, 600), AT(1010, 610), broadcast);
    call(1, AT(100, 100), AT(150, 150), from(2));
    const uint64_t *left = call(1, AT(200, 200), AT(1050, 1050), broadcast);
    call(2, AT(50, 50), AT(2000, 2000), synchronously_to(1));
    call(2, AT(2100, 2100), AT(2110, 2110), broadcast);
    assert_int_equal(replay(3, 1).other_unmatched, 0);
    assert_int_equal(*left, 600 + 50);
}

TEST(all_to_one_is_a_message_from_the_last_to_arrive) {
    const struct tare_operation reduce = collective(OTF2_COLLECTIVE_OP_REDUCE, 0);
    const uint64_t *root = call(0, AT(100, 100), AT(1050, 1050), reduce),
                   *measured_last = call(1, AT(1000, 400), AT(1010, 410), reduce),
                   *truly_last = call(2, AT(700, 700), AT(710, 710), reduce);
    replay(3, 1);
    assert_int_equal(*root, 700 + 50);
    assert_int_equal(*measured_last, 410);
    assert_int_equal(*truly_last, 710);
}

static void all_leave_after_the_latest_enter(struct tare_operation operation, uint32_t ranks) {
    clear_scripts(NULL);
    const uint64_t *first = call(0, AT(100, 100), AT(1020, 1020), operation),
                   *measured_last = call(1, AT(1000, 400), AT(1030, 430), operation),
                   *truly_last = call(2, AT(700, 650), AT(1040, 990), operation);
    replay(ranks, 3 / ranks);
    assert_int_equal(*first, 650 + 20);
    assert_int_equal(*measured_last, 650 + 30);
    assert_int_equal(*truly_last, 650 + 40);
}

TEST(barriers_and_all_to_all_end_after_the_latest_enter) {
    all_leave_after_the_latest_enter(collective(OTF2_COLLECTIVE_OP_BARRIER, TARE_NONE), 3);
    all_leave_after_the_latest_enter(collective(OTF2_COLLECTIVE_OP_ALLREDUCE, TARE_NONE), 3);
    all_leave_after_the_latest_enter(collective(OTF2_COLLECTIVE_OP_ALLTOALL, TARE_NONE), 3);
    all_leave_after_the_latest_enter(
        (struct tare_operation){.kind = TARE_THREAD_BARRIER, .scope = TARE_NONE, .peer = 3}, 1);
}

TEST(a_thread_starts_after_its_creation_and_is_joined_after_its_end) {
    add(0, TARE_EVENT_OPERATION, AT(500, 300), (struct tare_operation){.kind = TARE_THREAD_CREATE});
    const uint64_t *started = mark(1, TARE_EVENT_START, AT(520, 520));
    add(1, TARE_EVENT_OPERATION, AT(520, 520), (struct tare_operation){.kind = TARE_THREAD_BEGIN});
    const uint64_t *ended =
        add(1, TARE_EVENT_OPERATION, AT(2000, 1000), (struct tare_operation){.kind = TARE_THREAD_END});
    const uint64_t *joined =
        call(0, AT(600, 400), AT(2030, 1830), (struct tare_operation){.kind = TARE_THREAD_WAIT});
    replay(1, 2);
    assert_int_equal(*started, 300 + 20);
    assert_int_equal(*ended, 320 + 480);
    assert_int_equal(*joined, 800 + 30);
}

TEST(a_receive_before_its_send_is_clamped_and_the_rest_carried_forward) {
    call(0, AT(1000, 1000), AT(1010, 1010), to(1));
    const uint64_t *received = call(1, AT(200, 200), AT(900, 900), from(0)),
                   *later = mark(1, TARE_EVENT_STOP, AT(1500, 1500));
    assert_int_equal(replay(2, 1).clamps, 1);
    assert_int_equal(*received, 1001);
    assert_int_equal(*later, 1001 + 600);
}

TEST(what_has_no_partner_is_counted_and_keeps_its_local_time) {
    call(0, AT(100, 100), AT(110, 110), to(2));
    call(0, AT(200, 200), AT(210, 210), to(99));
    const uint64_t *received = call(1, AT(200, 150), AT(900, 850), from(0)),
                   *left = call(1, AT(1000, 900), AT(1100, 1000), collective(OTF2_COLLECTIVE_OP_BARRIER, 0));
    const struct tare_replay_totals totals = replay(3, 1);
    assert_int_equal(*received, 850);
    assert_int_equal(*left, 1000);
    assert_int_equal(totals.unmatched_sends, 2);
    assert_int_equal(totals.unmatched_receives, 1);
    assert_int_equal(totals.other_unmatched, 1);
}

TEST(a_cycle_is_broken_at_its_earliest_receive) {
    const uint64_t *received[3];
    for (uint32_t rank = 0; rank < 3; rank++) {
        received[rank] = call(rank, AT(100, 100), AT(200 + rank, 200 + rank), from((rank + 2) % 3));
        call(rank, AT(300, 300), AT(310, 310), to((rank + 1) % 3));
    }
    const struct tare_replay_totals totals = replay(3, 1);
    assert_int_equal(totals.unmatched_receives, 1);
    assert_int_equal(totals.messages, 2);
    assert_int_equal(*received[0], 200);
    assert_int_equal(*received[1], 301);
    assert_int_equal(*received[2], 401);
}

struct program {
    GRand *generator;
    uint32_t ranks, most_cost, messages;
    struct moment now[MOST_LOCATIONS];
    GPtrArray *order; // pairs of compensated times, the cause first
};

static uint32_t below(const struct program *program, uint32_t end) {
    return (uint32_t)g_rand_int_range(program->generator, 0, (int32_t)end);
}

static void work(struct program *program, uint32_t rank) {
    const uint64_t ticks = 1 + below(program, 500);
    program->now[rank].local += ticks;
    program->now[rank].raw += ticks + below(program, program->most_cost * (rank % 3) + 1);
}

// A call that goes on until some time after the measured moment `until`.
static const uint64_t *wait_in(struct program *program, uint32_t rank, uint64_t until,
                               struct tare_operation operation) {
    const struct moment enter = program->now[rank];
    const uint64_t ticks = MAX(until, enter.raw) - enter.raw + 1 + below(program, 60);
    program->now[rank] = AT(enter.raw + ticks, enter.local + ticks);
    return call(rank, enter, program->now[rank], operation);
}

static void must_precede(struct program *program, const uint64_t *cause_leave, const uint64_t *effect_leave) {
    g_ptr_array_add(program->order, (void *)(cause_leave - 2)); // its enter
    g_ptr_array_add(program->order, (void *)effect_leave);
}

static void add_message(struct program *program, bool synchronous) {
    const uint32_t sender = below(program, program->ranks),
                   receiver = (sender + 1 + below(program, program->ranks - 1)) % program->ranks;
    work(program, sender);
    work(program, receiver);
    const uint64_t sent_at = program->now[sender].raw, posted_at = program->now[receiver].raw;
    const uint64_t *sent = wait_in(program, sender, synchronous ? posted_at : 0,
                                   synchronous ? synchronously_to(receiver) : to(receiver)),
                   *received = wait_in(program, receiver, sent_at, from(sender));
    must_precede(program, sent, received);
    program->messages++;
}

static void add_collective(struct program *program, uint8_t which) {
    const uint32_t root = below(program, program->ranks);
    const bool from_root = which == OTF2_COLLECTIVE_OP_BCAST, to_root = which == OTF2_COLLECTIVE_OP_REDUCE;
    uint64_t latest = 0;
    const uint64_t *leaves[MOST_LOCATIONS];
    for (uint32_t rank = 0; rank < program->ranks; rank++) {
        work(program, rank);
        latest = from_root && rank != root ? latest : MAX(latest, program->now[rank].raw);
    }
    for (uint32_t rank = 0; rank < program->ranks; rank++)
        leaves[rank] = wait_in(program, rank, to_root && rank != root ? 0 : latest,
                               collective(which, from_root || to_root ? root : TARE_NONE));
    for (uint32_t cause = 0; cause < program->ranks; cause++)
        for (uint32_t effect = 0; effect < program->ranks; effect++)
            if ((!from_root || cause == root) && (!to_root || effect == root))
                must_precede(program, leaves[cause], leaves[effect]);
}

static void replay_random_program(uint32_t seed, uint32_t most_cost) {
    static const uint8_t collectives[] = {OTF2_COLLECTIVE_OP_BARRIER, OTF2_COLLECTIVE_OP_ALLREDUCE,
                                          OTF2_COLLECTIVE_OP_BCAST, OTF2_COLLECTIVE_OP_REDUCE};
    g_autoptr(GRand) generator = g_rand_new_with_seed(seed);
    g_autoptr(GPtrArray) order = g_ptr_array_new();
    struct program program = {generator, 2 + seed % (MOST_LOCATIONS - 1), most_cost, .order = order};
    clear_scripts(NULL);
    for (int step = 0; step < 200; step++) {
        const uint32_t choice = below(&program, 30);
        if (choice < G_N_ELEMENTS(collectives))
            add_collective(&program, collectives[choice]);
        else
            add_message(&program, choice % 4 == 0);
    }
    const struct tare_replay_totals totals = replay(program.ranks, 1);
    assert_int_equal(totals.messages, program.messages);
    assert_int_equal(totals.unmatched_receives + totals.unmatched_sends + totals.other_unmatched, 0);
    for (uint32_t i = 0; i < order->len; i += 2)
        assert_true(*(const uint64_t *)order->pdata[i] < *(const uint64_t *)order->pdata[i + 1]);
}

TEST(random_programs_keep_order_and_causality) {
    for (uint32_t seed = 0; seed < 300; seed++)
        replay_random_program(seed, 1u << seed % 14);
}

TEST(random_programs_without_probe_cost_keep_their_times) {
    for (uint32_t seed = 0; seed < 100; seed++) {
        replay_random_program(seed, 0);
        for (const struct script *script = scripts; script < scripts + MOST_LOCATIONS; script++)
            for (uint32_t i = 0; i < script->count; i++)
                assert_int_equal(script->results[i], script->events[i].raw_time);
    }
}

int main(void) {
    alarm(120); // a replay that hangs must fail
#define X(name) cmocka_unit_test_setup(name, clear_scripts)
    const struct CMUnitTest tests[] = {
        X(a_wait_shrinks_with_the_senders_probes),
        X(a_wait_grows_with_the_receivers_probes),
        X(a_message_that_was_there_only_takes_its_copy_time),
        X(a_wait_vanishes_and_leaves_the_copy_time),
        X(a_wait_appears_with_the_transfer_time_of_like_messages),
        X(delay_is_taken_out_along_a_chain_of_ranks),
        X(both_ends_of_a_synchronous_send_leave_after_the_later_enter),
        X(one_to_all_is_a_message_from_the_root),
        X(a_broadcast_that_overtakes_a_slow_send_keeps_its_root),
        X(all_to_one_is_a_message_from_the_last_to_arrive),
        X(barriers_and_all_to_all_end_after_the_latest_enter),
        X(a_thread_starts_after_its_creation_and_is_joined_after_its_end),
        X(a_receive_before_its_send_is_clamped_and_the_rest_carried_forward),
        X(what_has_no_partner_is_counted_and_keeps_its_local_time),
        X(a_cycle_is_broken_at_its_earliest_receive),
        X(random_programs_keep_order_and_causality),
        X(random_programs_without_probe_cost_keep_their_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
