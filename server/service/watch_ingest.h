/* Ingests, rejects or defers a watched file that has stopped changing. The catalogue stores the
 * outcome, so that it is logged only once. */
#pragma once

#include "server/service/probe.h"
#include "server/service/service.h"
#include "server/storage/catalogue/watched.h"

#include <sys/stat.h>

struct ingest {
    struct service *service;
    const char *full_path;
    const char *directory; /* the initial name of its run */
    const char *name;      /* within that run */
    struct watched_file file;
    bool is_long_debounced; /* unchanged for --watch-log-settle */
    struct progress progress;
    struct probe_result probe_result; /* must be zeroed */
};

enum ingest_result {
    INGEST_DONE,     /* until the file changes */
    INGEST_DEFERRED, /* the format requires the long debounce period */
    INGEST_FAILED,   /* a transient error: retry later */
};

struct watched_file watched_file_from_stat(const char *path, const struct stat *file_stat);
enum ingest_result watch_ingest_file(struct ingest *ingest);
