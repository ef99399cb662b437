#include "core/base/array.h"
#include "core/codec/protobuf_stream.h"
#include "tests/unit/proto_text.h"
#include "tests/unit/suite.h"

START_TEST(reads_every_type)
{
    /* Written out, so that the reader is not only compared with our own writer. */
    static const char bytes[] = "\x08\x96\x01"
                                "\x12\x04\x0a\x02hi"
                                "\x19\0\0\0\0\0\0\xf8\x3f"
                                "\x25\0\0\x20\x40";
    bool is_malformed = false;
    struct protobuf_reader message = protobuf_open(bytes, sizeof(bytes) - 1, &is_malformed);
    struct protobuf_field field;
    ck_assert(protobuf_next(&message, &field) && field.number == 1 && field.value == 150);
    ck_assert(protobuf_next(&message, &field) && field.number == 2 && field.value == 0);
    struct protobuf_reader nested = protobuf_enter(&message, &field);
    ck_assert(protobuf_find(&nested, 1, &field) && field.length == 2);
    ck_assert_mem_eq(field.bytes, "hi", 2);
    ck_assert(protobuf_next(&message, &field) && protobuf_double(&field) == 1.5);
    ck_assert(protobuf_next(&message, &field) && protobuf_double(&field) == 2.5);
    ck_assert(!protobuf_next(&message, &field) && !is_malformed);
}

START_TEST(numbers_may_be_packed_or_not)
{
    SCOPED(buffer_free) struct buffer bytes = {};
    proto_append(&bytes, "1:[1 300] 1:-2 1:[]");
    static const int64_t expected[] = {1, 300, -2};
    size_t count = 0;
    bool is_malformed = false;
    struct protobuf_reader message = protobuf_open(bytes.bytes, bytes.length, &is_malformed);
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        struct protobuf_numbers numbers = protobuf_numbers(&message, &field, PROTOBUF_VARINT);
        for (uint64_t value; count < 3 && protobuf_next_number(&numbers, &value);)
            ck_assert_int_eq((int64_t)value, expected[count++]);
    }
    ck_assert(count == 3 && !is_malformed);
}

static const char *const malformed[] = {
    "\x0a\x05hi",                                       /* longer than the message */
    "\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",     /* a length that would wrap */
    "\x08\x80",                                         /* a truncated number */
    "\x08\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", /* an eleven-byte number */
    "\x0b",                                             /* a group */
    "\x02\x01x",                                        /* field 0 */
};

START_TEST(malformed_fields_set_the_flag)
{
    bool is_malformed = false;
    struct protobuf_reader message =
        protobuf_open(malformed[_i], strlen(malformed[_i]), &is_malformed);
    struct protobuf_field field;
    ck_assert(!protobuf_next(&message, &field) && is_malformed);
}

START_TEST(head_may_be_truncated)
{
    bool is_malformed = false;
    struct protobuf_reader head = protobuf_open("\x0a\x7fhi", 4, &is_malformed);
    struct protobuf_field field;
    ck_assert(protobuf_next_in_head(&head, &field) && field.length == 2);
    ck_assert(!protobuf_next_in_head(&head, &field) && !is_malformed);
}

START_TEST(invalid_utf8_is_repaired)
{
    SCOPED(buffer_free) struct buffer text = {};
    struct protobuf_field field = {.bytes = "a\0\xc3\xa9\xff", .length = 5};
    ck_assert(protobuf_append_text(&text, &field));
    ck_assert_str_eq(buffer_text(&text), "a\xef\xbf\xbd\xc3\xa9\xef\xbf\xbd");
}

static int log_field(void *state, const struct protobuf_field *field, struct error *)
{
    buffer_printf(state, "%u=%u%.*s ", field->number, (unsigned)field->value, (int)field->length,
                  field->bytes);
    return 0;
}

START_TEST(streams_do_not_depend_on_the_split)
{
    SCOPED(buffer_free) struct buffer bytes = {};
    proto_append(&bytes, "1:'first' 300:70000 2:'' 3:#9 1:'truncated'");
    size_t length = bytes.length - 2;
    for (size_t chunk = 1; chunk <= length; chunk++) {
        SCOPED(buffer_free) struct buffer log = {};
        SCOPED(protobuf_stream_free) struct protobuf_stream stream = {
            .receive = log_field, .state = &log, .max_field_bytes = 9};
        struct error err;
        for (size_t at = 0; at < length; at += chunk) {
            size_t size = chunk < length - at ? chunk : length - at;
            ck_assert_int_eq(protobuf_stream_write(&stream, bytes.bytes + at, size, &err), 0);
        }
        ck_assert_str_eq(buffer_text(&log), "1=0first 300=70000 2=0 3=9 ");
        ck_assert_int_eq(stream.offset, 23);
        ck_assert_uint_eq(stream.pending.length, 9);
    }
}

START_TEST(stream_rejects_a_large_field_by_its_header)
{
    SCOPED(buffer_free) struct buffer log = {};
    SCOPED(protobuf_stream_free) struct protobuf_stream stream = {
        .receive = log_field, .state = &log, .max_field_bytes = 9};
    struct error err;
    ck_assert_int_eq(protobuf_stream_write(&stream, "\x08\x01\x0a\x0a", 4, &err), -1);
    ck_assert_str_eq(err.message, "the record at byte 2 has 10 bytes, above the limit of 9");
    ck_assert(stream.has_failed);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reads_every_type);
    tcase_add_test(tests, numbers_may_be_packed_or_not);
    tcase_add_loop_test(tests, malformed_fields_set_the_flag, 0, COUNT_OF(malformed));
    tcase_add_test(tests, head_may_be_truncated);
    tcase_add_test(tests, invalid_utf8_is_repaired);
    tcase_add_test(tests, streams_do_not_depend_on_the_split);
    tcase_add_test(tests, stream_rejects_a_large_field_by_its_header);
}
