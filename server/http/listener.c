#include "server/http/listener.h"

#include "core/base/text.h"
#include "server/http/request.h"

#include <unistd.h>

static struct addrinfo *resolve_address(const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (colon == nullptr || address[0] == ':' || !text_to_int64(colon + 1, &port) || port < 0 ||
        port > UINT16_MAX) {
        error_set(err, ERROR_BAD_REQUEST, "give HOST:PORT, such as 127.0.0.1:8480 or [::1]:8480");
        return nullptr;
    }
    SCOPED_FREE char *host = authority_get_host(address);
    struct addrinfo expected = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = nullptr;
    int code = getaddrinfo(host, colon + 1, &expected, &found);
    if (code == 0)
        return found;
    error_set(err, ERROR_BAD_REQUEST, "%s", gai_strerror(code));
    return nullptr;
}

static int format_urls(struct listener *listener, const char *scheme, struct error *err)
{
    struct sockaddr_storage bound = {};
    socklen_t length = sizeof(bound);
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(listener->socket, (struct sockaddr *)&bound, &length) != 0 ||
        getnameinfo((struct sockaddr *)&bound, length, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return error_from_errno(err, "cannot get its port");
    snprintf(listener->url, sizeof(listener->url),
             bound.ss_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s", scheme, host, port);
    bool is_any = text_equals(host, "0.0.0.0") || text_equals(host, "::");
    if (is_any && gethostname(host, sizeof(host)) == 0)
        snprintf(listener->link_url, sizeof(listener->link_url), "%s://%s:%s", scheme, host, port);
    else
        memcpy(listener->link_url, listener->url, sizeof(listener->url));
    return 0;
}

static int bind_and_listen(struct listener *listener, const struct addrinfo *address,
                           const char *scheme, struct error *err)
{
    listener->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->socket < 0)
        return error_from_errno(err, "socket");
    const int on = 1;
    setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    int status = bind(listener->socket, address->ai_addr, address->ai_addrlen) == 0 &&
                         listen(listener->socket, SOMAXCONN) == 0
                     ? format_urls(listener, scheme, err)
                     : error_from_errno(err, "bind");
    if (status != 0)
        close(listener->socket);
    return status;
}

int listener_open(struct listener *listener, const char *address,
                  const struct server_context *context, struct error *err)
{
    int status = -1;
    struct addrinfo *found = resolve_address(address, err);
    if (found != nullptr) {
        const char *scheme = context->tls_certificate != nullptr ? "https" : "http";
        listener->is_loopback = address_is_loopback(found->ai_addr);
        if (listener->is_loopback || context->needs_token || context->is_network_trusted)
            status = bind_and_listen(listener, found, scheme, err);
        else
            error_set(err, ERROR_BAD_REQUEST,
                      "it is not a loopback address, and whoever can reach it could read, upload "
                      "and delete; add --auth, or --trusted-network if that is acceptable");
        freeaddrinfo(found);
    }
    return status == 0 ? 0 : error_prefix(err, "cannot listen on %s", address);
}
