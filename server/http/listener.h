/* The listening socket. */
#pragma once

#include "server/http/server_context.h"

#include <netdb.h>

constexpr int LISTENER_URL_BYTES = NI_MAXHOST + NI_MAXSERV + sizeof("https://[]:");

struct listener {
    int socket;
    bool is_loopback;
    char url[LISTENER_URL_BYTES];      /* with the port that was bound */
    char link_url[LISTENER_URL_BYTES]; /* the same, with the machine's name for "any address" */
};

/* `address` is HOST:PORT or [IPV6]:PORT; port 0 takes any free one. Without --auth or
 * --trusted-network, it rejects any address but loopback before it binds. */
[[nodiscard]] int listener_open(struct listener *listener, const char *address,
                                const struct server_context *context, struct error *err);
