/* Publishes the daemon's runs to MLflow, one at a time, on a thread of its own. The queue is in the
 * catalogue, so it outlives the process. Thread-safe. */
#pragma once

#include "server/base/flags.h"
#include "server/service/service.h"

struct publisher;

extern const struct flag_group publisher_flags;

/* Validates the settings and touches no file. If they leave it off, it does nothing. */
[[nodiscard]] struct publisher *publisher_new(const json_t *settings, struct error *err);
[[nodiscard]] int publisher_start(struct publisher *publisher, struct service *service,
                                  struct error *err);
/* Also frees it. `publisher` may be nullptr. Called after jobs_stop() and once no request is in
 * progress. It waits for neither MLflow nor a report, and the process must end soon after. */
void publisher_stop(struct publisher *publisher);

/* As the API gives them. */
json_t *publisher_get_settings_json(const struct publisher *publisher);
[[nodiscard]] json_t *publisher_get_run_json(struct publisher *publisher, int64_t run,
                                             struct error *err);

/* `options` is from publication_options_from_body(). ERROR_CONFLICT if publishing is off, or the
 * run's is in progress. */
[[nodiscard]] int publisher_request(struct publisher *publisher, int64_t run, const json_t *options,
                                    struct error *err);
/* Ends the run's publication if it is queued, and makes it stop soon if it is in progress. */
[[nodiscard]] int publisher_cancel(struct publisher *publisher, int64_t run, struct error *err);
