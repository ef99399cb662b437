#include "server/http/watchdog.h"

#include "core/base/array.h"
#include "core/base/clock.h"
#include "core/base/memory.h"
#include "server/base/log.h"

#include <errno.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/queue.h>
#include <time.h>

constexpr int TICKS_PER_SECOND = 4;
constexpr int MIN_BYTES_PER_SECOND = 1000;
/* At --max-connections, idle keep-alive connections close sooner. */
constexpr int IDLE_TIMEOUT_AT_LIMIT_SECONDS = 5;

struct watch {
    int socket;
    bool is_surplus;
    _Atomic enum watch_phase phase;
    atomic_bool is_used;    /* it has brought a request */
    atomic_bool is_renewed; /* its time starts afresh at the next tick */

    /* The watchdog's own. */
    int64_t waited_ticks;
    uint64_t baseline_bytes; /* transferred when the wait began */
    bool is_dropped;
    LIST_ENTRY(watch) link;
};

struct watchdog {
    int64_t stall_seconds;
    int64_t max_connections;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t stopping;
    bool is_stopping;
    LIST_HEAD(, watch) watches;
    int64_t regular_count; /* of those that are not surplus */
};

/* The kernel's count, because libmicrohttpd does not report how much of a response was sent. */
static uint64_t get_transferred_bytes(int socket)
{
    struct tcp_info info = {};
    socklen_t length = sizeof(info);
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length);
    return info.tcpi_bytes_received + info.tcpi_bytes_acked;
}

static bool has_queued_bytes(int socket, unsigned long queue)
{
    int count = 0;
    return ioctl(socket, queue, &count) == 0 && count > 0;
}

/* Not while a busy daemon has yet to read what came, or to write what is due. */
static bool is_waiting_for_client(int socket, enum watch_phase phase)
{
    if (phase == WATCH_SENDING)
        return has_queued_bytes(socket, SIOCOUTQ);
    return phase != WATCH_HANDLING && !has_queued_bytes(socket, SIOCINQ);
}

static bool is_overdue(const struct watchdog *watchdog, struct watch *watch)
{
    enum watch_phase phase = watch->phase;
    if (atomic_exchange(&watch->is_renewed, false))
        watch->waited_ticks = 0;
    if (!is_waiting_for_client(watch->socket, phase))
        return false;

    int64_t allowed_s = watchdog->stall_seconds;
    if (phase != WATCH_HEADERS) {
        uint64_t bytes = get_transferred_bytes(watch->socket);
        if (bytes - watch->baseline_bytes >= (uint64_t)allowed_s * MIN_BYTES_PER_SECOND) {
            watch->baseline_bytes = bytes;
            watch->waited_ticks = 0;
        }
    } else if (watch->is_used && watchdog->regular_count >= watchdog->max_connections) {
        allowed_s = min_i64(allowed_s, IDLE_TIMEOUT_AT_LIMIT_SECONDS);
    }
    return ++watch->waited_ticks > allowed_s * TICKS_PER_SECOND;
}

static void drop_connection(struct watch *watch)
{
    enum watch_phase phase = watch->phase;
    if (phase != WATCH_HEADERS)
        log_event(LEVEL_WARNING, nullptr, "dropping a client that stalls while it %s",
                  phase == WATCH_SENDING ? "receives a response" : "sends a request");
    /* Otherwise the kernel would go on holding what the client does not take. */
    const struct linger discard = {.l_onoff = phase == WATCH_SENDING};
    setsockopt(watch->socket, SOL_SOCKET, SO_LINGER, &discard, sizeof(discard));
    shutdown(watch->socket, SHUT_RDWR);
    watch->is_dropped = true;
}

static void *run_watchdog(void *state)
{
    struct watchdog *watchdog = state;
    SCOPED_LOCK(&watchdog->lock);
    while (!watchdog->is_stopping) {
        for (struct watch *watch = LIST_FIRST(&watchdog->watches); watch != nullptr;
             watch = LIST_NEXT(watch, link)) {
            if (!watch->is_dropped && is_overdue(watchdog, watch))
                drop_connection(watch);
        }
        struct timespec deadline = get_monotonic_deadline(1000 / TICKS_PER_SECOND);
        pthread_cond_clockwait(&watchdog->stopping, &watchdog->lock, CLOCK_MONOTONIC, &deadline);
    }
    return nullptr;
}

static void free_watchdog(struct watchdog *watchdog)
{
    pthread_cond_destroy(&watchdog->stopping);
    pthread_mutex_destroy(&watchdog->lock);
    free(watchdog);
}

struct watchdog *watchdog_start(int64_t stall_seconds, int64_t max_connections, struct error *err)
{
    struct watchdog *watchdog = xcalloc(1, sizeof(*watchdog));
    watchdog->stall_seconds = stall_seconds;
    watchdog->max_connections = max_connections;
    LIST_INIT(&watchdog->watches);
    pthread_mutex_init(&watchdog->lock, nullptr);
    pthread_cond_init(&watchdog->stopping, nullptr);

    errno = pthread_create(&watchdog->thread, nullptr, run_watchdog, watchdog);
    if (errno == 0)
        return watchdog;
    error_from_errno(err, "cannot start watching the connections");
    free_watchdog(watchdog);
    return nullptr;
}

void watchdog_stop(struct watchdog *watchdog)
{
    pthread_mutex_lock(&watchdog->lock);
    watchdog->is_stopping = true;
    pthread_cond_signal(&watchdog->stopping);
    pthread_mutex_unlock(&watchdog->lock);
    pthread_join(watchdog->thread, nullptr);
    free_watchdog(watchdog);
}

struct watch *watchdog_add(struct watchdog *watchdog, int socket)
{
    struct watch *watch = xcalloc(1, sizeof(*watch));
    watch->socket = socket;
    SCOPED_LOCK(&watchdog->lock);
    watch->is_surplus = watchdog->regular_count >= watchdog->max_connections;
    watchdog->regular_count += !watch->is_surplus;
    LIST_INSERT_HEAD(&watchdog->watches, watch, link);
    return watch;
}

void watchdog_remove(struct watchdog *watchdog, struct watch *watch)
{
    SCOPED_LOCK(&watchdog->lock);
    watchdog->regular_count -= !watch->is_surplus;
    LIST_REMOVE(watch, link);
    free(watch);
}

void watch_enter(struct watch *watch, enum watch_phase phase)
{
    /* A body alternates between receiving and working, and its time must add up. */
    if (phase == WATCH_HEADERS || phase == WATCH_SENDING || watch->phase == WATCH_HEADERS)
        watch->is_renewed = true;
    watch->is_used = true;
    watch->phase = phase;
}

bool watch_is_surplus(const struct watch *watch)
{
    return watch->is_surplus;
}
