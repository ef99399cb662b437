/* Finds the rank that another rank waited for in a collective. */
#pragma once

#include "core/db/session.h"

struct late_peer {
    int64_t wait_ns;
    int64_t trace;
    uint32_t node;
};

/* `start_ns` is the node's, on the capture's clock. 1 if it waited, 0 if not, -1 on failure. */
[[nodiscard]] int late_peer_find(struct db_session *capture, int64_t trace, uint32_t node,
                                 int64_t start_ns, struct late_peer *peer);
