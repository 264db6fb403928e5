// Reads how a process ended, and its running totals (spool/accounts.h, spool/streams.h).
#ifndef TARE_TRACE_SPOOL_ACCOUNTS_H
#define TARE_TRACE_SPOOL_ACCOUNTS_H

#include "trace/profile/profile.h"
#include "trace/spool/spool.h"

struct tare_process_profile *tare_describe_process(const struct tare_spool *spool);

#endif
