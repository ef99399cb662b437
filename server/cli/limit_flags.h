/* The flags for core/import/limits.h, which all commands that read traces share. */
#pragma once

#include "core/import/limits.h"
#include "server/base/flags.h"

extern const struct flag_group limit_flags;

/* Sets `limits` to the defaults, overridden by the flags in `settings`. */
[[nodiscard]] int limit_flags_parse(const json_t *settings, struct limits *limits,
                                    struct error *err);
