// When a thread traces its communication. It has a budget of records. Past that it traces only in windows,
// and between them it sums the calls up (sums.h). Each thread decides alone. Windows start at round times of
// a clock that the job shares, so those of partners overlap.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A call path that is new in a gap is traced this often all the same, so that rare calls keep their waits.
enum { TARE_RARE_CALLS = 32 };

struct tare_windows {
    int64_t credit; // records until the thread asks again; negative in a gap
    uint64_t next;  // when the gap ends; 0 outside one
    int64_t balance;
    uint64_t paid_until, start, records, earlier_records;
    uint32_t halvings; // of the budget
};

struct tare_thread;
bool tare_is_in_gap(struct tare_thread *thread, uint64_t now);
