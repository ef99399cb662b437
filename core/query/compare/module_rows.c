#include "core/query/compare/module_rows.h"

#include "core/query/compare/dimensions.sql.h"
#include "core/query/compare/labels.h"

constexpr int MAX_NAMED_ANCESTORS = 3;

struct listed_module {
    uint32_t parent;
    uint32_t name; /* both in `names` */
    uint32_t class;
    uint32_t anchor; /* the row that is part of the keys of its children; NO_ID at the top */
};

typedef ARRAY(struct listed_module) module_list;

struct matcher {
    struct string_pool names;
    module_list modules[OPERAND_COUNT];
    struct id_map classes[OPERAND_COUNT];
    bool by_class;
};

static int read_modules(struct matcher *matcher, enum operand operand, sqlite3 *db,
                        struct error *err)
{
    DB_SESSION(session, db, err);
    DB_FOR_EACH(row, &session, module_tree) {
        struct listed_module module = {
            .parent = db_to_id(row.parent),
            .name = string_pool_intern_text(&matcher->names, row.name),
            .class =
                string_pool_intern(&matcher->names, row.name, label_get_class_length(row.name)),
        };
        if (module.parent >= matcher->modules[operand].count)
            module.parent = NO_ID;
        id_map_put(&matcher->classes[operand], module.class, 0);
        ARRAY_PUSH(matcher->modules[operand], module);
    }
    return db_session_get_status(&session);
}

static const char *get_label(const struct matcher *matcher, const struct listed_module *module)
{
    return string_pool_text(&matcher->names, matcher->by_class ? module->class : module->name);
}

/* Such as "DecoderLayer_5 / MLP_5". */
static void append_ancestors(struct buffer *text, const struct matcher *matcher,
                             const module_list *modules, uint32_t parent)
{
    uint32_t ancestors[MAX_NAMED_ANCESTORS];
    size_t count = 0;
    for (; parent != NO_ID && count < MAX_NAMED_ANCESTORS; parent = modules->items[parent].parent)
        ancestors[count++] = parent;
    while (count-- > 0)
        buffer_printf(text, "%s%s", get_label(matcher, &modules->items[ancestors[count]]),
                      count > 0 ? " / " : "");
}

static void add_modules(struct accumulator *accumulator, struct matcher *matcher,
                        enum operand operand, struct id_map *rows_by_id)
{
    module_list *modules = &matcher->modules[operand];
    SCOPED(id_map_free) struct id_map next_indices = {};
    SCOPED(buffer_free) struct buffer detail = {};
    for (uint32_t id = 0; id < modules->count; id++) {
        struct listed_module *module = &modules->items[id];
        uint32_t parent_anchor =
            module->parent != NO_ID ? modules->items[module->parent].anchor : NO_ID;
        uint32_t sibling_index = id_map_get(&next_indices, id_pair(parent_anchor, module->class));
        sibling_index = sibling_index == NO_ID || matcher->by_class ? 0 : sibling_index;
        id_map_put(&next_indices, id_pair(parent_anchor, module->class), sibling_index + 1);

        detail.length = 0;
        append_ancestors(&detail, matcher, modules, module->parent);
        uint32_t key[] = {parent_anchor, module->class, sibling_index};
        uint32_t row = accumulator_get_row(accumulator, key, sizeof(key),
                                           get_label(matcher, module), buffer_text(&detail));
        id_map_put(rows_by_id, id, row);
        bool is_shared = id_map_get(&matcher->classes[!operand], module->class) != NO_ID;
        module->anchor = is_shared ? row : parent_anchor;
    }
}

static void free_matcher(struct matcher *matcher)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        ARRAY_FREE(matcher->modules[operand]);
        id_map_free(&matcher->classes[operand]);
    }
    string_pool_free(&matcher->names);
}

int module_rows_add(struct accumulator *accumulator, const struct comparison *comparison,
                    bool by_class, struct id_map rows_by_id[OPERAND_COUNT], struct error *err)
{
    SCOPED(free_matcher) struct matcher matcher = {.by_class = by_class};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        if (read_modules(&matcher, operand, comparison->inputs[operand].db, err) != 0)
            return -1;
    }
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        add_modules(accumulator, &matcher, operand, &rows_by_id[operand]);
    return 0;
}
