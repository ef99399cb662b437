/* Adds to the arguments of one of XLA's GPU events what the analysis reads: its scopes, its HLO
 * operator and, for a collective, its message. */
#pragma once

#include "core/import/jax/collectives.h"

/* Slow: do it once for each distinct name and set of arguments. */
void jax_describe_gpu_event(struct jax_device *device, const char *event_name, json_t *args);
/* XLA replays runs of operators as one graph, and then names only that on their kernels. */
bool jax_is_in_command_buffer(const json_t *args);
