// What a spool says of its run, and where the program came from: its compilers and its source revision
// (docs/comparing.md).
#ifndef TARE_TRACE_SPOOL_ORIGIN_H
#define TARE_TRACE_SPOOL_ORIGIN_H

#include "trace/profile/profile.h"
#include "trace/spool/spool.h"

// `first` is the spool of rank 0.
struct tare_run_profile *tare_describe_run(const struct tare_spool *first,
                                           const struct tare_definitions *definitions, bool complete);

#endif
