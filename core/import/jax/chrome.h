/* JAX's trace.json.gz, which the Chrome reader takes for plain spans. */
#pragma once

#include "core/import/common/options.h"

/* For a completely read Chrome trace. It does nothing unless the rows are named as XLA's are. */
[[nodiscard]] int jax_convert_chrome_trace(struct trace *trace,
                                           const struct import_options *options, struct error *err);
