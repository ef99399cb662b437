#include "core/codec/pickle_walk.h"

/* A real snapshot takes about three. */
constexpr int VISITS_PER_ITEM = 16;
constexpr int MIN_BUDGET = 100000;

struct pickle_walk pickle_walk_start(const struct pickle *pickle)
{
    return (struct pickle_walk){pickle,
                                MIN_BUDGET + VISITS_PER_ITEM * (int64_t)pickle->items.count};
}

static const struct pickle_value *visit_item(struct pickle_walk *walk, uint32_t item)
{
    if (item == NO_ID || --walk->budget < 0)
        return nullptr;
    return &walk->pickle->items.items[item];
}

static const struct pickle_value *
get_first_item(struct pickle_walk *walk, const struct pickle_value *value, enum pickle_type type)
{
    if (value == nullptr || value->type != type)
        return nullptr;
    return visit_item(walk, walk->pickle->containers.items[value->number].first);
}

const struct pickle_value *pickle_get_first(struct pickle_walk *walk,
                                            const struct pickle_value *list)
{
    return get_first_item(walk, list, PICKLE_LIST);
}

const struct pickle_value *pickle_get_next(struct pickle_walk *walk,
                                           const struct pickle_value *item)
{
    return visit_item(walk, item->next);
}

const struct pickle_value *pickle_get_member(struct pickle_walk *walk,
                                             const struct pickle_value *dict, const char *key)
{
    const struct string_pool *texts = &walk->pickle->texts;
    size_t length = strlen(key);
    for (const struct pickle_value *name = get_first_item(walk, dict, PICKLE_DICT);
         name != nullptr;) {
        const struct pickle_value *value = &walk->pickle->items.items[name->next];
        if (name->type == PICKLE_TEXT &&
            string_pool_length(texts, (uint32_t)name->number) == length &&
            memcmp(string_pool_text(texts, (uint32_t)name->number), key, length) == 0)
            return value;
        name = pickle_get_next(walk, value);
    }
    return nullptr;
}

int64_t pickle_get_int(struct pickle_walk *walk, const struct pickle_value *dict, const char *key,
                       int64_t fallback)
{
    const struct pickle_value *value = pickle_get_member(walk, dict, key);
    return value != nullptr && value->type == PICKLE_INTEGER ? value->number : fallback;
}

const char *pickle_get_text(struct pickle_walk *walk, const struct pickle_value *dict,
                            const char *key)
{
    const struct pickle_value *value = pickle_get_member(walk, dict, key);
    if (value == nullptr || value->type != PICKLE_TEXT)
        return "";
    return string_pool_text(&walk->pickle->texts, (uint32_t)value->number);
}
