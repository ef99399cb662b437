/* The bytes that each rank sends to each other in all_to_all and all_to_allv. */
#include "core/capture/tables/tables.h"

#include "core/base/sort.h"

#include <math.h>

/* The size of the matrix is quadratic in the group size. */
constexpr int MAX_MATRIX_RANKS = 1024;

struct traffic_row {
    const struct capture *capture;
    double *bytes; /* for each member of the group */
    double even_split_bytes;
    struct number_list *split; /* reused for each message */
};

/* Split sizes count slices along the first dimension, not elements, so only their ratios are
 * used. */
static bool add_message(struct traffic_row *row, const struct message *message, size_t members)
{
    int64_t bytes = message_get_input_bytes(message);
    if (bytes < 0 || message->in_split == NO_ID)
        return false;
    number_list_parse(row->split, label_get_text(&row->capture->labels, message->in_split));
    if (row->split->leading.count == 0 && !row->split->is_shortened) {
        row->even_split_bytes += (double)bytes / (double)members;
        return true;
    }
    if (row->split->is_shortened || row->split->leading.count != members)
        return false;
    double slices = 0;
    for (size_t i = 0; i < members; i++)
        slices += (double)row->split->leading.items[i];
    for (size_t i = 0; slices > 0 && i < members; i++)
        row->bytes[i] += (double)bytes / slices * (double)row->split->leading.items[i];
    return true;
}

/* `calls` are those of one rank in one group. Returns the number whose split sizes are known. */
static size_t write_row(const struct capture *capture, const uint32_t *calls, size_t count,
                        struct db_writer *writer)
{
    const struct call *first = &capture->calls.items[calls[0]];
    const struct number_list *members = &capture->groups.items[first->group].members;
    size_t size = members->leading.count;
    if (size == 0 || size > MAX_MATRIX_RANKS || get_global_rank(capture, first->rank) < 0)
        return 0;

    SCOPED_FREE double *bytes = xcalloc(size, sizeof(*bytes));
    SCOPED(number_list_free) struct number_list split = {};
    struct traffic_row row = {.capture = capture, .bytes = bytes, .split = &split};
    size_t known_count = 0;
    for (size_t i = 0; i < count; i++)
        known_count +=
            add_message(&row, get_message(capture, &capture->calls.items[calls[i]]), size);
    for (size_t i = 0; known_count > 0 && i < size; i++)
        DB_INSERT(writer, capture_traffic, .process_group = first->group,
                  .source = get_global_rank(capture, first->rank),
                  .target = members->leading.items[i],
                  .bytes = llround(fmin(bytes[i] + row.even_split_bytes, 1e18)),
                  .count = (int64_t)known_count);
    return known_count;
}

void capture_write_traffic(struct db_writer *writer, struct capture *capture)
{
    SCOPED_FREE id_array calls = {};
    SCOPED_FREE int64_t *keys = xcalloc(capture->calls.count, sizeof(*keys));
    for (uint32_t id = 0; id < capture->calls.count; id++) {
        const struct call *call = &capture->calls.items[id];
        if (operation_is_all_to_all(get_message(capture, call)->op)) {
            ARRAY_PUSH(calls, id);
            keys[id] = (int64_t)id_pair(call->group, call->rank);
        }
    }
    sort_ids_by_i64(calls.items, calls.count, keys);

    size_t known_count = 0;
    for (struct range row = {0, 0}; row.end < calls.count;) {
        row = find_run_of_equal_keys(&calls, row.end, keys);
        known_count += write_row(capture, calls.items + row.first, range_count(row), writer);
    }
    if (known_count < calls.count)
        capture_add_diagnostic(
            capture, false,
            "The rank-to-rank traffic matrix excludes %zu of %zu all-to-all calls: "
            "their split sizes are incomplete, or their process group is unknown or "
            "has more than %d ranks.",
            calls.count - known_count, calls.count, MAX_MATRIX_RANKS);
}
