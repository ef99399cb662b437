/* Tests whether a change exceeds the step-to-step noise. An unknown value is NAN. */
#pragma once

#include "core/base/json_struct.h"

#include <math.h>

/* One metric over the steps of one input. */
struct estimate {
    double value;
    double noise; /* the standard deviation of a step; NAN with fewer than two steps */
    size_t step_count;
};

/* The API's field "verdict". */
enum significance : uint8_t {
    CHANGE_UNKNOWN,     /* an input lacks the metric */
    CHANGE_NO_ESTIMATE, /* neither input has two steps */
    CHANGE_WITHIN_NOISE,
    CHANGE_BEYOND_NOISE,
};

struct change {
    double difference; /* new - base */
    double percent;    /* of the base */
    double margin;     /* the largest difference that noise explains */
    enum significance significance;
};

constexpr struct change UNKNOWN_CHANGE = {NAN, NAN, NAN, CHANGE_UNKNOWN};

/* For a change in microseconds. */
extern const struct json_layout change_layout;

/* The standard deviation, from the median absolute deviation, so that an outlier does not hide a
 * change. Overwrites `values`. */
double noise_estimate_deviation(double *values, size_t count);
/* The upper median of at least one value, with that deviation. Overwrites `values`. */
struct estimate noise_estimate_median(double *values, size_t count);

/* Student's t-test at 95%, two-sided. An input with one step is assumed to have the noise of the
 * other. */
struct change noise_compare_means(struct estimate base, struct estimate new);
/* The same for medians, whose noise is from noise_estimate_deviation(). */
struct change noise_compare_medians(struct estimate base, struct estimate new);
