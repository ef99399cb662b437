/* What the importer of xpu_timer's files puts above its kernels. */
#include "core/analysis/cost_model/tables/tables.h"

static const struct operator_row rows[] = {
    {"xpu_timer::matmul", &gemm_formula, "a b"},
    {"xpu_timer::grouped_matmul", &counted_grouped_gemm_formula, "count"},
    {"xpu_timer::attention_forward", &unmasked_attention_formula, "q k"},
    {"xpu_timer::attention_backward", &unmasked_attention_backward_formula, "q k"},
    {"xpu_timer::attention_forward_other", CATEGORY_ONLY("SDPA_fwd")},
    {"xpu_timer::attention_backward_other", CATEGORY_ONLY("SDPA_bwd")},
    {"xpu_timer::copy", CATEGORY_ONLY("elementwise")},
};

const struct operator_rows xpu_timer_operators = {rows, COUNT_OF(rows)};
