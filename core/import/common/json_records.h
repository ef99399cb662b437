/* Streams the records out of a JSON document of any size.
 *
 * A tree of paths selects the values. Its leaves are the records, of which one at a time is in
 * memory; all other values are skipped. Results do not depend on how the input is split. */
#pragma once

#include "core/codec/json_fields.h"
#include "core/import/common/options.h"

struct json_record {
    int path;       /* its index in `paths` */
    uint64_t index; /* its index in its array or object */
    struct json_cursor cursor;
    struct json_token first; /* the cursor is past it */
};

struct json_layout {
    const struct json_path *paths;
    size_t path_count;
    /* Reads a record to its end. If it cannot, it changes nothing and returns false: the record is
     * then offered again with more text, or counted as malformed. */
    bool (*read)(void *state, struct json_record *record);
    /* Optional. A container that is above the records has opened. */
    void (*enter)(void *state, int path);
};

struct json_records;

struct json_records *json_records_open(const struct json_layout *layout, void *state,
                                       const struct import_options *options);
[[nodiscard]] int json_records_feed(struct json_records *records, const void *bytes, size_t length,
                                    struct error *err);
/* Warns in `trace` of what was repaired, skipped or truncated. */
[[nodiscard]] int json_records_finish(struct json_records *records, struct trace *trace,
                                      struct error *err);
void json_records_close(struct json_records *records);

/* Whether `head` opens an object that has this key at its top level. */
bool json_head_has_key(const char *head, size_t length, const char *key);
