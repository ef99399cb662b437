/* An event's debug annotations: named values, which may nest. */
#pragma once

#include "core/import/perfetto/sequences.h"

enum annotation_type {
    ANNOTATION_NULL,
    ANNOTATION_BOOL,
    ANNOTATION_UNSIGNED,
    ANNOTATION_SIGNED,
    ANNOTATION_POINTER,
    ANNOTATION_REAL,
    ANNOTATION_TEXT,
    ANNOTATION_OBJECT,
    ANNOTATION_ARRAY,
};

/* Lists of them are in pre-order. The texts last as long as the sequences. */
struct annotation {
    const char *name;
    enum annotation_type type;
    uint32_t depth; /* 0 for the event's own */
    uint64_t integer;
    double real;
    const char *text;  /* never nullptr */
    size_t text_bytes; /* of the name and the text */
};

typedef ARRAY(struct annotation) annotation_list;

constexpr int MAX_ANNOTATION_DEPTH = 32;
constexpr int MAX_ANNOTATIONS = 100000; /* in a list */

/* Appends an annotation and those within it. False if some were too deep or too many, and omitted.
 */
bool annotations_read(annotation_list *list, struct perfetto_sequences *sequences,
                      const struct perfetto_sequence *sequence, struct protobuf_reader message);
/* The first of the event's own with that name; an ANNOTATION_NULL if there is none. */
const struct annotation *annotations_find(const annotation_list *list, const char *name);
/* Appends a JSON object. `omitted` ends with nullptr, and names those of the event's own to leave
 * out.
 */
void annotations_to_json(const annotation_list *list, const char *const *omitted,
                         struct buffer *json);
