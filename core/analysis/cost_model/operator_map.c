#include "core/analysis/cost_model/operator_map.h"

#include "core/analysis/cost_model/families/families.h"
#include "core/analysis/cost_model/operator_table.h"
#include "core/base/buffer.h"
#include "core/base/json.h"
#include "core/base/text.h"

/* What a family's name stands for: its plainest formula and order of arguments. */
static const struct {
    const struct formula *formula;
    const char *signature;
} families[] = {
    {&gemm_formula, "a b bias"},
    {&grouped_gemm_formula, "a b offsets"},
    {&fused_moe_formula, "input up down _ routes"},
    {&expert_gemm_formula, "input weights out top_k"},
    {&convolution_formula,
     "input weight bias stride padding dilation transposed output_padding groups"},
    {&convolution_backward_formula,
     "grad input weight _ stride padding dilation transposed output_padding groups mask"},
    {&attention_formula, "q k v"},
    {&attention_backward_formula, "_ q k v"},
    {&serving_attention_formula, "q k v"},
    {&unary_formula, "x"},
    {&binary_formula, "x x"},
    {&ternary_formula, "x x x"},
    {&softmax_formula, "x flops=5"},
    {&softmax_backward_formula, "x x flops=4"},
    {&reduction_formula, "input dim"},
    {&norm_formula, "input weight bias"},
    {&serving_rms_norm_formula, "input weight"},
    {&rotary_embedding_formula, "q k"},
    {&quantize_formula, "out x"},
    {&cross_entropy_formula, "input target"},
    {&multi_tensor_formula, "x x"},
    {&triton_formula, ""},
};

/* `name` is a family's, or a built-in operator's. */
static int find_template(const char *name, struct operator_row *row, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        *row = (struct operator_row){name, families[i].formula, families[i].signature};
        if (text_equals(row->formula->family, name))
            return 0;
    }
    for (size_t i = 0; i < operator_table_count_rows(); i++) {
        *row = *operator_table_get_row(i);
        if (text_equals(row->name, name))
            return 0;
    }
    SCOPED(buffer_free) struct buffer known = {};
    for (size_t i = 0; i < COUNT_OF(families); i++)
        buffer_printf(&known, "%s%s", i > 0 ? ", " : "", families[i].formula->family);
    error_set(err, ERROR_BAD_INPUT,
              "\"%.200s\" is neither a built-in operator nor a family; the families are %s", name,
              buffer_text(&known));
    return -1;
}

static int check_entry(const json_t *entry, struct error *err)
{
    if (json_is_string(entry))
        return 0;
    if (!json_is_object(entry))
        return error_set(err, ERROR_BAD_INPUT, "expected a family's name, or an object");
    const char *key = nullptr;
    json_t *value = nullptr;
    json_object_foreach((json_t *)entry, key, value) {
        if (!text_equals(key, "family") && !text_equals(key, "arguments") &&
            !text_equals(key, "category"))
            return error_set(err, ERROR_BAD_INPUT,
                             "unknown key \"%.200s\"; the keys are family, arguments and category",
                             key);
        if (json_string_length(value) == 0)
            return error_set(err, ERROR_BAD_INPUT, "\"%s\" must be a string, and not empty", key);
    }
    if (json_object_get(entry, "family") == nullptr &&
        (json_object_get(entry, "category") == nullptr ||
         json_object_get(entry, "arguments") != nullptr))
        return error_set(err, ERROR_BAD_INPUT, "\"family\" is missing");
    return 0;
}

static int read_entry(struct rules *rules, const char *name, const json_t *entry, struct error *err)
{
    static const struct formula no_formula;
    if (check_entry(entry, err) != 0)
        return -1;
    const char *family =
        json_is_string(entry) ? json_string_value(entry) : json_get_text(entry, "family");
    const char *arguments = json_get_text(entry, "arguments");
    struct operator_row row = {name, &no_formula, ""};
    if (family != nullptr && find_template(family, &row, err) != 0)
        return -1;
    return rules_add(rules, name, row.formula, arguments != nullptr ? arguments : row.signature,
                     json_get_text(entry, "category"), err);
}

int operator_map_read(struct rules *rules, const json_t *map, struct error *err)
{
    if (!json_is_object(map))
        return error_set(err, ERROR_BAD_INPUT, "expected an object whose keys are operator names");
    const char *name = nullptr;
    json_t *entry = nullptr;
    json_object_foreach((json_t *)map, name, entry) {
        if (read_entry(rules, name, entry, err) != 0)
            return error_prefix(err, "operator \"%.200s\"", name);
    }
    return 0;
}
