/* libmicrohttpd, with a thread for each connection: it validates, routes and handles requests. */
#pragma once

#include "server/http/router.h"

struct http_server;

/* Takes over the listening `socket`, and borrows the rest. */
[[nodiscard]] struct http_server *http_server_start(int socket, const struct router *router,
                                                    const struct server_context *context,
                                                    struct error *err);
/* Rejects new requests, gives active ones a few seconds, and closes every connection. */
void http_server_stop(struct http_server *server);
