/* A run's artifacts, through the proxy of MLflow's server. It responds with 200 to uploads which it
 * has lost, so a file counts only once it was read back and the run lists it. */
#pragma once

#include "core/base/array.h"
#include "server/service/mlflow/run.h"

#include <sys/stat.h>

struct artifact {
    char *path; /* in the run; see artifact_sanitize_name() */
    char *local_path;
    bool is_csv_sheet;
    struct stat sent; /* the local file as it was uploaded */
};

typedef ARRAY(struct artifact) artifact_list;

/* Takes ownership of both paths. */
void artifact_list_add(artifact_list *list, char *path, char *local_path);
void artifact_list_free(artifact_list *list);
/* The base name, without characters that MLflow would reject or decode. The caller frees it. */
char *artifact_sanitize_name(const char *file_name);

/* Fails, with the remedy, unless the run's store can be reached. Sends nothing. */
[[nodiscard]] int artifacts_check_store(const struct mlflow_run *run, struct error *err);
/* Downloads it: 1 if every byte equals the local file's, 0 if not, or -1. */
[[nodiscard]] int artifact_compare(const struct mlflow_run *run, const struct artifact *artifact,
                                   struct error *err);

constexpr int ARTIFACT_ABSENT = -1;
constexpr int ARTIFACT_IS_DIRECTORY = -2;

/* Sets `size_bytes` to the listed size of `path`, or to one of the above. `listing` is an object
 * that caches the sizes by path, so that each directory is requested once. */
[[nodiscard]] int artifact_get_stored_size(const struct mlflow_run *run, json_t *listing,
                                           const char *path, int64_t *size_bytes,
                                           struct error *err);
/* Overwrites `artifact->path` (see artifact_writer.h), then downloads it and compares it. */
[[nodiscard]] int artifact_upload(const struct mlflow_run *run, struct artifact *artifact,
                                  struct error *err);
/* Fails unless the run lists each upload with its size. Sends one request per directory. */
[[nodiscard]] int artifacts_confirm(const struct mlflow_run *run, const artifact_list *list,
                                    struct error *err);
[[nodiscard]] int artifact_delete(const struct mlflow_run *run, const char *path,
                                  struct error *err);
/* False if the local file is no longer the one that was uploaded. */
bool artifact_is_unchanged(const struct artifact *artifact);
