// The processes that share a finish or an analysis: the ranks of an MPI job, or one process alone.
#pragma once

#include "trace/definitions.h"

enum tare_team_tag { TARE_TAG_COLLECTIVE, TARE_TAG_REPLAY, TARE_TAG_SURVEY };

// The functions are only called if there are several workers.
struct tare_team {
    uint32_t rank, size;
    // Never waits for the receiver. Takes the bytes.
    void (*send)(uint32_t to, enum tare_team_tag tag, GBytes *bytes);
    // From TARE_NONE means from anyone, and gives NULL at once if nothing has come.
    GBytes *(*receive)(uint32_t from, enum tare_team_tag tag);
};

extern const struct tare_team tare_alone;
#define TARE_ALONE (&tare_alone)

// Each worker adds what some others have packed to its own state, and all get what worker 0 packs in the end.
// It takes time in the logarithm of the team's size.
GBytes *tare_team_merge(const struct tare_team *team, GBytes *(*pack)(void *state),
                        void (*add)(void *state, GBytes *other), void *state);

// Whether all workers succeeded. If not, all get the error of the first that failed.
bool tare_team_agree(const struct tare_team *team, GError **error);
