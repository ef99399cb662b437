/* Time and modelled cost by operator, by shape and by kernel. */
#pragma once

#include "core/analysis/operators/attribution.h"

void operators_note_unknown_gpu(struct trace *trace, const struct model *model);
void operators_write(const struct attribution *attribution, const struct trace *trace,
                     struct db_writer *writer);
