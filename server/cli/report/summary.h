/* The few lines that `tracedeck report` prints about a capture. Text from a trace is made harmless
 * for terminals. */
#pragma once

#include "core/query/query.h"

[[nodiscard]] int print_capture_summary(FILE *out, const struct query *capture, struct error *err);
/* Only the warnings, those of several traces once. */
[[nodiscard]] int print_capture_warnings(FILE *out, const struct query *capture, struct error *err);
