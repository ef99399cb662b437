/* The matmul_*.bin of xpu_timer's converter: a RankMatmulInfo message. */
#include "core/import/common/importer.h"
#include "core/import/common/record_file.h"
#include "core/import/xpu_timer/companions.h"

#include <inttypes.h>
#include <math.h>

/* Field numbers, by message. */
constexpr int FILE_RANK_ENTRY = 1;

constexpr int ENTRY_RANK = 1;
constexpr int ENTRY_SHAPES = 2;

constexpr int SHAPES_SHAPE = 1;

constexpr int SHAPE_CALL = 1;
constexpr int SHAPE_RATES = 2;

/* Of one rank, which is read in one go. A dump has a thousand calls by default. */
constexpr int MAX_RANK_SHAPES = 100000;

struct reader {
    struct record_file file; /* first, for record_file_write() */
    struct trace *trace;
    struct matmul_shapes *shapes;
    ARRAY(double) rates;
};

static bool is_complete(const struct xpu_details *call)
{
    return call->shape.count == (int64_t)COUNT_OF(call->shape.items) && call->dtype[0] != '\0';
}

/* Ranks without GEMMs may come first. */
static bool shapes_sniff(const char *head, size_t length)
{
    bool is_malformed = false;
    struct protobuf_reader file = protobuf_open(head, length, &is_malformed);
    struct protobuf_field field;
    while (protobuf_next_in_head(&file, &field) && field.number == FILE_RANK_ENTRY) {
        struct protobuf_reader message = protobuf_enter(&file, &field);
        bool has_field = protobuf_next_in_head(&message, &field);
        if (has_field && field.number == ENTRY_RANK && field.type == PROTOBUF_VARINT)
            has_field = protobuf_next_in_head(&message, &field);
        if (!has_field || field.number != ENTRY_SHAPES)
            return false;
        message = protobuf_enter(&message, &field);
        if (!protobuf_next_in_head(&message, &field))
            continue;
        message = protobuf_enter(&message, &field);
        if (!protobuf_next_in_head(&message, &field) || field.number != SHAPE_CALL)
            return false;
        struct xpu_details call = {};
        xpu_details_read(&call, XPU_MATMUL, protobuf_enter(&message, &field));
        return is_complete(&call) && !is_malformed;
    }
    return false;
}

static void read_rates(struct reader *reader, struct protobuf_numbers rates)
{
    struct protobuf_field rate = {.type = PROTOBUF_FIXED64};
    while (protobuf_next_number(&rates, &rate.value)) {
        if (isfinite(protobuf_double(&rate)))
            ARRAY_PUSH(reader->rates, protobuf_double(&rate));
    }
}

static void read_shape(struct reader *reader, int64_t rank, struct protobuf_reader message)
{
    struct matmul_shape shape = {.rank = rank};
    reader->rates.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == SHAPE_CALL)
            xpu_details_read(&shape.call, XPU_MATMUL, protobuf_enter(&message, &field));
        else if (field.number == SHAPE_RATES)
            read_rates(reader, protobuf_numbers(&message, &field, PROTOBUF_FIXED64));
    }
    *message.is_malformed |= !is_complete(&shape.call);
    shape.tflops_per_s = statistics_compute(reader->rates.items, reader->rates.count);
    if (!*message.is_malformed)
        ARRAY_PUSH(reader->shapes->list, shape);
}

static int receive_field(void *state, const struct protobuf_field *entry, struct error *err)
{
    struct reader *reader = state;
    if (entry->number != FILE_RANK_ENTRY)
        return 0;
    bool is_malformed = false;
    struct protobuf_field field;
    struct protobuf_reader message = protobuf_open(entry->bytes, entry->length, &is_malformed);
    int64_t rank = (uint32_t)protobuf_get_member(&message, ENTRY_RANK).value;
    size_t shape_count = 0;
    while (protobuf_find(&message, ENTRY_SHAPES, &field)) {
        for (struct protobuf_reader shapes = protobuf_enter(&message, &field);
             protobuf_find(&shapes, SHAPES_SHAPE, &field);) {
            if (++shape_count > MAX_RANK_SHAPES)
                return error_set(err, ERROR_BAD_INPUT,
                                 "the rank at byte %" PRId64
                                 " has more shapes than the limit of %d",
                                 reader->file.stream.offset, MAX_RANK_SHAPES);
            read_shape(reader, rank, protobuf_enter(&shapes, &field));
        }
    }
    if (is_malformed)
        record_file_skip(&reader->file);
    return 0;
}

static void *shapes_open(struct trace *trace, const struct import_options *options)
{
    struct reader *reader = xmalloc(sizeof(*reader));
    *reader = (struct reader){
        .trace = trace,
        .file = record_file_create(receive_field, reader, options),
        .shapes = xcalloc(1, sizeof(*reader->shapes)),
    };
    trace->companion_type = &matmul_shapes_companion;
    trace->companion = reader->shapes;
    return reader;
}

static int shapes_finish(void *state, struct error *err)
{
    struct reader *reader = state;
    trace_note(reader->trace,
               "This is not a timeline. xpu_timer's converter writes it so that the job's GEMMs "
               "can be replayed: it lists each rank's distinct cuBLAS calls, with the rates that "
               "they reached. The timeline is in the .timeline files, or trace_*.bin.");
    return record_file_finish(&reader->file, reader->trace, reader->shapes->list.count, "GEMM",
                              err);
}

static void shapes_close(void *state)
{
    SCOPED_FREE struct reader *reader = state;
    record_file_free(&reader->file);
    ARRAY_FREE(reader->rates);
}

const struct importer matmul_shapes_importer = {
    .name = "matmul_shapes",
    .lacks_end_marker = true,
    .sniff = shapes_sniff,
    .open = shapes_open,
    .feed = record_file_write,
    .finish = shapes_finish,
    .close = shapes_close,
};
