// A random program for each seed from the first argument up to the second. Each message holds its sender and
// its serial number there. Each rank writes those to the file got-RANK, in the order in which it completes
// them.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 12, MOST = 600, TAGS = 2, UNUSED_TAG = 99, LARGE = 3000 };
enum pattern { EXACT, ANY_TAG, ANY_SOURCE, ANYTHING };

struct message {
    int from, to, tag, communicator;
};

static MPI_Comm communicators[2]; // the second has the ranks in reverse
static int me, size, serial, out[MOST][LARGE], in[MOST][LARGE];
static unsigned shared_state, own_state;
static FILE *got;

static int shared(int end) {
    return rand_r(&shared_state) % end;
}

static int own(int end) {
    return rand_r(&own_state) % end;
}

static int rank_in(int communicator, int rank) {
    return communicator ? size - 1 - rank : rank;
}

static void note(int slot) {
    fprintf(got, "%d %d\n", in[slot][0], in[slot][1]);
}

static void send(const struct message *message, int slot, MPI_Request *request) {
    const int to = rank_in(message->communicator, message->to),
              length = own(4) ? 2 + serial % 61 : LARGE - serial % 997;
    MPI_Comm communicator = communicators[message->communicator];
    out[slot][0] = me;
    out[slot][1] = serial++;
    if (own(8) == 0) // this fails, and sends nothing
        MPI_Isend(out[slot], -1, MPI_INT, to, message->tag, communicator, request);
    if (own(8) == 0)
        MPI_Send(out[slot], 1, MPI_DATATYPE_NULL, to, message->tag, communicator);
    (own(3) ? MPI_Isend : MPI_Issend)(out[slot], length, MPI_INT, to, message->tag, communicator, request);
}

static void receive(const struct message *message, enum pattern pattern, int slot, MPI_Request *request) {
    const int from = pattern >= ANY_SOURCE ? MPI_ANY_SOURCE : rank_in(message->communicator, message->from);
    const int tag = pattern == ANY_TAG || pattern == ANYTHING ? MPI_ANY_TAG : message->tag;
    MPI_Comm communicator = communicators[message->communicator];
    MPI_Message matched;
    *request = MPI_REQUEST_NULL;
    switch (own(12)) {
    case 0:
        MPI_Probe(from, tag, communicator, MPI_STATUS_IGNORE);
        // fall through
    case 1:
        MPI_Recv(in[slot], LARGE, MPI_INT, from, tag, communicator, MPI_STATUS_IGNORE);
        note(slot);
        break;
    case 2:
        MPI_Mprobe(from, tag, communicator, &matched, MPI_STATUS_IGNORE);
        MPI_Imrecv(in[slot], LARGE, MPI_INT, &matched, request);
        break;
    case 3:
        MPI_Recv_init(in[slot], LARGE, MPI_INT, from, tag, communicator, request);
        MPI_Start(request);
        break;
    default:
        MPI_Irecv(in[slot], LARGE, MPI_INT, from, tag, communicator, request);
    }
}

static void finish(MPI_Request *requests, int slot) {
    note(slot);
    if (requests[slot] != MPI_REQUEST_NULL) // it is persistent
        MPI_Request_free(&requests[slot]);
}

static void complete(MPI_Request *requests, int count) {
    for (int step = 0; step < 2 * count; step++) {
        int slot = own(count), done = 0, slots[MOST];
        if (requests[slot] == MPI_REQUEST_NULL)
            continue;
        const int way = own(8);
        if (way == 0) {
            MPI_Waitany(count, requests, &slot, MPI_STATUS_IGNORE);
        } else if (way == 1) {
            while (!done)
                MPI_Test(&requests[slot], &done, MPI_STATUS_IGNORE);
        } else if (way == 2 && count < 20) {
            MPI_Waitsome(count, requests, &done, slots, MPI_STATUSES_IGNORE);
            for (int i = 0; i < done - 1; i++)
                finish(requests, slots[i]);
            slot = slots[done - 1];
        } else {
            MPI_Wait(&requests[slot], MPI_STATUS_IGNORE);
        }
        finish(requests, slot);
    }
    int is_open[MOST];
    for (int slot = 0; slot < count; slot++)
        is_open[slot] = requests[slot] != MPI_REQUEST_NULL;
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int slot = 0; slot < count; slot++)
        if (is_open[slot])
            finish(requests, slot);
}

// Patterns only ever get wider, in one direction, so that no receive takes what a later one needs.
static void run_round(void) {
    struct message messages[MOST];
    MPI_Request sends[MOST], receives[MOST], cancelled;
    const int count = 1 + shared(shared(6) ? 40 : MOST);
    int send_count = 0, receive_count = 0;
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, UNUSED_TAG, communicators[0], &cancelled);
    for (int i = 0; i < count; i++) {
        messages[i] = (struct message){shared(size), shared(size), shared(TAGS), shared(2)};
        if (messages[i].from == me) {
            send(&messages[i], send_count, &sends[send_count]);
            send_count++;
        }
    }
    const enum pattern wider = own(2) ? ANY_TAG : ANY_SOURCE;
    const int first_wider = own(count), first_widest = first_wider + own(count);
    for (int i = 0; i < count; i++) {
        if (messages[i].to != me)
            continue;
        const enum pattern wide = i < first_widest ? wider : ANYTHING;
        receive(&messages[i], i < first_wider ? EXACT : wide, receive_count, &receives[receive_count]);
        receive_count++;
    }
    MPI_Cancel(&cancelled);
    complete(receives, receive_count);
    MPI_Wait(&cancelled, MPI_STATUS_IGNORE);
    MPI_Waitall(send_count, sends, MPI_STATUSES_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int count, char **words) {
    char name[32];
    MPI_Init(&count, &words);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    snprintf(name, sizeof name, "got-%d", me);
    got = fopen(name, "w");
    for (int seed = atoi(words[1]); seed < atoi(words[2]); seed++) {
        shared_state = (unsigned)seed;
        own_state = (unsigned)(1000 * seed + me);
        communicators[0] = MPI_COMM_WORLD;
        MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &communicators[1]);
        for (int round = 0; round < ROUNDS; round++)
            run_round();
        MPI_Comm_free(&communicators[1]);
    }
    fclose(got);
    return MPI_Finalize();
}
