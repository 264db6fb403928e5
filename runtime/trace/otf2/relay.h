// Encoding events in libotf2 is half of a long finish, so it gets a thread that does nothing else. The caller
// sends it events, and writes to the files what comes back.
#ifndef TARE_TRACE_OTF2_RELAY_H
#define TARE_TRACE_OTF2_RELAY_H

#include "trace/otf2/writer.h"

// NULL if there is no second core. The other functions then do the work at once.
struct tare_relay *tare_relay_new(struct tare_writer *writer);
void tare_relay_free(struct tare_relay *relay);

// As tare_location_write and tare_location_write_steps.
void tare_relay_event(struct tare_relay *relay, struct tare_location_writer *location,
                      const struct tare_event *event);
void tare_relay_steps(struct tare_relay *relay, struct tare_location_writer *location,
                      const struct tare_step *steps, uint32_t count);
// Waits until all is written. Any other use of the writer needs this first.
void tare_relay_drain(struct tare_relay *relay);

#endif
