#include "core/import/xpu_timer/companions.h"

#include "core/base/scoped.h"

static void free_texts(void *companion)
{
    SCOPED_FREE struct xpu_texts *texts = companion;
    for (size_t i = 0; i < texts->list.count; i++) {
        free(texts->list.items[i].name);
        free(texts->list.items[i].frames);
    }
    ARRAY_FREE(texts->list);
}

static void free_shapes(void *companion)
{
    SCOPED_FREE struct matmul_shapes *shapes = companion;
    ARRAY_FREE(shapes->list);
}

const struct companion_type matmul_shapes_companion = {"matmul_shapes", free_shapes};
const struct companion_type xpu_timer_names_companion = {"xpu_timer_names", free_texts};
const struct companion_type xpu_timer_stacks_companion = {"xpu_timer_stacks", free_texts};
