#include "server/http/download.h"

#include "core/base/clock.h"
#include "core/base/memory_task.h"
#include "server/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <zlib.h>

constexpr size_t CHUNK_BYTES = 64 * 1024;
constexpr int BLOCKED_POLL_MS = 50;

/* A prefix of the output. */
struct stream_position {
    int64_t size_bytes;
    uLong crc;
};

struct download {
    struct download_source source;
    int64_t memory_limit_bytes; /* 0 if the source is no memory task */
    int client_socket;          /* -1 if it is not watched */
    pthread_t thread;
    int read_end;
    atomic_bool is_cancelled;
    atomic_bool has_failed; /* set after `failure`, and before the pipe is closed */
    struct error failure;

    /* The producer's own. */
    int write_end;                   /* non-blocking */
    struct stream_position sent;     /* to the pipe, by any attempt */
    struct stream_position produced; /* by this attempt, without `chunk` */
    size_t chunk_length;
    Bytef chunk[CHUNK_BYTES];
};

static void advance_position(struct stream_position *position, const Bytef *bytes, size_t length)
{
    position->size_bytes += (int64_t)length;
    position->crc = crc32_z(position->crc, bytes, length);
}

static int write_to_pipe(struct download *download, const Bytef *bytes, size_t length,
                         struct error *err)
{
    while (length > 0) {
        ssize_t written = write(download->write_end, bytes, length);
        if (written >= 0) {
            advance_position(&download->sent, bytes, (size_t)written);
            download->produced = download->sent;
            bytes += written;
            length -= (size_t)written;
            continue;
        }
        if (errno != EAGAIN)
            return error_from_errno(err, "cannot write");
        struct pollfd pipe_end = {.fd = download->write_end, .events = POLLOUT};
        int64_t start_ms = get_monotonic_ms();
        poll(&pipe_end, 1, BLOCKED_POLL_MS);
        if (memory_task_report_blocked(get_monotonic_ms() - start_ms, err) != 0)
            return -1;
    }
    return 0;
}

static int fail_changed_output(struct error *err)
{
    return error_set(err, ERROR_SYSTEM, "its output changed when it was computed again");
}

/* Skips the bytes that an earlier attempt has sent. */
static int flush_chunk(struct download *download, struct error *err)
{
    size_t length = download->chunk_length;
    download->chunk_length = 0;
    if (memory_task_poll(err) != 0)
        return -1;
    size_t skipped_length =
        (size_t)min_i64((int64_t)length, download->sent.size_bytes - download->produced.size_bytes);
    advance_position(&download->produced, download->chunk, skipped_length);
    if (download->produced.size_bytes == download->sent.size_bytes &&
        download->produced.crc != download->sent.crc)
        return fail_changed_output(err);
    return write_to_pipe(download, download->chunk + skipped_length, length - skipped_length, err);
}

static int write_to_chunk(void *state, const void *bytes, size_t length, struct error *err)
{
    struct download *download = state;
    for (size_t offset = 0; offset < length;) {
        size_t copied_length = (size_t)min_i64((int64_t)(length - offset),
                                               (int64_t)(CHUNK_BYTES - download->chunk_length));
        memcpy(download->chunk + download->chunk_length, (const char *)bytes + offset,
               copied_length);
        download->chunk_length += copied_length;
        offset += copied_length;
        if (download->chunk_length == CHUNK_BYTES && flush_chunk(download, err) != 0)
            return -1;
    }
    return 0;
}

static int attempt_download(void *state, struct memory_task *, struct error *err)
{
    struct download *download = state;
    download->produced = (struct stream_position){};
    download->chunk_length = 0;
    struct sink sink = {write_to_chunk, download};
    if (download->source.write(download->source.state, &sink, err) != 0 ||
        flush_chunk(download, err) != 0)
        return -1;
    return download->produced.size_bytes == download->sent.size_bytes ? 0
                                                                      : fail_changed_output(err);
}

static bool is_download_needed(void *state, double)
{
    return !((const struct download *)state)->is_cancelled;
}

static void *run_producer(void *state)
{
    struct download *download = state;
    /* No timeout, because a browser does not retry a download. */
    struct memory_task_options options = {
        .kind = MEMORY_TASK_DOWNLOAD,
        .limit_bytes = download->memory_limit_bytes,
        .progress = {is_download_needed, download},
    };
    int status = options.limit_bytes > 0
                     ? memory_task_run(&options, attempt_download, download, &download->failure)
                     : attempt_download(download, nullptr, &download->failure);
    download->has_failed = status != 0;
    download->source.close(download->source.state);
    close(download->write_end);
    return nullptr;
}

/* Waits until the pipe has bytes or is closed. False if the client disconnects first. */
static bool wait_for_output(const struct download *download)
{
    struct pollfd ends[] = {{.fd = download->read_end, .events = POLLIN},
                            {.fd = download->client_socket, .events = POLLRDHUP}};
    TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1));
    return ends[0].revents != 0 || ends[1].revents == 0;
}

static ssize_t read_from_pipe(void *state, uint64_t, char *chunk, size_t capacity)
{
    struct download *download = state;
    if (!wait_for_output(download))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    ssize_t length = TEMP_FAILURE_RETRY(read(download->read_end, chunk, capacity));
    if (length > 0)
        return length;
    if (length == 0 && !download->has_failed)
        return MHD_CONTENT_READER_END_OF_STREAM;
    if (download->has_failed)
        log_event(LEVEL_WARNING, nullptr, "a download broke off: %s", download->failure.message);
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static void free_download_stream(void *state)
{
    SCOPED_FREE struct download *download = state;
    download->is_cancelled = true;
    close(download->read_end);
    pthread_join(download->thread, nullptr);
}

static int start_producer(struct download *download, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return error_from_errno(err, "cannot start the download");
    download->read_end = ends[0];
    download->write_end = ends[1];
    errno = pthread_create(&download->thread, nullptr, run_producer, download);
    if (errno == 0)
        return 0;
    error_from_errno(err, "cannot start the download");
    close(ends[1]);
    close(ends[0]);
    return -1;
}

static struct reply start_download(struct download_source source, int64_t memory_limit_bytes,
                                   int client_socket, const char *media_type, const char *file_name)
{
    struct error err;
    struct download *download = xcalloc(1, sizeof(*download));
    download->source = source;
    download->memory_limit_bytes = memory_limit_bytes;
    download->client_socket = client_socket;
    if (memory_task_get_status(&err) != 0 || start_producer(download, &err) != 0) {
        source.close(source.state);
        free(download);
        return reply_error(&err);
    }

    if (!wait_for_output(download)) {
        free_download_stream(download);
        return (struct reply){};
    }
    if (download->has_failed) {
        struct reply failure = reply_error(&download->failure);
        free_download_stream(download);
        return failure;
    }
    struct reply reply = {MHD_HTTP_OK, MHD_create_response_from_callback(
                                           MHD_SIZE_UNKNOWN, CHUNK_BYTES, read_from_pipe, download,
                                           free_download_stream)};
    if (reply.response == nullptr)
        free_download_stream(download);
    reply_add_header(&reply, MHD_HTTP_HEADER_CONTENT_TYPE, media_type);
    reply_set_file_name(&reply, file_name);
    return reply;
}

struct reply reply_download(struct download_source source, const char *media_type,
                            const char *file_name)
{
    return start_download(source, 0, -1, media_type, file_name);
}

struct reply reply_computed_download(const struct request *request, struct download_source source,
                                     const char *media_type, const char *file_name)
{
    memory_task_suspend();
    return start_download(source, request->server->service->limits.memory_bytes,
                          connection_get_socket(request->connection), media_type, file_name);
}
