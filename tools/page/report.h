// The page of `tare report --html`. Its data is the report cut down to a fixed size, with a timeline and
// source lines added; page/report.js draws it.
#ifndef TARE_TOOLS_PAGE_REPORT_H
#define TARE_TOOLS_PAGE_REPORT_H

#include "report/report.h"

bool write_report_page(const char *path, const Report *report, const Run *run, GError **error);

// The parts of its data.
json_t *make_timeline(const char *anchor, const struct selection *selection, GError **error);
json_t *make_balance(const Summary *summary);
json_t *make_matrix(const Summary *summary);
// Lines by file and number, around each "file" and "line" in the tables of `data`. A file that has moved is
// also looked for beside the run.
json_t *make_sources(json_t *data, const Run *run);

#endif
