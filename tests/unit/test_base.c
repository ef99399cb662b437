#include "core/base/format.h"
#include "core/base/id_map.h"
#include "core/base/preorder.h"
#include "core/base/rank_set.h"
#include "core/base/sort.h"
#include "core/base/statistics.h"
#include "core/base/string_pool.h"
#include "core/base/text.h"
#include "tests/unit/suite.h"

#include <math.h>
#include <stdio.h>

START_TEST(sorting_is_stable_for_any_range_of_keys)
{
    constexpr int COUNT = 3000;
    static const int64_t scales[] = {1, 1000003, INT64_MAX / 50};
    unsigned seed = 7;
    int64_t keys[COUNT];
    uint32_t ids[COUNT];
    for (uint32_t id = 0; id < COUNT; id++) {
        keys[id] = (rand_r(&seed) % 100 - 50) * scales[_i];
        ids[id] = id;
    }
    sort_ids_by_i64(ids, COUNT, keys);
    for (size_t i = 1; i < COUNT; i++) {
        int64_t before = keys[ids[i - 1]];
        ck_assert(before < keys[ids[i]] || (before == keys[ids[i]] && ids[i - 1] < ids[i]));
    }
}
END_TEST

START_TEST(sorting_merges_runs_of_any_lengths)
{
    constexpr int COUNT = 20000;
    static int64_t keys[COUNT];
    static uint32_t ids[COUNT];
    unsigned seed = (unsigned)_i;
    size_t count = COUNT >> _i % 8;
    uint64_t id_sum = 0;
    for (uint32_t id = 0, left = 0; id < count; id++, left--) {
        keys[id] = left > 0 ? keys[id - 1] + rand_r(&seed) % 3 : rand_r(&seed) % 1000;
        left = left > 0 ? left : 1u << rand_r(&seed) % (2 + _i / 4);
        ids[id] = id;
    }
    sort_ids_by_i64(ids, count, keys);
    for (size_t i = 1; i < count; i++) {
        int64_t before = keys[ids[i - 1]];
        ck_assert(before < keys[ids[i]] || (before == keys[ids[i]] && ids[i - 1] < ids[i]));
        id_sum += ids[i];
    }
    ck_assert_uint_eq(id_sum + ids[0], count * (count - 1) / 2);
}
END_TEST

START_TEST(grouping_keeps_order_and_gives_offsets)
{
    const uint32_t groups[] = {2, 0, 2, 0, 3};
    uint32_t ids[] = {0, 1, 2, 3, 4};
    SCOPED_FREE uint32_t *offsets = sort_ids_by_group(ids, 5, groups, 4);
    ck_assert_mem_eq(ids, ((uint32_t[]){1, 3, 0, 2, 4}), sizeof(ids));
    ck_assert_mem_eq(offsets, ((uint32_t[]){0, 2, 2, 4, 5}), 5 * sizeof(*offsets));
}
END_TEST

START_TEST(preorder_makes_each_subtree_a_range)
{
    const uint32_t parents[] = {3, NO_ID, 0, NO_ID, 1, 3};
    SCOPED(preorder_free) struct preorder order = preorder_compute(parents, COUNT_OF(parents));
    ck_assert_mem_eq(order.old_id, ((uint32_t[]){1, 4, 3, 0, 2, 5}), sizeof(parents));
    ck_assert_mem_eq(order.parent, ((uint32_t[]){NO_ID, 0, NO_ID, 2, 3, 2}), sizeof(parents));
    ck_assert_mem_eq(order.last, ((uint32_t[]){1, 1, 5, 4, 4, 5}), sizeof(parents));
}
END_TEST

START_TEST(pool_and_map_keep_their_entries_as_they_grow)
{
    constexpr int COUNT = 20000;
    SCOPED(string_pool_free) struct string_pool pool = {};
    SCOPED(id_map_free) struct id_map map = {};
    string_pool_intern_text(&pool, "name 0");
    const char *first = string_pool_text(&pool, 0);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < COUNT; i++) {
            char text[32];
            snprintf(text, sizeof(text), "name %u", i);
            ck_assert_uint_eq(string_pool_intern_text(&pool, text), i);
            ck_assert_uint_eq(id_map_get(&map, id_pair(i, i)), pass == 0 ? NO_ID : i);
            id_map_put(&map, id_pair(i, i), i);
        }
    }
    ck_assert_str_eq(first, "name 0");
    ck_assert_uint_eq(string_pool_find(&pool, "name", 4), NO_ID);
}
END_TEST

START_TEST(statistics_follow_their_definitions)
{
    double values[] = {7, 1, 3, 5};
    struct statistics stats = statistics_compute(values, 4);
    ck_assert_double_eq(stats.mean, 4);
    ck_assert_double_eq(stats.median, 4);
    ck_assert_double_eq_tol(stats.deviation, sqrt(20.0 / 3), 1e-12);
    ck_assert_double_eq_tol(stats.p90, 5 + 0.7 * 2, 1e-12);
    ck_assert(isnan(statistics_compute(values, 1).deviation));
}
END_TEST

START_TEST(text_is_made_valid_and_printable)
{
    SCOPED_FREE char *valid = text_to_valid_utf8("\xc2\xb5s \xc0\x80 \xed\xa0");
    ck_assert_str_eq(valid, "\u00b5s \ufffd\ufffd \ufffd\ufffd");
    SCOPED_FREE char *printable = text_to_printable("a\033[2J\n\xc2\x9b\xc2\xb5");
    ck_assert_str_eq(printable, "a?[2J???\u00b5");
}
END_TEST

START_TEST(rank_set_parses_each_syntax)
{
    struct error err;
    struct rank_set set;
    ck_assert_int_eq(rank_set_parse(&set, "[0, 8,16-18]", &err), 0);
    for (int rank = 0; rank < 20; rank++)
        ck_assert(rank_set_selects(&set, rank) ==
                  (rank == 0 || rank == 8 || (rank >= 16 && rank <= 18)));
    rank_set_free(&set);

    static const char *const bad[] = {"x", "3-1", "1-", "[]", "-1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_int_eq(rank_set_parse(&set, bad[i], &err), -1);
}
END_TEST

START_TEST(rank_set_formats_consecutive_ranks_as_ranges)
{
    SCOPED(rank_set_free) struct rank_set set = {};
    rank_set_append(&set, 2);
    ck_assert(rank_set_is_single(&set));
    for (int64_t rank = 4; rank <= 7; rank++)
        rank_set_append(&set, rank);
    ck_assert(!rank_set_is_single(&set));
    SCOPED_FREE char *complete = rank_set_format(&set, 2);
    SCOPED_FREE char *shortened = rank_set_format(&set, 1);
    ck_assert_str_eq(complete, "2, 4-7");
    ck_assert_str_eq(shortened, "2, ...");
}
END_TEST

static const struct {
    double time_us;
    enum duration_style style;
    const char *expected;
} durations[] = {
    {0.42, DURATION_SIGNIFICANT, "0.42 µs"},
    {999.6, DURATION_SIGNIFICANT, "1.00 ms"},
    {0.42, DURATION_TABLE, "0.420 µs"},
    {0, DURATION_CHANGE, "0"},
    {42e3, DURATION_CHANGE, "+42.0 ms"},
    {-420e6, DURATION_CHANGE, "-420 s"},
    {4200, DURATION_COARSE, "4.2 ms"},
    {42, DURATION_TERMINAL, "42.0 us"},
    {NAN, DURATION_TABLE, "–"},
};

START_TEST(duration_has_the_digits_of_its_style)
{
    struct formatted_number actual = format_duration(durations[_i].time_us, durations[_i].style);
    ck_assert_str_eq(actual.text, durations[_i].expected);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, rank_set_formats_consecutive_ranks_as_ranges);
    tcase_add_loop_test(tests, duration_has_the_digits_of_its_style, 0, COUNT_OF(durations));
    tcase_add_loop_test(tests, sorting_is_stable_for_any_range_of_keys, 0, 3);
    tcase_add_loop_test(tests, sorting_merges_runs_of_any_lengths, 0, 48);
    tcase_add_test(tests, grouping_keeps_order_and_gives_offsets);
    tcase_add_test(tests, preorder_makes_each_subtree_a_range);
    tcase_add_test(tests, pool_and_map_keep_their_entries_as_they_grow);
    tcase_add_test(tests, statistics_follow_their_definitions);
    tcase_add_test(tests, text_is_made_valid_and_printable);
    tcase_add_test(tests, rank_set_parses_each_syntax);
}
