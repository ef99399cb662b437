/* Computes what a project's page shows of a run, from its latest capture. */
#pragma once

#include "core/query/compare/coverage.h"
#include "core/query/compare/summary_metrics.h"
#include "server/service/service.h"

struct run_metrics {
    int64_t capture;
    char *gpu;           /* the GPU models, joined by " + "; nullptr if unknown */
    int64_t world_size;  /* the number of traces, if they do not record it */
    char *missing_ranks; /* such as "2, 4-7", or nullptr */
    struct summary_metrics summary;
    struct coverage coverage;
};

/* The fields of a row of the API. It omits `coverage`. */
extern const struct json_layout run_metrics_layout;

/* Fills a zeroed `metrics` from `point` (see catalogue/trends.h). Returns false if `point` is
 * nullptr or has none. */
bool run_metrics_parse(struct run_metrics *metrics, const json_t *point);
void run_metrics_free(struct run_metrics *metrics);

/* Sets the metrics or the error of each pending point of `points`, in order, and caches them in the
 * catalogue. Starts none after `budget_ms`. A run that changes meanwhile stays pending. */
void run_metrics_fill(struct service *service, json_t *points, int64_t budget_ms);
