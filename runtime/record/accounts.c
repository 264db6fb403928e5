#include "record/accounts.h"
#include "record/adapter.h"
#include "record/early.h"
#include "record/map.h"
#include "record/run.h"
#include "record/system.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

// Past this many accounts, new call paths share one for each thing.
enum { MOST_WITH_PATHS = TARE_MOST_ACCOUNTS / 4, LONGEST_TEXT = PATH_MAX };

struct tare_account *tare_accounts[TARE_MOST_ACCOUNTS];

static struct {
    struct tare_map by_key;
    _Atomic uint32_t count;
    uint32_t blocks;
    char *next, *end;
    _Atomic bool failed;
} book;

struct path {
    const uint32_t *regions;
    uint32_t depth;
    bool is_cut;
};

static struct tare_account *make_room(size_t size) {
    if (!book.failed && (size_t)(book.end - book.next) < size) {
        book.next =
            tare_map_totals("accounts", (uint64_t)book.blocks++ * TARE_ACCOUNTS_BLOCK, TARE_ACCOUNTS_BLOCK);
        book.failed = !book.next;
        if (book.failed)
            tare_report_loss(TARE_LOST_ACCOUNTS, 0);
        else
            book.end = book.next + TARE_ACCOUNTS_BLOCK;
    }
    return book.failed ? NULL : (struct tare_account *)book.next;
}

static struct tare_account *open_account(uint64_t key, struct path path, struct tare_subject subject) {
    const char *const texts[] = {subject.function, subject.file, subject.variable};
    size_t lengths[3], size = sizeof(struct tare_account);
    for (int i = 0; i < 3; i++)
        size += (lengths[i] = texts[i] ? strnlen(texts[i], LONGEST_TEXT) : 0) + 1;
    size = (size + 7) / 8 * 8;
    struct tare_account *account = make_room(size);
    if (!account)
        return NULL;
    *account = (struct tare_account){.number = ++book.count,
                                     .kind = subject.kind,
                                     .line = subject.line,
                                     .depth = path.depth,
                                     .is_cut = path.is_cut};
    memcpy(account->regions, path.regions, path.depth * sizeof *path.regions);
    for (size_t i = 0, at = 0; i < 3; at += lengths[i++] + 1)
        if (texts[i])
            memcpy(account->text + at, texts[i], lengths[i]);
    __atomic_store_n(&account->size, (uint32_t)size, __ATOMIC_RELEASE);
    book.next += size;
    tare_accounts[account->number] = account;
    tare_map_put(&book.by_key, key, (uintptr_t)account);
    return account;
}

static struct tare_account *obtain(uint64_t key, struct path path, uint32_t limit, tare_describer *describe,
                                   const void *thing) {
    key += path.is_cut;
    for (uint64_t i = 0; i < path.depth; i++) { // a sum, so that no step waits for another
        const uint64_t mixed = ((i + 1) << 32 | path.regions[i]) * 0x9e3779b97f4a7c15u;
        key += (mixed ^ mixed >> 29) * 0xc2b2ae3d27d4eb4fu;
    }
    key += !key;
    struct tare_account *account = (void *)tare_map_get(&book.by_key, key);
    if (account || book.count >= limit || book.failed)
        return account;
    const int saved_errno = errno;
    sigset_t signals;
    tare_lock(&signals);
    if (!(account = (void *)tare_map_get(&book.by_key, key)) && book.count < limit)
        account = open_account(key, path, describe(thing));
    tare_unlock(&signals);
    errno = saved_errno;
    return account;
}

struct tare_account *tare_account_of(uint64_t key, tare_describer *describe, const void *thing) {
    uint32_t regions[TARE_MAX_PATH], *const end = regions + tare_open_regions(regions, TARE_MAX_PATH);
    // From the innermost outwards, without direct recursion.
    uint32_t *first = end, *next = end;
    for (; next > regions && (end - first < TARE_ACCOUNT_DEPTH || next[-1] == *first); next--)
        if (first == end || next[-1] != *first)
            *--first = next[-1];
    struct tare_account *account = obtain(key, (struct path){first, (uint32_t)(end - first), next > regions},
                                          MOST_WITH_PATHS, describe, thing);
    if (!account)
        account = obtain(key, (struct path){&(uint32_t){TARE_UNKNOWN_CALLERS}, 1, false},
                         TARE_MOST_ACCOUNTS - 1, describe, thing);
    if (!account)
        tare_count_incident(TARE_LOST_ACCOUNTS, 1);
    return account;
}

// Accounts are opened while stdio holds its locks, and fork takes stdio's list after Tare's lock. Taking the
// list before either keeps one order.
void _IO_list_lock(void), _IO_list_unlock(void), _IO_list_resetlock(void);

// The parent's blocks stay mapped, since a signal handler that forked may return into an update.
static void restart_in_child(void) {
    memset(&book, 0, sizeof book);
}

void tare_accounts_prepare(void) {
    static bool prepared;
    if (prepared)
        return;
    pthread_atfork(_IO_list_lock, _IO_list_unlock, _IO_list_resetlock);
    tare_when_forked(restart_in_child);
    prepared = true;
}
