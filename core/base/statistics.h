/* Summary statistics of a sample. A statistic that the sample is too small for is NAN. */
#pragma once

#include "core/base/array.h"

struct statistics {
    size_t count;
    double sum;
    double mean;
    double median;
    double deviation; /* the sample standard deviation */
    double min;
    double max;
    double p90;
};

/* Sorts `values` in place. */
struct statistics statistics_compute(double *values, size_t count);
/* Interpolates linearly between neighbours. `fraction` is from 0 to 1. */
double statistics_get_percentile(const double *values, size_t count, double fraction);

typedef ARRAY(int64_t) time_array;

void times_sort(time_array *times);
/* These sort `times` in place, and return 0 if it is empty. They select an element and never
 * average two, so that one of two ranks can serve as the baseline for the other. */
int64_t times_get_lower_median(time_array *times);
int64_t times_get_upper_median(time_array *times);
/* Replaces each element by its absolute deviation from `centre_ns`. */
void times_convert_to_deviations(time_array *times, int64_t centre_ns);
