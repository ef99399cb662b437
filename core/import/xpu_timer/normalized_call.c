#include "core/import/xpu_timer/normalized_call.h"

#include "core/base/json.h"
#include "core/base/text.h"
#include "core/trace/builder.h"
#include "core/trace/scope_args.h"

#include <inttypes.h>

/* No tensor or message is near this, and products with a group's size stay in range. */
constexpr int64_t MAX_BYTES = INT64_C(1) << 44;
constexpr int MAX_RANKS = 1 << 18;

static const struct element_type {
    const char *name;
    const char *tensor_type;
    int64_t bytes;
} element_types[] = {
    {"fp16", "c10::Half", 2},
    {"bf16", "c10::BFloat16", 2},
    {"fp32", "float", 4},
    {"fp64", "double", 8},
    {"fp8_e4m3", "c10::Float8_e4m3fn", 1},
    {"fp8_e5m2", "c10::Float8_e5m2", 1},
    {"int8", "signed char", 1},
    {"uint8", "unsigned char", 1},
    {"int32", "int", 4},
    {"uint32", "unsigned int", 4},
    {"int64", "long int", 8},
    {"uint64", "long unsigned int", 8},
    {"complex_fp16", "c10::complex<c10::Half>", 4},
    {"complex_fp32", "c10::complex<float>", 8},
    {"complex_fp64", "c10::complex<double>", 16},
};

/* xpu_timer records the count that NCCL was given: of a sharded collective, that is one shard. */
static const struct collective {
    const char *kernel_prefix;
    const char *name;
    bool is_input_unsharded;
    bool is_output_unsharded;
} collectives[] = {
    {"AllReduce", "allreduce", false, false},         {"AllGather", "all_gather", false, true},
    {"ReduceScatter", "reduce_scatter", true, false}, {"Reduce", "reduce", false, false},
    {"Broadcast", "broadcast", false, false},
};

static const struct collective *const all_reduce = &collectives[0];

static const struct element_type *find_element_type(const json_t *args)
{
    const char *name = json_get_text(args, "element type");
    for (size_t i = 0; name != nullptr && i < COUNT_OF(element_types); i++) {
        if (text_equals(element_types[i].name, name))
            return &element_types[i];
    }
    return nullptr;
}

static const struct collective *find_collective(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(collectives); i++) {
        if (text_starts_with(name, collectives[i].kernel_prefix))
            return &collectives[i];
    }
    return nullptr;
}

double xpu_get_bus_factor(const char *name, uint32_t ranks)
{
    const struct collective *collective = find_collective(name);
    if (collective == nullptr || ranks == 0)
        return 1;
    if (collective == all_reduce)
        return 2.0 * (ranks - 1) / ranks;
    return collective->is_input_unsharded || collective->is_output_unsharded ? ranks - 1 : 1;
}

static void put_int(json_t *args, const char *key, int64_t value)
{
    json_object_set_new(args, key, json_integer(value));
}

static void put_size(json_t *args, const char *key, uint64_t value)
{
    if (value > 0 && value <= MAX_BYTES)
        put_int(args, key, (int64_t)value);
}

static void put_text(json_t *args, const char *key, const char *text)
{
    if (*text != '\0')
        json_object_set_new(args, key, json_text(text));
}

static void put_numbers(json_t *args, const char *key, const struct xpu_numbers *numbers)
{
    if (numbers->count == 0)
        return;
    json_t *list = json_array();
    for (int64_t i = 0; i < numbers->count; i++)
        json_array_append_new(list, json_integer(numbers->items[i]));
    json_object_set_new(args, key, list);
}

static void put_collective(json_t *args, const struct xpu_details *details)
{
    json_object_set_new(args, "Process Group Name",
                        json_sprintf("%016" PRIx64, details->communicator));
    put_size(args, "Group size", details->ranks <= MAX_RANKS ? details->ranks : 0);
    put_size(args, "hosts", details->hosts);
    /* Among more than two ranks, the sender and the receiver have different sequence numbers. */
    bool is_transfer = details->transfer == XPU_SEND || details->transfer == XPU_RECEIVE;
    put_size(args, is_transfer && details->ranks != 2 ? "count" : "Seq", details->sequence);
    if (is_transfer)
        put_text(args, "Collective name", details->transfer == XPU_SEND ? "send" : "recv");
    else if (details->ranks > 2 && details->bus_bytes > details->bytes &&
             details->bus_bytes / 2 < details->bytes)
        put_text(args, "Collective name", all_reduce->name); /* no other has such a bus factor */
    put_numbers(args, "grid", &details->grid);
    put_numbers(args, "block", &details->block);
}

json_t *xpu_build_args(const struct xpu_details *details)
{
    json_t *args = json_object();
    if (details->code >= 0)
        put_int(args, XPU_ARG_CODE, details->code);
    put_text(args, "element type", details->dtype);
    put_text(args, "api", details->api);
    put_text(args, "direction", details->direction);
    put_size(args, "bytes", details->bytes);
    if (details->type == XPU_MATMUL) {
        put_numbers(args, "bmnk", &details->shape);
        put_text(args, "transposes", details->transposes);
        put_numbers(args, "leading dimensions", &details->leading_dims);
        put_numbers(args, "strides", &details->strides);
        put_int(args, "algorithm", details->algorithm);
    } else if (details->type == XPU_ATTENTION) {
        put_numbers(args, "bssh", &details->shape);
    } else if (details->type == XPU_GROUPED_MATMUL) {
        json_object_set_new(args, "flops",
                            details->flops > 0 && details->flops < 0x1p62
                                ? json_integer((int64_t)details->flops)
                                : json_null());
    } else if (details->type == XPU_COLLECTIVE) {
        put_collective(args, details);
    }
    return args;
}

static bool is_collective(const json_t *args)
{
    return json_object_get(args, "Process Group Name") != nullptr;
}

/* How xpu_timer ends the name of such a call: "" if it adds nothing. The caller frees it. */
static char *format_name_suffix(const json_t *args)
{
    if (is_collective(args))
        return xasprintf("_size_%" PRId64, json_get_int(args, "bytes", 0));
    const char *key = json_object_get(args, "bmnk") != nullptr ? "bmnk" : "bssh";
    const json_t *shape = json_object_get(args, key);
    if (shape == nullptr)
        return xstrdup("");
    struct buffer suffix = {};
    buffer_printf(&suffix, "_%s_", key);
    for (size_t i = 0; i < json_array_size(shape); i++)
        buffer_printf(&suffix, "%lld_", json_integer_value(json_array_get(shape, i)));
    buffer_text(&suffix);
    return suffix.bytes;
}

bool xpu_name_matches(const json_t *args, const char *name)
{
    SCOPED_FREE char *suffix = format_name_suffix(args);
    bool has_suffix = strstr(name, "_bmnk_") != nullptr || strstr(name, "_bssh_") != nullptr ||
                      strstr(name, "_size_") != nullptr;
    bool is_grouped = json_object_get(args, "flops") != nullptr;
    return is_grouped ||
           (has_suffix ? *suffix != '\0' && text_ends_with(name, suffix) : *suffix == '\0');
}

/* A GEMM's name follows from its API. Other calls get a generic name. */
static const char *get_name_prefix(const json_t *args)
{
    const char *api = json_get_text(args, "api");
    if (json_object_get(args, "bmnk") != nullptr) {
        if (api == nullptr || text_equals(api, "cublasGemmEx") || text_equals(api, "cublasSgemm"))
            return "mm";
        return text_equals(api, "cublasSgemmStridedBatched") ? "bmm" : "bmm_bias";
    }
    if (json_object_get(args, "bssh") != nullptr)
        return "flash_attention";
    if (json_object_get(args, "flops") != nullptr)
        return "grouped_mm";
    if (is_collective(args))
        return "kernel";
    return json_object_get(args, "direction") != nullptr ? "cudaMemcpyAsync" : "unnamed call";
}

static uint32_t intern_name(struct trace *trace, const json_t *args, const char *name)
{
    SCOPED_FREE char *suffix = name == nullptr ? format_name_suffix(args) : nullptr;
    SCOPED_FREE char *text =
        xasprintf("%s%s%s", is_collective(args) ? XPU_COLLECTIVE_PREFIX : "",
                  name != nullptr ? name : get_name_prefix(args), name != nullptr ? "" : suffix);
    return trace_intern(trace, text);
}

static void describe_message(json_t *args, const char *name)
{
    const struct collective *collective = name != nullptr ? find_collective(name) : nullptr;
    if (collective != nullptr)
        put_text(args, "Collective name", collective->name);
    const struct element_type *type = find_element_type(args);
    int64_t bytes = json_get_int(args, "bytes", -1);
    int64_t ranks = json_get_int(args, "Group size", -1);
    /* Without the operation, the bytes could be the entire message or one shard. */
    if (type == nullptr || bytes < 0 || ranks < 0 ||
        json_object_get(args, "Collective name") == nullptr)
        return;
    int64_t count = bytes / type->bytes;
    put_text(args, "dtype", type->tensor_type);
    put_int(args, "In msg nelems",
            collective && collective->is_input_unsharded ? count * ranks : count);
    put_int(args, "Out msg nelems",
            collective && collective->is_output_unsharded ? count * ranks : count);
}

static json_int_t get_extent(const json_t *shape, size_t axis)
{
    return json_integer_value(json_array_get(shape, axis));
}

static json_t *build_matmul_operator(const json_t *args, const json_t *shape)
{
    const struct element_type *type = find_element_type(args);
    const char *type_name = type != nullptr ? type->tensor_type : "";
    return json_pack("{ss s[[III][III]] s[ss]}", ARG_OPERATOR, "xpu_timer::matmul", "Input Dims",
                     get_extent(shape, 0), get_extent(shape, 1), get_extent(shape, 3),
                     get_extent(shape, 0), get_extent(shape, 3), get_extent(shape, 2), "Input type",
                     type_name, type_name);
}

/* One kernel of each pass has the GEMMs; the others only prepare or combine. */
static const char *get_attention_operator_name(const char *name)
{
    if (name != nullptr && strstr(name, "_fwd") != nullptr)
        return strstr(name, "combine") == nullptr ? "xpu_timer::attention_forward"
                                                  : "xpu_timer::attention_forward_other";
    if (name != nullptr && strstr(name, "_bwd") != nullptr)
        return strstr(name, "parallel") != nullptr ? "xpu_timer::attention_backward"
                                                   : "xpu_timer::attention_backward_other";
    return "xpu_timer::attention";
}

static json_t *build_attention_operator(const json_t *shape, const char *name)
{
    json_t *origin =
        json_pack("{ss s[[III][III]]}", ARG_OPERATOR, get_attention_operator_name(name),
                  "Input Dims", get_extent(shape, 0), get_extent(shape, 1), get_extent(shape, 3),
                  get_extent(shape, 0), get_extent(shape, 2), get_extent(shape, 3));
    /* Zeros stand for a shape that xpu_timer could not read. */
    if (get_extent(shape, 0) == 0)
        json_object_del(origin, "Input Dims");
    return origin;
}

static json_t *build_grouped_matmul_operator(const json_t *flops)
{
    json_t *count =
        json_is_integer(flops) ? json_sprintf("%lld", json_integer_value(flops)) : json_string("");
    return json_pack("{ss s[[]] s[s] s[o]}", ARG_OPERATOR, "xpu_timer::grouped_matmul",
                     "Input Dims", "Input type", "Scalar", "Concrete Inputs", count);
}

static json_t *build_launch_args(const json_t *args, const char *name)
{
    const json_t *gemm = json_object_get(args, "bmnk");
    const json_t *attention = json_object_get(args, "bssh");
    const json_t *flops = json_object_get(args, "flops");
    const char *collective = json_get_text(args, "Collective name");
    json_t *origin = nullptr;
    if (json_array_size(gemm) == 4)
        origin = build_matmul_operator(args, gemm);
    else if (json_array_size(attention) == 4)
        origin = build_attention_operator(attention, name);
    else if (flops != nullptr)
        origin = build_grouped_matmul_operator(flops);
    else if (is_collective(args))
        origin = json_pack("{ss+}", ARG_OPERATOR,
                           "xpu_timer::", collective != nullptr ? collective : "collective");
    else if (json_object_get(args, "direction") != nullptr)
        origin = json_pack("{ss}", ARG_OPERATOR, "xpu_timer::copy");
    else
        origin = json_object();
    json_object_set_new(origin, ARG_SCOPE, json_array());
    return origin;
}

uint32_t xpu_intern_args(struct trace *trace, json_t *args)
{
    SCOPED_FREE char *text = json_dumps(args, JSON_DUMP_FLAGS);
    uint32_t id = string_pool_intern_text(&trace->args, text);
    json_decref(args);
    return id;
}

struct xpu_normalized_call xpu_normalize_call(struct trace *trace, json_t *args, const char *name)
{
    if (is_collective(args))
        describe_message(args, name);
    return (struct xpu_normalized_call){
        .name = intern_name(trace, args, name),
        .args = xpu_intern_args(trace, json_incref(args)),
        .launch_args = xpu_intern_args(trace, build_launch_args(args, name)),
    };
}
