#include "model/forecast.h"
#include "model/fit.h"

enum { FEWEST_POINTS = 3, ADVISED_VALUES = 5, USUAL_REACH = 16 };
static const double TAIL = 0.025, STANDARD_ERRORS = 2, FARTHEST = 1e30;
// Laws disagree if their predictions are this far apart, and the data cannot tell if those that disagree with
// the best one are this probable.
static const double DISAGREEMENT = 1.25, DOUBT = 0.2, SAME = 1e-6;
static const double POOR_MISFIT = 0.15, WIDE_INTERVAL = 3;

bool is_count(const char *metric) {
    return g_strv_contains((const char *[]){"calls", "visits", "iterations", NULL}, metric);
}

static Point parse_target(const Dataset *dataset, const char *text) {
    Point target = {0};
    GArray *settings = NEW_ROWS(struct tare_parameter);
    const char *unread = tare_parse_parameters(text ? text : "", settings);
    TARE_FOR_EACH (const struct tare_parameter, setting, settings) {
        require(g_strv_contains(dataset->names, setting->name),
                "\"%s\" is not among the parameters that vary in the input: %s", setting->name,
                format_names(dataset));
        if (setting->text || setting->number <= 0 || setting->number > FARTHEST)
            unread = format("%s=%s", setting->name, format_parameter(setting));
    }
    require(!*unread, "--predict has \"%s\", but takes positive numbers up to %g, as in p=1024,n=1e6", unread,
            FARTHEST);
    for (uint32_t i = 0; i < dataset->parameter_count; i++) {
        const struct tare_parameter *setting = tare_find_parameter(settings, dataset->names[i]);
        target.at[i] = setting ? setting->number : dataset->largest.at[i] * (text ? 1 : USUAL_REACH);
    }
    return target;
}

static double bounded(const Fitter *fitter, double value) {
    return isnan(value) ? 0 : CLAMP(value, fitter->is_never_negative ? 0 : -1e300, 1e300);
}

// How far apart the best law and another are at this point, against their errors.
static double separation(const Fitter *fitter, const struct rival *other, const Point *point) {
    const double best = law_value(&fitter->rivals[0].law, point),
                 noise = fabs(best) * MAX(sqrt(fitter->variance), other->misfit);
    return fabs(law_value(&other->law, point) - best) /
           (noise + standard_error(&fitter->rivals[0], point) + standard_error(other, point));
}

// The smallest run that tells the two laws apart, or else the one that comes closest. Each parameter may be
// at its smallest value, or at 1, 2, 4 or 8 times its largest.
static Point deciding_run(const Fitter *fitter, const struct rival *other) {
    enum { CHOICES = 5, DECISIVE = 3 };
    const Dataset *dataset = fitter->dataset;
    Point best = dataset->largest;
    double least = INFINITY, widest = 0;
    for (int code = 0; code < (int)pow(CHOICES, dataset->parameter_count); code++) {
        Point point = {0};
        double size = 1;
        for (int i = 0, rest = code; i < (int)dataset->parameter_count; i++, rest /= CHOICES) {
            const int choice = rest % CHOICES;
            point.at[i] = choice ? dataset->largest.at[i] * (1 << (choice - 1)) : dataset->smallest.at[i];
            size *= 1 << choice;
        }
        const double apart = MIN(separation(fitter, other, &point), DECISIVE);
        if (apart > widest || (apart == widest && size < least)) {
            widest = apart;
            least = size;
            best = point;
        }
    }
    return best;
}

static void find_doubt(struct model *model, const Fitter *fitter, uint32_t opponent, double opposition,
                       const Point *target) {
    const Dataset *dataset = fitter->dataset;
    if (model->misfit > POOR_MISFIT && !fits_within_noise(fitter)) {
        model->doubt =
            format("no law fits: the best misses the measurements by %.0f%%. Either runs were disturbed, "
                   "or the behaviour changes within their range and the smallest should be left out",
                   100 * model->misfit);
    } else if (opposition > DOUBT) {
        const char *other = format_law(&fitter->rivals[opponent].law, dataset->names);
        model->has_next_run = true;
        model->next_run = deciding_run(fitter, &fitter->rivals[opponent]);
        model->doubt = format("the data cannot tell this law from %s; a run at %s would help", other,
                              format_point(dataset, &model->next_run));
    } else if (model->high - model->low > WIDE_INTERVAL * fabs(model->prediction) && !model->is_exact) {
        model->has_next_run = true;
        for (uint32_t i = 0; i < dataset->parameter_count; i++)
            model->next_run.at[i] =
                MIN(2 * dataset->largest.at[i], MAX(target->at[i], dataset->largest.at[i]));
        model->doubt = format("the data leaves the prediction uncertain; repeated runs at %s would help",
                              format_point(dataset, &model->next_run));
    }
}

// The largest of the candidates' values that more than an unlikely tail of them reach.
static double upper_end(const struct model *model, const double *values) {
    double end = values[0];
    for (uint32_t i = 1; i < model->candidate_count; i++)
        if (SUM(j, model->candidate_count, (values[j] >= values[i]) * model->candidates[j].probability) >
            TAIL)
            end = MAX(end, values[i]);
    return end;
}

// The interval spans the standard errors of the probable laws.
static void predict(struct model *model, const Fitter *fitter, const Point *target) {
    double highs[MOST_RIVALS] = {0}, negated_lows[MOST_RIVALS] = {0}, opposition = 0;
    uint32_t opponent = 0;
    model->now = bounded(fitter, law_value(&model->candidates->law, &fitter->dataset->largest));
    model->prediction = bounded(fitter, law_value(&model->candidates->law, target));
    for (uint32_t i = 0; i < model->candidate_count; i++) {
        const struct rival *rival = &fitter->rivals[i];
        const double own = bounded(fitter, law_value(&rival->law, target)),
                     difference = fabs(own - model->prediction),
                     value = difference < SAME * fabs(own) ? model->prediction : own,
                     margin = is_exact(rival) ? 0 : STANDARD_ERRORS * standard_error(rival, target);
        negated_lows[i] = -bounded(fitter, value - margin);
        highs[i] = bounded(fitter, value + margin);
        if (difference > (DISAGREEMENT - 1) * MIN(fabs(value), fabs(model->prediction))) {
            opposition += model->candidates[i].probability;
            opponent = opponent ? opponent : i;
        }
    }
    model->low = -upper_end(model, negated_lows);
    model->high = upper_end(model, highs);
    find_doubt(model, fitter, opponent, opposition, target);
}

static struct model make_model(Fitter *fitter, const struct series *series, const Law *work,
                               const Point *target) {
    search_laws(fitter, series, work);
    struct model model = {series, .points = fitter->count, .outliers = fitter->outliers};
    if (fitter->count < FEWEST_POINTS || !fitter->rival_count) {
        model.doubt = fitter->count < FEWEST_POINTS
                          ? format("it was measured at only %s, and a law needs %d",
                                   fitter->count == 1 ? "one point" : "two points", FEWEST_POINTS)
                          : "its values are too far apart to compute with";
        return model;
    }
    model.candidate_count = fitter->rival_count;
    model.candidates = g_new(struct candidate, fitter->rival_count);
    const struct rival *rivals = fitter->rivals;
    const double total = SUM(i, fitter->rival_count, exp((rivals->score - rivals[i].score) / 2));
    for (uint32_t i = 0; i < fitter->rival_count; i++)
        model.candidates[i] =
            (struct candidate){rivals[i].law, exp((rivals->score - rivals[i].score) / 2) / total};
    model.is_exact = is_exact(&fitter->rivals[0]);
    model.is_guided = work != NULL;
    model.misfit = fitter->rivals[0].misfit;
    predict(&model, fitter, target);
    return model;
}

// Adds a count's growing terms to the work of its call path or, since loops are counted by function, to that.
static void note_work(const struct model *count, GHashTable *by_path, GHashTable *by_function) {
    if (!count->candidate_count || count->misfit > POOR_MISFIT)
        return;
    const bool is_loop = strstr(count->series->callpath, PATH_SEPARATOR LOOP_PREFIX) != NULL;
    GHashTable *table = is_loop ? by_function : by_path;
    const char *key = is_loop ? count->series->region : count->series->callpath;
    Law *work = g_hash_table_lookup(table, key);
    if (!work)
        g_hash_table_insert(table, (void *)key, work = g_new0(Law, 1));
    const Law *law = &count->candidates->law;
    for (uint32_t i = 0; i < law->count; i++)
        if (law->terms[i].key)
            add_term(work, law->terms[i], law->coefficients[i]);
}

static Law work_of(const struct series *series, GHashTable *by_path, GHashTable *by_function) {
    const Law *calls = g_hash_table_lookup(by_path, series->callpath),
              *loops = g_hash_table_lookup(by_function, series->region);
    Law work = loops ? *loops : (Law){0};
    for (uint32_t i = 0; calls && i < calls->count; i++)
        add_term(&work, calls->terms[i], calls->coefficients[i]);
    return work;
}

static int by_metric_and_prediction(const void *a, const void *b) {
    const struct model *left = a, *right = b;
    return g_str_equal(right->series->metric, "time") - g_str_equal(left->series->metric, "time")
        ?: strcmp(left->series->metric, right->series->metric)
        ?: TARE_COMPARE(right->prediction, left->prediction) ?: !left->candidate_count - !right->candidate_count;
}

uint32_t end_of_metric(const Forecast *forecast, uint32_t first) {
    uint32_t end = first;
    while (end < forecast->models->len &&
           model_at(forecast, end)->series->metric == model_at(forecast, first)->series->metric)
        end++;
    return end;
}

static void note_gaps(Forecast *forecast) {
    const Dataset *dataset = forecast->dataset;
    for (uint32_t i = 0; i < dataset->parameter_count; i++) {
        g_autoptr(GHashTable) values = g_hash_table_new(g_double_hash, g_double_equal);
        TARE_FOR_EACH (Point, point, dataset->points)
            g_hash_table_add(values, &point->at[i]);
        if (g_hash_table_size(values) < ADVISED_VALUES)
            add_sentence(forecast->notes,
                         "%s has only %u different values; %d or more tell laws apart much better.",
                         dataset->names[i], g_hash_table_size(values), ADVISED_VALUES);
    }
    uint32_t partial = 0, outliers = 0;
    TARE_FOR_EACH (const struct model, model, forecast->models) {
        partial += model->points < dataset->points->len;
        outliers += model->outliers;
    }
    if (partial)
        add_sentence(forecast->notes, "Series that lack some points, and are modelled on the others: %u.",
                     partial);
    if (outliers)
        add_sentence(forecast->notes, "Values left out for being far from their other repetitions: %u.",
                     outliers);
}

Forecast make_forecast(const Dataset *dataset, const char *target) {
    Forecast forecast = {dataset, parse_target(dataset, target), NEW_ROWS(struct model),
                         NEW_ROWS(const char *), .expectations = NEW_ROWS(struct expectation)};
    Fitter *fitter = new_fitter(dataset);
    GHashTable *by_path = g_hash_table_new(NULL, NULL), *by_function = g_hash_table_new(NULL, NULL);
    for (int counts = 1; counts >= 0; counts--)
        TARE_FOR_EACH (const struct series, series, dataset->series) {
            if (is_count(series->metric) != counts)
                continue;
            const Law work =
                g_str_equal(series->metric, "time") ? work_of(series, by_path, by_function) : (Law){0};
            const struct model model =
                make_model(fitter, series, work.count ? &work : NULL, &forecast.target);
            g_array_append_val(forecast.models, model);
            if (counts)
                note_work(&model, by_path, by_function);
        }
    g_array_sort(forecast.models, by_metric_and_prediction);
    struct model *whole_run = NULL;
    TARE_FOR_EACH (struct model, model, forecast.models)
        if (g_str_equal(model->series->metric, "runtime") &&
            g_str_equal(model->series->callpath, WHOLE_RUN) && model->candidate_count)
            whole_run = model;
    if (whole_run)
        reconcile_whole_run(&forecast, whole_run);
    find_bottleneck(&forecast, whole_run);
    note_gaps(&forecast);
    return forecast;
}
