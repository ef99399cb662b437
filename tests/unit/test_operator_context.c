/* Costs that depend on more than an operator's own arguments. */
#include "core/base/json.h"
#include "tests/unit/fixture.h"
#include "tests/unit/suite.h"

#define H100 "'deviceProperties': [{'id': 0, 'name': 'NVIDIA H100 80GB HBM3'}],"
#define BF16 "'c10::BFloat16'"
#define FP8 "'c10::Float8_e4m3fn'"
#define PRODUCT(rows, type) \
    "'Input Dims': [[" #rows ", 16], [16, 4]], 'Input type': [" type ", " type "]"

static void add_operator(struct trace_builder *builder, const char *name, int at_us,
                         int duration_us, const char *args)
{
    builder_add_host_span(builder, "cpu_op", name, 1, at_us, duration_us, args);
}

static void add_launch(struct trace_builder *builder, int at_us, const char *kernel,
                       double duration_us)
{
    builder_add_launch(builder, 1, at_us, 1, at_us);
    builder_add_kernel(builder, kernel, 7, 100.0 * at_us, duration_us, at_us);
}

static double get_metric(const struct stored_trace *stored, const char *list, const char *params,
                         const char *name, const char *key)
{
    SCOPED_JSON json_t *rows = query_trace(stored, list, params);
    return get_member_number(find_row_by_name(rows, name), key);
}

static void assert_peak(const struct stored_trace *stored, const char *name, const char *peak)
{
    SCOPED_JSON json_t *shapes = query_trace(stored, "shapes", "fold=1&modelled=1");
    ck_assert_pstr_eq(json_get_text(find_row_by_name(shapes, name), "peak"), peak);
}

START_TEST(cost_uses_the_redispatched_inputs)
{
    static const struct {
        const char *outer_args;
        const char *name;
        const char *args;
        const char *peak;
    } cases[] = {
        /* Autocast, DTensor, and a subclass that contains FP8. */
        {PRODUCT(8, "'float'"), "aten::mm", PRODUCT(8, BF16), "matrix_bf16"},
        {PRODUCT(32, BF16), "aten::mm", PRODUCT(8, BF16), "matrix_bf16"},
        {PRODUCT(8, BF16), "aten::_scaled_mm", PRODUCT(8, FP8), "matrix_fp8"},
    };
    struct trace_builder builder = {.head = H100};
    add_operator(&builder, "aten::mm", 1, 60, cases[_i].outer_args);
    add_operator(&builder, "aten::mm", 2, 50, cases[_i].outer_args);
    add_operator(&builder, "aten::copy_", 5, 10, "");
    add_launch(&builder, 6, "cast", 3);
    add_operator(&builder, cases[_i].name, 20, 10, cases[_i].args);
    add_launch(&builder, 21, "gemm", 5);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);

    const double flops = 2 * 8 * 16 * 4;
    static const char *const scopes[] = {"fold=1", "fold=1&step=0"};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        ck_assert_double_eq(get_metric(&stored, "ops", scopes[i], cases[_i].name, "flops"), flops);
        ck_assert_double_eq(get_metric(&stored, "ops", scopes[i], cases[_i].name, "count"), 1);
        ck_assert_double_eq(get_metric(&stored, "ops", scopes[i], cases[_i].name, "gpu_us"), 5);
    }
    ck_assert_double_eq(get_metric(&stored, "ops", "", cases[_i].name, "flops"), flops);
    ck_assert_double_eq(get_metric(&stored, "steps", "", "Whole trace", "flops"), flops);
    assert_peak(&stored, cases[_i].name, cases[_i].peak);
}
END_TEST

START_TEST(longer_auxiliary_kernel_does_not_hide_the_precision)
{
    struct trace_builder builder = {.head = H100};
    add_operator(&builder, "aten::mm", 1, 60, PRODUCT(8, "'float'"));
    add_launch(&builder, 5, "void cudnn::nchwToNhwcKernel<float>()", 9);
    add_launch(&builder, 10, "sm90_xmma_gemm_f32f32_tf32f32", 5);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    assert_peak(&stored, "aten::mm", "matrix_tf32");
}
END_TEST

/* The layer is given 2 rows, and gathers 8. */
START_TEST(a_layer_and_its_autograd_node_read_each_other)
{
    static const char numbers[] = "'Sequence number': 3, 'Fwd thread id': 1";
    struct trace_builder builder = {.head = H100};
    add_operator(&builder, "_Linear", 1, 10,
                 "'Sequence number': 3, 'Fwd thread id': 0, 'Input Dims': [[4, 16], [2, 16], []],"
                 "'Input type': [" BF16 ", " BF16 ", '']");
    add_launch(&builder, 2, "gemm", 5);
    add_operator(&builder, "autograd::engine::evaluate_function: _LinearBackward", 20, 20, numbers);
    add_operator(
        &builder, "_LinearBackward", 21, 10,
        "'Sequence number': 3, 'Fwd thread id': 1, 'Input Dims': [[8, 4]], 'Input type': [" BF16
        "]");
    add_launch(&builder, 22, "gemm", 10);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    ck_assert_double_eq(get_metric(&stored, "ops", "", "_Linear", "flops"), 2 * 8 * 16 * 4);
    ck_assert_double_eq(get_metric(&stored, "ops", "", "_LinearBackward", "flops"), 4 * 8 * 16 * 4);
}
END_TEST

START_TEST(attention_finds_its_lengths_inside_a_profiler_step)
{
    struct trace_builder builder = {.head = H100};
    builder_add_host_span(&builder, "user_annotation", "ProfilerStep#1", 1, 0, 100, "");
    builder_add_host_span(&builder, "user_annotation", "execute_context_1(8)_generation_0(0)", 1, 1,
                          90, "");
    add_operator(&builder, "vllm::unified_attention", 5, 10,
                 "'Input Dims': [[8, 1, 4], [8, 1, 4], [8, 1, 4]], 'Input type': [" BF16 ", " BF16
                 ", " BF16 "]");
    add_launch(&builder, 6, "attention", 5);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    ck_assert_double_eq(get_metric(&stored, "ops", "", "vllm::unified_attention", "flops"),
                        2 * (8 * 8 / 2.0) * (4 + 4));
}
END_TEST

/* In the second case the launches are not full, so the tensors are small and their size unknown. */
START_TEST(full_launches_show_the_size_of_a_long_list)
{
    static const char kernel[] =
        "void multi_tensor_apply_kernel<FusedOptimizerTensorListMetadata<4>, "
        "FusedAdamMathFunctor<float, 4> >()";
    struct trace_builder builder = {.head = H100};
    add_operator(
        &builder, "aten::_fused_adamw_", 1, 50,
        "'Input Dims': [[], [], [], [], [], []], 'Input type': ['TensorList', 'TensorList',"
        "'TensorList', 'TensorList', 'TensorList', 'TensorList']");
    for (int i = 1; i <= 5; i++) {
        char args[64];
        snprintf(args, sizeof(args), "'correlation': %d, 'grid': [%d, 1, 1]", i,
                 _i == 0 && i < 5 ? 320 : 100);
        builder_add_launch(&builder, 1, 5 * i, 1, i);
        builder_add_span(&builder, "kernel", kernel, DEVICE_PID, 7, 1000 * i, 500, args);
    }
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    SCOPED_JSON json_t *ops = query_trace(&stored, "ops", "");
    const json_t *adam = find_row_by_name(ops, "aten::_fused_adamw_");
    /* Four lists are read, and all but the gradients written. */
    if (_i == 0)
        ck_assert_double_eq(get_member_number(adam, "bytes"),
                            (4 * 320 + 100) * 65536.0 * (4 + 3) * 4);
    else
        ck_assert(json_is_null(json_object_get(adam, "bytes")));
}
END_TEST

/* Without the causal flag, attention has bytes but no FLOPs. */
START_TEST(time_without_known_flops_is_not_modelled)
{
    struct trace_builder builder = {.head = H100};
    add_operator(&builder, "aten::mm", 1, 10, PRODUCT(8, BF16));
    add_launch(&builder, 2, "gemm", 10);
    add_operator(&builder, "aten::_scaled_dot_product_flash_attention", 20, 10,
                 "'Input Dims': [[1, 1, 8, 4], [1, 1, 8, 4], [1, 1, 8, 4], [], []],"
                 "'Input type': [" BF16 ", " BF16 ", " BF16 ", 'Scalar', 'Scalar']");
    add_launch(&builder, 21, "attention", 30);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    SCOPED_JSON json_t *model = query_trace(&stored, "model", "");
    ck_assert_double_eq(get_member_number(model, "modelled_percent"), 25);
    ck_assert_double_eq(get_metric(&stored, "steps", "", "Whole trace", "modelled_us"), 10);
}
END_TEST

START_TEST(a_gradient_shows_the_output_of_a_convolution_without_strides)
{
    struct trace_builder builder = {};
    add_operator(
        &builder, "aten::cudnn_convolution", 1, 10,
        "'Sequence number': 3, 'Fwd thread id': 0, 'Input Dims': [[1, 2, 8, 8], [5, 2, 1, 1], [], "
        "[]],"
        "'Input type': ['float', 'float', 'GenericList', 'GenericList']");
    add_operator(
        &builder, "CudnnConvolutionBackward", 21, 10,
        "'Sequence number': 3, 'Fwd thread id': 1, 'Input Dims': [[1, 5, 4, 4]], 'Input type': "
        "['float']");
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    ck_assert_double_eq(get_metric(&stored, "ops", "", "aten::cudnn_convolution", "flops"),
                        2 * (5 * 4 * 4) * 2);
}
END_TEST

START_TEST(unknown_operator_uses_its_recorded_category)
{
    struct trace_builder builder = {};
    add_operator(&builder, "dot.1", 1, 10, "'Operator category': 'GEMM'");
    add_launch(&builder, 2, "kernel", 10);
    SCOPED(stored_trace_close) struct stored_trace stored = builder_store(&builder);
    ck_assert_double_eq(get_metric(&stored, "categories", "", "GEMM", "gpu_us"), 10);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, cost_uses_the_redispatched_inputs, 0, 3);
    tcase_add_test(tests, longer_auxiliary_kernel_does_not_hide_the_precision);
    tcase_add_test(tests, a_layer_and_its_autograd_node_read_each_other);
    tcase_add_test(tests, attention_finds_its_lengths_inside_a_profiler_step);
    tcase_add_loop_test(tests, full_launches_show_the_size_of_a_long_list, 0, 2);
    tcase_add_test(tests, time_without_known_flops_is_not_modelled);
    tcase_add_test(tests, a_gradient_shows_the_output_of_a_convolution_without_strides);
    tcase_add_test(tests, unknown_operator_uses_its_recorded_category);
}
