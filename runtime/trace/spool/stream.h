// The events of one thread of a spool: those that were traced, and those that the program folded itself.
#ifndef TARE_TRACE_SPOOL_STREAM_H
#define TARE_TRACE_SPOOL_STREAM_H

#include "trace/profile/builder.h"
#include "trace/spool/spool.h"
#include "trace/stream.h"

// Times are on rank 0's clock, compensated for this thread's own probes, and shifted if the spool has shifts.
// At its end the stream leaves in `builder`, unless that is NULL, what compensation did and, if the thread
// died, where it was.
struct tare_stream *tare_spool_stream(struct tare_spool *spool, uint32_t thread,
                                      struct tare_builder *builder);

// Adds the part that was recorded as a profile, if there is one.
void tare_spool_add_folded(struct tare_spool *spool, uint32_t thread, struct tare_builder *builder);

#endif
