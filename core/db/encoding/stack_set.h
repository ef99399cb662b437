/* Weighted stacks, merged into the frames of a flame graph as they are added. Companions store
 * them in the tables of schema/companion/stacks.sql. */
#pragma once

#include "core/base/array.h"
#include "core/base/string_pool.h"
#include "core/db/encoding/node.h"

/* Deeper frames count in their ancestor, which bounds the size of folded stacks. */
constexpr int FLAME_MAX_LEVELS = 1000;

/* What a frame's value counts. Stored as numbers: append only. */
enum flame_unit {
    FLAME_TIME,    /* nanoseconds */
    FLAME_SAMPLES, /* thousandths of a sample, since weights may have fractions */
    FLAME_BYTES,
};

struct flame_frame {
    uint32_t parent;
    uint32_t label; /* in `labels` */
    uint32_t node;  /* one of the nodes merged into it, or NO_ID */
    uint8_t kind;   /* enum node_kind */
    int64_t count;
    int64_t value;
    int64_t self; /* the part of value that is in no child */
};

typedef ARRAY(struct flame_frame) flame_frames;

struct flame {
    struct string_pool labels;
    flame_frames frames; /* in pre-order, the widest sibling first */
    int64_t total;
    enum flame_unit unit;
};

void flame_free(struct flame *flame);

/* Finds or adds the child of `prototype->parent` with the label and kind of `prototype`. `index` is
 * the lookup table of `frames`. */
uint32_t flame_intern_frame(flame_frames *frames, struct string_pool *index,
                            const struct flame_frame *prototype);

/* Removes the parts of `name` that differ between equal calls: object addresses and step numbers.
 */
uint32_t flame_intern_label(struct string_pool *labels, const char *name);
/* Linear_3 as Linear. */
uint32_t flame_intern_class(struct string_pool *labels, const char *instance);

/* A zero-initialised set is empty. */
struct stack_set {
    struct flame flame; /* each frame after its parent, with `value` not yet summed */
    struct string_pool index;
};

struct stack_label {
    uint32_t label;
    uint8_t kind; /* enum node_kind */
};

/* Repairs invalid UTF-8. */
struct stack_label stack_set_intern_label(struct stack_set *set, const char *name,
                                          enum node_kind kind);
/* Both find or add a child of `parent`, which is NO_ID for a root frame. */
uint32_t stack_set_intern_child(struct stack_set *set, uint32_t parent, struct stack_label label);
uint32_t stack_set_intern_frame(struct stack_set *set, uint32_t parent, const char *name,
                                enum node_kind kind);
/* Adds to the stack that ends in `frame`. All values together must stay below 2^62. */
void stack_set_add_weight(struct stack_set *set, uint32_t frame, int64_t value, int64_t count);
void stack_set_free(struct stack_set *set);
