#include "server/http/http_server.h"

#include "server/http/request_context.h"
#include "server/http/tls.h"
#include "server/http/watchdog.h"

#include <time.h>

/* Connections beyond --max-connections, on which clients get 503. */
constexpr int SURPLUS_CONNECTIONS = 8192;
constexpr int CONNECTION_BUFFER_BYTES = 256 * 1024; /* uploads arrive in chunks of half this */
constexpr int STOP_GRACE_MS = 5000;
constexpr int STOP_POLL_MS = 10;

struct http_server {
    struct MHD_Daemon *daemon;
    struct watchdog *watchdog;
    struct request_tracker tracker;
};

static void on_connection(void *closure, struct MHD_Connection *connection, void **watch,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = closure;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *watch = watchdog_add(server->watchdog, connection_get_socket(connection));
    else
        watchdog_remove(server->watchdog, *watch);
}

static struct watch *get_watch(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* Called once after the headers, once for each chunk of the body, and once after its end. */
static enum MHD_Result on_request(void *closure, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *,
                                  const char *bytes, size_t *length, void **context)
{
    struct http_server *server = closure;
    struct watch *watch = get_watch(connection);
    watch_enter(watch, WATCH_HANDLING);
    enum MHD_Result result = MHD_YES;
    bool is_response_due = *length == 0;
    if (*context == nullptr) {
        *context = request_context_begin(&server->tracker, connection, method, path,
                                         watch_is_surplus(watch));
        is_response_due = request_context_responds_early(*context);
    } else if (*length > 0) {
        result = request_context_read_body(*context, bytes, *length) ? MHD_YES : MHD_NO;
        *length = 0;
    }
    if (is_response_due)
        result = request_context_respond(*context);
    watch_enter(watch, is_response_due ? WATCH_SENDING : WATCH_RECEIVING);
    return result;
}

static void on_completed(void *, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode)
{
    watch_enter(get_watch(connection), WATCH_HEADERS);
    if (*context != nullptr)
        request_context_end(*context);
    *context = nullptr;
}

/* The router decodes a path only after splitting it. */
static size_t leave_encoded(void *, struct MHD_Connection *, char *text)
{
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(struct http_server *server, int socket)
{
    const struct server_context *context = server->tracker.server;
    bool has_tls = context->tls_certificate != nullptr;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, socket, nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, context->max_connections + SURPLUS_CONNECTIONS, nullptr},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER_BYTES, nullptr},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, nullptr},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_encoded, nullptr},
        {has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, context->tls_certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, context->tls_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, nullptr},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (has_tls ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, nullptr, nullptr, on_request, server, MHD_OPTION_ARRAY,
                            options, MHD_OPTION_END);
}

struct http_server *http_server_start(int socket, const struct router *router,
                                      const struct server_context *context, struct error *err)
{
    struct http_server *server = xcalloc(1, sizeof(*server));
    server->tracker.router = router;
    server->tracker.server = context;
    server->watchdog = watchdog_start(context->stall_seconds, context->max_connections, err);
    if (server->watchdog != nullptr) {
        server->daemon = start_daemon(server, socket);
        if (server->daemon != nullptr)
            return server;
        if (context->tls_certificate != nullptr)
            error_set(err, ERROR_SYSTEM,
                      "cannot start HTTPS; is the chain in --tls-cert complete?");
        else
            error_from_errno(err, "cannot start the HTTP server");
        watchdog_stop(server->watchdog);
    }
    free(server);
    return nullptr;
}

void http_server_stop(struct http_server *server)
{
    server->tracker.is_stopping = true;
    for (int waited_ms = 0; server->tracker.context_count > 0 && waited_ms < STOP_GRACE_MS;
         waited_ms += STOP_POLL_MS)
        nanosleep(&(struct timespec){.tv_nsec = STOP_POLL_MS * 1000000L}, nullptr);
    MHD_stop_daemon(server->daemon);
    watchdog_stop(server->watchdog);
    free(server);
}
