// tare model
#include "model/model.h"
#include "page/page.h"

struct model_options model_options = {.top = 10};

enum status model_inputs(char **inputs) {
    const struct model_options *asked = &model_options;
    Forecast forecast = make_forecast(read_inputs(inputs, asked->parameters, false), asked->target);
    if (asked->expectations)
        check_expectations(&forecast, asked->expectations);
    if (asked->page)
        write_page(asked->page, "Scaling laws", describe_forecast(&forecast, true), "model/page.js");
    if (asked->as_json)
        print_json(describe_forecast(&forecast, false), NULL);
    else if (g_strcmp0(asked->page, "-") != 0)
        print_forecast(&forecast, asked->top > 0 ? (size_t)asked->top : SIZE_MAX);
    TARE_FOR_EACH (const struct expectation, expectation, forecast.expectations)
        if (expectation->verdict == VIOLATED)
            return CHECK_FAILED;
    return SUCCEEDED;
}

COMMAND(model, model_inputs, "[INPUT...]", "Find scaling laws in runs or in Extra-P's files, and predict",
        "  tare model                   the runs in this directory\n"
        "  tare model --predict p=1024 --html laws.html tare-app-*\n"
        "  tare model --expect scaling.txt measurements.jsonl\n",
        MODEL_OPTIONS);
