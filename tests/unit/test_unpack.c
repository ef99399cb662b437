#include "core/codec/unpack.h"
#include "tests/unit/import_support.h"
#include "tests/unit/suite.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

/* Each looped test runs on the complete input, and one byte at a time. */
constexpr int CHUNKING_COUNT = 2;

struct unpacked {
    int status;
    struct buffer bytes;
    struct unpack_report report;
    struct error err;
};

static struct unpacked unpack_up_to(const struct buffer *file, bool is_bytewise,
                                    int64_t limit_bytes)
{
    struct unpacked result = {};
    struct unpacker *unpacker = unpack_open(sink_to_buffer(&result.bytes), limit_bytes);
    size_t step = is_bytewise ? 1 : file->length;
    for (size_t at = 0; at < file->length && result.status == 0; at += step)
        result.status = unpack_write(unpacker, file->bytes + at, step, &result.err);
    if (result.status == 0)
        result.status = unpack_finish(unpacker, &result.report, &result.err);
    unpack_close(unpacker);
    return result;
}

static struct unpack_report expect_text(const struct buffer *file, bool is_bytewise,
                                        const char *text)
{
    struct unpacked result = unpack_up_to(file, is_bytewise, INT64_MAX);
    ck_assert_msg(result.status == 0, "%s", result.err.message);
    ck_assert_uint_eq(result.bytes.length, strlen(text));
    ck_assert(strcmp(buffer_text(&result.bytes), text) == 0);
    buffer_free(&result.bytes);
    return result.report;
}

static void expect_clean_text(const struct buffer *file, bool is_bytewise, const char *text)
{
    struct unpack_report report = expect_text(file, is_bytewise, text);
    ck_assert_ptr_null(report.truncated_codec);
    ck_assert_int_eq(report.ignored_bytes, 0);
}

static void expect_rejection(const struct buffer *file, bool is_bytewise, int64_t limit_bytes,
                             const char *cause)
{
    struct unpacked result = unpack_up_to(file, is_bytewise, limit_bytes);
    ck_assert_int_eq(result.status, -1);
    ck_assert_int_eq(result.err.code, ERROR_BAD_INPUT);
    ck_assert_msg(strstr(result.err.message, cause) && strstr(result.err.message, "byte "), "%s",
                  result.err.message);
    ck_assert_int_le(result.bytes.length, limit_bytes);
    buffer_free(&result.bytes);
}

static void append_gzip(struct buffer *file, const void *bytes, size_t length, gz_header *header)
{
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)length};
    ck_assert_int_eq(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY),
                     Z_OK);
    if (header != nullptr)
        deflateSetHeader(&stream, header);
    stream.avail_out = (uInt)deflateBound(&stream, length);
    stream.next_out = (Bytef *)buffer_reserve(file, stream.avail_out);
    ck_assert_int_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    file->length += stream.total_out;
    deflateEnd(&stream);
}

static void append_zstd(struct buffer *file, const void *bytes, size_t length)
{
    size_t capacity = ZSTD_compressBound(length);
    file->length += ZSTD_compress(buffer_reserve(file, capacity), capacity, bytes, length, 1);
}

static void wrap(struct buffer *file, bool as_zstd)
{
    struct buffer wrapped = {};
    if (as_zstd)
        append_zstd(&wrapped, file->bytes, file->length);
    else
        append_gzip(&wrapped, file->bytes, file->length, nullptr);
    buffer_free(file);
    *file = wrapped;
}

static struct buffer sample_text(size_t length)
{
    struct buffer text = {};
    uint64_t seed = 1;
    while (text.length < length)
        buffer_printf(&text, "{\"ph\": \"X\", \"name\": \"aten::op%u\"},\n",
                      random_below(&seed, 9));
    text.length = length;
    buffer_text(&text);
    return text;
}

START_TEST(output_of_any_length_is_complete)
{
    /* Around the size of a magic number, and of the output buffer. */
    static const size_t lengths[] = {0, 1, 3, 4, 5, 262143, 262144, 262145, 524288};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        SCOPED(buffer_free) struct buffer text = sample_text(lengths[i]);
        for (int as_zstd = 0; as_zstd < 2; as_zstd++) {
            SCOPED(buffer_free) struct buffer file = sample_text(lengths[i]);
            wrap(&file, as_zstd);
            expect_clean_text(&file, _i, text.bytes);
        }
    }
}
END_TEST

START_TEST(members_with_any_header_are_joined)
{
    gz_header header = {
        .extra = (Bytef *)"BC\2\0ab",
        .extra_len = 6,
        .name = (Bytef *)"trace.json",
        .comment = (Bytef *)"a comment",
    };
    SCOPED(buffer_free) struct buffer file = {};
    append_gzip(&file, "one ", 4, &header);
    append_gzip(&file, "", 0, nullptr);
    header.hcrc = 1;
    append_gzip(&file, "two ", 4, &header);
    buffer_append(&file, "\x50\x2a\x4d\x18\2\0\0\0xx", 10); /* a skippable zstd frame */
    append_zstd(&file, "three ", 6);
    append_zstd(&file, "four", 4);
    expect_clean_text(&file, _i, "one two three four");
}
END_TEST

START_TEST(layers_are_removed_up_to_the_limit)
{
    SCOPED(buffer_free) struct buffer file = {};
    buffer_append_text(&file, "the text");
    for (int layer = 0; layer < UNPACK_MAX_LAYERS; layer++) {
        wrap(&file, layer % 3 == 1);
        expect_clean_text(&file, _i, "the text");
    }
    wrap(&file, false);
    expect_rejection(&file, _i, INT64_MAX, "more than 8 times");
}
END_TEST

START_TEST(truncation_is_detected_at_any_offset)
{
    SCOPED(buffer_free) struct buffer text = sample_text(3000);
    for (int as_zstd = 0; as_zstd < 2; as_zstd++) {
        SCOPED(buffer_free) struct buffer file = sample_text(text.length);
        wrap(&file, as_zstd);
        size_t whole_length = file.length;
        while (--file.length >= 4) {
            struct unpacked truncated_result = unpack_up_to(&file, _i, INT64_MAX);
            ck_assert_int_eq(truncated_result.status, 0);
            ck_assert_pstr_eq(truncated_result.report.truncated_codec, as_zstd ? "zstd" : "gzip");
            ck_assert_int_eq(truncated_result.report.truncation_offset, file.length);
            ck_assert_mem_eq(buffer_text(&truncated_result.bytes), text.bytes,
                             truncated_result.bytes.length);
            if (!as_zstd && file.length + 8 >= whole_length) /* only the trailer is missing */
                ck_assert_uint_eq(truncated_result.bytes.length, text.length);
            expect_text(&file, 1, truncated_result.bytes.bytes);
            buffer_free(&truncated_result.bytes);
        }
    }
}
END_TEST

START_TEST(wrong_checksum_or_length_is_rejected)
{
    SCOPED(buffer_free) struct buffer file = sample_text(1000);
    wrap(&file, false);
    for (size_t from_end = 1; from_end <= 8; from_end++) {
        file.bytes[file.length - from_end] ^= 1;
        expect_rejection(&file, _i, INT64_MAX, "gzip data is corrupt");
        file.bytes[file.length - from_end] ^= 1;
    }
}
END_TEST

START_TEST(only_zeros_may_follow_unreported)
{
    SCOPED(buffer_free) struct buffer file = {};
    append_gzip(&file, "text", 4, nullptr);
    size_t member_length = file.length;
    buffer_append(&file, "\0\0\0\0\0\0", 6);
    expect_clean_text(&file, _i, "text");
    buffer_append_text(&file, "junk");
    struct unpack_report report = expect_text(&file, _i, "text");
    ck_assert_int_eq(report.ignored_offset, member_length);
    ck_assert_int_eq(report.ignored_bytes, 10);
}
END_TEST

START_TEST(expansion_stops_at_the_limit)
{
    SCOPED(buffer_free) struct buffer file = sample_text(100000);
    wrap(&file, false);
    expect_rejection(&file, _i, 99999, "limit of 99999 bytes");
}
END_TEST

#define FILE_OF(literal) (&(struct buffer){.bytes = literal, .length = sizeof(literal) - 1})

START_TEST(text_becomes_utf8_without_bom)
{
    const char *text = "[\xc3\xa9\xf0\x9f\x98\x80";
    expect_clean_text(FILE_OF("\xef\xbb\xbf[\xc3\xa9\xf0\x9f\x98\x80"), _i, text);
    expect_clean_text(FILE_OF("\xff\xfe[\0\xe9\0\x3d\xd8\x00\xde"), _i, text);
    expect_clean_text(FILE_OF("\xfe\xff\0[\0\xe9\xd8\x3d\xde\x00"), _i, text);
    expect_clean_text(FILE_OF("[\0\xe9\0\x3d\xd8\x00\xde"), _i, text);
    expect_clean_text(FILE_OF("\0[\0\xe9\xd8\x3d\xde\x00"), _i, text);
    /* Halves of surrogate pairs are left for the reader of the text to report. */
    expect_clean_text(FILE_OF("\xff\xfe\x3d\xd8x\0\x00\xde"), _i, "\xffx\xff");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, output_of_any_length_is_complete, 0, CHUNKING_COUNT);
    tcase_add_loop_test(tests, members_with_any_header_are_joined, 0, CHUNKING_COUNT);
    tcase_add_loop_test(tests, layers_are_removed_up_to_the_limit, 0, CHUNKING_COUNT);
    tcase_add_loop_test(tests, truncation_is_detected_at_any_offset, 0, CHUNKING_COUNT);
    tcase_add_loop_test(tests, wrong_checksum_or_length_is_rejected, 0, CHUNKING_COUNT);
    tcase_add_loop_test(tests, only_zeros_may_follow_unreported, 0, CHUNKING_COUNT);
    tcase_add_loop_test(tests, expansion_stops_at_the_limit, 0, CHUNKING_COUNT);
    tcase_add_loop_test(tests, text_becomes_utf8_without_bom, 0, CHUNKING_COUNT);
}
