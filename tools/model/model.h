// What `tare model` and `tare sweep` share: from inputs to a forecast, and from that to the user.
#pragma once

#include "model/forecast.h"

extern struct model_options {
    char *target, *expectations, *parameters, *page;
    gboolean as_json;
    int top;
} model_options;

#define MODEL_OPTIONS                                                                                        \
    TEXT("predict", model_options.target, "LIST",                                                            \
         "Predict and rank here, such as p=1024,n=1e6 (default: 16 times the largest values)"),              \
        TEXT("expect", model_options.expectations, "FILE", "Check the growth that this file expects"),       \
        TEXT("parameters", model_options.parameters, "NAMES", "Model only these (default: all that vary)"),  \
        NUMBER("top", model_options.top, "N",                                                                \
               "Show this many laws for each metric (default: 10; 0 for all)"),                              \
        FLAG("json", model_options.as_json, "Print all laws as JSON"),                                       \
        TEXT("html", model_options.page, "FILE", "Also write a page with plots")

enum status model_inputs(char **inputs);
