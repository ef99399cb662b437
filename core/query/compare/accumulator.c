#include "core/query/compare/accumulator.h"

#include <math.h>

uint32_t accumulator_get_row(struct accumulator *accumulator, const void *key, size_t key_length,
                             const char *name, const char *detail)
{
    uint32_t id = string_pool_intern(&accumulator->keys, key, key_length);
    if (id == accumulator->rows.count)
        ARRAY_PUSH(accumulator->rows, (struct accumulator_row){.sums = {{.id = -1}, {.id = -1}}});
    accumulator->rows.items[id].name = string_pool_intern_text(&accumulator->texts, name);
    accumulator->rows.items[id].detail = string_pool_intern_text(&accumulator->texts, detail);
    return id;
}

void accumulator_add(struct accumulator_sum *sum, uint32_t step, double calls, double time_ns)
{
    if (sum->step != step) {
        sum->squares += sum->step_ns * sum->step_ns;
        sum->step_ns = 0;
        sum->step = step;
    }
    sum->is_present = true;
    sum->calls += calls;
    sum->sum_ns += time_ns;
    sum->step_ns += time_ns;
}

struct estimate accumulator_get_mean(const struct accumulator_sum *sum, size_t step_count)
{
    double count = (double)step_count;
    double mean_ns = sum->sum_ns / count;
    double squared_deviations =
        sum->squares + sum->step_ns * sum->step_ns - count * mean_ns * mean_ns;
    return (struct estimate){mean_ns,
                             step_count > 1 ? sqrt(fmax(0, squared_deviations) / (count - 1)) : NAN,
                             step_count};
}

void accumulator_free(struct accumulator *accumulator)
{
    ARRAY_FREE(accumulator->rows);
    string_pool_free(&accumulator->keys);
    string_pool_free(&accumulator->texts);
}
