// Reads a process's running totals (spool/accounts.h) into its line of the profile.
#ifndef TARE_TRACE_SPOOL_ACCOUNTS_H
#define TARE_TRACE_SPOOL_ACCOUNTS_H

#include "trace/spool/spool.h"

// Adds "heap", "allocations" and "files", as far as they were recorded (docs/memory-and-files.md).
void tare_spool_add_accounts(const struct tare_spool *spool, json_t *line);

#endif
