/* One request, from its headers to its end: it is validated, routed, authorised and counted against
 * the limits, its body is read, and its response is sent and logged. All on its connection's
 * thread. */
#pragma once

#include "server/http/router.h"

#include <stdatomic.h>

/* The state that a server's requests share. */
struct request_tracker {
    const struct router *router;
    const struct server_context *server;
    atomic_bool is_stopping;
    _Atomic int64_t context_count;
    _Atomic int64_t upload_count;
    _Atomic int64_t request_count; /* neither uploads nor public ones */
};

struct request_context;

/* A connection that `is_surplus` serves public routes only, and one request only. */
struct request_context *request_context_begin(struct request_tracker *tracker,
                                              struct MHD_Connection *connection, const char *method,
                                              const char *path, bool is_surplus);
/* True if it is rejected, and its body should not be read first. */
bool request_context_responds_early(const struct request_context *context);
/* False if the connection should be closed. */
bool request_context_read_body(struct request_context *context, const char *bytes, size_t length);
enum MHD_Result request_context_respond(struct request_context *context);
/* At any point, and always. */
void request_context_end(struct request_context *context);
