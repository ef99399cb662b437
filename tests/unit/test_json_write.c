/* Jansson is the reference. */
#include "core/base/json.h"
#include "core/base/json_write.h"
#include "tests/unit/suite.h"

#include <float.h>
#include <math.h>

/* Takes over `value`. */
static void check_spelling(json_t *value)
{
    SCOPED(buffer_free) struct buffer written = {};
    json_write(&written, value);
    SCOPED_FREE char *expected = json_dumps(value, JSON_DUMP_FLAGS);
    ck_assert_str_eq(buffer_text(&written), expected);
    json_decref(value);
}

START_TEST(numbers_are_spelled_as_jansson_does)
{
    check_spelling(json_pack("[I, I, i, i]", (json_int_t)INT64_MIN, (json_int_t)INT64_MAX, 0, -1));
    check_spelling(json_pack("[f, f, f, f, f, f, f, f, f]", 0.0, -0.0, 0.001, 0.0001, 1e12,
                             999999999999.999, nextafter(1e12, 0), -DBL_MAX, DBL_TRUE_MIN));
    unsigned seed = 3;
    for (int i = 0; i < 2000; i++) {
        int64_t time_ns = ((int64_t)rand_r(&seed) << 31 | rand_r(&seed)) >> i % 62;
        check_spelling(json_pack("[o, o, f]", json_microseconds(time_ns),
                                 json_microseconds(-time_ns), (double)time_ns / 7));
    }
}
END_TEST

START_TEST(any_value_reads_back_the_same)
{
    static const char text[] = "{\"a\\\"\\n\": [[], {}, null, true, false, [1, {\"\": 2.5}]],"
                               " \"text\": \"\\\\ \\u0000 \\u001f \\t \\u00e9 \\ud83d\\ude00\"}";
    SCOPED_JSON json_t *value = json_loads(text, JSON_ALLOW_NUL, nullptr);
    SCOPED(buffer_free) struct buffer written = {};
    json_write(&written, value);
    SCOPED_JSON json_t *read = json_loads(buffer_text(&written), JSON_ALLOW_NUL, nullptr);
    ck_assert(json_equal(value, read));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, numbers_are_spelled_as_jansson_does);
    tcase_add_test(tests, any_value_reads_back_the_same);
}
