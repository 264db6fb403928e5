// Keeps running totals by call path (spool/accounts.h). Any thread may update any account.
#pragma once

#include "spool/accounts.h"

#include <stdbool.h>
#include <sys/single_threaded.h>

struct tare_subject {
    enum tare_account_kind kind;
    const char *function, *file, *variable; // may be NULL
    uint32_t line;
};

typedef struct tare_subject tare_describer(const void *thing);

// Call from a constructor, before any account is used.
void tare_accounts_prepare(void);

// The account of the thing with this key under the calling thread's call path, or NULL. The describer is only
// called for a new one, under the lock. Keeps errno.
struct tare_account *tare_account_of(uint64_t key, tare_describer *describe, const void *thing);

// By number, from 1.
extern struct tare_account *tare_accounts[TARE_MOST_ACCOUNTS];

// Returns the sum.
static inline uint64_t tare_add_to(uint64_t *total, uint64_t amount) {
    return __libc_single_threaded ? *total += amount : __atomic_add_fetch(total, amount, __ATOMIC_RELAXED);
}
