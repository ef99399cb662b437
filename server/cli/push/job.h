/* The shared state of `tracedeck push`. */
#pragma once

#include "core/base/id_map.h"
#include "core/base/rank_set.h"
#include "core/base/string_pool.h"
#include "server/cli/local_files.h"
#include "server/cli/push/progress.h"
#include "server/cli/remote/remote.h"
#include "server/service/probe.h"

#include <stdatomic.h>

enum push_outcome {
    PUSH_NOT_TRIED,
    PUSH_SENT,
    PUSH_DUPLICATE,
    PUSH_OTHER_RANK,
    PUSH_UNSUPPORTED,
    PUSH_FAILED,
    PUSH_OUTCOME_COUNT
};

struct push_item {
    const struct local_file *file;
    int64_t size_bytes;
    enum push_outcome outcome;
    int64_t id; /* of its first trace or companion on the server; 0 without one */
};

/* The files that the run had when the push began, without those that failed. */
struct known_files {
    struct id_map sizes;
    struct string_pool keys;
    ARRAY(int64_t) ids; /* by key */
};

struct push_job {
    struct remote remote;
    const char *run_name;
    char *run_path;  /* /runs/NAME, escaped */
    json_t *details; /* the options of each upload: project, note, uploader and label.KEY */
    bool has_long_details;
    struct rank_set ranks;
    struct limits limits;
    struct push_progress *progress;
    struct known_files known;

    ARRAY(struct push_item) items;
    bool has_corrupt_archive;
    atomic_size_t next_item;
    /* Set by the first push_abort(), which also sets `failure`. Read that after joining the
     * threads. */
    atomic_bool is_aborted;
    struct error failure;
};

/* cancellation.c. The first signal only cancels, so that temporary files can be removed. A second
 * one terminates the process. */
void push_catch_signals();
/* Raises the caught signal again, if there is one. */
void push_raise_caught_signal();
void push_abort(struct push_job *job, const struct error *cause);
/* False after a signal or push_abort(). */
bool push_should_continue(const struct push_job *job);

/* file.c. Sets the item's outcome, and reports it. */
void push_file(struct push_job *job, struct push_item *item);

/* run.c: the run on the server. */
[[nodiscard]] int push_list_known_files(struct push_job *job, struct error *err);
/* Returns the id of the run's trace or companion with this content, or 0. */
int64_t push_find_known_file(const struct push_job *job, const char *sha256, const char *name);
/* Sends the run's details that were not sent with an upload. */
[[nodiscard]] int push_send_run_details(struct push_job *job, struct error *err);
/* Reports failures and warnings. Returns the number of failed analyses, or -1. */
[[nodiscard]] int push_wait_for_analysis(struct push_job *job, struct error *err);
