// Prints the messages of an archive as the replay pairs them: "send RANK TIME" for each send, and
// "receive RANK SENDER TIME" with the time of the send, both in each rank's order.
#include "trace/otf2/reader.h"

#include <inttypes.h>

struct place {
    struct tare_archive *archive;
    uint32_t index;
    uint64_t entered;
};

static struct tare_stream *open_place(struct tare_replay_location *location) {
    const struct place *place = location->data;
    return tare_archive_stream(place->archive, place->index);
}

static void take_event(struct tare_replay_location *location, const struct tare_event *event) {
    struct place *place = location->data;
    if (event->kind == TARE_EVENT_ENTER)
        place->entered = event->raw_time;
    if (event->kind == TARE_EVENT_OPERATION && event->operation.kind <= TARE_ISEND)
        printf("send %u %" PRIu64 " %" PRIu64 "\n", location->rank, place->entered, event->operation.bytes);
}

static uint64_t take_sync(struct tare_replay_location *location, const struct tare_sync *sync) {
    for (const struct tare_dependency *one = sync->dependencies; one < sync->dependencies + sync->count;
         one++)
        if (one->operation.kind == TARE_RECV || one->operation.kind == TARE_IRECV)
            printf("receive %u %u %" PRIu64 " %" PRIu64 "\n", location->rank, one->partner.rank,
                   one->partner.raw, one->operation.bytes);
    return sync->raw;
}

int main(int count, char **words) {
    static const struct tare_replay_client client = {
        .open = open_place, .event = take_event, .sync = take_sync};
    __attribute__((cleanup(tare_archive_close))) struct tare_archive archive;
    if (!tare_archive_open(&archive, words[count - 1], NULL, NULL, NULL))
        return 1;
    g_autofree struct place *places = g_new(struct place, archive.locations->len);
    for (uint32_t i = 0; i < archive.locations->len; i++)
        places[i] = (struct place){&archive, i, 0};
    tare_replay_archive(&archive, TARE_ALONE, &client, places, sizeof *places);
    return 0;
}
