#include "core/query/api/tree_search.h"

#include "core/base/id_map.h"
#include "core/base/text.h"
#include "core/db/encoding/top_nodes.h"
#include "core/db/session.h"
#include "core/query/api/tree.sql.h"
#include "core/query/json_rows.h"

struct order {
    enum node_sort_key key;
    bool is_descending;
};

/* False for an order that the table name_leaders does not cover. */
static bool read_order(const struct query *query, struct order *order)
{
    static const char *const columns[SORT_KEY_COUNT] = {
        "id", "name", "kind", "start_us", "duration_us", "gpu_us",
    };
    const char *sort = query_get_text(query, "sort");
    *order = (struct order){BY_NODE_ID, sort != nullptr && sort[0] == '-'};
    if (sort == nullptr)
        return true;
    while (order->key < SORT_KEY_COUNT &&
           !text_equals(columns[order->key], sort + order->is_descending))
        order->key++;
    return order->key < SORT_KEY_COUNT && !(order->key == BY_NODE_ID && order->is_descending);
}

bool tree_search_covers_page(const struct query *query, struct page page)
{
    struct order order;
    return page.offset + page.limit <= TOP_NODES_PER_NAME &&
           query_get_text(query, "kind") == nullptr && read_order(query, &order);
}

struct ranking {
    struct order order;
    struct id_map name_positions; /* of the matching names */
    struct id_map kind_positions;
    struct top_nodes top;
    int64_t total;
};

/* Maps each id that `sql` selects to its index in the result. */
static int read_positions(const struct query *query, const char *sql, struct id_map *positions,
                          struct error *err)
{
    SCOPED_FREE int64_array ids = {};
    int status = query_select_integers(query, sql, &ids, err);
    for (uint32_t i = 0; i < ids.count; i++)
        id_map_put(positions, ids.items[i], i);
    return status;
}

/* Smaller keys sort first. `value` is from the sort column. */
static int64_t get_sort_key(const struct ranking *ranking, int64_t value)
{
    if (ranking->order.key == BY_NODE_NAME)
        value = id_map_get(&ranking->name_positions, value);
    else if (ranking->order.key == BY_NODE_KIND)
        value = id_map_get(&ranking->kind_positions, value);
    return ranking->order.is_descending ? -value : value;
}

static void rank_top_nodes(struct ranking *ranking, const struct matching_top_nodes_row *row)
{
    ranking->total += row->nodes;
    const uint8_t *next = row->leaders.bytes;
    if (next == nullptr)
        return;
    struct packed_node top_node = {};
    for (const uint8_t *end = next + row->leaders.length; next < end;) {
        top_node_unpack(&next, end, &top_node);
        const int64_t values[SORT_KEY_COUNT] = {
            [BY_NODE_ID] = top_node.node,         [BY_NODE_NAME] = row->name,
            [BY_NODE_KIND] = top_node.kind,       [BY_START] = top_node.start_ns,
            [BY_DURATION] = top_node.duration_ns, [BY_GPU_TIME] = top_node.gpu_ns,
        };
        top_nodes_insert(&ranking->top, get_sort_key(ranking, values[ranking->order.key]),
                         top_node.node);
    }
}

static void rank_node(struct ranking *ranking, int64_t node, int64_t name, int64_t sort_value)
{
    if (id_map_get(&ranking->name_positions, name) == NO_ID)
        return;
    ranking->total++;
    top_nodes_insert(&ranking->top, get_sort_key(ranking, sort_value), (uint32_t)node);
}

static int rank_matches(const struct query *query, struct ranking *ranking, struct error *err)
{
    DB_SESSION(session, query->db, err);
    enum node_sort_key key = ranking->order.key;
    if (query_get_text(query, "step") != nullptr) {
        int64_t step = 0;
        if (query_parse_int(query, "step", INT64_MIN, INT64_MAX, &step, err) != 0)
            return -1;
        DB_FOR_EACH(row, &session, step_search_candidates, .sort_key = key, .step = step)
            rank_node(ranking, row.id, row.name, row.sort_value);
    } else if (query_has_rows(query, "name_leaders")) {
        DB_FOR_EACH(row, &session, matching_top_nodes, .q = query_get_text(query, "q"))
            rank_top_nodes(ranking, &row);
    } else {
        DB_FOR_EACH(row, &session, all_search_candidates, .sort_key = key)
            rank_node(ranking, row.id, row.name, row.sort_value);
    }
    return db_session_get_status(&session);
}

int tree_search_find_first_matches(const struct query *query, struct buffer *ids, int64_t *total,
                                   struct error *err)
{
    struct ranking ranking = {.top = EMPTY_TOP_NODES};
    read_order(query, &ranking.order);
    const char *names =
        ranking.order.key == BY_NODE_NAME ? matching_names_by_text_sql : matching_names_sql;
    bool failed = read_positions(query, names, &ranking.name_positions, err) != 0 ||
                  read_positions(query, kinds_by_name_sql, &ranking.kind_positions, err) != 0 ||
                  rank_matches(query, &ranking, err) != 0;

    top_nodes_trim(&ranking.top);
    for (size_t i = 0; i < ranking.top.candidates.count; i++)
        buffer_printf(ids, "%s%u", i > 0 ? "," : "", ranking.top.candidates.items[i].node);
    *total = ranking.total;
    ARRAY_FREE(ranking.top.candidates);
    id_map_free(&ranking.kind_positions);
    id_map_free(&ranking.name_positions);
    return failed ? -1 : 0;
}
