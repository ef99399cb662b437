#include "core/codec/archive.h"

#include "core/base/array.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <sys/stat.h>
#include <zlib.h>

constexpr int CHUNK_BYTES = 64 * 1024;
constexpr int TAR_BLOCK_BYTES = 512;
constexpr int MAX_PADDING_BYTES = 64 << 20;

struct archive_reader {
    struct archive *archive;
    struct archive_entry *entry;
    int header_status; /* of `entry` */
    bool is_header_unread;
    struct archive_limits limits;
    int64_t member_count;
    int64_t expanded_bytes;
    int64_t counted_bytes; /* of the member, counted in `expanded_bytes` and not yet read */
    char *path;
    int64_t file_bytes;
    bool is_rejected;
    bool is_truncated_in_member;

    gzFile gzip; /* libarchive ignores a wrong gzip checksum, so zlib inflates instead */
    char inflated[CHUNK_BYTES];
};

static locale_t utf8_locale;

static void load_utf8_locale()
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* libarchive drops a name that the thread's locale cannot encode. Returns the previous locale. */
static locale_t use_utf8_locale()
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8_locale);
    return uselocale(utf8_locale);
}

/* The length of the next chunk, 0 at the end, or -1. */
static la_ssize_t read_gzip(struct archive *archive, void *state, const void **chunk)
{
    struct archive_reader *reader = state;
    *chunk = reader->inflated;
    int length = gzread(reader->gzip, reader->inflated, sizeof(reader->inflated));
    int code;
    gzerror(reader->gzip, &code);
    if (length > 0 || code == Z_OK)
        return length;
    reader->is_rejected = code == Z_DATA_ERROR;
    archive_set_error(archive, code, "%s",
                      reader->is_rejected ? "its gzip data are corrupt" : "it is truncated");
    return -1;
}

static void read_header(struct archive_reader *reader)
{
    locale_t previous = use_utf8_locale();
    reader->header_status = archive_read_next_header(reader->archive, &reader->entry);
    uselocale(previous);
}

static int open_filtered(struct archive *archive, const char *path)
{
    archive_read_support_filter_zstd(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_bzip2(archive);
    return archive_read_open_filename(archive, path, CHUNK_BYTES);
}

static int open_source(struct archive_reader *reader, const char *path)
{
    archive_read_support_format_tar(reader->archive);
    archive_read_support_format_zip(reader->archive);
    reader->gzip = gzopen(path, "rbe");
    if (reader->gzip != nullptr && !gzdirect(reader->gzip)) {
        /* For an inner layer, such as a download adds to a .tar.gz. */
        archive_read_support_filter_gzip(reader->archive);
        return archive_read_open(reader->archive, reader, nullptr, read_gzip, nullptr);
    }

    gzclose(reader->gzip);
    reader->gzip = nullptr;
    return open_filtered(reader->archive, path);
}

struct archive_reader *archive_reader_open(const char *path, const struct archive_limits *limits)
{
    struct archive_reader *reader = xcalloc(1, sizeof(*reader));
    reader->limits = *limits;
    reader->path = xstrdup(path);
    struct stat status;
    reader->file_bytes = stat(path, &status) == 0 ? status.st_size : INT64_MAX;
    reader->archive = archive_read_new();
    if (reader->archive != nullptr && open_source(reader, path) == ARCHIVE_OK) {
        read_header(reader);
        reader->is_header_unread = true;
        /* Any file that begins with zeros reads as an empty tar. */
        bool is_zip = archive_format(reader->archive) == ARCHIVE_FORMAT_ZIP;
        if (is_zip || reader->header_status == ARCHIVE_OK || reader->header_status == ARCHIVE_WARN)
            return reader;
    }
    archive_reader_close(reader);
    return nullptr;
}

void archive_reader_close(struct archive_reader *reader)
{
    archive_read_free(reader->archive);
    gzclose(reader->gzip);
    free(reader->path);
    free(reader);
}

static int set_corrupt_error(struct archive_reader *reader, const char *what, struct error *err)
{
    const char *cause = archive_error_string(reader->archive);
    return error_set(err, ERROR_BAD_INPUT, "%s at byte %" PRId64 " of the archive: %s", what,
                     (int64_t)archive_filter_bytes(reader->archive, 0),
                     cause != nullptr ? cause : "it is truncated or corrupt");
}

static int count_expanded(struct archive_reader *reader, int64_t length, struct error *err)
{
    if (length <= reader->limits.max_expanded_bytes - reader->expanded_bytes) {
        reader->expanded_bytes += length;
        return 0;
    }
    reader->is_rejected = true;
    return error_set(err, ERROR_BAD_INPUT,
                     "the archive expands to more than the limit of %" PRId64 " bytes",
                     reader->limits.max_expanded_bytes);
}

/* The gzip checksum lies beyond the tar's last member, behind its padding. */
static int check_gzip_end(struct archive_reader *reader, struct error *err)
{
    const void *chunk;
    la_ssize_t length;
    while ((length = read_gzip(reader->archive, reader, &chunk)) > 0) {
        if (count_expanded(reader, length, err) != 0)
            return -1;
    }
    return length == 0 ? 0 : set_corrupt_error(reader, "cannot read the next member", err);
}

/* Only libarchive's error message distinguishes corrupt data from truncated or padded data. */
static bool reports_corruption(struct archive *archive)
{
    const char *cause = archive_error_string(archive);
    return cause != nullptr &&
           (strstr(cause, "checksum") != nullptr || strcasestr(cause, "corrupt") != nullptr ||
            strstr(cause, "bzip decompression failed") != nullptr);
}

/* Reading a tar stops short of the checksum of zstd, xz or bzip2, so that takes a second pass. */
static int check_filtered_data(struct archive_reader *reader, struct error *err)
{
    if (reader->gzip != nullptr || archive_filter_count(reader->archive) < 2)
        return 0;
    struct archive *raw = archive_read_new();
    if (raw == nullptr)
        return error_set(err, ERROR_SYSTEM, "cannot check the archive: out of memory");
    archive_read_support_format_raw(raw);
    struct archive_entry *entry;
    int status = open_filtered(raw, reader->path);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(raw, &entry);
    const void *block;
    size_t length;
    la_int64_t offset = 0;
    /* What follows the tar's end is padding, which is not worth reading without bound. */
    int64_t last_offset = archive_filter_bytes(reader->archive, 0) + MAX_PADDING_BYTES;
    while (status == ARCHIVE_OK && offset < last_offset)
        status = archive_read_data_block(raw, &block, &length, &offset);
    reader->is_rejected = status == ARCHIVE_FATAL && reports_corruption(raw);
    if (reader->is_rejected)
        error_set(err, ERROR_BAD_INPUT,
                  "its %s data are corrupt at or before byte %" PRId64 "; copy the file again",
                  archive_filter_name(reader->archive, 0), (int64_t)archive_filter_bytes(raw, -1));
    archive_read_free(raw);
    return reader->is_rejected ? -1 : 0;
}

/* After ARCHIVE_EOF, which libarchive also returns for a tar that is truncated between members. */
static int check_archive_end(struct archive_reader *reader, struct error *err)
{
    int status =
        reader->gzip != nullptr ? check_gzip_end(reader, err) : check_filtered_data(reader, err);
    struct archive *archive = reader->archive;
    bool is_tar = (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    int64_t end_offset = archive_filter_bytes(archive, 0);
    int64_t marker_bytes = end_offset - archive_read_header_position(archive);
    if (status != 0 || !is_tar || marker_bytes >= TAR_BLOCK_BYTES)
        return status;
    return error_set(err, ERROR_BAD_INPUT,
                     "it is truncated between members, at byte %" PRId64
                     " of the archive; all before that was read",
                     end_offset);
}

int64_t archive_reader_get_declared_bytes(const struct archive_reader *reader)
{
    int64_t size_bytes = archive_entry_size(reader->entry);
    return size_bytes > 0 ? size_bytes : 0;
}

int archive_reader_next(struct archive_reader *reader, const char **name, struct error *err)
{
    if (reader->is_truncated_in_member)
        return error_set(err, ERROR_BAD_INPUT,
                         "it is truncated within a member, at byte %" PRId64
                         " of the archive; all before that was read",
                         (int64_t)archive_filter_bytes(reader->archive, 0));
    do {
        if (!reader->is_header_unread)
            read_header(reader);
        reader->is_header_unread = false;
        if (reader->header_status == ARCHIVE_EOF)
            return check_archive_end(reader, err);
        if (reader->header_status != ARCHIVE_OK && reader->header_status != ARCHIVE_WARN)
            return check_filtered_data(reader, err) != 0
                       ? -1
                       : set_corrupt_error(reader, "cannot read the next member", err);
        if (++reader->member_count > reader->limits.max_members) {
            reader->is_rejected = true;
            return error_set(err, ERROR_BAD_INPUT,
                             "the archive contains more than the limit of %" PRId64 " members",
                             reader->limits.max_members);
        }
        /* Counting the declared size rejects most oversized members early, even skipped ones. */
        reader->counted_bytes = archive_reader_get_declared_bytes(reader);
        if (count_expanded(reader, reader->counted_bytes, err) != 0)
            return -1;
    } while (archive_entry_filetype(reader->entry) == AE_IFDIR);

    locale_t previous = use_utf8_locale();
    *name = archive_entry_pathname(reader->entry);
    uselocale(previous);
    if (*name == nullptr)
        *name = "";
    return 1;
}

static int write_bytes(struct archive_reader *reader, const void *bytes, size_t length,
                       const struct sink *sink, struct error *err)
{
    int64_t uncounted_bytes = max_i64((int64_t)length - reader->counted_bytes, 0);
    reader->counted_bytes -= (int64_t)length - uncounted_bytes;
    if (count_expanded(reader, uncounted_bytes, err) != 0)
        return -1;
    return length > 0 ? sink_write(sink, bytes, length, err) : 0;
}

/* The zeros that a sparse member leaves out. */
static int write_hole(struct archive_reader *reader, int64_t size_bytes, const struct sink *sink,
                      struct error *err)
{
    static const char zeros[4096];
    for (; size_bytes > 0; size_bytes -= (int64_t)sizeof(zeros)) {
        if (write_bytes(reader, zeros, (size_t)min_i64(size_bytes, sizeof(zeros)), sink, err) != 0)
            return -1;
    }
    return 0;
}

/* After a failure: whether the file is truncated rather than corrupt. */
static bool has_reached_eof(struct archive_reader *reader)
{
    if (reader->gzip == nullptr)
        return archive_filter_bytes(reader->archive, -1) >= reader->file_bytes;
    int code;
    gzerror(reader->gzip, &code);
    return code == Z_BUF_ERROR;
}

int archive_reader_copy(struct archive_reader *reader, const struct sink *sink, struct error *err)
{
    if (archive_entry_hardlink(reader->entry) != nullptr ||
        archive_entry_filetype(reader->entry) != AE_IFREG)
        return error_set(err, ERROR_BAD_INPUT, "it is a link or a special file");

    /* By blocks, since archive_read_data() discards its buffered data at a truncation. */
    for (int64_t copied_bytes = 0;;) {
        const void *block = nullptr;
        size_t length = 0;
        la_int64_t offset = copied_bytes;
        int status = archive_read_data_block(reader->archive, &block, &length, &offset);
        if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
            reader->is_truncated_in_member = status == ARCHIVE_FATAL && has_reached_eof(reader);
            return reader->is_truncated_in_member && copied_bytes > 0
                       ? 0
                       : set_corrupt_error(reader, "cannot unpack it", err);
        }
        if (status == ARCHIVE_EOF)
            return write_hole(reader, offset - copied_bytes, sink, err);
        if (write_hole(reader, offset - copied_bytes, sink, err) != 0 ||
            write_bytes(reader, block, length, sink, err) != 0)
            return -1;
        copied_bytes = max_i64(offset, copied_bytes) + (int64_t)length;
    }
}

bool archive_reader_is_rejected(const struct archive_reader *reader)
{
    return reader->is_rejected;
}
