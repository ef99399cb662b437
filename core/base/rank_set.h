/* A set of ranks as ranges, and its text form: "0,8", "[0, 8]" or "0-3,16". */
#pragma once

#include "core/base/array.h"

struct rank_range {
    int64_t first;
    int64_t last;
};

/* A zeroed set has no ranges. */
struct rank_set {
    ARRAY(struct rank_range) ranges;
};

/* nullptr, "" and "all" give no ranges. Invalid `text` fails with ERROR_BAD_REQUEST. */
[[nodiscard]] int rank_set_parse(struct rank_set *set, const char *text, struct error *err);
/* The set as a filter: one without ranges selects every rank. A `rank` of -1 counts as 0. */
bool rank_set_selects(const struct rank_set *set, int64_t rank);
/* Adds `rank`, and extends the last range if it is consecutive. */
void rank_set_append(struct rank_set *set, int64_t rank);
/* Whether it consists of exactly one rank. */
bool rank_set_is_single(const struct rank_set *set);
/* Such as "2, 4-7", with "..." after `max_ranges` ranges. The caller frees the result. */
char *rank_set_format(const struct rank_set *set, size_t max_ranges);
void rank_set_free(struct rank_set *set);
