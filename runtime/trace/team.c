#include "trace/team.h"

const struct tare_team tare_alone = {.size = 1};

// In a binomial tree a worker's children are at each power of two below its lowest bit.
static uint32_t reach(const struct tare_team *team) {
    return team->rank ? team->rank & -team->rank : 1u << 30;
}

GBytes *tare_team_merge(const struct tare_team *team, GBytes *(*pack)(void *state),
                        void (*add)(void *state, GBytes *other), void *state) {
    for (uint32_t step = 1; step < reach(team) && team->rank + step < team->size; step *= 2) {
        g_autoptr(GBytes) other = team->receive(team->rank + step, TARE_TAG_COLLECTIVE);
        add(state, other);
    }
    GBytes *all = pack(state);
    if (team->rank) {
        team->send(team->rank - reach(team), TARE_TAG_COLLECTIVE, all);
        all = team->receive(team->rank - reach(team), TARE_TAG_COLLECTIVE);
    }
    for (uint32_t step = reach(team) / 2; step; step /= 2)
        if (team->rank + step < team->size)
            team->send(team->rank + step, TARE_TAG_COLLECTIVE, g_bytes_ref(all));
    return all;
}

static GBytes *pack_error(void *state) {
    const GError *error = *(GError **)state;
    return error ? g_bytes_new(error->message, strlen(error->message) + 1) : g_bytes_new(NULL, 0);
}

static void add_error(void *error, GBytes *other) {
    if (g_bytes_get_size(other))
        tare_set_error(error, "%s", (const char *)g_bytes_get_data(other, NULL));
}

bool tare_team_agree(const struct tare_team *team, GError **error) {
    g_autoptr(GBytes) first = tare_team_merge(team, pack_error, add_error, error);
    g_clear_error(error);
    add_error(error, first);
    return !*error;
}
