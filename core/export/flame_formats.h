/* The file formats of a flame graph. */
#pragma once

#include "core/base/sink.h"
#include "core/db/encoding/stack_set.h"

/* Lines of "outer;inner microseconds" or samples, as flamegraph.pl and speedscope read them. */
[[nodiscard]] int flame_write_folded(const struct flame *flame, const struct sink *sink,
                                     struct error *err);
/* A static image without scripts. */
[[nodiscard]] int flame_write_svg(const struct flame *flame, const char *title,
                                  const struct sink *sink, struct error *err);
