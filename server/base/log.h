/* The daemon's log: one line on stderr for each event, as text or as JSON. Thread-safe.
 *
 * No text can forge a line or a field. If nobody reads stderr, lines are dropped and counted, so
 * that the daemon goes on. Never pass a token or a password. */
#pragma once

#include "server/base/flags.h"

enum log_level {
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARNING, /* the daemon copes, but an operator may want to know */
    LEVEL_ERROR,   /* an operator has to act */
};

extern const struct flag_group log_flags;

/* Before any thread starts. */
[[nodiscard]] int log_configure(const json_t *settings, struct error *err);

/* Takes over `fields`: nullptr, or an object such as json_pack("{s:o}", "run", json_text(name)).
 * Null members are left out. The names "time", "level" and "message" are taken. */
void log_event(enum log_level level, json_t *fields, const char *format, ...) PRINTF_LIKE(3);
