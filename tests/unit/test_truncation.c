/* Truncates small files at every byte, and compares each import with the records before the
 * truncation. */
#include "core/base/text.h"
#include "tests/unit/fixture.h"
#include "tests/unit/import_support.h"
#include "tests/unit/suite.h"

#define ZLIB_CONST
#include <zlib.h>

/* In these strings ' stands for ". Each event contains text that resembles the end of a trace. */
static const char *const events[] = {
    "{'ph': 'X', 'cat': 'cpu_op', 'name': 'a', 'ts': 1, 'dur': 25, "
    "'args': {'Input Dims': [[2, 3], []], 'Input type': ['float', '']}}",
    "{'ph': 'X', 'cat': 'cpu_op', 'name': 'b[0]}', 'ts': 2, 'dur': 25, "
    "'args': {'config': '{\\'x\\': {\\'y\\': \\'z\\'}}'}}",
    "{'args': {'inputs': [{'name': 'x'}, {'name': 'y'}]}, 'cat': 'cpu_op', 'dur': 25, "
    "'name': 'c', 'ph': 'X', 'ts': 3}",
    "{'ph': 'X', 'cat': 'kernel', 'name': 'unescaped('x')', 'ts': 4, 'dur': 25, "
    "'args': {'grid': [1, 1, 1]}}",
    "{'ph': 'X', 'cat': 'kernel', 'name': 'e', 'ts': 5, 'dur': 25, 'args': {'grid': [1, 1, 1]}}",
};

static const struct layout {
    const char *prefix;
    const char *separator;
    const char *suffix;
    bool is_compact;
} layouts[] = {
    {"\n{\n  'schemaVersion': 1,\n  'deviceProperties': [\n {'id': 0}\n  ],\n  'traceEvents': [\n "
     " ",
     ",\n  ", "\n  ],\n  'INFO': ['x'],\n  'baseTimeNanoseconds': 1700,\n  'traceName': 't'\n}",
     .is_compact = false},
    {"{'traceEvents':[", ",", "]}", .is_compact = true},
    {"[", ",\n", "]", .is_compact = false},
};

struct sample {
    struct buffer text;
    size_t starts[COUNT_OF(events)];
    size_t ends[COUNT_OF(events)];
    size_t array_end;
};

static void append_json(struct buffer *text, const char *json, bool is_compact)
{
    for (; *json != '\0'; json++) {
        if (*json != ' ' || !is_compact)
            buffer_append_char(text, *json == '\'' ? '"' : *json);
    }
}

static struct sample build_sample(const struct layout *layout)
{
    struct sample sample = {};
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        append_json(&sample.text, i == 0 ? layout->prefix : layout->separator, false);
        sample.starts[i] = sample.text.length;
        append_json(&sample.text, events[i], layout->is_compact);
        sample.ends[i] = sample.text.length;
    }
    sample.array_end = sample.text.length + strcspn(layout->suffix, "]") + 1;
    append_json(&sample.text, layout->suffix, false);
    return sample;
}

/* `file` decodes to the first `text_length` bytes of `sample`. */
static void check_prefix(const struct sample *sample, size_t text_length, const struct buffer *file,
                         bool is_compressed)
{
    size_t complete_count = 0;
    bool is_inside_event = false;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        complete_count += sample->ends[i] <= text_length;
        is_inside_event |= sample->starts[i] < text_length && text_length < sample->ends[i];
    }
    struct trace *trace = trace_new();
    struct error err;
    int status = import_bytes(file->bytes, file->length, trace, &err);
    ck_assert_msg((status == 0) == (complete_count > 0), "length %zu", text_length);
    if (status == 0) {
        ck_assert_msg(trace->nodes.count == complete_count, "length %zu", text_length);
        for (size_t node = 0; node < complete_count; node++) {
            ck_assert_int_eq(trace->nodes.start_ns[node], 1000 * (node + 1));
            ck_assert_int_eq(trace->nodes.duration_ns[node], 25000);
        }
        bool is_in_array = text_length < sample->array_end;
        bool is_valid_array = sample->text.bytes[0] == '[' && is_in_array && !is_inside_event;
        ck_assert_msg(trace->info.is_truncated == (is_compressed || !is_valid_array), "length %zu",
                      text_length);
        ck_assert_int_eq(has_diagnostic(trace, false, "closing bracket"), is_valid_array);
        ck_assert_msg(has_diagnostic(trace, true, "among its events") ==
                          (is_in_array && !is_valid_array),
                      "length %zu", text_length);
        ck_assert(!has_diagnostic(trace, true, "Skipped"));
        ck_assert(trace->info.base_time_ns == 0 || trace->info.base_time_ns == 1700);
    }
    trace_free(trace);
}

START_TEST(truncated_json_keeps_exactly_its_complete_events)
{
    struct sample sample = build_sample(&layouts[_i]);
    for (size_t length = 1; length < sample.text.length; length++)
        check_prefix(&sample, length,
                     &(struct buffer){.bytes = sample.text.bytes, .length = length}, false);
    buffer_free(&sample.text);
}
END_TEST

static constexpr int GZIP_WINDOW_BITS = MAX_WBITS + 16;
static constexpr size_t MAX_SAMPLE_BYTES = 4096;

static struct buffer compress_gzip(const struct buffer *text)
{
    struct buffer file = {};
    z_stream stream = {
        .next_in = (const Bytef *)text->bytes,
        .avail_in = (uInt)text->length,
        .next_out = (Bytef *)buffer_reserve(&file, MAX_SAMPLE_BYTES),
        .avail_out = MAX_SAMPLE_BYTES,
    };
    ck_assert_int_eq(deflateInit2(&stream, 6, Z_DEFLATED, GZIP_WINDOW_BITS, 8, 0), Z_OK);
    ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    file.length = stream.total_out;
    deflateEnd(&stream);
    return file;
}

static size_t get_inflated_length(const struct buffer *file)
{
    Bytef output[MAX_SAMPLE_BYTES];
    z_stream stream = {
        .next_in = (const Bytef *)file->bytes,
        .avail_in = (uInt)file->length,
        .next_out = output,
        .avail_out = sizeof(output),
    };
    ck_assert_int_eq(inflateInit2(&stream, GZIP_WINDOW_BITS), Z_OK);
    ck_assert_int_eq(inflate(&stream, Z_SYNC_FLUSH), Z_OK);
    size_t length = stream.total_out;
    inflateEnd(&stream);
    return length;
}

START_TEST(truncated_gzip_keeps_exactly_its_complete_events)
{
    struct sample sample = build_sample(&layouts[_i]);
    struct buffer file = compress_gzip(&sample.text);
    while (--file.length > 0)
        check_prefix(&sample, get_inflated_length(&file), &file, true);
    buffer_free(&file);
    buffer_free(&sample.text);
}
END_TEST

static const struct {
    const char *path;
    /* Bytes at the end that hold no record: a final newline, or xpu_timer's rank. */
    size_t optional_bytes;
} record_files[] = {
    {TEST_DATA_DIR "/rocprof/invented_results.json", 1},
    {TEST_DATA_DIR "/execution_trace/invented_et.json", 1},
    {TEST_DATA_DIR "/xpu-timer/00000-00002.timeline", 0},
    {TEST_DATA_DIR "/xpu-timer/00001-00002.timeline", 2},
};

START_TEST(truncated_record_files_are_rejected_or_reported)
{
    SCOPED(buffer_free) struct buffer file = read_whole_file(record_files[_i].path);
    size_t imported_count = 0;
    for (size_t length = 1; length < file.length - record_files[_i].optional_bytes; length++) {
        struct trace *trace = trace_new();
        struct error err;
        if (import_bytes(file.bytes, length, trace, &err) == 0) {
            imported_count++;
            ck_assert_msg(has_diagnostic(trace, true, "truncated"), "length %zu", length);
        }
        trace_free(trace);
    }
    ck_assert_uint_gt(imported_count, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, truncated_json_keeps_exactly_its_complete_events, 0,
                        COUNT_OF(layouts));
    tcase_add_loop_test(tests, truncated_gzip_keeps_exactly_its_complete_events, 0,
                        COUNT_OF(layouts));
    tcase_add_loop_test(tests, truncated_record_files_are_rejected_or_reported, 0,
                        COUNT_OF(record_files));
}
