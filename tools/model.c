// tare model
#include "model/model.h"
#include "model/input.h"
#include "page/page.h"

struct model_options model_options = {.top = 10};

enum status model_inputs(char **inputs, GError **error) {
    const struct model_options *asked = &model_options;
    g_auto(Dataset) dataset;
    g_auto(Forecast) forecast = {0};
    g_autoptr(GArray) expectations = NEW_ROWS(struct expectation);
    init_dataset(&dataset);
    if (!read_inputs(&dataset, inputs, asked->parameters, error) ||
        !make_forecast(&forecast, &dataset, asked->target, error) ||
        (asked->expectations && !check_expectations(&forecast, asked->expectations, expectations, error)))
        return BAD_INPUT;
    if (asked->page) {
        g_autoptr(json_t) data = describe_forecast(&forecast, expectations, true);
        if (!write_page(asked->page, "Scaling laws", data, (const char *[]){"model/page.js", NULL}, error))
            return BAD_INPUT;
    }
    if (asked->as_json)
        print_json(describe_forecast(&forecast, expectations, false), NULL);
    else if (g_strcmp0(asked->page, "-") != 0)
        print_forecast(&forecast, expectations, asked->top > 0 ? (size_t)asked->top : SIZE_MAX);
    TARE_FOR_EACH (const struct expectation, expectation, expectations)
        if (expectation->verdict == VIOLATED)
            return CHECK_FAILED;
    return SUCCEEDED;
}

static const GOptionEntry options[] = {MODEL_OPTIONS, {0}};

const struct command model_command = {"model",
                                      "[INPUT...]",
                                      "Find scaling laws in runs or in Extra-P's files, and predict",
                                      "  tare model                   the runs in this directory\n"
                                      "  tare model --predict p=1024 --html laws.html tare-app-*\n"
                                      "  tare model --expect scaling.txt measurements.jsonl\n",
                                      options,
                                      0,
                                      G_MAXINT,
                                      model_inputs};
