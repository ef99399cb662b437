#include "core/import/common/unsupported_formats.h"

#include "core/base/array.h"
#include "core/codec/json_index.h"

#include <string.h>
#include <strings.h>

#define BYTES(literal) literal, sizeof(literal) - 1
#define INNER_ARCHIVE \
    ", which is not opened within another archive or a directory: give it by itself"
#define RECOMPRESS ": unpack it, or compress it with gzip or zstd"

/* Beyond this, a match may be an event's text. */
constexpr int FUSED_MARKER_SEARCH_BYTES = 1024;

struct signature {
    size_t offset;
    const char *bytes;
    size_t length;
    const char *description;
};

static const struct signature signatures[] = {
    {0, BYTES("PK\x03\x04"), "it is a zip archive" INNER_ARCHIVE},
    {0, BYTES("PK\x05\x06"), "it is an empty zip archive"},
    {257, BYTES("ustar\0"), "it is a tar archive" INNER_ARCHIVE},
    {257, BYTES("ustar  \0"), "it is a tar archive" INNER_ARCHIVE},
    {0, BYTES("7z\xbc\xaf\x27\x1c"), "it is a 7-Zip archive"},
    {0, BYTES("Rar!\x1a\x07"), "it is a RAR archive"},
    {0, BYTES("BZh"), "it is compressed with bzip2" RECOMPRESS},
    {0, BYTES("\xfd\x37zXZ"), "it is compressed with xz" RECOMPRESS},
    {0, BYTES("\x04\x22\x4d\x18"), "it is compressed with LZ4" RECOMPRESS},
    {0, BYTES("version https://git-lfs"),
     "it is a Git LFS pointer: fetch the real file with `git lfs pull`"},
    {0, BYTES("NVIDIA Tegra Profiler Report"),
     "it is an Nsight Systems report: export it with `nsys export --type sqlite`"},
    {0, BYTES("%PDF-"), "it is a PDF document"},
    {0, BYTES("\x89PNG"), "it is a PNG image"},
    {0, BYTES("\177ELF"), "it is a program"},
    {0, BYTES("\x00\x05\x16\x07"), "it contains the macOS attributes of another file"},
};

static size_t count_leading_spaces(const char *head, size_t length)
{
    size_t count = 0;
    while (count < length && json_is_space(head[count]))
        count++;
    return count;
}

static const char *describe_markup(const char *head, size_t length)
{
    for (size_t at = 0; at + 4 <= length; at++) {
        if (strncasecmp(head + at, "html", 4) == 0)
            return "it is an HTML page, perhaps an error or a login page saved by a download";
    }
    return "it is XML or HTML, perhaps an error page saved by a download";
}

bool is_fused_json(const char *head, size_t length)
{
    return memmem(head, length < FUSED_MARKER_SEARCH_BYTES ? length : FUSED_MARKER_SEARCH_BYTES,
                  BYTES("\"fusedBy\"")) != nullptr;
}

const char *describe_unsupported_format(const char *head, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        const struct signature *signature = &signatures[i];
        if (length >= signature->offset + signature->length &&
            memcmp(head + signature->offset, signature->bytes, signature->length) == 0)
            return signature->description;
    }
    /* Imported as another rank, it would count every rank's events twice. */
    if (is_fused_json(head, length))
        return "it is a fused trace of several ranks: use the ranks' own files";
    return nullptr;
}

const char *describe_unknown_format(const char *head, size_t length)
{
    if (count_leading_spaces(head, length) == length)
        return "the file is empty";
    size_t zero_count = 0;
    size_t control_count = 0;
    for (size_t i = 0; i < length; i++) {
        zero_count += head[i] == '\0';
        control_count +=
            (unsigned char)head[i] < ' ' && !json_is_space(head[i]) && head[i] != '\033';
    }
    if (zero_count == length)
        return "it starts with nothing but zeros, as a file does that was never written out";
    if (length > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
        return "it is a Python pickle, but not a memory snapshot";
    /* Profilers' protobuf starts with a nested message in field 1. */
    if (control_count > 0 && head[0] == '\n')
        return "it seems to be protobuf, but of no format that tracedeck knows";
    if (control_count > 0)
        return "it is binary data of an unknown format";
    char first = head[count_leading_spaces(head, length)];
    if (first == '<')
        return describe_markup(head, length);
    if (first == '[')
        return "it is a log without LOG_TRACE lines, other text, or a JSON array of no events";
    return "it is text, but not JSON, folded stacks or a log with LOG_TRACE lines";
}
