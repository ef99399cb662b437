/* Which devices take part in a collective together. XLA writes that in three ways: as lists, as a
 * reshaped and transposed count, or as axes of a mesh. */
#pragma once

#include "core/import/jax/hlo.h"

/* The job's ids of the devices in the group of `device`, ascending. Empty if that cannot be
 * determined. The caller frees them. */
id_array replica_groups_find(struct hlo_programs *programs,
                             const struct hlo_instruction *instruction, int64_t device);
