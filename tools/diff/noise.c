#include "diff/noise.h"

static const double false_alarms = 0.005; // the chance that noise stands out anywhere in one table
static const double least_share_of_total = 0.002, least_share_of_count = 0.01;
// As parts of the comparison's `noise`: the least change that is told, and the least spread at equal pace.
static const double least_change = 0.8, least_spread = 0.3;
static const double interruption = 0.0005; // seconds that any region may lose to the system
static const double widest_drift = 1.25;   // a larger common factor is not put down to the machine
enum { FEWEST_WITNESSES = 3, TRIMMED_PART = 5 };

static double square(double value) {
    return value * value;
}

double mean_of(const Comparison *comparison, enum side side, const double *values) {
    return SUM(i, count_on(comparison, side), values[comparison->first[side] + i]) /
           count_on(comparison, side);
}

struct estimate {
    double means[SIDES];
    double squares, freedom; // of both sides together
    // The variance of the difference, over that which `squares` gives and over that of one run.
    double weight, plain_weight;
};

// With `trim` this is Yuen's test: a fifth at each end is left out, so that one disturbed run does no harm.
static struct estimate estimate(const Comparison *comparison, const double *values, bool trim) {
    struct estimate result = {0};
    g_autofree double *copy = g_memdup2(values, comparison->count * sizeof *values);
    for (enum side side = A; side < SIDES; side++) {
        double *sorted = copy + comparison->first[side];
        const uint32_t count = count_on(comparison, side), cut = trim ? count / TRIMMED_PART : 0,
                       kept = count - 2 * cut;
        qsort(sorted, count, sizeof *sorted, by_rising_real);
        double excess = 0; // over the least, so that equal values give exactly that value
        for (uint32_t i = 0; i < count; i++) {
            sorted[i] = CLAMP(sorted[i], sorted[cut], sorted[count - 1 - cut]);
            excess += i >= cut && i < count - cut ? sorted[i] - sorted[cut] : 0;
        }
        result.means[side] = sorted[cut] + excess / kept;
        result.squares += SUM(i, count, square(sorted[i] - result.means[side]));
        result.freedom += kept - 1;
        result.weight += 1.0 / kept;
        result.plain_weight += 1 / (count - 0.6 * cut); // trimming costs about so many runs
    }
    return result;
}

// The quantile of Student's t that matches a normal one, in a closed approximation.
static double widen(double deviations, double freedom) {
    freedom = MAX(freedom, 2);
    return sqrt(freedom * expm1(square(deviations) * (freedom - 1.5) / square(freedom - 1)));
}

// For a test that may use this part of the false alarms: the normal quantile, likewise.
static double deviations_for(double part) {
    const double logarithm = -2 * log(false_alarms * CLAMP(part, 1e-9, 1));
    return sqrt(logarithm - log(logarithm * M_PI_2));
}

// What is known of a series' variance before its repeats are looked at.
struct prior {
    double deviations;
    double share, assumed; // a deviation relative to the mean, and a variance on top of it
    double certain;        // a variance that is there whatever the repeats say
};

// The prior fades with the repeats. It keeps a few lucky ones from looking exact, which is worth some degrees
// of freedom.
static struct change test(const Comparison *comparison, const double *values, struct prior prior) {
    const double extra_freedom = 6;
    const struct estimate found = estimate(comparison, values, true);
    const double mean = (found.means[A] + found.means[B]) / 2, trust = 1 / square(1 + found.freedom / 2);
    const double assumed = (prior.assumed + prior.certain + square(prior.share * mean)) * found.plain_weight;
    const double measured = found.squares / MAX(found.freedom, 1) * found.weight;
    const double deviations =
        found.freedom > 0 ? widen(prior.deviations, found.freedom + extra_freedom) : prior.deviations;
    const double noise = MAX(deviations * sqrt(trust * assumed + (1 - trust) * measured),
                             prior.deviations * sqrt(prior.certain * found.plain_weight));
    return (struct change){found.means[A], found.means[B], noise,
                           fabs(found.means[B] - found.means[A]) > noise};
}

static struct change at_least(struct change change, double least) {
    change.stands_out &= fabs(change.b - change.a) >= least;
    change.noise = MAX(change.noise, least);
    return change;
}

static double overall_mean(const Comparison *comparison, const double *values) {
    return (mean_of(comparison, A, values) + mean_of(comparison, B, values)) / 2;
}

// Each sample either falls into the region or does not.
static double sampling_variance(const Judge *judge, const struct item *item, enum measure measure) {
    const Comparison *comparison = judge->comparison;
    const double sampled =
        overall_mean(comparison, series(item, measure == INCLUSIVE && item->estimated ? INCLUSIVE : SAMPLED));
    const struct repeat *a = first_repeat(comparison, A), *b = first_repeat(comparison, B);
    return sampled * MAX(1 - sampled / judge->total_time, 0) *
           MAX(a->scale * a->summary->sample_time, b->scale * b->summary->sample_time);
}

struct change judge_runtime(const Judge *judge, const double *seconds) {
    const struct change change =
        test(judge->comparison, seconds,
             (struct prior){deviations_for(1), judge->comparison->noise, square(interruption), 0});
    return at_least(change, least_share_of_total * change.a);
}

// An item's part of the false alarms is its part of the time, so many small ones do not hide a large one.
struct change judge_time(const Judge *judge, const struct item *item, enum measure measure) {
    const Comparison *comparison = judge->comparison;
    const double *seconds = series(item, measure), mean = overall_mean(comparison, seconds);
    struct prior prior = {deviations_for(mean / judge->total_time), comparison->noise, square(interruption),
                          sampling_variance(judge, item, measure)};
    if (can_wait(item)) // it also has the noise of the work that it waits for
        prior.assumed += square(MIN(least_spread * comparison->noise * judge->total_time, mean / 4));
    struct change change = test(comparison, seconds, prior);
    const double least = MAX(judge->least_time, least_change * comparison->noise * change.a);
    change = at_least(change, least);
    if (!judge->paces || item->kind > TARE_REGION_USER || measure == INCLUSIVE)
        return change;
    g_autofree double *at_pace = g_new(double, item->run_count);
    for (uint32_t run = 0; run < item->run_count; run++)
        at_pace[run] = seconds[run] / judge->paces[run];
    prior.share = judge->spread_at_pace;
    prior.certain += judge->pace_variance * square(mean);
    const struct change beside_others = at_least(test(comparison, at_pace, prior), least);
    change.stands_out |=
        beside_others.stands_out && (beside_others.b - beside_others.a) * (change.b - change.a) > 0;
    change.noise = MIN(change.noise, beside_others.noise);
    return change;
}

struct change judge_counter(const Judge *judge, const double *values, uint32_t tests) {
    const Comparison *comparison = judge->comparison;
    const struct change change = test(
        comparison, values,
        (struct prior){deviations_for(1.0 / tests), comparison->noise, 0, overall_mean(comparison, values)});
    return at_least(change, least_change * comparison->noise * change.a);
}

struct change judge_count(const Judge *judge, const double *counts, uint32_t tests) {
    const struct estimate found = estimate(judge->comparison, counts, false);
    const double noise = widen(deviations_for(1.0 / tests), found.freedom) *
                         sqrt(found.squares / MAX(found.freedom, 1) * found.weight);
    const struct change change = {found.means[A], found.means[B], noise,
                                  fabs(found.means[B] - found.means[A]) > noise};
    const bool proved_exact = found.freedom > 0 && found.squares == 0;
    return at_least(change, (proved_exact ? 1e-12 : least_share_of_count) * change.a);
}

// A region that can tell the machine's pace.
struct witness {
    double ratio; // the logarithm of a time over another; it comes first, to sort by
    double weight, deviation;
    double variance; // of its time in one run, relative to its square
    struct estimate typical;
    const double *seconds;
};

static GArray *find_witnesses(const Judge *judge, const GPtrArray *regions) {
    GArray *witnesses = NEW_ROWS(struct witness);
    TARE_FOR_EACH_POINTER (struct item, item, regions) {
        struct witness witness = {.seconds = series(item, EXCLUSIVE)};
        if (item->kind > TARE_REGION_USER ||
            ANY(run, item->run_count, witness.seconds[run] <= judge->least_time))
            continue;
        witness.typical = estimate(judge->comparison, witness.seconds, true);
        witness.variance = (sampling_variance(judge, item, EXCLUSIVE) + square(interruption)) /
                           square(overall_mean(judge->comparison, witness.seconds));
        g_array_append_val(witnesses, witness);
    }
    return witnesses;
}

// For ratios with this multiple of one run's variance. The region that changed may well be the largest, and
// must not outvote the others.
static void weigh(GArray *witnesses, double spread, double multiple) {
    double total = 0;
    TARE_FOR_EACH (struct witness, witness, witnesses) {
        witness->deviation = sqrt(square(spread) + multiple * witness->variance);
        total += witness->weight = 1 / square(witness->deviation);
    }
    TARE_FOR_EACH (struct witness, witness, witnesses)
        witness->weight = CLAMP((total - witness->weight) / 2, DBL_MIN, witness->weight);
}

static double weighted_median(GArray *array) {
    g_array_sort(array, by_rising_real);
    const struct witness *witness = (const void *)array->data, *last = witness + array->len - 1;
    for (double rest = SUM(i, array->len, witness[i].weight / 2); witness < last && rest > witness->weight;)
        rest -= witness++->weight;
    return witness->ratio;
}

// The mean of the ratios that agree with their median.
static double consensus(GArray *witnesses) {
    const double median = weighted_median(witnesses);
    double sum = 0, weight = 0;
    TARE_FOR_EACH (const struct witness, witness, witnesses)
        if (fabs(witness->ratio - median) <= 2 * witness->deviation) {
            sum += witness->weight * witness->ratio;
            weight += witness->weight;
        }
    return sum / weight;
}

// Most noise is the whole machine running faster or slower, which moves all regions alike.
static void measure_paces(Judge *judge, const GPtrArray *regions) {
    const Comparison *comparison = judge->comparison;
    const double median_to_deviation = 1.4826, spread = least_spread * comparison->noise;
    g_autoptr(GArray) array = find_witnesses(judge, regions);
    if (array->len < FEWEST_WITNESSES)
        return;
    struct witness *witnesses = (void *)array->data;
    const double multiple = witnesses->typical.plain_weight;
    weigh(array, spread, multiple);
    for (uint32_t i = 0; i < array->len; i++)
        witnesses[i].ratio = log(witnesses[i].typical.means[B] / witnesses[i].typical.means[A]);
    const double drift = consensus(array);
    judge->common_factor = exp(drift);
    if (fabs(drift) > log(widest_drift))
        return;
    double weight = 0;
    for (uint32_t i = 0; i < array->len; i++) {
        witnesses[i].ratio = fabs(witnesses[i].ratio - drift);
        judge->pace_variance += square(witnesses[i].weight) * witnesses[i].variance;
        weight += witnesses[i].weight;
    }
    judge->pace_variance /= square(weight);
    judge->spread_at_pace = MAX(median_to_deviation * weighted_median(array) / sqrt(multiple), spread);

    weigh(array, spread, 1);
    judge->paces = g_new(double, comparison->count);
    for (uint32_t run = 0; run < comparison->count; run++) {
        const enum side side = run >= comparison->first[B];
        for (uint32_t i = 0; i < array->len; i++)
            witnesses[i].ratio = log(witnesses[i].seconds[run] / witnesses[i].typical.means[side]);
        judge->paces[run] = exp(consensus(array) + (side == B ? drift : 0));
    }
}

void prepare_judge(Judge *judge, const Ledger *ledger) {
    *judge = (Judge){.comparison = ledger->comparison, .common_factor = 1, .total_time = DBL_MIN};
    TARE_FOR_EACH_POINTER (struct item, item, ledger->items[REGIONS])
        judge->total_time += overall_mean(judge->comparison, series(item, EXCLUSIVE));
    judge->least_time = least_share_of_total * judge->total_time;
    measure_paces(judge, ledger->items[REGIONS]);
}
