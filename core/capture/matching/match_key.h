/* The attributes of a call that decide whether it is the same collective as another rank's call. */
#pragma once

#include "core/capture/state.h"

/* An unknown attribute matches any value. */
struct match_key {
    int64_t start_ns;
    int64_t end_ns;
    int64_t seq;
    int64_t step_number;
    int64_t elements; /* a size that is equal on all participants */
    uint32_t dtype;
    uint32_t library;
    uint32_t id;          /* defined by the owner of the array */
    uint8_t op;           /* enum operation; those that match each other have one value */
    bool ends_together;   /* all ranks are expected to exit at the same time */
    bool may_not_overlap; /* one rank can exit before another enters */
};

typedef ARRAY(struct match_key) match_key_array;

/* Replaces `match_keys` with those of `calls`, in order. The `id` of each is its call's id. */
void match_keys_from_calls(match_key_array *match_keys, const struct capture *capture,
                           const uint32_t *calls, size_t count);

/* False for a SendRecv kernel without a recorded name, since NCCL also uses that kernel for
 * all-to-all and other collectives. */
static inline bool message_is_point_to_point(const struct message *message)
{
    return operation_is_point_to_point(message->op) && message->name != NO_ID;
}

static inline bool known_values_agree(int64_t a, int64_t b)
{
    return a < 0 || b < 0 || a == b;
}

static inline bool match_keys_agree(const struct match_key *a, const struct match_key *b)
{
    return (a->op == b->op || a->op == OP_UNKNOWN || b->op == OP_UNKNOWN) &&
           known_values_agree(a->elements, b->elements) && known_values_agree(a->seq, b->seq) &&
           (a->dtype == b->dtype || a->dtype == NO_ID || b->dtype == NO_ID) &&
           a->library == b->library;
}

static inline bool match_keys_agree_in_step(const struct match_key *a, const struct match_key *b)
{
    return match_keys_agree(a, b) && known_values_agree(a->step_number, b->step_number);
}
