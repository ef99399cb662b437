#include "core/capture/matching/match_key.h"

#include "core/base/text.h"

/* A smaller send can return once its data is in a buffer, before the receive has begun. */
constexpr int64_t MAX_BUFFERED_BYTES = 16 << 20;

static enum operation get_matching_operation(const struct message *message)
{
    if (operation_is_point_to_point(message->op))
        return message_is_point_to_point(message) ? OP_SEND_RECV : OP_UNKNOWN;
    return message->op == OP_ALL_TO_ALLV ? OP_ALL_TO_ALL : message->op;
}

static int64_t get_common_element_count(const struct message *message)
{
    switch (message->op) {
    case OP_ALL_GATHER:
        return message->has_metadata ? message->out_elements : message->in_elements;
    case OP_ALL_REDUCE:
    case OP_REDUCE_SCATTER:
    case OP_BROADCAST:
    case OP_REDUCE:
    case OP_SEND:
    case OP_RECV:
        return message->in_elements;
    default:
        return -1;
    }
}

static bool may_not_overlap(const struct capture *capture, const struct message *message)
{
    /* On the CPU, the scheduler determines when a thread observes the end. */
    const char *library = label_get_text(&capture->labels, message->library);
    if (library != nullptr && (text_equals(library, "gloo") || text_equals(library, "mpi")))
        return true;
    if (message_is_point_to_point(message))
        return message->in_elements * message->element_bytes <= MAX_BUFFERED_BYTES;
    return get_matching_operation(message) != OP_UNKNOWN &&
           !operation_is_synchronising(message->op);
}

void match_keys_from_calls(match_key_array *match_keys, const struct capture *capture,
                           const uint32_t *calls, size_t count)
{
    match_keys->count = 0;
    int64_t last_seq = -1;
    for (size_t i = 0; i < count; i++) {
        const struct call *call = &capture->calls.items[calls[i]];
        const struct message *message = get_message(capture, call);
        enum operation op = get_matching_operation(message);
        /* Sequence numbers of sends and receives are local to each rank. */
        bool has_seq = op != OP_SEND_RECV && call->seq > last_seq;
        last_seq = has_seq ? call->seq : last_seq;
        struct match_key match_key = {
            .start_ns = call->start_ns,
            .end_ns = call->end_ns,
            .seq = has_seq ? call->seq : -1,
            .step_number = get_call_step_number(capture, call),
            .elements = get_common_element_count(message),
            .dtype = message->dtype,
            .library = message->library,
            .id = calls[i],
            .op = (uint8_t)op,
            .ends_together = op == OP_UNKNOWN || operation_is_synchronising(op),
            .may_not_overlap = may_not_overlap(capture, message),
        };
        ARRAY_PUSH(*match_keys, match_key);
    }
}
