/* Rejects cross-site requests. A browser lets any page send requests to any address, so being on
 * loopback is no protection by itself. */
#pragma once

#include "server/http/reply.h"

/* False, with `rejection` set, for a request that such a page may have made. */
bool guard_check_request(const struct request *request, const char *method,
                         struct reply *rejection);
/* True if every Host header is accepted. */
bool guard_accepts_any_host(const struct server_context *context);
