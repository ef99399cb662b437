/* The MLflow run that a publication goes into: finding or creating it, its metrics and its tags. */
#pragma once

#include "server/service/mlflow/client.h"

/* Set on a run whose reports may have no other copy, and so must not be replaced. */
#define MLFLOW_KEEP_REPORTS_TAG "tracedeck.keep_reports"

constexpr int MLFLOW_IDEMPOTENCY_TAG_BYTES = 33;

struct mlflow_target {
    const char *run_id;          /* an existing run; the next three are for when it is nullptr */
    const char *experiment_name; /* nullptr: MLFLOW_EXPERIMENT_NAME, _ID, or else "tracedeck" */
    const char *run_name;
    const char *dashboard_url; /* for its description; may be nullptr */
    /* An idempotency tag for the run that is created. It finds the run again if MLflow's response
     * was lost, and distinguishes it from the runs of other clients. */
    const char *idempotency_tag;
};

struct mlflow_run {
    const struct mlflow_client *client;
    char *id;
    char *url; /* its page */
    char *artifact_uri;
    bool is_created_by_tracedeck;
    bool keeps_reports; /* it had MLFLOW_KEEP_REPORTS_TAG when it was opened */
};

/* Since 1970, as MLflow counts. */
int64_t mlflow_now_ms();
void mlflow_generate_idempotency_tag(char idempotency_tag[MLFLOW_IDEMPOTENCY_TAG_BYTES]);
/* True if the variables choose an experiment. */
bool mlflow_has_default_experiment();
[[nodiscard]] int mlflow_check_run_id(const char *id, struct error *err);

/* Free the run after a failure too. */
[[nodiscard]] int mlflow_run_open(struct mlflow_run *run, const struct mlflow_client *client,
                                  const struct mlflow_target *target, struct error *err);
void mlflow_run_free(struct mlflow_run *run);

/* The current tags, as an object of strings. */
[[nodiscard]] json_t *mlflow_run_get_tags(const struct mlflow_run *run, struct error *err);
/* Takes ownership of `tags`, an object of strings and nulls. Keys are sanitised for MLflow, and a
 * value that it would truncate silently is truncated with a marker. */
[[nodiscard]] int mlflow_run_set_tags(const struct mlflow_run *run, json_t *tags,
                                      struct error *err);
/* `metrics` is an array from publication_add_metrics(). */
[[nodiscard]] int mlflow_run_log_metrics(const struct mlflow_run *run, const json_t *metrics,
                                         struct error *err);
/* Ends a run that tracedeck created as finished, failed or killed; does not modify any other.
 * `status` is that of the publication so far. Returns the final status. */
[[nodiscard]] int mlflow_run_end(const struct mlflow_run *run, int status, struct error *err);
