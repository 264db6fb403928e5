// For each channel, the serial numbers that all of its parties so far have in their traces.
#pragma once

#include "trace/replay/matching.h"

struct tare_serials {
    struct tare_channel channel;
    uint32_t parties;
    GArray *ranges;
};

// A set of these, by channel.
GHashTable *tare_serials_new(void);
// For the table of one party, in any order.
void tare_note_serial(GHashTable *table, struct tare_channel channel, uint64_t serial);
void tare_pack_serials(GByteArray *bytes, struct tare_serials *serials);
// Keeps only what the packed parties have too.
void tare_add_parties(GHashTable *table, const void *bytes, size_t size);
bool tare_all_have_serial(GHashTable *table, struct tare_channel channel, uint32_t parties, uint64_t serial);
