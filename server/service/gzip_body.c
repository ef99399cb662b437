#include "server/service/gzip_body.h"

#include "core/base/memory.h"
#include "core/codec/decoder.h"

#include <inttypes.h>
#include <strings.h>

constexpr int OUTPUT_BYTES = 64 * 1024;

struct gzip_body {
    struct sink out;
    void *state; /* nullptr if the bytes pass unchanged */
    bool has_ended;
    int64_t max_bytes;
    int64_t inflated_bytes;
};

struct gzip_body *gzip_body_open(const char *encoding, struct sink out, int64_t max_bytes,
                                 struct error *err)
{
    bool is_plain =
        encoding == nullptr || *encoding == '\0' || strcasecmp(encoding, "identity") == 0;
    if (!is_plain && strcasecmp(encoding, "gzip") != 0) {
        error_set(err, ERROR_BAD_REQUEST, "Content-Encoding must be gzip or absent");
        return nullptr;
    }
    struct gzip_body *body = xmalloc(sizeof(*body));
    *body = (struct gzip_body){
        .out = out, .state = is_plain ? nullptr : gzip_decoder.open(), .max_bytes = max_bytes};
    return body;
}

int gzip_body_write(struct gzip_body *body, const void *bytes, size_t length, struct error *err)
{
    if (body->state == nullptr)
        return sink_write(&body->out, bytes, length, err);

    uint8_t output[OUTPUT_BYTES];
    struct decode_io io = {.in = bytes, .in_bytes = length, .out_bytes = sizeof(output)};
    while (io.in_bytes > 0 || (io.out_bytes == 0 && !body->has_ended)) {
        if (body->has_ended)
            gzip_decoder.restart(body->state);
        io.out = output;
        io.out_bytes = sizeof(output);
        enum decode_status status = gzip_decoder.step(body->state, &io);
        if (status == DECODE_CORRUPT)
            return error_set(err, ERROR_BAD_REQUEST,
                             "Content-Encoding is gzip, but the body is not valid gzip (%s)",
                             io.problem);
        body->has_ended = status == DECODE_END;
        size_t produced_bytes = sizeof(output) - io.out_bytes;
        body->inflated_bytes += (int64_t)produced_bytes;
        if (body->inflated_bytes > body->max_bytes)
            return error_set(err, ERROR_BAD_INPUT,
                             "the body expands to more than the limit of %" PRId64 " bytes",
                             body->max_bytes);
        if (produced_bytes > 0 && sink_write(&body->out, output, produced_bytes, err) != 0)
            return -1;
    }
    return 0;
}

int gzip_body_finish(const struct gzip_body *body, struct error *err)
{
    if (body->state == nullptr || body->has_ended)
        return 0;
    return error_set(err, ERROR_BAD_REQUEST, "the body's gzip stream is truncated");
}

void gzip_body_close(struct gzip_body *body)
{
    if (body != nullptr && body->state != nullptr)
        gzip_decoder.close(body->state);
    free(body);
}
