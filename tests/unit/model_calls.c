#include "tests/unit/model_calls.h"
#include "core/base/json.h"

#include "core/base/array.h"
#include "core/base/text.h"

#include <check.h>
#include <math.h>

static const char *const type_names[][2] = {
    {"f64", "double"},
    {"f32", "float"},
    {"f16", "c10::Half"},
    {"bf16", "c10::BFloat16"},
    {"f8", "c10::Float8_e4m3fn"},
    {"f4", "c10::Float4_e2m1fn_x2"},
    {"i64", "long int"},
    {"i32", "int"},
    {"i8", "signed char"},
    {"u8", "unsigned char"},
    {"list", "TensorList"},
};

struct model *tested_model;

void load_model()
{
    struct error err = {};
    tested_model = model_load(nullptr, nullptr, &err);
    ck_assert_msg(tested_model != nullptr, "%s", err.message);
}

void free_model()
{
    model_free(tested_model);
}

static void append(json_t *args, const char *key, json_t *value)
{
    ck_assert_msg(json_array_append_new(json_object_get(args, key), value) == 0, "bad %s", key);
}

static void append_tensor(json_t *args, char *word)
{
    char *dims = strchr(word, '[');
    char *strides = strchr(word, '/');
    append(args, "Input Dims", json_loads(dims, JSON_DISABLE_EOF_CHECK, nullptr));
    append(args, "Input Strides", strides ? json_loads(strides + 1, 0, nullptr) : json_array());
    *dims = '\0';
    const char *type = word;
    for (size_t i = 0; i < COUNT_OF(type_names); i++) {
        if (text_equals(word, type_names[i][0]))
            type = type_names[i][1];
    }
    append(args, "Input type", json_string(type));
    append(args, "Concrete Inputs", json_string(""));
}

static void append_value(json_t *args, const char *word)
{
    bool is_none = text_equals(word, "_");
    append(args, "Input Dims", json_array());
    append(args, "Input Strides", json_array());
    append(args, "Input type",
           json_string(is_none          ? ""
                       : word[0] == '[' ? "ScalarList"
                                        : "Scalar"));
    append(args, "Concrete Inputs", json_string(is_none || text_equals(word, "?") ? "" : word));
}

json_t *recorded_arguments(const char *line)
{
    json_t *args = json_pack("{s:[],s:[],s:[],s:[]}", "Input Dims", "Input Strides", "Input type",
                             "Concrete Inputs");
    bool is_old = text_starts_with(line, "old ");
    char *copy = xstrdup(line + (is_old ? strlen("old ") : 0));
    char *rest = nullptr;
    for (char *word = strtok_r(copy, " ", &rest); word != nullptr;
         word = strtok_r(nullptr, " ", &rest)) {
        if (word[0] != '[' && strchr(word, '[') != nullptr)
            append_tensor(args, word);
        else
            append_value(args, word);
    }
    free(copy);
    if (is_old)
        json_object_del(args, "Concrete Inputs");
    return args;
}

bool example_cost(const struct example *example, struct op_cost *cost)
{
    SCOPED_JSON json_t *args = recorded_arguments(example->arguments);
    struct op_call call = {
        .name = example->name,
        .args = args,
        .step_name = example->step_name,
        .kernel_name = example->kernel_name,
        .forward_args = args,
    };
    return model_compute_cost(tested_model, &call, cost);
}

static bool agrees(double found, double expected)
{
    return isnan(expected) ? isnan(found) : fabs(found - expected) <= 1e-12 * expected;
}

void check_example(const struct example *example)
{
    struct op_cost cost = {.flops = NAN, .bytes = NAN};
    example_cost(example, &cost);
    bool is_estimate = json_object_get(cost.parameters, "estimate") != nullptr;
    json_decref(cost.parameters);
    ck_assert_msg(agrees(cost.flops, example->flops) && agrees(cost.bytes, example->bytes),
                  "%s(%s): %g FLOPs and %g bytes, not %g and %g", example->name, example->arguments,
                  cost.flops, cost.bytes, example->flops, example->bytes);
    ck_assert_msg(is_estimate == example->is_estimate, "%s(%s) is %s estimate", example->name,
                  example->arguments, is_estimate ? "an" : "no");
}
