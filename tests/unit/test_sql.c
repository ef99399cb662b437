#include "core/query/user_sql/execute.h"
#include "core/query/user_sql/message.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

/* The result's text, or else the error's message. The caller frees it. */
static char *execute_sql(const char *sql, struct sql_options options)
{
    struct trace_builder builder = {};
    builder_add_host_span(&builder, "cpu_op", "aten::mm", 1, 10, 5,
                          "'Input Dims': [[2, 3], [3, 4]]");
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    struct sql_request request = {.path = stored.path, .sql = sql, .options = options};
    struct sql_result result;
    struct error err;
    int status = sql_execute(&request, &result, &err);
    ck_assert(status == 0 || err.code == ERROR_BAD_REQUEST);
    char *text = xstrdup(status == 0 ? buffer_text(&result.text) : err.message);
    buffer_free(&result.text);
    return text;
}

struct sql_case {
    const char *sql;
    const char *expected; /* a part of the outcome */
};

static void check_case(const struct sql_case *test, enum sql_format format)
{
    SCOPED_FREE char *text =
        execute_sql(test->sql, (struct sql_options){.format = format,
                                                    .page = {.limit = 3},
                                                    .may_truncate_rows = format == SQL_JSON});
    ck_assert_msg(strstr(text, test->expected) != nullptr, "%s gave %s", test->sql, text);
}

#define ONE_TO_FOUR " FROM (SELECT column1 AS x FROM (VALUES (4), (1), (NULL), (3), (2)))"

static const struct sql_case json_cases[] = {
    {"SELECT 9007199254740991, 9007199254740992, -9223372036854775808",
     "[[9007199254740991,\"9007199254740992\",\"-9223372036854775808\"]]"},
    {"SELECT 0.1, 0.1 + 0.2, 2.0, 1e999, -1e999, 1e999 - 1e999",
     "[[0.1,0.30000000000000004,2.0,\"Infinity\",\"-Infinity\",null]]"},
    {"SELECT x'00ff', x'', zeroblob(2), ''", "[[\"x'00ff'\",\"x''\",\"x'0000'\",\"\"]]"},
    {"SELECT CAST(x'61ff0062' AS TEXT), char(10, 34)", "[[\"a\xef\xbf\xbd\xef\xbf\xbd"
                                                       "b\",\"\\u000a\\\"\"]]"},
    {"SELECT 1 AS a, NULL AS a", "[[1,null]],\"columns\":[{\"name\":\"a\",\"type\":\"integer\"},{"
                                 "\"name\":\"a\",\"type\":null}]"},
    {"VALUES (1, 1), (1.5, 'a')", "\"real\"},{\"name\":\"column2\",\"type\":\"mixed\"}"},
    {"SELECT median(x), percentile(x, 0), percentile(x, 75), round(stddev(x), 3)" ONE_TO_FOUR,
     "[[2.5,1.0,3.25,1.291]]"},
    {"SELECT median(x), stddev(x)" ONE_TO_FOUR " WHERE x = 1", "[[1.0,null]]"},
    {"SELECT median(1) WHERE 0", "[[null]]"},
    {"SELECT value ->> 1 FROM named_nodes, json_each(args, '$.\"Input Dims\"')", "[[3],[4]]"},
    {"SELECT count(*) FROM json_tree('[1, [2]]')", "[[4]]"},
    {"EXPLAIN QUERY PLAN SELECT * FROM nodes", "SCAN nodes"},
};

START_TEST(values_come_out_exactly)
{
    check_case(&json_cases[_i], SQL_JSON);
}
END_TEST

static const struct sql_case csv_cases[] = {
    {"SELECT 9223372036854775807 AS a, -1e999 AS a, x'01' AS \"=b\"",
     "a,a,'=b\n9223372036854775807,-Infinity,x'01'\n"},
    {"VALUES (NULL), (''), (1)", "column1\n\"\"\n\"\"\n1\n"},
    {"SELECT x" ONE_TO_FOUR, "the result has more than 3 rows"},
};

START_TEST(csv_is_exact_and_never_cut_in_silence)
{
    check_case(&csv_cases[_i], SQL_CSV);
}
END_TEST

static const struct sql_case refusals[] = {
    {"DELETE FROM nodes", "only SELECT"},
    {"WITH x AS (SELECT 1) UPDATE nodes SET id = 1 RETURNING id", "only SELECT"},
    {"CREATE TEMP TABLE t AS SELECT 1", "only SELECT"},
    {"BEGIN", "only SELECT"},
    {"ANALYZE", "only SELECT"},
    {"REINDEX", "only SELECT"},
    {"VACUUM", "only SELECT"},
    {"ATTACH ':memory:' AS other", "only SELECT"},
    {"PRAGMA temp_store = FILE", "only SELECT"},
    {"EXPLAIN PRAGMA hard_heap_limit = 1", "only SELECT"},
    {"SELECT file FROM pragma_database_list", "not authorized"},
    {"SELECT * FROM dbstat", "no such table"},
    {"SELECT * FROM sqlite_stmt", "no such table"},
    {"SELECT load_extension('none')", "not authorized to use function"},
    {"SELECT fts3_tokenizer('simple')", "not authorized to use function"},
    {"SELECT 1;\n  SELECT 2", "line 2, column 3: only one statement"},
    {"SELECT 1; PRAGMA hard_heap_limit = 1", "only one statement"},
    {"-- nothing", "no statement"},
    {"SELECT :step", "have no value"},
    {"SELECT 'é', \"nope\" FROM nodes", "line 1, column 13: no such column"},
    {"SELECT *\nFORM nodes", "line 2, column 1: near \"FORM\": syntax error"},
    {"SELECT json('{')", "malformed JSON"},
    {"SELECT percentile(1, 101)", "from 0 to 100"},
    {"SELECT percentile(x, x)" ONE_TO_FOUR " WHERE x", "the same p"},
    {"SELECT median(text) FROM strings", "take numbers"},
};

START_TEST(all_but_one_select_is_refused)
{
    check_case(&refusals[_i], SQL_JSON);
}
END_TEST

START_TEST(a_question_crosses_to_the_worker_whole_or_not_at_all)
{
    SCOPED(sql_request_free) struct sql_request sent = {
        .path = "a\xff", .each_rank = "b", .options.page.offset = 7};
    struct sql_request received;
    ARRAY_PUSH(sent.traces, (struct sql_trace){5, -1, "c"});
    SCOPED(buffer_free) struct buffer message = {};
    sql_request_pack(&sent, &message);
    ck_assert(sql_request_unpack(&received, &message));
    ck_assert_str_eq(received.path, sent.path);
    ck_assert_ptr_null(received.sql);
    ck_assert_int_eq(received.options.page.offset, 7);
    ck_assert_int_eq(received.traces.items[0].rank, -1);
    ck_assert_str_eq(received.traces.items[0].path, "c");
    sql_request_free(&received);
    while (message.length-- > 0) {
        ck_assert(!sql_request_unpack(&received, &message));
        sql_request_free(&received);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, values_come_out_exactly, 0, COUNT_OF(json_cases));
    tcase_add_loop_test(tests, csv_is_exact_and_never_cut_in_silence, 0, COUNT_OF(csv_cases));
    tcase_add_loop_test(tests, all_but_one_select_is_refused, 0, COUNT_OF(refusals));
    tcase_add_test(tests, a_question_crosses_to_the_worker_whole_or_not_at_all);
}
