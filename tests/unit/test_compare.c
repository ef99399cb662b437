#include "core/base/statistics.h"
#include "core/query/compare/alignment.h"
#include "core/query/compare/labels.h"
#include "core/query/compare/result.h"
#include "core/query/compare/slowdown.h"
#include "tests/unit/suite.h"

#include <math.h>

constexpr int NO_INPUTS = 0;
constexpr int MAX_STEPS = 30;
constexpr int TRIALS = 1000;

static double draw_uniform(unsigned *seed)
{
    return (rand_r(seed) + 0.5) / (RAND_MAX + 1.0);
}

/* Of `count` steps that are normally distributed about `mean_us`. */
static struct summary_metrics simulate_metrics(unsigned *seed, size_t count, double mean_us,
                                               double noise_fraction)
{
    double lengths_us[MAX_STEPS];
    for (size_t i = 0; i < count; i++) {
        double radius = sqrt(-2 * log(draw_uniform(seed)));
        lengths_us[i] =
            mean_us * (1 + noise_fraction * radius * cos(2 * M_PI * draw_uniform(seed)));
    }
    struct statistics sample = statistics_compute(lengths_us, count);
    struct summary_metrics metrics = {
        .step_time = {
            .step_us = lengths_us[count / 2],
            .mean_step_us = sample.mean,
            .step_deviation_us = sample.deviation,
            .min_step_us = sample.min,
            .max_step_us = sample.max,
            .second_longest_step_us = count > 1 ? lengths_us[count - 2] : NAN,
            .compute_us = NAN,
            .step_count = (int64_t)count,
        }};
    metrics.step_time.step_noise_us = noise_estimate_deviation(lengths_us, count);
    return metrics;
}

static double get_failure_percent(size_t count, double slowdown, double noise_fraction)
{
    unsigned seed = 1;
    int failure_count = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct summary_metrics base = simulate_metrics(&seed, count, 1000, noise_fraction);
        struct summary_metrics new =
            simulate_metrics(&seed, count, 1000 * slowdown, noise_fraction);
        failure_count += slowdown_is_conclusive(slowdown_evaluate(&base, &new, 5));
    }
    return 100.0 * failure_count / TRIALS;
}

static const size_t step_counts[] = {1, 2, 3, 5, 10, MAX_STEPS};

/* The manual gives these bounds. */
START_TEST(gate_error_rates_are_bounded)
{
    size_t count = step_counts[_i];
    ck_assert_double_le(get_failure_percent(count, 1, 0.01), 0.2);
    ck_assert_double_ge(get_failure_percent(count, 1.1, 0.01), 99);
    if (count > 1) {
        ck_assert_double_le(get_failure_percent(count, 1, 0.03), 2);
        ck_assert_double_ge(get_failure_percent(count, 1.2, 0.03), 99);
    }
    if (count > 2) {
        ck_assert_double_le(get_failure_percent(count, 1, 0.1), 9);
        ck_assert_double_ge(get_failure_percent(count, 1.5, 0.1), 99);
    }
}
END_TEST

START_TEST(input_with_one_step_uses_noise_of_other)
{
    struct change change =
        noise_compare_means((struct estimate){100, 2, 4}, (struct estimate){108, NAN, 1});
    ck_assert_double_eq_tol(change.margin, 3.182 * 2 * sqrt(1.0 / 4 + 1), 1e-9);
    ck_assert_int_eq(change.significance, CHANGE_BEYOND_NOISE);
}
END_TEST

/* Each letter is an operator under the root, and a digit after it stands for its inputs. */
static step_call_list make_flat_calls(const char *text)
{
    step_call_list calls = {};
    ARRAY_PUSH(calls, (struct step_call){.parent = NO_ID, .kind = NODE_ROOT});
    for (; *text != '\0'; text++) {
        if (*text <= '9')
            ARRAY_LAST(calls).inputs = (uint32_t)*text;
        else
            ARRAY_PUSH(calls, (struct step_call){.kind = NODE_OPERATOR, .key = (uint32_t)*text});
    }
    return calls;
}

/* A symbol for each pair in order: the same, ~ other inputs, / replaced, + added, - removed. */
static const struct {
    const char *base;
    const char *new;
    const char *symbols;
} alignments[] = {
    {"abc", "abc", "==="},
    {"m1m2m3", "m1m4m2m3", "=+=="},
    {"m1m2m3m4", "m5m2m4m6", "~=~~"},
    {"am1m2m3b", "cm2m3d", "+--==/"},
    {"abc", "cab", "==="},
    {"abc", "axc", "=/="},
    {"abcd", "axd", "=+--="},
    {"m1", "m", "="},
    {"", "ab", "++"},
};

START_TEST(siblings_align)
{
    step_call_list calls[] = {make_flat_calls(alignments[_i].base),
                              make_flat_calls(alignments[_i].new)};
    call_pair_list pairs = alignment_pair_calls(calls, NO_INPUTS);
    char symbols[16] = "";
    for (size_t id = 1; id < pairs.count; id++)
        symbols[id - 1] = "=~/+-"[pairs.items[id].pairing];
    ck_assert_str_eq(symbols, alignments[_i].symbols);
    ARRAY_FREE(pairs);
    ARRAY_FREE(calls[BASE]);
    ARRAY_FREE(calls[NEW]);
}
END_TEST

/* In pre-order. `depth_fraction` 1 makes a chain. */
static step_call_list make_random_calls(unsigned *seed, size_t count, double depth_fraction)
{
    step_call_list calls = make_flat_calls("");
    for (uint32_t id = 1; id < count; id++) {
        uint32_t parent = id - 1;
        while (parent > 0 && draw_uniform(seed) > depth_fraction)
            parent = calls.items[parent].parent;
        uint32_t key = (uint32_t)rand_r(seed) % 4;
        uint32_t inputs = (uint32_t)rand_r(seed) % 3;
        ARRAY_PUSH(calls, (struct step_call){parent, id, NODE_OPERATOR, key, key, inputs, 0});
    }
    return calls;
}

static void check_each_call_is_in_one_pair(const call_pair_list *pairs, const step_call_list *calls,
                                           enum operand operand)
{
    SCOPED_FREE bool *is_seen = xcalloc(calls->count, sizeof(*is_seen));
    size_t valid_count = 0;
    size_t count = 0;
    for (size_t id = 1; id < pairs->count; id++) {
        uint32_t call = pairs->items[id].calls[operand];
        if (call == NO_ID)
            continue;
        count++;
        valid_count += !is_seen[call] && calls->items[call].parent ==
                                             pairs->items[pairs->items[id].parent].calls[operand];
        is_seen[call] = true;
    }
    ck_assert_uint_eq(count, calls->count - 1);
    ck_assert_uint_eq(valid_count, count);
}

/* The large ones, a chain and a flat list, would not finish with recursion or a quadratic pass. */
START_TEST(every_call_is_in_one_pair_under_its_parents)
{
    unsigned seed = (unsigned)_i;
    size_t count = _i < 2 ? 200000 : 200;
    double depth_fraction = _i < 2 ? _i : draw_uniform(&seed);
    step_call_list calls[] = {make_random_calls(&seed, count, depth_fraction),
                              make_random_calls(&seed, count + 7, depth_fraction)};
    SCOPED_FREE call_pair_list pairs = alignment_pair_calls(calls, NO_INPUTS);
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        check_each_call_is_in_one_pair(&pairs, &calls[operand], operand);
        ARRAY_FREE(calls[operand]);
    }
}
END_TEST

static const char *const host_calls[][2] = {
    {"Linear_12", "Linear"},
    {"aten::add_", "aten::add_"},
    {"hipDeviceSynchronize", "cudaDeviceSynchronize"},
    {"hippo", "hippo"},
    {"model.py(17): forward", "model.py: forward"},
    {"model.py(", "model.py("},
    {"<built-in method all of type object at 0x7f9a>", "<built-in method all of type object>"},
};

START_TEST(host_call_names_are_normalised)
{
    SCOPED(buffer_free) struct buffer text = {};
    label_append_host_call(&text, host_calls[_i][0]);
    ck_assert_str_eq(buffer_text(&text), host_calls[_i][1]);
}
END_TEST

START_TEST(result_round_trips_through_json)
{
    SCOPED_JSON json_t *input = json_loads(
        "{\"new\": {\"headline\": {\"ranks\": 2, \"step_groups\": {\"decode\": {\"steps\": 3}}}},"
        " \"tables\": {\"host_operator\": [{\"name\": \"mm\", \"status\": \"added\", \"new_us\": "
        "1.5}]}}",
        0, nullptr);
    SCOPED(comparison_result_free) struct comparison_result first = {};
    ck_assert(comparison_result_from_json(&first, input));
    SCOPED_JSON json_t *output = comparison_result_to_json(&first);
    SCOPED(comparison_result_free) struct comparison_result result = {};
    ck_assert(comparison_result_from_json(&result, output));

    const struct step_groups *groups = &result.inputs[NEW].metrics.step_groups;
    ck_assert_int_eq(groups->by_phase[STEP_PHASE_DECODE].step_count, 3);
    ck_assert_int_eq(groups->by_phase[STEP_PHASE_PREFILL].step_count, 0);
    ck_assert(!result.tables[GPU_TIME][BY_OPERATOR].is_available);
    const struct change_row *row = result.tables[HOST_TIME][BY_OPERATOR].rows.items;
    ck_assert_str_eq(row->name, "mm");
    ck_assert_int_eq(row->status, ROW_ADDED);
    ck_assert_double_eq(row->time_us[NEW], 1.5);
    ck_assert_double_nan(row->time_us[BASE]);
    ck_assert_int_eq(row->ids[NEW], -1);
}
END_TEST

START_TEST(other_json_is_not_a_result)
{
    static const char *const documents[] = {
        "{}", "[]", "{\"new\": {\"headline\": {\"ranks\": 1}}, \"verdict\": \"other\"}"};
    SCOPED_JSON json_t *document = json_loads(documents[_i], 0, nullptr);
    SCOPED(comparison_result_free) struct comparison_result result = {};
    ck_assert(!comparison_result_from_json(&result, document));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, result_round_trips_through_json);
    tcase_add_loop_test(tests, other_json_is_not_a_result, 0, 3);
    tcase_add_loop_test(tests, gate_error_rates_are_bounded, 0, COUNT_OF(step_counts));
    tcase_add_test(tests, input_with_one_step_uses_noise_of_other);
    tcase_add_loop_test(tests, siblings_align, 0, COUNT_OF(alignments));
    tcase_add_loop_test(tests, every_call_is_in_one_pair_under_its_parents, 0, 30);
    tcase_add_loop_test(tests, host_call_names_are_normalised, 0, COUNT_OF(host_calls));
}
