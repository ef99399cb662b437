#include "core/query/api/memory_stacks.h"

#include "core/base/id_map.h"
#include "core/db/session.h"
#include "core/query/api/memory.sql.h"

/* The position of a row of memory_frames in the flame graph. */
struct position {
    uint32_t frame; /* NO_ID if it and all its ancestors are hidden */
    uint32_t level;
};

struct ancestor {
    uint32_t id;
    uint32_t node;
    struct stack_label label;
};

struct builder {
    const struct flame_options *options;
    struct stack_set set;
    struct db_session *session;
    struct id_map position_ids;
    ARRAY(struct position) positions;
    ARRAY(struct ancestor) path;
};

static struct stack_label get_label(struct builder *builder, const char *name, enum node_kind kind)
{
    if (kind == NODE_MODULE && !builder->options->keeps_instances)
        return (struct stack_label){flame_intern_class(&builder->set.flame.labels, name), kind};
    return stack_set_intern_label(&builder->set, name, kind);
}

/* Fills `path` with `id` and its ancestors, up to the first whose position is known. */
static void collect_new_ancestors(struct builder *builder, uint32_t id,
                                  struct position *parent_position)
{

    builder->path.count = 0;
    *parent_position = (struct position){NO_ID, 0};
    while (id != NO_ID) {
        uint32_t known = id_map_get(&builder->position_ids, id);
        if (known < builder->positions.count) {
            *parent_position = builder->positions.items[known];
            break;
        }
        uint32_t parent = NO_ID;
        DB_FOR_EACH(row, builder->session, memory_frame, .id = id) {
            ARRAY_PUSH(builder->path,
                       (struct ancestor){id, db_to_id(row.node),
                                         get_label(builder, row.name, (enum node_kind)row.kind)});
            parent = db_to_id(row.parent);
        }
        id = parent;
    }
}

static uint32_t find_frame(struct builder *builder, uint32_t id)
{
    struct position position;
    collect_new_ancestors(builder, id, &position);
    for (size_t i = builder->path.count; i-- > 0;) {
        const struct ancestor *step = &builder->path.items[i];
        bool is_hidden = step->label.kind == NODE_ROOT || position.level >= FLAME_MAX_LEVELS ||
                         (step->label.kind == NODE_PYTHON && !builder->options->keeps_python);
        if (!is_hidden) {
            position.frame = stack_set_intern_child(&builder->set, position.frame, step->label);
            position.level++;
            uint32_t *node = &builder->set.flame.frames.items[position.frame].node;
            if (*node == NO_ID)
                *node = step->node;
        }
        id_map_put(&builder->position_ids, step->id, (uint32_t)builder->positions.count);
        ARRAY_PUSH(builder->positions, position);
    }
    return position.frame;
}

static void add_root_weight(struct builder *builder, const char *name, int64_t bytes, int64_t count)
{
    if (bytes > 0)
        stack_set_add_weight(&builder->set,
                             stack_set_intern_frame(&builder->set, NO_ID, name, NODE_OTHER), bytes,
                             count);
}

int memory_stacks_build_flame(sqlite3 *db, int64_t device, const struct sample *sample,
                              const struct flame_options *options, struct flame *flame,
                              struct error *err)
{
    DB_SESSION(session, db, err);
    struct builder builder = {
        .options = options, .set.flame.unit = FLAME_BYTES, .session = &session};
    int64_t before_bytes = sample->point.before_bytes;
    int64_t unrecorded_bytes = sample->point.allocated_bytes - before_bytes;
    DB_FOR_EACH(row, &session, live_allocations_by_size, .device = device, .point = sample->index) {
        uint32_t frame = find_frame(&builder, db_to_id(row.frame));
        if (frame != NO_ID)
            stack_set_add_weight(&builder.set, frame, row.bytes, 1);
        else
            add_root_weight(&builder, "No stack", row.bytes, 1);
        if (row.first_point == 0)
            before_bytes -= row.bytes;
        else
            unrecorded_bytes -= row.bytes;
    }
    add_root_weight(&builder, preexisting_label_sql, before_bytes, 0);
    add_root_weight(&builder, unrecorded_label_sql, unrecorded_bytes, 0);

    *flame = builder.set.flame;
    flame_complete(flame, options);
    string_pool_free(&builder.set.index);
    id_map_free(&builder.position_ids);
    ARRAY_FREE(builder.positions);
    ARRAY_FREE(builder.path);
    return db_session_get_status(&session);
}
