#include "core/import/archive_member.h"

#include <inttypes.h>

struct checked_copy {
    struct import *check;
    const struct sink *sink;
    int64_t remaining_bytes;
    int64_t limit_bytes;
};

static int reject_size(int64_t limit_bytes, struct error *err)
{
    return error_set(err, ERROR_BAD_INPUT, "it expands to more than the limit of %" PRId64 " bytes",
                     limit_bytes);
}

static int check_and_write(void *state, const void *bytes, size_t length, struct error *err)
{
    struct checked_copy *copy = state;
    copy->remaining_bytes -= (int64_t)length;
    if (copy->remaining_bytes < 0)
        return reject_size(copy->limit_bytes, err);
    if (import_feed(copy->check, bytes, length, err) != 0)
        return -1;
    return sink_write(copy->sink, bytes, length, err);
}

int archive_copy_supported_member(struct archive_reader *archive,
                                  const struct import_options *options, const struct sink *sink,
                                  struct error *err)
{
    int64_t limit_bytes = options->max_text_bytes;
    if (archive_reader_get_declared_bytes(archive) > limit_bytes)
        return reject_size(limit_bytes, err);

    SCOPED_POINTER(trace_free) struct trace *trace = trace_new();
    struct checked_copy copy = {import_open_check(trace, options), sink, limit_bytes, limit_bytes};
    int status = archive_reader_copy(archive, &(struct sink){check_and_write, &copy}, err);
    if (status == 0)
        status = import_finish(copy.check, err);
    import_close(copy.check);
    if (status != 0 && trace->info.is_unsupported) {
        status = MEMBER_IS_UNSUPPORTED;
        if (err->code == ERROR_BAD_INPUT)
            err->code = trace->info.unsupported_code;
    }
    return status;
}
