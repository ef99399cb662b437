/* The output of push on stderr: a line per event, and a progress line. That is redrawn in place on
 * a terminal, and otherwise printed periodically. Thread-safe. */
#pragma once

#include "core/base/error.h"

#include <stddef.h>
#include <stdint.h>

struct push_progress;

/* With `is_quiet`, only push_log_warning() prints. */
struct push_progress *push_progress_new(bool is_quiet);
void push_progress_free(struct push_progress *progress);

/* Starts the progress line of a stage, such as "Uploading"; nullptr ends it. `size_bytes` may be 0.
 */
void push_progress_begin(struct push_progress *progress, const char *stage, size_t file_count,
                         int64_t size_bytes);
/* `bytes` is negative when an upload restarts. */
void push_progress_add(struct push_progress *progress, int64_t files, int64_t bytes);

void push_log_info(struct push_progress *progress, const char *format, ...) PRINTF_LIKE(2);
void push_log_warning(struct push_progress *progress, const char *format, ...) PRINTF_LIKE(2);
