#include "core/base/rank_set.h"

#include "core/base/buffer.h"
#include "core/base/text.h"

#include <inttypes.h>

static const char separators[] = ", []";

static bool read_range(const char **cursor, struct rank_range *range)
{
    if (!text_parse_digits(cursor, &range->first))
        return false;
    range->last = range->first;
    if (**cursor != '-')
        return true;
    (*cursor)++;
    return text_parse_digits(cursor, &range->last) && range->last >= range->first;
}

int rank_set_parse(struct rank_set *set, const char *text, struct error *err)
{
    *set = (struct rank_set){};
    if (text == nullptr || *text == '\0' || text_equals(text, "all"))
        return 0;

    const char *cursor = text + strspn(text, separators);
    do {
        struct rank_range range;
        if (!read_range(&cursor, &range)) {
            rank_set_free(set);
            return error_set(err, ERROR_BAD_REQUEST,
                             "ranks must be a list such as 0,8 or 0-3, not \"%.80s\"", text);
        }
        ARRAY_PUSH(set->ranges, range);
        cursor += strspn(cursor, separators);
    } while (*cursor != '\0');
    return 0;
}

bool rank_set_selects(const struct rank_set *set, int64_t rank)
{
    rank = max_i64(rank, 0);
    for (size_t i = 0; i < set->ranges.count; i++) {
        if (rank >= set->ranges.items[i].first && rank <= set->ranges.items[i].last)
            return true;
    }
    return set->ranges.count == 0;
}

void rank_set_append(struct rank_set *set, int64_t rank)
{
    if (set->ranges.count > 0 && ARRAY_LAST(set->ranges).last == rank - 1)
        ARRAY_LAST(set->ranges).last = rank;
    else
        ARRAY_PUSH(set->ranges, (struct rank_range){rank, rank});
}

bool rank_set_is_single(const struct rank_set *set)
{
    return set->ranges.count == 1 && set->ranges.items[0].first == set->ranges.items[0].last;
}

char *rank_set_format(const struct rank_set *set, size_t max_ranges)
{
    struct buffer text = {};
    for (size_t i = 0; i < set->ranges.count && i < max_ranges; i++) {
        struct rank_range range = set->ranges.items[i];
        buffer_printf(&text, "%s%" PRId64, i > 0 ? ", " : "", range.first);
        if (range.last > range.first)
            buffer_printf(&text, "-%" PRId64, range.last);
    }
    if (set->ranges.count > max_ranges)
        buffer_append_text(&text, ", ...");
    buffer_text(&text);
    return text.bytes;
}

void rank_set_free(struct rank_set *set)
{
    ARRAY_FREE(set->ranges);
}
