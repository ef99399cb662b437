/* xpu_timer's companions. Those with kernel names and with Python stacks are `struct xpu_texts`. */
#pragma once
#include "core/base/array.h"
#include "core/base/statistics.h"
#include "core/import/xpu_timer/record.h"
#include "core/trace/companion_type.h"

struct xpu_text {
    int64_t code; /* of a name */
    char *name;   /* bare */
    char *frames; /* of a stack: a JSON array */
};

/* Codes, or for stacks the names, are unique. */
struct xpu_texts {
    ARRAY(struct xpu_text) list;
};

/* One distinct GEMM in the replay list that xpu_timer's converter writes. */
struct matmul_shape {
    int64_t rank;
    struct xpu_details call;
    struct statistics tflops_per_s; /* of its calls */
};

struct matmul_shapes {
    ARRAY(struct matmul_shape) list;
};

extern const struct companion_type matmul_shapes_companion;
extern const struct companion_type xpu_timer_names_companion;
extern const struct companion_type xpu_timer_stacks_companion;
