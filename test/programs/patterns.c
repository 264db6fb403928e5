// One way of waiting in each function, on two ranks. Rank 0 waits, and rank 1 is late by DELAY or twice that.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, disable_tail_calls))
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { DELAY = 100000 };
static int me, word, done;
static char large[1 << 20];
static MPI_Request requests[2];

APART static void delay(void) {
    usleep(DELAY);
}

APART static void compute(long microseconds) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < microseconds);
}

// True on rank 0, which has then posted the receive.
static int expect_late_message(void) {
    done = 0;
    if (me == 0)
        return MPI_Irecv(&word, 1, MPI_INT, 1, 0, WORLD, requests) == MPI_SUCCESS;
    delay();
    MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
    return 0;
}

APART static void test_once(void) {
    MPI_Test(requests, &done, IGNORE);
}

APART static void tight(void) {
    if (expect_late_message())
        while (!done)
            MPI_Test(requests, &done, IGNORE);
}

APART static void wrapped(void) {
    if (expect_late_message())
        while (!done)
            test_once();
}

APART static void napping(void) {
    if (expect_late_message())
        for (test_once(); !done; test_once())
            usleep(2000);
}

APART static void inspecting(void) {
    if (!expect_late_message())
        return;
    while (!done)
        MPI_Request_get_status(requests[0], &done, IGNORE);
    MPI_Wait(requests, IGNORE);
}

APART static void probing(void) {
    if (me) {
        expect_late_message();
        return;
    }
    while (MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &done, IGNORE) == MPI_SUCCESS && !done)
        usleep(50);
    MPI_Recv(&word, 1, MPI_INT, 1, 0, WORLD, IGNORE);
}

APART static void giving_up(void) {
    if (!expect_late_message())
        return;
    for (const double end = MPI_Wtime() + DELAY * 0.5e-6; MPI_Wtime() < end;)
        MPI_Testany(1, requests, &(int){0}, &done, IGNORE);
    MPI_Wait(requests, IGNORE);
}

APART static void working(void) {
    if (expect_late_message())
        for (test_once(); !done; test_once())
            compute(50);
}

APART static void in_vain(void) {
    if (me)
        delay();
    for (const double end = MPI_Wtime() + DELAY * 1e-6; !me && MPI_Wtime() < end;)
        MPI_Iprobe(1, 0, WORLD, &done, IGNORE);
}

APART static void polled_send(void) {
    if (me) {
        delay();
        MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, IGNORE);
        return;
    }
    MPI_Issend(&word, 1, MPI_INT, 1, 0, WORLD, requests);
    for (done = 0; !done;)
        test_once();
}

// The second receive is completed first, and gets the late message.
APART static void overtaking(void) {
    if (me) {
        MPI_Send(&word, 1, MPI_INT, 0, 0, WORLD);
        expect_late_message();
        return;
    }
    MPI_Irecv(&done, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, requests + 1);
    expect_late_message();
    MPI_Wait(requests, IGNORE);
    MPI_Wait(requests + 1, IGNORE);
}

// Another receive comes between the posting and the completion.
static void receive_large(int is_posted_early) {
    if (me && is_posted_early)
        MPI_Irecv(large, sizeof large, MPI_CHAR, 0, 1, WORLD, requests);
    MPI_Barrier(WORLD);
    if (me == 0) {
        usleep(DELAY / 5);
        MPI_Send(large, sizeof large, MPI_CHAR, 1, 1, WORLD);
        MPI_Send(&word, 1, MPI_INT, 1, 2, WORLD);
        return;
    }
    usleep(DELAY / 5 + DELAY);
    if (!is_posted_early)
        MPI_Irecv(large, sizeof large, MPI_CHAR, 0, 1, WORLD, requests);
    MPI_Irecv(&word, 1, MPI_INT, 0, 2, WORLD, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

APART static void posted_early(void) {
    receive_large(1);
}

APART static void posted_late(void) {
    receive_large(0);
}

APART static void add(void *from, void *to, int *count, MPI_Datatype *type) {
    compute(*count);
}

APART static void own_operator(void) {
    MPI_Op own;
    MPI_Op_create(add, 1, &own);
    if (me)
        delay();
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, own, WORLD);
    if (me)
        delay();
    MPI_Iallreduce(MPI_IN_PLACE, &word, 1, MPI_INT, own, WORLD, requests);
    MPI_Wait(requests, IGNORE);
    MPI_Op_free(&own);
}

APART static int clean_up(MPI_Comm freed, int key, void *value, void *state) {
    delay();
    return MPI_SUCCESS;
}

// Both work in a callback, which is no waiting.
APART static void own_destructor(void) {
    MPI_Comm copy;
    int key;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
    MPI_Comm_set_attr(copy, key, NULL);
    MPI_Comm_free(&copy);
}

APART static void sum(void) {
    MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, WORLD); // in the wrapper
}

APART static void two_lines(void) {
    if (me)
        delay();
    sum();
    if (me)
        delay();
    MPI_Barrier(WORLD); // first line
    if (me)
        delay(), delay();
    MPI_Barrier(WORLD); // second line
}

APART static void other_caller(void) {
    if (me)
        delay(), delay();
    sum();
}

APART static void in_turn(void) {
    for (int turn = 0; turn < 2; turn++) {
        if (me == turn)
            delay();
        MPI_Barrier(WORLD);
    }
}

int main(int count, char **words) {
#define WAY(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {WAY(tight),        WAY(wrapped),     WAY(napping),      WAY(inspecting),     WAY(probing),
                WAY(giving_up),    WAY(working),     WAY(in_vain),      WAY(polled_send),    WAY(overtaking),
                WAY(posted_early), WAY(posted_late), WAY(own_operator), WAY(own_destructor), WAY(two_lines),
                WAY(other_caller), WAY(in_turn)};
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &me);
    for (char **name = words + 1; *name; name++) {
        MPI_Barrier(WORLD);
        for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
            if (strcmp(*name, ways[i].name) == 0)
                ways[i].run();
    }
    return MPI_Finalize();
}
