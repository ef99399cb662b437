/* --mlflow-cleanup: removes the local files of which MLflow has a confirmed copy. */
#pragma once

#include "server/service/mlflow/artifacts.h"

struct cleanup {
    bool removes_reports;
    bool removes_traces;
    const char *csv_directory; /* or nullptr */
};

[[nodiscard]] int cleanup_read(struct cleanup *cleanup, const json_t *settings, struct error *err);
/* Call it only after artifacts_confirm(). Skips the temporary files in `scratch_directories`, which
 * ends with nullptr. Reports the result on stderr. */
void cleanup_apply(const struct cleanup *cleanup, const artifact_list *confirmed,
                   const char *const *scratch_directories);
