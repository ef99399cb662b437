#include "core/import/perfetto/packets.h"

#include "core/codec/decoder.h"

#include <inttypes.h>

/* Field numbers, by message. */
constexpr int TRACE_PACKET = 1;

constexpr int PACKET_CLOCK_SNAPSHOT = 6;
constexpr int PACKET_SEQUENCE = 10;
constexpr int PACKET_TRACK_EVENT = 11;
constexpr int PACKET_TRACE_CONFIG = 33;
constexpr int PACKET_DEFLATED = 50;
constexpr int PACKET_TRACK_DESCRIPTOR = 60;
constexpr int PACKET_TRACE_UUID = 89;
constexpr int PACKET_ZSTD = 133;

constexpr int SNIFFED_PACKETS = 4;
constexpr int INFLATE_BYTES = 32 * 1024;
constexpr int WATCH_INTERVAL_BYTES = 1 << 20;

static bool is_signature_field(const struct protobuf_field *field)
{
    switch (field->number) {
    case PACKET_SEQUENCE:
        return field->type == PROTOBUF_VARINT;
    case PACKET_CLOCK_SNAPSHOT:
    case PACKET_TRACK_EVENT:
    case PACKET_TRACE_CONFIG:
    case PACKET_DEFLATED:
    case PACKET_TRACK_DESCRIPTOR:
    case PACKET_TRACE_UUID:
    case PACKET_ZSTD:
        return field->type == PROTOBUF_BYTES;
    default:
        return false;
    }
}

bool perfetto_packets_sniff(const char *head, size_t length)
{
    bool is_malformed = false;
    bool has_signature_field = false;
    struct protobuf_reader file = protobuf_open(head, length, &is_malformed);
    struct protobuf_field outer;
    for (int i = 0; i < SNIFFED_PACKETS && protobuf_next_in_head(&file, &outer); i++) {
        if (outer.number != TRACE_PACKET || outer.type != PROTOBUF_BYTES)
            return false;
        /* Text that begins with a line end reads as a packet of under 128 bytes. */
        bool may_be_truncated = file.at == file.end && (i > 0 || outer.length >= 128);
        struct protobuf_reader packet = protobuf_enter(&file, &outer);
        for (struct protobuf_field field;
             (may_be_truncated ? protobuf_next_in_head : protobuf_next)(&packet, &field);)
            has_signature_field |= is_signature_field(&field);
    }
    return has_signature_field && !is_malformed;
}

int perfetto_packets_expand(struct perfetto_packets *packets, size_t length, struct error *err)
{
    packets->expanded_bytes += (int64_t)length;
    if (packets->expanded_bytes > packets->options->max_text_bytes)
        return error_set(err, ERROR_BAD_INPUT,
                         "its packets expand to more than the limit of %" PRId64
                         " bytes (at byte %" PRId64 ")",
                         packets->options->max_text_bytes, packets->file.stream.offset);
    /* One small write may expand to gigabytes, so the caller's checks between writes will not do.
     */
    packets->unchecked_bytes += length;
    if (packets->unchecked_bytes < WATCH_INTERVAL_BYTES)
        return 0;
    packets->unchecked_bytes = 0;
    return memory_watch_check(packets->options->memory, packets->trace, err);
}

/* `compressed` gets the field that contains more packets, if there is one. */
static int deliver_packet(struct perfetto_packets *packets, const struct protobuf_field *outer,
                          struct protobuf_field *compressed, struct error *err)
{
    bool is_malformed = outer->number != TRACE_PACKET || outer->type != PROTOBUF_BYTES;
    struct protobuf_reader packet = protobuf_open(outer->bytes, outer->length, &is_malformed);
    struct protobuf_reader check = packet;
    for (struct protobuf_field field; protobuf_next(&check, &field);) {
        if (field.number == PACKET_DEFLATED || field.number == PACKET_ZSTD)
            *compressed = field;
    }
    int status = 0;
    if (!is_malformed && compressed->length == 0)
        status = packets->receive(packets->state, packet, err);
    if (is_malformed)
        record_file_skip(&packets->file);
    return status;
}

static int receive_inner(void *state, const struct protobuf_field *field, struct error *err)
{
    struct perfetto_packets *packets = state;
    struct protobuf_field compressed = {};
    int status = deliver_packet(packets, field, &compressed, err);
    /* No writer compresses twice. */
    if (compressed.length > 0)
        record_file_skip(&packets->file);
    return status;
}

static int decompress_packets(struct perfetto_packets *packets,
                              const struct protobuf_field *compressed,
                              struct protobuf_stream *inner, struct error *err)
{
    const struct decoder *decoder =
        compressed->number == PACKET_ZSTD ? &zstd_decoder : &deflate_decoder;
    void *state = decoder->open();
    struct decode_io io = {.in = (const uint8_t *)compressed->bytes,
                           .in_bytes = compressed->length};
    enum decode_status progress = DECODE_CONTINUE;
    int status = 0;
    while (status == 0 && progress == DECODE_CONTINUE) {
        uint8_t chunk[INFLATE_BYTES];
        size_t unread_bytes = io.in_bytes;
        io.out = chunk;
        io.out_bytes = sizeof(chunk);
        progress = decoder->step(state, &io);
        size_t length = sizeof(chunk) - io.out_bytes;
        /* Whatever it gave so far could be wrong. */
        if (progress == DECODE_CORRUPT)
            status = error_set(err, ERROR_BAD_INPUT,
                               "the compressed packet at byte %" PRId64 " is corrupt: %s",
                               packets->file.stream.offset, io.problem);
        else if (length == 0 && io.in_bytes == unread_bytes)
            break;
        else if ((status = perfetto_packets_expand(packets, length, err)) == 0)
            status = protobuf_stream_write(inner, chunk, length, err);
    }
    decoder->close(state);
    if (status == 0 && inner->pending.length > 0)
        record_file_skip(&packets->file);
    return status;
}

static int receive_outer(void *state, const struct protobuf_field *field, struct error *err)
{
    struct perfetto_packets *packets = state;
    struct protobuf_field compressed = {};
    int status = deliver_packet(packets, field, &compressed, err);
    if (status != 0 || compressed.length == 0)
        return status;
    SCOPED(protobuf_stream_free) struct protobuf_stream inner = {
        .receive = receive_inner,
        .state = packets,
        .max_field_bytes = packets->options->max_event_bytes};
    status = decompress_packets(packets, &compressed, &inner, err);
    if (inner.has_failed)
        error_prefix(err, "within the compressed packet at byte %" PRId64,
                     packets->file.stream.offset);
    return status;
}

void perfetto_packets_init(struct perfetto_packets *packets, packet_receiver *receive, void *state,
                           const struct trace *trace, const struct import_options *options)
{
    *packets = (struct perfetto_packets){
        .file = record_file_create(receive_outer, packets, options),
        .receive = receive,
        .state = state,
        .trace = trace,
        .options = options,
    };
}
