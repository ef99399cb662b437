/* Properties of a matched collective that several stages need. */
#pragma once

#include "core/capture/state.h"

/* The extremes over its participants, in corrected time. Ties go to the lowest rank, except for
 * `first`. */
struct collective_extent {
    const struct call *first; /* to enter */
    const struct call *last;
    int64_t first_start_ns;
    int64_t last_start_ns;
    int64_t first_end_ns;
    int64_t last_end_ns;
    int64_t shortest_ns;
};

struct collective_extent collective_get_extent(const struct capture *capture,
                                               const struct collective *collective);

/* Whether it is between one sender and one receiver rather than among a group. */
bool collective_is_transfer(const struct capture *capture, const struct collective *collective);

/* The number of ranks that take part, recorded or not; -1 if unknown. */
int64_t collective_get_expected_count(const struct capture *capture,
                                      const struct collective *collective);

/* nullptr if `rank` did not record it. */
const struct call *collective_find_call(const struct capture *capture,
                                        const struct collective *collective, uint32_t rank);

/* Whether at least 90% of every call overlaps no computation, so that all participants resume at
 * the same time. */
bool collective_blocks_all_ranks(const struct capture *capture,
                                 const struct collective *collective);
