#include "core/db/encoding/stack_set.h"

#include "core/base/text.h"

uint32_t flame_intern_frame(flame_frames *frames, struct string_pool *index,
                            const struct flame_frame *prototype)
{
    uint32_t key[] = {prototype->parent, prototype->label, prototype->kind};
    uint32_t frame = string_pool_intern(index, key, sizeof(key));
    if (frame == frames->count)
        ARRAY_PUSH(*frames, (struct flame_frame){.parent = prototype->parent,
                                                 .label = prototype->label,
                                                 .node = prototype->node,
                                                 .kind = prototype->kind});
    return frame;
}

uint32_t flame_intern_label(struct string_pool *labels, const char *name)
{
    if (text_starts_with(name, "ProfilerStep#"))
        return string_pool_intern_text(labels, "ProfilerStep");
    const char *address = strstr(name, " at 0x");
    if (address == nullptr || !text_ends_with(name, ">"))
        return string_pool_intern_text(labels, name);
    SCOPED_FREE char *label = xasprintf("%.*s>", (int)(address - name), name);
    return string_pool_intern_text(labels, label);
}

uint32_t flame_intern_class(struct string_pool *labels, const char *instance)
{
    const char *count = strrchr(instance, '_');
    return string_pool_intern(labels, instance,
                              count != nullptr ? (size_t)(count - instance) : strlen(instance));
}

void flame_free(struct flame *flame)
{
    string_pool_free(&flame->labels);
    ARRAY_FREE(flame->frames);
}

struct stack_label stack_set_intern_label(struct stack_set *set, const char *name,
                                          enum node_kind kind)
{
    uint32_t label = string_pool_find(&set->flame.labels, name, strlen(name));
    if (label == NO_ID) {
        SCOPED_FREE char *valid = text_to_valid_utf8(name);
        label = flame_intern_label(&set->flame.labels, valid);
    }
    return (struct stack_label){label, (uint8_t)kind};
}

uint32_t stack_set_intern_child(struct stack_set *set, uint32_t parent, struct stack_label label)
{
    struct flame_frame prototype = {
        .parent = parent, .label = label.label, .node = NO_ID, .kind = label.kind};
    return flame_intern_frame(&set->flame.frames, &set->index, &prototype);
}

uint32_t stack_set_intern_frame(struct stack_set *set, uint32_t parent, const char *name,
                                enum node_kind kind)
{
    return stack_set_intern_child(set, parent, stack_set_intern_label(set, name, kind));
}

void stack_set_add_weight(struct stack_set *set, uint32_t frame, int64_t value, int64_t count)
{
    set->flame.frames.items[frame].self += value;
    set->flame.frames.items[frame].count += count;
}

void stack_set_free(struct stack_set *set)
{
    flame_free(&set->flame);
    string_pool_free(&set->index);
}
