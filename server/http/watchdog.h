/* Drops the connections of clients that stall or trickle. libmicrohttpd's own timeout is renewed by
 * any byte, and also counts the time that the daemon itself takes.
 *
 * A thread looks at every connection a few times a second, and shuts down the socket of one that is
 * overdue. The connection's own thread then ends the request as if the client had disconnected. */
#pragma once

#include "core/base/error.h"

#include <stdint.h>

enum watch_phase {
    WATCH_HEADERS,   /* idle, or in a handshake or headers: these must end in time */
    WATCH_RECEIVING, /* must sustain MIN_BYTES_PER_SECOND */
    WATCH_HANDLING,  /* the client waits for the daemon, so no timeout runs */
    WATCH_SENDING,   /* must sustain that rate while bytes are queued for it */
};

struct watchdog;
struct watch;

[[nodiscard]] struct watchdog *watchdog_start(int64_t stall_seconds, int64_t max_connections,
                                              struct error *err);
/* Once every watch has been removed. */
void watchdog_stop(struct watchdog *watchdog);

/* The socket must stay open until the watch is removed. */
struct watch *watchdog_add(struct watchdog *watchdog, int socket);
void watchdog_remove(struct watchdog *watchdog, struct watch *watch);

void watch_enter(struct watch *watch, enum watch_phase phase);
/* True if it was opened beyond `max_connections`. */
bool watch_is_surplus(const struct watch *watch);
