/* Matching of sends and receives whose peer is not recorded. */
#pragma once

#include "core/capture/state.h"

/* Sets the `peer` of sends and receives whose end times match those of an adjacent rank in their
 * group. */
void infer_pipeline_peers(struct capture *capture);

/* Pairs the unmatched sends and receives by their end times. Each pair leaves one collective
 * without participants. */
void pair_unmatched_transfers(struct capture *capture);
