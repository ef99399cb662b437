/* xpu_timer's .tracing_kernel_callstack: one rank's PythonStackInTimeline message. */
#include "core/base/text.h"
#include "core/import/common/importer.h"
#include "core/import/common/record_file.h"
#include "core/import/xpu_timer/companions.h"
#include "core/import/xpu_timer/record.h"
#include "core/trace/scope_args.h"

/* Field numbers, by message. */
constexpr int FILE_STACK = 1;
constexpr int FILE_RANK = 2;

constexpr int STACK_KERNEL = 1;
constexpr int STACK_FRAMES = 2;

constexpr int FRAMES_FRAME = 1;

constexpr int FRAME_FUNCTION = 1;
constexpr int FRAME_LOCATION = 2;

constexpr int MAX_FRAME_TEXT_BYTES = 1024;

struct stacks {
    struct record_file file; /* first, for record_file_write() */
    struct trace *trace;
    const struct import_options *options;
    struct xpu_texts *texts;
    struct string_pool kernels;
    int64_t rank; /* -1 until read */
};

static bool accept_message(struct protobuf_reader *message, uint32_t number,
                           struct protobuf_field *field)
{
    return protobuf_next_in_head(message, field) && field->number == number &&
           field->type == PROTOBUF_BYTES;
}

static bool is_identifier(const struct protobuf_field *field)
{
    for (size_t i = 0; i < field->length; i++) {
        if (field->bytes[i] <= ' ' || field->bytes[i] > '~')
            return false;
    }
    return field->length > 0;
}

/* Follows the first stack down to the location of its first frame. */
static bool stacks_sniff(const char *head, size_t length)
{
    bool is_malformed = false;
    struct protobuf_field field;
    struct protobuf_reader message = protobuf_open(head, length, &is_malformed);
    if (!accept_message(&message, FILE_STACK, &field))
        return false;
    message = protobuf_enter(&message, &field);
    if (!accept_message(&message, STACK_KERNEL, &field) || !is_identifier(&field) ||
        !accept_message(&message, STACK_FRAMES, &field))
        return false;
    message = protobuf_enter(&message, &field);
    if (!accept_message(&message, FRAMES_FRAME, &field))
        return false;
    message = protobuf_enter(&message, &field);
    return accept_message(&message, FRAME_FUNCTION, &field) &&
           accept_message(&message, FRAME_LOCATION, &field);
}

/* The caller frees it. */
static char *copy_text(struct record_file *file, struct protobuf_reader message, uint32_t number)
{
    struct protobuf_field field = protobuf_get_member(&message, number);
    if (field.length > MAX_FRAME_TEXT_BYTES)
        field.length = MAX_FRAME_TEXT_BYTES;
    return xstrdup(record_file_get_text(file, &field));
}

/* In PyTorch's spelling: "train.py(40): step". */
static void append_frame(struct buffer *json, struct record_file *file,
                         struct protobuf_reader frame)
{
    SCOPED_FREE char *function = copy_text(file, frame, FRAME_FUNCTION);
    SCOPED_FREE char *location = copy_text(file, frame, FRAME_LOCATION);
    const char *colon = strrchr(location, ':');
    SCOPED_FREE char *name = colon != nullptr ? xasprintf("%.*s(%s): %s", (int)(colon - location),
                                                          location, colon + 1, function)
                                              : xasprintf("%s: %s", location, function);
    buffer_append_json_string(json, name, strlen(name));
}

/* The caller frees the JSON. */
static char *read_frames(struct record_file *file, struct protobuf_reader stack)
{
    struct buffer json = {};
    buffer_append_char(&json, '[');
    struct protobuf_field field = protobuf_get_member(&stack, STACK_FRAMES);
    struct protobuf_reader frames = protobuf_enter(&stack, &field);
    for (int i = 0; i < MAX_STACK_DEPTH && protobuf_find(&frames, FRAMES_FRAME, &field); i++) {
        buffer_append_text(&json, i > 0 ? "," : "");
        append_frame(&json, file, protobuf_enter(&frames, &field));
    }
    buffer_append_char(&json, ']');
    buffer_text(&json);
    return json.bytes;
}

static int receive_field(void *state, const struct protobuf_field *field, struct error *)
{
    struct stacks *stacks = state;
    if (field->number == FILE_RANK)
        stacks->rank = (uint32_t)field->value;
    if (field->number != FILE_STACK)
        return 0;

    bool is_malformed = false;
    struct protobuf_reader stack = protobuf_open(field->bytes, field->length, &is_malformed);
    SCOPED_FREE char *kernel = copy_text(&stacks->file, stack, STACK_KERNEL);
    char *frames = read_frames(&stacks->file, stack);
    const char *name = xpu_strip_name_prefix(kernel);
    if (is_malformed ||
        string_pool_intern_text(&stacks->kernels, name) < stacks->texts->list.count) {
        record_file_skip(&stacks->file);
        free(frames);
    } else {
        ARRAY_PUSH(stacks->texts->list, (struct xpu_text){.name = xstrdup(name), .frames = frames});
    }
    return 0;
}

static void *stacks_open(struct trace *trace, const struct import_options *options)
{
    struct stacks *stacks = xmalloc(sizeof(*stacks));
    *stacks = (struct stacks){
        .trace = trace,
        .options = options,
        .file = record_file_create(receive_field, stacks, options),
        .texts = xcalloc(1, sizeof(*stacks->texts)),
        .rank = -1,
    };
    trace->companion_type = &xpu_timer_stacks_companion;
    trace->companion = stacks->texts;
    return stacks;
}

static int stacks_finish(void *state, struct error *err)
{
    struct stacks *stacks = state;
    struct trace *trace = stacks->trace;
    size_t count = stacks->texts->list.count;
    if (record_file_finish(&stacks->file, trace, count, "xpu_timer stack", err) != 0)
        return -1;
    /* The rank comes last, and one of 0 is not written. */
    int64_t world_size;
    trace->info.rank = stacks->rank;
    if (stacks->rank < 0 &&
        !xpu_parse_file_name(stacks->options->file_name, &trace->info.rank, &world_size)) {
        if (trace->info.is_truncated || stacks->file.stream.has_failed) {
            trace_warn(trace, "These stacks are not used: their rank is in the unreadable end of "
                              "the file. Name it as in 00003-00008.tracing_kernel_callstack.");
            return 0;
        }
        trace->info.rank = 0;
    }
    trace->info.join_key = xstrdup(XPU_TIMER_JOIN_KEY);
    trace_note(trace,
               "It has the Python stacks of %zu kernel name%s. This rank's call tree and flame "
               "graph show them, weighted by GPU time.",
               count, get_plural_suffix(count));
    return 0;
}

static void stacks_close(void *state)
{
    SCOPED_FREE struct stacks *stacks = state;
    record_file_free(&stacks->file);
    string_pool_free(&stacks->kernels);
}

const struct importer xpu_timer_stacks_importer = {
    .name = "xpu_timer_stacks",
    .lacks_end_marker = true,
    .sniff = stacks_sniff,
    .open = stacks_open,
    .feed = record_file_write,
    .finish = stacks_finish,
    .close = stacks_close,
};
