// tare model
#include "model/model.h"
#include "common/text.h"
#include "model/expect.h"
#include "model/input.h"
#include "page/page.h"

struct model_options model_options = {.top = 10};

static json_t *make_document(const Forecast *forecast, json_t *expectations, bool with_plots) {
    json_t *document = describe_forecast(forecast, with_plots);
    json_object_set(document, "expectations", expectations);
    return document;
}

enum status model_inputs(char **inputs, GError **error) {
    const struct model_options *asked = &model_options;
    g_auto(Dataset) dataset;
    g_auto(Forecast) forecast = {0};
    g_autoptr(json_t) expectations = NULL;
    init_dataset(&dataset);
    if (!read_inputs(&dataset, inputs, asked->parameters, error) ||
        !make_forecast(&forecast, &dataset, asked->target, error) ||
        (asked->expectations && !(expectations = check_expectations(&forecast, asked->expectations, error))))
        return BAD_INPUT;
    if (asked->page) {
        g_autoptr(json_t) data = make_document(&forecast, expectations, true);
        if (!write_page(asked->page, "Scaling laws", data, (const char *[]){"model/page.js", NULL}, error))
            return BAD_INPUT;
    }
    g_autoptr(json_t) document = make_document(&forecast, expectations, false);
    if (asked->as_json)
        print_json(json_incref(document), NULL);
    else if (g_strcmp0(asked->page, "-") != 0)
        print_models(document, asked->top > 0 ? (size_t)asked->top : SIZE_MAX);
    for (size_t i = 0; i < json_array_size(expectations); i++)
        if (g_str_equal(text_at(json_array_get(expectations, i), "verdict"), "violated"))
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
