/* Uploads artifacts without replacing those that may be the only copy of a file.
 *
 * MLflow has no conditional upload. So the requested paths are written only by the one publication
 * that holds the run's lock, after it has checked that they are free. All other uploads go to a
 * content-addressed subdirectory, which needs no lock. Nothing waits for the lock, so one that is
 * never released only changes the paths of later uploads. */
#pragma once

#include "server/service/mlflow/artifacts.h"

struct artifact_writer {
    const struct mlflow_run *run;
    bool has_lock;
    bool keeps_reports; /* the run has MLFLOW_KEEP_REPORTS_TAG */
    json_t *listing;    /* see artifact_get_stored_size() */
};

/* `keeps_reports` protects the run's reports from this and all later publications. Close the writer
 * after a failure too. */
[[nodiscard]] int artifact_writer_open(struct artifact_writer *writer, const struct mlflow_run *run,
                                       bool keeps_reports, struct error *err);
void artifact_writer_close(struct artifact_writer *writer);

/* Stores and verifies `count` files that stay in one directory tree, all traces or all reports.
 * Sets each `path` to where the file is stored. A file that is already there is not uploaded. */
[[nodiscard]] int artifact_writer_store(struct artifact_writer *writer, struct artifact *files,
                                        size_t count, struct error *err);
