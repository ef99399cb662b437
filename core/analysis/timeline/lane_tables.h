/* Writes one lane's rows of the tables timeline_chunks and timeline_sums. */
#pragma once

#include "core/db/encoding/lane_sums.h"
#include "core/db/writer.h"

/* Writes the levels of detail that shrink the lane fourfold, so all levels together have at most
 * 4/3 as many slices as the lane has spans. Overwrites `spans`, and increases `*chunk_count`. */
void lane_write_levels(struct db_writer *writer, int64_t *chunk_count, uint32_t lane,
                       slice_array *spans);

/* Writes the sums of each interval of the lane for which they are much smaller than its spans. */
void lane_write_sums(struct db_writer *writer, uint32_t lane, struct slice_run spans,
                     struct slice_run children);
