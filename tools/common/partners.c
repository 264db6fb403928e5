#include "common/partners.h"

// One rank's or thread's way through a series. The members of a collective come one after the other.
struct member {
    uint32_t who; // TARE_NONE before the first
    uint64_t begun, ended;
};

struct series {
    struct tare_channel channel;
    uint32_t missing; // members that have not been seen
    uint64_t first, end, length, first_message;
    struct member members[2]; // the second receives, joins or awaits
};

static bool is_taker(uint8_t kind) {
    return kind == TARE_RECV || kind == TARE_IRECV || kind == TARE_PROBE || kind == TARE_THREAD_BEGIN ||
           kind == TARE_THREAD_WAIT || kind == TARE_AWAIT;
}

static uint32_t count_members(const struct partners *partners, struct tare_channel channel,
                              uint32_t barrier_size) {
    const struct tare_scope *scope = tare_scope_members(partners->definitions, channel.scope);
    if (channel.family == TARE_COLLECTIVES)
        return (uint32_t)SUM(i, scope->size, selects_rank(partners->selection, scope->members[i]));
    if (channel.family == TARE_TEAMS)
        return scope ? scope->size : 0;
    return channel.family == TARE_BARRIERS ? barrier_size : 2;
}

static struct series *series_of(struct partners *partners, struct tare_channel channel,
                                uint32_t barrier_size) {
    if (channel.family == TARE_LOCKS) // its records carry their place in the series
        channel.id >>= 32;
    struct series *series = g_hash_table_lookup(partners->series, &channel);
    if (!series) {
        series = NEW(struct series, channel, count_members(partners, channel, barrier_size),
                     .end = UINT64_MAX, .members = {{.who = TARE_NONE}, {.who = TARE_NONE}});
        g_hash_table_add(partners->series, series);
    }
    return series;
}

// Only the first pass, which has no `first_message` yet, narrows the series.
static void change_member(struct series *series, struct member *member, uint32_t who) {
    if (member->who != TARE_NONE && !series->first_message) {
        series->missing -= series->missing > 0;
        series->end = MIN(series->end, member->ended);
        series->length = MAX(series->length, member->begun);
    }
    *member = (struct member){.who = who};
}

static struct member *member_of(const struct partners *partners, struct series *series, uint8_t kind) {
    const bool is_thread = series->channel.family == TARE_TEAMS || series->channel.family == TARE_BARRIERS;
    const uint32_t who = is_thread ? partners->location->thread : partners->location->rank;
    struct member *member = &series->members[is_taker(kind)];
    if (member->who != who)
        change_member(series, member, who);
    return member;
}

static void claim(void *partners, struct tare_receive *receive) {
    receive->posted = member_of(partners, series_of(partners, receive->channel, 0), TARE_IRECV)->begun++;
}

void begin_location(struct partners *partners, struct tare_archive *archive, uint32_t location) {
    const struct tare_definitions *definitions = partners->definitions;
    partners->series = partners->series ?: g_hash_table_new(tare_hash_channel, tare_is_same_channel);
    partners->location = tare_archive_location(archive, location);
    partners->input =
        (struct tare_lookahead){.stream = tare_archive_stream(archive, location), definitions->counters->len};
    partners->receives =
        (struct tare_receives){definitions, partners->location->rank, .open_locations = 2, claim, partners};
}

// A receive that has claimed a message and is still pending ends after the cut, and its series before it.
static void end_before(void *key, G_GNUC_UNUSED void *value, void *partners) {
    const struct tare_receive *receive = key;
    struct series *series = receive->is_claimed ? series_of(partners, receive->channel, 0) : NULL;
    if (series)
        series->end = MIN(series->end, receive->posted);
}

void end_location(struct partners *partners) {
    if (partners->receives.overtaken)
        g_hash_table_foreach(partners->receives.overtaken, end_before, partners);
    tare_receives_clear(&partners->receives);
    tare_lookahead_close(&partners->input);
}

// NULL if the operation is in no series.
static struct series *find_place(struct partners *partners, const struct tare_operation *operation,
                                 uint64_t *place) {
    const uint8_t kind = operation->kind;
    const struct tare_channel channel =
        tare_channel_of(partners->definitions, partners->location->rank, operation);
    struct tare_receive receive = {operation->id, 0, channel, false};
    if ((kind >= TARE_IRECV_REQUEST && kind <= TARE_CANCELLED) || kind == TARE_PROBE)
        tare_match_receive(&partners->receives, &partners->input, kind, &receive);
    const struct tare_scope *scope = tare_scope_members(partners->definitions, operation->scope);
    const bool is_alone =
        channel.family == TARE_COLLECTIVES && (!scope || scope->kind != TARE_SCOPE_COMMUNICATOR);
    if (channel.family == TARE_UNPAIRED || is_alone || kind == TARE_IRECV_REQUEST || channel.id == UINT64_MAX)
        return NULL;
    struct series *series = series_of(partners, channel, operation->peer);
    struct member *member = member_of(partners, series, kind);
    *place = receive.is_claimed ? receive.posted : member->begun;
    member->begun += !receive.is_claimed && kind != TARE_PROBE && kind != TARE_TEAM_END;
    member->ended += kind != TARE_PROBE && kind != TARE_TEAM_BEGIN;
    if (channel.family == TARE_LOCKS)
        *place = operation->tag;
    return series;
}

void count_operation(struct partners *partners, const struct tare_operation *operation, bool is_before_cut) {
    uint64_t place;
    struct series *series = find_place(partners, operation, &place);
    if (series && is_before_cut && operation->kind != TARE_PROBE && operation->kind != TARE_TEAM_END)
        series->first = MAX(series->first, place + 1);
}

void settle_partners(struct partners *partners, bool has_end) {
    uint64_t messages = 1;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, partners->series);
    for (struct series *series; g_hash_table_iter_next(&entries, (void **)&series, NULL);) {
        change_member(series, &series->members[0], TARE_NONE);
        change_member(series, &series->members[1], TARE_NONE);
        if (!has_end || series->channel.family == TARE_LOCKS)
            series->end = UINT64_MAX;
        else if (series->missing)
            series->end = 0;
        series->first_message = messages;
        messages += series->length;
    }
}

bool has_partners(struct partners *partners, struct tare_operation *operation, uint64_t *message) {
    uint64_t place;
    const struct series *series = find_place(partners, operation, &place);
    // A collective goes on among the ranks that remain.
    const uint32_t peer = tare_rank_of_peer(partners->definitions, partners->location->rank, operation);
    if (peer != TARE_NONE && !tare_is_collective(operation->kind) && !selects_rank(partners->selection, peer))
        return false;
    // Nobody need ever wait for a thread or a signal.
    if (!series || operation->kind == TARE_TEAM_END ||
        (series->channel.family >= TARE_THREAD_STARTS && !is_taker(operation->kind)))
        return true;
    if (series->channel.family == TARE_LOCKS && series->first)
        operation->tag -= (uint32_t)series->first - 1;
    if (series->channel.family == TARE_MESSAGES && operation->kind != TARE_PROBE)
        *message = series->first_message + place;
    return place >= series->first && place < series->end;
}
