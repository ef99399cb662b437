#include "core/query/compare/noise.h"

#include "core/base/statistics.h"

static const char *const significance_names[] = {"unknown", "no_estimate", "within_noise",
                                                 "beyond_noise", nullptr};

const struct json_layout change_layout = JSON_LAYOUT(
    struct change, JSON_FIELD_AS(struct change, difference, "change_us", FIELD_NUMBER),
    JSON_FIELD_AS(struct change, percent, "change_percent", FIELD_NUMBER),
    JSON_FIELD_AS(struct change, margin, "margin_us", FIELD_NUMBER),
    JSON_FIELD_AS(struct change, significance, "verdict", FIELD_ENUM, .names = significance_names));

/* Of a normal distribution. */
constexpr double DEVIATIONS_PER_MAD = 1.4826;
constexpr double MEDIAN_ERROR_PER_MEAN_ERROR = 1.2533;

double noise_estimate_deviation(double *values, size_t count)
{
    /* Croux and Rousseeuw's factors: the MAD of a small sample is biased low. */
    static const double small_sample_factors[] = {NAN, NAN, 1.196, 1.495, 1.363, 1.206, 1.2};
    double factor = count < COUNT_OF(small_sample_factors) ? small_sample_factors[count]
                                                           : (double)count / ((double)count - 0.8);
    double median = statistics_compute(values, count).median;
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i] - median);
    return factor * DEVIATIONS_PER_MAD * statistics_compute(values, count).median;
}

struct estimate noise_estimate_median(double *values, size_t count)
{
    statistics_compute(values, count); /* sorts them */
    double median = values[count / 2];
    return (struct estimate){median, noise_estimate_deviation(values, count), count};
}

/* The 97.5th percentile of Student's t; beyond the table, within 1%. */
static double get_critical_t(size_t degrees)
{
    static const double table[] = {NAN, 12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365};
    return degrees < COUNT_OF(table) ? table[degrees] : 1.96 + 2.7 / (double)degrees;
}

static bool has_noise(struct estimate sample)
{
    return sample.step_count > 1 && !isnan(sample.noise);
}

static double get_margin_of_means(struct estimate base, struct estimate new)
{
    if (!has_noise(base) && !has_noise(new))
        return NAN;
    size_t degrees =
        (has_noise(base) ? base.step_count - 1 : 0) + (has_noise(new) ? new.step_count - 1 : 0);
    double base_noise = has_noise(base) ? base.noise : new.noise;
    double new_noise = has_noise(new) ? new.noise : base.noise;
    return get_critical_t(degrees) * hypot(base_noise / sqrt(fmax(1, (double)base.step_count)),
                                           new_noise / sqrt(fmax(1, (double)new.step_count)));
}

static struct change classify_change(double base, double new, double margin)
{
    struct change change = {
        .difference = new - base,
        .percent = base > 0 ? 100 * (new - base) / base : NAN,
        .margin = margin,
    };
    if (isnan(change.difference))
        change.significance = CHANGE_UNKNOWN;
    else if (isnan(margin))
        change.significance = CHANGE_NO_ESTIMATE;
    else if (fabs(change.difference) <= margin)
        change.significance = CHANGE_WITHIN_NOISE;
    else
        change.significance = CHANGE_BEYOND_NOISE;
    return change;
}

struct change noise_compare_means(struct estimate base, struct estimate new)
{
    return classify_change(base.value, new.value, get_margin_of_means(base, new));
}

struct change noise_compare_medians(struct estimate base, struct estimate new)
{
    return classify_change(base.value, new.value,
                           MEDIAN_ERROR_PER_MEAN_ERROR * get_margin_of_means(base, new));
}
