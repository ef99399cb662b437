/* Reads a lane of the stored timeline at any level of detail. Failures are left in the session. */
#pragma once

#include "core/base/json.h"
#include "core/db/encoding/timeline_slice.h"
#include "core/db/session.h"

struct lane_reader {
    struct db_session *session;
    const bool *selected_names; /* optional filter for level 0, indexed by name id */
    size_t name_count;
    slice_array slices; /* the result of the last read */
};

/* Reads the slices of `level` that overlap `window`. Above level 0, `window` must be aligned to
 * bucket boundaries. */
void lane_read(struct lane_reader *reader, int64_t lane, int level, struct window window);
void lane_reader_close(struct lane_reader *reader);

/* A new object with the "name", "kind" and "class" of the slice's longest span. */
json_t *slice_name_to_json(struct db_session *session, const struct slice *slice);
