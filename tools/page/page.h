// The shell of an offline HTML page: one file with its data, styles and scripts inside.
//
// Every .js and .css file under tools/ is built into the program, under its path from there. A page's scripts
// run after page/shell.js and page/plot.js, which say what they offer, and find the document in `data`.
#pragma once

#include "report/report.h"

// `assets` are the page's own scripts and styles, such as "diff/page.js", between spaces. A `path` of "-"
// means the standard output.
void write_page(const char *path, const char *title, const json_t *data, const char *assets);

// The document as it stands in a page: it has no '<', so no text in it can end its element.
GString *embedded_json(const json_t *data);

// Made by the build. Ends in zeros.
extern const struct asset {
    const char *name, *text;
} built_in_assets[];

// The page of `tare report --html`, which page/report.js draws. Its data is the report cut down to a fixed
// size, and the following parts.
void write_report_page(const char *path, const Report *report);
json_t *make_timeline(const Summary *summary);
json_t *make_balance(const Summary *summary);
json_t *make_matrix(const Summary *summary);
// Lines by file and number, around each "file" and "line" in the tables of `data`. A file that has moved is
// also looked for beside the run.
json_t *make_sources(json_t *data, const Summary *summary);
