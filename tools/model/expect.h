// Checks models against a file of lines such as `halo: bytes O(n^(2/3))`.
#ifndef TARE_TOOLS_MODEL_EXPECT_H
#define TARE_TOOLS_MODEL_EXPECT_H

#include "model/forecast.h"

enum verdict { HOLDS, UNCLEAR, VIOLATED };
extern const char *const verdict_names[];

struct expectation {
    const char *text;
    uint32_t line;
    enum verdict verdict;
    const struct model *worst; // of those that it covers
};

// Appends one for each line of the file.
bool check_expectations(const Forecast *forecast, const char *path, GArray *expectations, GError **error);

#endif
