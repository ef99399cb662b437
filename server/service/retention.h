/* Deletes old runs, by age and by total size. Thread-safe. */
#pragma once

#include "server/base/flags.h"
#include "server/service/service.h"

struct retention;

extern const struct flag_group retention_flags;

/* Validates `settings`, and accesses no file. Without a limit, nothing is ever deleted. */
[[nodiscard]] struct retention *retention_new(const json_t *settings, struct error *err);
[[nodiscard]] int retention_start(struct retention *retention, struct service *service,
                                  struct error *err);
/* Also frees `retention`, which may be nullptr. Call it after jobs_stop() and the last request. */
void retention_stop(struct retention *retention);

/* Returns the policy, the disk usage, and a page of the runs in deletion order. The parameters
 * `days` and `bytes` preview another policy. */
[[nodiscard]] json_t *retention_build_json(struct retention *retention, const json_t *params,
                                           struct error *err);
/* Deletes the runs that are due without waiting for the next round, and returns their list. */
[[nodiscard]] json_t *retention_apply(struct retention *retention, struct error *err);
/* Adds `expires` to a run from the catalogue. */
void retention_add_expiry(const struct retention *retention, json_t *run);
