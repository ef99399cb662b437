#include "core/query/user_sql/aggregates.h"

#include "core/base/array.h"
#include "core/base/statistics.h"

/* From SQLite's heap, so that it counts towards the query's limit. */
struct sample {
    double *values;
    size_t count;
    size_t capacity;
    double percent;
};

static bool is_number(sqlite3_value *value)
{
    int type = sqlite3_value_numeric_type(value);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static bool reserve_value(struct sample *sample)
{
    if (sample->count < sample->capacity)
        return true;
    size_t capacity = sample->capacity > 0 ? 2 * sample->capacity : 16;
    double *values = sqlite3_realloc64(sample->values, capacity * sizeof(*values));
    if (values == nullptr)
        return false;
    sample->values = values;
    sample->capacity = capacity;
    return true;
}

static void add_value(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    double percent = count == 1 ? 50 : sqlite3_value_double(arguments[1]);
    if (count > 1 && (!is_number(arguments[1]) || percent < 0 || percent > 100)) {
        sqlite3_result_error(context, "percentile(x, p) takes a p from 0 to 100", -1);
        return;
    }
    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return;
    if (!is_number(arguments[0])) {
        sqlite3_result_error(context, "median, percentile and stddev take numbers", -1);
        return;
    }
    struct sample *sample = sqlite3_aggregate_context(context, sizeof(*sample));
    if (sample == nullptr || !reserve_value(sample)) {
        sqlite3_result_error_nomem(context);
    } else if (sample->count > 0 && sample->percent != percent) {
        sqlite3_result_error(context, "percentile(x, p) takes the same p for all rows", -1);
    } else {
        sample->percent = percent;
        sample->values[sample->count++] = sqlite3_value_double(arguments[0]);
    }
}

/* SQLite turns NAN into NULL. */
static void finish_aggregate(sqlite3_context *context, bool is_deviation)
{
    struct sample *sample = sqlite3_aggregate_context(context, 0);
    if (sample == nullptr || sample->count == 0)
        return;
    struct statistics statistics = statistics_compute(sample->values, sample->count);
    double percentile =
        statistics_get_percentile(sample->values, sample->count, sample->percent / 100);
    sqlite3_result_double(context, is_deviation ? statistics.deviation : percentile);
    sqlite3_free(sample->values);
}

static void finish_percentile(sqlite3_context *context)
{
    finish_aggregate(context, false);
}

static void finish_deviation(sqlite3_context *context)
{
    finish_aggregate(context, true);
}

int sql_register_aggregates(sqlite3 *db, struct error *err)
{
    static const struct {
        const char *name;
        int argument_count;
        void (*finish)(sqlite3_context *context);
    } aggregates[] = {
        {"median", 1, finish_percentile},
        {"percentile", 2, finish_percentile},
        {"stddev", 1, finish_deviation},
    };
    for (size_t i = 0; i < COUNT_OF(aggregates); i++) {
        if (sqlite3_create_function(db, aggregates[i].name, aggregates[i].argument_count,
                                    SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr, nullptr, add_value,
                                    aggregates[i].finish) != SQLITE_OK)
            return db_fail(db, err);
    }
    return 0;
}
