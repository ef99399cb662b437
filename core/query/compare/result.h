/* The result of a comparison, from which the gate decides and every output is written. It refers to
 * no file, so it can come from a remote daemon, in which case any string may be nullptr.
 * schema/openapi.yaml describes the fields. */
#pragma once

#include "core/query/compare/changes.h"
#include "core/query/compare/summary_metrics.h"
#include "core/query/compare/tree_changes.h"

struct input_summary {
    int64_t rank; /* -1 if unknown */
    char *gpu;
    int64_t typical_step;
    char *typical_step_name;
    char *run;
    int64_t trace;
    int64_t rank_count;
    bool is_one_trace;
    bool is_narrowed;
    int64_t counted_steps;
    int64_t summed_steps;
    struct summary_metrics metrics;
    text_array warnings;
};

struct change_table {
    bool is_available;
    change_row_list rows;
};

struct comparison_result {
    struct input_summary inputs[OPERAND_COUNT];
    omission_list omissions;
    change_row_list time;
    struct change change; /* of the step time */
    char *mismatch;       /* see gate_find_mismatch() */
    enum measure measure;
    text_array notes;

    /* Only with `has_tables`. Dimensions that do not depend on a measure are under GPU_TIME. */
    bool has_tables;
    struct change_table tables[MEASURE_COUNT][DIMENSION_COUNT];
    call_change_list divergences;
};

extern const struct json_layout input_summary_layout;
/* Omits the tables and the divergences. */
extern const struct json_layout comparison_summary_layout;

struct table_key {
    char text[32];
};

/* Such as "operator" or "host_operator". */
struct table_key comparison_result_get_table_key(enum measure measure, enum dimension dimension);

json_t *comparison_result_to_json(const struct comparison_result *result);
/* Fills a zeroed `result` from that JSON. Returns false if `document` is not a comparison. */
bool comparison_result_from_json(struct comparison_result *result, const json_t *document);
void comparison_result_free(struct comparison_result *result);
