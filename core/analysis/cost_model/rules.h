/* Finds an operator's formula by name, among the built-in rows and the user's. A zeroed set is
 * empty. Once filled, it is only read. */
#pragma once

#include "core/analysis/cost_model/formula.h"

struct rule {
    const struct formula *formula;
    const char *category;
    const char *signature_text;
    signature_array signatures;
    bool reads_forward; /* its signatures describe the forward operator's arguments */
};

struct rules {
    struct string_pool names; /* a name's id is the index of its rule */
    ARRAY(struct rule) items;
    id_array prefixes; /* the names that end with * */
    struct string_pool text;
};

/* Replaces an earlier rule of that name. Fails if the signature does not suit the formula.
 * `category` may be nullptr for the formula's own. */
[[nodiscard]] int rules_add(struct rules *rules, const char *name, const struct formula *formula,
                            const char *signature, const char *category, struct error *err);
/* By the exact name, else the name without the underscore of an in-place form, else the longest
 * prefix. nullptr if there is none. Valid until the next addition. */
const struct rule *rules_find(const struct rules *rules, const char *name);
void rules_free(struct rules *rules);
