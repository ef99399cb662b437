/* The aligned call trees of the inputs' typical steps, as lists. Equivalent siblings, such as the
 * layers of a model, are summed into one row. */
#pragma once

#include "core/query/compare/alignment.h"

/* An id is -1 if there is none. */
struct call_change {
    int64_t id;
    int64_t parent;
    enum node_kind kind;
    char *name;
    enum pairing status;
    int64_t count;
    double base_us;
    double new_us;
    double change_us;
    int64_t base_node;
    int64_t new_node;
    char *base_name;   /* only for PAIRING_REPLACED */
    char *base_inputs; /* both only for PAIRING_OTHER_INPUTS */
    char *new_inputs;
    text_array path; /* only for a divergence: its nearest ancestors, outermost first */
};

typedef ARRAY(struct call_change) call_change_list;

extern const struct json_layout divergence_layout;

/* Appends the divergences: the outermost calls that differ, the largest change first. */
[[nodiscard]] int tree_changes_list_divergences(call_change_list *rows,
                                                const struct comparison *comparison,
                                                enum measure measure, struct error *err);

/* These return {"rows", "total", "unavailable"}, and take the parameters measure, limit and offset.
 */

/* Every call, the longest first, so that a row follows its parent. The parameter `instances`
 * disables the summing of siblings. */
[[nodiscard]] json_t *tree_changes_query_tree(const struct comparison *comparison,
                                              struct error *err);
/* The parameter `kernels` adds the divergences where only the kernels of an operator differ. */
[[nodiscard]] json_t *tree_changes_query_divergences(const struct comparison *comparison,
                                                     struct error *err);
