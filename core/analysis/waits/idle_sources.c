#include "core/analysis/waits/idle_sources.h"

#include "core/base/algorithms.h"
#include "schema/trace/tables.h"

void idle_sources_init(struct idle_sources *sources)
{
    idle_sources_intern(sources, CAUSE_UNKNOWN, NO_ID, MODULE_OUTSIDE, NO_ID);
    idle_sources_intern(sources, CAUSE_QUEUE, NO_ID, MODULE_OUTSIDE, NO_ID);
}

uint32_t idle_sources_intern(struct idle_sources *sources, enum wait_cause cause, uint32_t name,
                             uint32_t module, uint32_t line)
{
    uint32_t context = module;
    if (cause == CAUSE_SYNC)
        context = ID_MAP_GET_OR_PUT(&sources->lines, id_pair(module, line),
                                    (uint32_t)sources->lines.count);
    return ARRAY_GET_OR_ADD(sources->list, &sources->ids[cause], id_pair(name, context),
                            (struct idle_source){cause, name, module, line, NO_ID, 0, 0});
}

uint32_t idle_sources_intern_event(struct idle_sources *sources, const struct nodes *nodes,
                                   enum wait_cause cause, uint32_t node)
{
    if (cause == CAUSE_UNKNOWN || cause == CAUSE_QUEUE)
        return cause == CAUSE_QUEUE ? IDLE_SOURCE_QUEUE : IDLE_SOURCE_UNKNOWN;
    uint32_t naming_node = nodes->op[node] != NO_ID ? nodes->op[node] : node;
    return idle_sources_intern(sources, cause, nodes->name[naming_node], nodes->module[node],
                               NO_ID);
}

void idle_sources_write(const struct idle_sources *sources, struct db_writer *writer)
{
    for (uint32_t id = 0; id < sources->list.count; id++) {
        const struct idle_source *source = &sources->list.items[id];
        DB_INSERT(writer, trace_wait_sites, .id = id, .cause = source->cause,
                  .name = db_id(source->name), .module = source->module,
                  .line = db_id(source->line), .node = db_id(source->node),
                  .path_ns = source->path_ns);
    }
}

void idle_sources_free(struct idle_sources *sources)
{
    ARRAY_FREE(sources->list);
    for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++)
        id_map_free(&sources->ids[cause]);
    id_map_free(&sources->lines);
}
