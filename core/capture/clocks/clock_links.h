/* Measures the offset between the clocks of ranks that make the same collectives or transfers. */
#pragma once

#include "core/capture/state.h"

struct clock_link {
    uint32_t to;
    int64_t offset_ns; /* its clock minus that of the link's owner */
    int64_t uncertainty_ns;
};

/* The clock of one rank. */
struct clock {
    ARRAY(struct clock_link) links;
    int64_t shortest_call_ns; /* among the calls that were sampled */
};

/* Returns a clock for each rank. The caller frees them, and their links. */
struct clock *link_clocks(const struct capture *capture);

/* Adds `link` in both directions. */
void add_clock_link(struct clock *clocks, uint32_t from, struct clock_link link);
