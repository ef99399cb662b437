/* serve --watch: ingests complete traces from a shared directory. */
#pragma once

#include "server/base/flags.h"
#include "server/service/service.h"

struct watcher;

extern const struct flag_group watch_flags;

/* Validates `settings`, and changes no file. Without --watch, the watcher does nothing.
 * `data_directory` need not exist yet, and must outlive the watcher. */
[[nodiscard]] struct watcher *watcher_new(const json_t *settings, const char *data_directory,
                                          struct error *err);
[[nodiscard]] int watcher_start(struct watcher *watcher, struct service *service,
                                struct error *err);
/* Also frees `watcher`, which may be nullptr. Call it after jobs_stop() and the last request. */
void watcher_stop(struct watcher *watcher);
