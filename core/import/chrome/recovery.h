/* Error recovery for Chrome trace JSON: finds resume points, and reports diagnostics. */
#pragma once

#include "core/codec/json_cursor.h"
#include "core/import/common/occurrences.h"
#include "core/trace/trace.h"

enum resume_point {
    RESUME_NOWHERE,
    RESUME_EVENT,      /* at a comma or brace that comes before an event */
    RESUME_EVENTS_END, /* at the bracket that closes the events */
    RESUME_HEADER,     /* at the quote that opens a well-known top-level key */
};

/* Moves the cursor to the first position where reading can resume. If the text ends before that is
 * certain, leaves it where the search should continue, and sets `hit_end`. `is_last` means that no
 * text follows the cursor's end. */
enum resume_point chrome_find_resume_point(struct json_cursor *cursor, bool is_last);

/* Whether the file ends inside the unparsable event at the start of `remainder`, which extends to
 * the end of the file. `resume_at` is the first resume point after the event's opening brace, or
 * the end of the file. `is_json_prefix` is true if strict parsing consumed all of `remainder`. */
bool chrome_is_truncated_event(struct json_cursor remainder, size_t resume_at, bool is_json_prefix);

/* Zero-initialise it. Offsets count in the unpacked text. */
struct chrome_errors {
    struct occurrences repairs[JSON_REPAIR_COUNT];
    struct occurrences skipped_events;
    struct occurrences skipped_headers;
    struct occurrences oversized_headers;
    struct occurrences trailing_text;
    struct occurrences unclosed_array;
    struct occurrences truncated_events;
    struct occurrences truncated_header;
};

/* `repairs` is a cursor's, after an item that starts at `offset`. */
void chrome_errors_add_repairs(struct chrome_errors *errors, unsigned repairs, int64_t offset);
void chrome_errors_report(const struct chrome_errors *errors, struct trace *trace);
/* Explains why a text of `length_bytes` gave no span. Returns -1. */
[[nodiscard]] int chrome_errors_reject(const struct chrome_errors *errors, bool has_events_array,
                                       int64_t length_bytes, struct trace *trace,
                                       struct error *err);
