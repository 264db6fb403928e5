// The communicators, teams, windows and files in a process's definitions.
#ifndef TARE_TRACE_SPOOL_SCOPES_H
#define TARE_TRACE_SPOOL_SCOPES_H

#include "trace/spool/spool.h"

bool tare_scope_record_is_sound(const struct tare_definition *record, uint32_t job_size);
void tare_spool_define_scopes(struct tare_spool *spool, struct tare_definitions *definitions, bool with_own);

#endif
