/* Each family against its definition. Expected values are written as the sums that give them. */
#include "tests/unit/model_calls.h"
#include "tests/unit/suite.h"

#define QKV "bf16[1,1,8,4] bf16[1,1,8,4] bf16[1,1,8,4] "
#define QKV_BSHD "bf16[1,8,1,4] bf16[1,8,1,4] bf16[1,8,1,4] "
#define FLASH_BACKWARD_TENSORS "bf16[1,8,1,4] " QKV_BSHD "bf16[1,8,1,4] f32[1,1,8] " QKV_BSHD
#define CONV_GEOMETRY "[1,1] [0,0] [1,1] False [0,0] 1 "
#define BATCH_NORM_TENSORS "f32[2,3,4] f32[3] f32[3] f32[3] f32[3] "

/* The cases that TraceLens gets wrong. */
static const struct example corrections[] = {
    {"aten::_flash_attention_forward", QKV_BSHD "_ _ 8 8 0. False False", COST(1024, 256)},
    {"flash_attn::_flash_attn_backward", FLASH_BACKWARD_TENSORS "0. 0.5 False -1 -1",
     COST(2560, 448)},
    {"aten::_scaled_dot_product_efficient_attention",
     "f32[1,1,8,4] f32[1,1,8,4] f32[1,1,8,4] _ False 0. False", COST(1024, 512)},
    /* Two queries see 1 and 2 keys from the top left, but 7 and 8 from the bottom right. */
    {"aten::_scaled_dot_product_efficient_attention",
     "bf16[1,1,2,4] bf16[1,1,8,4] bf16[1,1,8,4] _ False 0. True", COST(16 * 3, 160)},
    {"flash_attn::_flash_attn_forward",
     "bf16[1,2,1,4] bf16[1,8,1,4] bf16[1,8,1,4] 0. 0.5 True -1 -1", COST(16 * 15, 160)},
    {"aten::convolution", "f32[1,4,8,8] f32[4,4,1,1] f32[4] " CONV_GEOMETRY,
     COST(2304, 4 * (256 + 16 + 4 + 256))},
    {"aten::convolution_backward",
     "f32[1,4,8,8] f32[1,4,8,8] f32[4,4,1,1] [0] " CONV_GEOMETRY "[False,True,False]",
     COST(2048, 4 * (256 + 256 + 16))},
    {"aten::convolution", "f32[1,4,8,8] f32[4,1,1,1] _ [1,1] [0,0] [1,1] True [0,0] 4",
     COST(512, 2064)},
    {"aten::sum", "f32[1000,2] [1] False _", COST(2000, 4 * (2000 + 1000))},
    {"aten::batch_norm", BATCH_NORM_TENSORS "False", COST(2 * 24 + 6 * 3, 4 * (2 * 24 + 4 * 3))},
    {"aten::mul", "f64[] bf16[10]", COST(10, 8 + 20 + 20)},
    {"aten::add_", "bf16[10] f32[10] 1", COST(10, 20 + 40 + 20)},
    {"aten::copy_", "bool[10] c10::Float8_e5m2fnuz[10] False", COST(10, 20)},
    {"triton_red_fused_sum_0", "f32[2,5] f32[2] 2 5", ESTIMATE(10, 4 * 12)},
    {"triton_poi_fused_relu_0", "bf16[10] bf16[10] 10", ESTIMATE(10, 40)},
};

/* Forms that real recordings have. */
static const struct example recorded_forms[] = {
    {"triton_poi_fused_clone_slice_3", "bf16[13,10] bf16[10] 10", ESTIMATE(0, 20 + 20)},
    {"triton_poi_fused_addmm_gelu_5", "bf16[4,5] bf16[5] 20", ESTIMATE(8 * 20, 40 + 10 + 40)},
    {"aten::_upsample_nearest_exact2d", "f32[1,1,2,2] [4,4] 2. 2.", COST(16, 4 * (4 + 16))},
    {"aten::split_with_sizes_copy", "bf16[2,6] [2,4] 1 list[[2,2],[2,4]]", COST(0, 2 * 24)},
    {"aten::glu", "f32[2,8] -1", COST(4 * 8, 4 * (16 + 8))},
    {"aten::log_sigmoid_backward", "f32[8] f32[8] f32[0]", COST(8, 3 * 4 * 8)},
    {"aten::upsample_bicubic2d_backward", "f32[1,1,4,4] [4,4] [1,1,2,2] False 2. 2.",
     COST(32 * 16, 4 * (16 + 4))},
    {"aiter::_groupnorm_run", "f32[2,3,4] 1 f32[3] f32[3] 1e-06",
     COST(5 * 24 + 6 * 3, 4 * (2 * 24 + 6 * 3))},
    {"FusedAttnFunc", "True 8 8 _ _ _ _ _ _ " QKV_BSHD, COST(1024 / 2.0, 256),
     .kernel_name = "aiter::fmha_fwd_hd128_bf16_causal"},
};

static const struct example products[] = {
    {"aten::mm", "bf16[2,3] bf16[3,5]", COST(2 * 30, 2 * (6 + 15 + 10))},
    {"aten::mm", "bf16[2,3] bf16[3,5] 6", COST(2 * 30, 2 * (6 + 15) + 4 * 10)},
    {"aten::mm", "c10::complex<float>[2,3] c10::complex<float>[3,5]", COST(8 * 30, 8 * 31)},
    {"aten::mm", "bf16[2,3] bf16[4,5]", NO_COST},
    {"aten::mm", "unheard_of[2,3] unheard_of[3,5]", COST(60, NAN)},
    {"aten::addmm", "f32[5] f32[2,3] f32[3,5] 1 1", COST(60 + 10, 4 * (31 + 5))},
    {"aten::addmm_", "old f32[2,5] f32[2,3] f32[3,5] ? ?", COST(60 + 10, 4 * (31 + 10))},
    {"aten::bmm", "f16[7,2,3] f16[7,3,5]/[0,5,1]", COST(7 * 60, 2 * (7 * 16 + 15))},
    {"aten::baddbmm", "f16[7,2,5] f16[7,2,3] f16[7,3,5] 0 1", COST(7 * 60, 2 * 7 * 31)},
    {"aten::mv", "f32[2,3] f32[3]", COST(12, 4 * (6 + 3 + 2))},
    {"aten::_int_mm", "i8[2,3] i8[3,5]", COST(60, 6 + 15 + 4 * 10)},
    {"aten::_scaled_mm", "f8[2,3] f8[3,5] f32[] f32[] bf16[5] _ 15 False", COST(70, 21 + 2 * 15)},
    {"aten::_scaled_mm", "f8[2,3] f8[3,5] _ 6 f32[] f32[] _ False", COST(60, 21 + 4 * 10)},
    {"aten::_scaled_mm", "f4[2,3] f4[3,5] f8[1] f8[1] _ _ 15", COST(2 * 60, 21 + 2 * 10)},
    {"vllm::rocm_unquantized_gemm", "bf16[4,2,3] bf16[5,3] _", COST(4 * 60, 2 * (24 + 15 + 40))},
    {"_C::awq_gemm", "f16[2,3] i32[3,1] f16[1,8] i32[1,1] 8", COST(2 * 2 * 3 * 8, 12 + 12 + 32)},
    {"_C::cutlass_scaled_mm", "f32[2,5] f8[2,3] f8[3,5] f32[1] f32[1] _", COST(60, 21 + 40)},
    {"aiter::gemm_a4w4", "u8[2,3] u8[5,3] u8[1] u8[1] _ 15", COST(2 * 60, 21 + 20)},
    {"tex_ts::te_gemm_ts", "u8[5,3] f32[1] 0 6 1 u8[2,3] f32[1] 0 6 0 bf16[2,5] _ 5 _ bf16[0]",
     COST(60, 21 + 20)},
    {"_Linear", "bf16[5,3] bf16[2,1,3] _", ESTIMATE(60, 2 * 31)},
    {"_LinearBackward", "bf16[5,3] bf16[2,1,3] _", ESTIMATE(2 * 60, 2 * 2 * 31)},
    {"_LayerNormMLP", "bf16[2,3] bf16[3] _ bf16[8,3] _ bf16[3,4] _",
     ESTIMATE(2 * 2 * (24 + 12), 2 * (6 + 24 + 16 + 8 + 12 + 6))},
    {"vllm::rocm_aiter_triton_gemm_a8w8_blockscale", "f8[2,3] f8[5,3]", COST(60, 21 + 20)},
    {"_GroupedLinear", "bf16[6,3] _ bf16[5,3] bf16[5,3] bf16[0] bf16[0]",
     ESTIMATE(2 * 90, 2 * (18 + 30 + 30))},
    {"_GroupedLinearBackward", "bf16[6,3] _ bf16[5,3] bf16[5,3]",
     ESTIMATE(4 * 90, 4 * (18 + 30 + 30))},
    {"aten::_grouped_mm", "bf16[6,3] bf16[2,3,5] i32[2] _ _", ESTIMATE(2 * 90, 2 * (18 + 30 + 30))},
    {"aten::_grouped_mm", "bf16[3,6] bf16[6,5] i32[2] _ _",
     ESTIMATE(2 * 90, 2 * (18 + 30 + 2 * 15))},
    {"aten::_grouped_mm", "bf16[2,4,3] bf16[2,3,5] _ _ _", COST(2 * 120, 2 * (24 + 30 + 40))},
    /* Each of two tokens misses an expert with odds of a half, so three in four are read. */
    {"vllm::inplace_fused_experts", "bf16[2,8] bf16[4,6,8] bf16[4,8,3] f32[2,2] i32[2,2]",
     ESTIMATE(2 * 4 * (48 + 24), 2 * (32 + 0.75 * (192 + 96)))},
};

static const struct example convolutions[] = {
    /* Five places along each axis: (9 + 2 - 3) / 2 + 1. */
    {"aten::convolution", "f16[2,4,9,9] f16[6,2,3,3] _ [2] [1] [1] False [0] 2",
     COST(2 * 300 * 18, 2 * (648 + 108 + 300))},
    {"aten::cudnn_convolution", "f16[1,1,9] f16[2,1,3] [0] [1] [3] 1",
     COST(2 * 6 * 3, 2 * (9 + 6 + 6))},
    /* Eight places: (4 - 1) * 2 - 2 + 3 + 1. */
    {"aten::convolution", "f32[1,2,4] f32[2,5,3] _ [2] [1] [1] True [1] 1",
     COST(2 * 8 * 15, 4 * (8 + 30 + 40))},
    {"aten::convolution", "old f32[1,4,8,8] f32[4,4,1,1] _ _ _ _ ? _ ?", NO_COST},
    {"aten::convolution", "f32[1,4,8,8] f32[4,4,1,1] _ [0,0] [0,0] [1,1] False [0,0] 1", NO_COST},
    {"aten::convolution_backward",
     "f32[1,4,8,8] f32[1,4,8,8] f32[4,4,1,1] [4] " CONV_GEOMETRY "[True,True,True]",
     COST(2 * 2048 + 256, 4 * (2 * 528 + 4))},
    {"aten::convolution_backward", "old f32[1,4,8,8] f32[1,4,8,8] f32[4,4,1,1] _ _ _ _ ? _ ? _",
     ESTIMATE(2 * 2048, 4 * 2 * 528)},
};

#define DETAILED_STEP "execute_5_context_1(sq4sk6sqsq16sqsk24)_generation_1(sq1sk9sqsq1sqsk9)"
#define PAGED_QKV "bf16[5,4,8] bf16[5,2,8] bf16[5,2,8] bf16[5,4,8]"

static const struct example attentions[] = {
    {"aten::_scaled_dot_product_flash_attention", QKV "0. True False", COST(1024 / 2., 256)},
    {"aten::_scaled_dot_product_flash_attention", "old " QKV "? ? ?", COST(NAN, 256)},
    {"aten::_scaled_dot_product_cudnn_attention",
     "f16[2,4,8,6] f16[2,2,3,6] f16[2,2,3,5] f16[2,4,8,3]/[0,0,3,1] False 0. False",
     COST(2 * 2 * 4 * 24 * 11, 2 * (384 + 72 + 60 + 320 + 24))},
    {"aten::_scaled_dot_product_efficient_attention_backward",
     "bf16[1,1,8,4] " QKV "_ _ _ _ _ 0. [True] False", COST(160 * 16, 448)},
    /* Two key heads, each shared by two query heads. */
    {"aten::_scaled_dot_product_cudnn_attention_backward",
     "bf16[1,4,8,4] bf16[1,4,8,4] bf16[1,2,8,4] bf16[1,2,8,4] _ _ _ _ _ _ _ 8 8 0. False",
     COST(4 * 2560 + 2 * 64, 2 * (2 * 256 + 128))},
    {"aten::_scaled_dot_product_flash_attention_backward",
     "bf16[1,2,8,4] bf16[1,2,8,4] bf16[1,1,8,4] bf16[1,1,8,4] _ _ _ _ 8 8 0. False",
     COST(2 * 2560 + 64, 2 * (2 * 128 + 64))},
    /* A window of two keys back: 1 + 2 + 6 * 3 pairs. */
    {"flash_attn::_flash_attn_forward", QKV_BSHD "0. 0.5 True 2 -1", COST(16 * 21, 256)},
    {"flash_attn::_flash_attn_varlen_forward",
     "bf16[10,1,4] bf16[10,1,4] bf16[10,1,4] i32[4] i32[4] 6 6 0. 0.5 False -1 -1",
     ESTIMATE(16 * (36 + 4 + 4), 320)},
    {"flash_attn::_flash_attn_varlen_forward",
     "bf16[10,1,4] bf16[10,1,4] bf16[10,1,4] i32[2] i32[2] 64 64 0. 0.5 False -1 -1",
     COST(16 * 100, 320)},
    {"_vllm_fa2_C::varlen_fwd",
     "bf16[8,1,4] bf16[90,1,4] bf16[90,1,4] _ i32[2] _ i32[1] _ i32[1,9] _ 8 8", NO_COST},
    {"FlashAttnFuncBackward", QKV_BSHD "0. 0.5 False _", ESTIMATE(2560, 448)},
    {"FlashAttnFunc", QKV_BSHD "0. 0.5 False _ 0. _ False False True", NO_COST},
    {"aten::_scaled_dot_product_cudnn_attention", QKV "0. True False 0.125", COST(NAN, 256)},
    {"FusedAttnFunc", "True 8 8 i32[3] i32[3] _ _ _ _ bf16[8,2,1,4] bf16[8,2,1,4] bf16[8,2,1,4]",
     COST(NAN, 512)},
    {"vllm::unified_attention_with_output", PAGED_QKV,
     ESTIMATE(2 * 4 * 16 * (24 - 8 + 9), 2 * 16 * (5 * 4 + 15 * 2)), .step_name = DETAILED_STEP},
    {"vllm::unified_attention_with_output", PAGED_QKV,
     ESTIMATE(2 * 4 * 16 * 40, 2 * 16 * (5 * 4 + 40 * 2)),
     .step_name = "step[DECODE bs=5 g_sq=5 g_sqsq=5 g_sqsk=40 g_sk=40]"},
    {"vllm::unified_attention_with_output", PAGED_QKV,
     ESTIMATE(4 * 16 * 25, 2 * 16 * (5 * 4 + 5 * 2)),
     .step_name = "execute_context_1(5)_generation_0(0)"},
    {"vllm::unified_attention_with_output", PAGED_QKV, NO_COST,
     .step_name = "execute_context_0(0)_generation_5(5)"},
    {"_C_cache_ops::reshape_and_cache_flash", "bf16[5,2,8] bf16[5,2,8] f8[99,16,2,8]",
     COST(0, 3 * 160)},
};

static const struct example elementwise[] = {
    {"aten::gelu", "bf16[3,4] _", COST(12, 48)},
    {"aten::sqrt", "i64[10]", COST(10, 80 + 40)},
    {"aten::sub", "f32[5,1] f32[3] 1", COST(15, 4 * (5 + 3 + 15))},
    {"aten::sub", "f32[5] f32[3] 1", NO_COST},
    {"aten::add", "f32[5,3]/[0,1] f32[5,3] 1", COST(15, 4 * (3 + 15 + 15))},
    {"aten::add", "f16[10] bf16[10] 1", COST(10, 20 + 20 + 40)},
    {"aten::mul", "i64[10] f16[10]", COST(10, 80 + 20 + 20)},
    {"aten::mul", "i64[10] f64[]", COST(10, 80 + 8 + 40)},
    {"aten::mul", "f32[10] f32[10] f16[0]", COST(10, 40 + 40 + 20)},
    {"aten::div", "i64[10] 2", COST(10, 80 + 40)},
    {"aten::div", "i64[10] 2 _", COST(10, 80 + 80)},
    {"aten::lt", "f32[10] 0", COST(10, 40 + 10)},
    {"aten::where", "bool[10] f32[] bf16[2,10]", COST(20, 10 + 4 + 40 + 40)},
    {"aten::where", "bool[10]", NO_COST},
    {"aten::addcdiv_", "f32[10] f32[10] f32[10] 1", COST(30, 4 * 40)},
    {"aten::masked_fill_", "f16[2,5] bool[5] 0", COST(10, 20 + 5 + 20)},
    {"aten::native_dropout", "f16[10] 0.1 True", COST(20, 20 + 20 + 10)},
    {"aten::_softmax", "f16[2,5] -1 True", COST(50, 20 + 40)},
    {"aten::_softmax_backward_data", "f16[2,5] f16[2,5] -1 5", COST(40, 60)},
    {"aten::mse_loss", "f32[10] f32[10] 1", COST(30, 80 + 4)},
    {"_C::silu_and_mul", "bf16[2,3] bf16[2,6]", COST(5 * 6, 2 * 18)},
    {"_C::rotary_embedding", "i64[2] bf16[2,8] bf16[2,4] 4", COST(3 * 24, 2 * 2 * 24)},
    {"_C::static_scaled_fp8_quant", "f8[10] bf16[10] f32[]", COST(10, 30)},
    {"triton_poi_fused__unsafe_view_mul_silu_2", "bf16[2,3,4] bf16[6,4] 24",
     ESTIMATE(5 * 24, 3 * 48)},
    {"triton_poi_fused_clone_1", "f32[3,4] f32[4,3] 3 4", ESTIMATE(0, 96)},
    {"triton_poi_fused_add_embedding_0", "i64[2] f32[1000,4] f32[2,4] 8",
     ESTIMATE(8, 16 + 32 + 32)},
    {"triton_poi_fused_add_0", "f32[8] f32[8]", NO_COST},
};

#define CAT_KERNEL \
    "void at::native::CatArrayBatchedCopy<at::native::OpaqueType<2u>, unsigned int, 3>"
#define FOREACH_KERNEL(functor) "multi_tensor_apply_kernel<TensorListMetadata<2>, " functor ", 2> >"
#define TWO_LISTS "list[[2,3],[4]] list[[2,3],[4]] "

static const struct example movements[] = {
    {"aten::copy_", "bf16[2,5] f32[5] False", COST(10, 20 + 20)},
    {"aten::fill_", "f32[10] 0", COST(0, 40)},
    {"aten::arange", "2 9 2 i64[0]", COST(0, 4 * 8)},
    {"aten::upsample_nearest2d", "f32[1,2,3,3] [6,6] _ _", COST(72, 4 * (18 + 72))},
    {"aten::replication_pad2d", "f32[1,3,4] [1,2,0,1]", COST(4 * 7, 4 * (12 + 28))},
    {"aten::cat", "list[[2,3],[4,3]] 0", COST(0, 2 * 2 * 18), .kernel_name = CAT_KERNEL},
    {"aten::cat", "list[[2,3],[4,3]] 0", NO_COST},
    {"aten::cat", "list[] 0", NO_COST, .kernel_name = CAT_KERNEL},
    {"aten::embedding", "f16[100,4] i64[2,3] -1 False False", COST(0, 2 * 2 * 24 + 48)},
    {"aten::index_select", "f16[4,100] 1 i64[3]", COST(0, 2 * 2 * 12 + 24)},
    {"aten::_embedding_bag", "f32[100,4] i64[6] i64[2]", COST(24, 4 * (24 + 8) + 48)},
    {"aten::embedding_dense_backward", "f32[3,4] i64[3] 100", COST(12, 4 * (12 + 400) + 24)},
    {"aten::gather", "f32[100] 0 i64[5] False", COST(0, 5 * (4 + 4 + 8))},
    {"aten::scatter_add_", "f32[100] 0 i64[5] f32[5]", COST(5, 5 * (3 * 4 + 8))},
    {"aten::_foreach_add_", TWO_LISTS "1", COST(10, 3 * 40),
     .kernel_name = FOREACH_KERNEL("Add<float")},
    {"aten::_foreach_mul", "list[[10]] 0.5", COST(10, 2 * 20),
     .kernel_name = FOREACH_KERNEL("Mul<c10::Half")},
    {"aten::_foreach_copy_", TWO_LISTS "False", COST(0, 20 + 40),
     .kernel_name = FOREACH_KERNEL("CopyFunctor<c10::BFloat16, float")},
    {"aten::_foreach_add_", TWO_LISTS "1", NO_COST,
     .kernel_name = "vectorized_elementwise_kernel<4, Add<float> >"},
    {"aten::_fused_adamw_", TWO_LISTS TWO_LISTS "list[] list[[],[]]", COST(140, 7 * 40),
     .kernel_name = FOREACH_KERNEL("Adam<float")},
};

static const struct example reductions[] = {
    {"aten::sum", "f16[3,4] 6", COST(12, 24 + 4)},
    {"aten::sum", "bool[3,4] [0,-1] False _", COST(12, 12 + 8)},
    {"aten::mean", "old f32[3,4] _ ? _", ESTIMATE(12, 48)},
    {"aten::max", "f32[3,4] 1 False", COST(12, 48 + 3 * (4 + 8))},
    {"aten::max", "f32[3,4] f32[3,4]", NO_COST},
    {"aten::argmax", "f16[3,4] -1 False", COST(12, 24 + 3 * 8)},
    {"aten::topk", "f32[3,4] 2 -1 True True", COST(12, 48 + 6 * (4 + 8))},
    {"aten::linalg_vector_norm", "f32[3,4] 2 _ False _", COST(12, 48 + 4)},
    {"aten::cumsum", "f32[3,4] 0 _", COST(12, 96)},
    {"aten::nll_loss_forward", "f32[3,100] i64[3] _ 1 -100", COST(3, 3 * (4 + 8) + 4)},
    {"aten::nll_loss_backward", "f32[] f32[3,100] i64[3] _ 1 -100 f32[]", COST(3, 1200 + 24)},
    {"CrossEntropyFunction", "bf16[3,100] i64[3]", COST(1500, 1200 + 24)},
    /* Four places along each axis: (8 + 2 - 3) / 2 + 1, rounded down. */
    {"aten::max_pool2d_with_indices", "f16[2,8,8] [3,3] [2,2] [1,1] [1,1] False",
     COST(32 * 9, 256 + 32 * (2 + 8))},
    {"aten::avg_pool2d", "f32[1,5,5] [2] [] [0] True", COST(9 * 4, 4 * (25 + 9))},
    {"aten::_adaptive_avg_pool2d", "f32[2,6,6] [3,2]", COST(72, 4 * (72 + 12))},
    {"aten::max_pool2d_with_indices_backward", "f16[2,4,4] f16[2,8,8] [3,3]",
     COST(32, 256 + 32 * (2 + 8))},
};

static const struct example norms[] = {
    {"aten::native_batch_norm", BATCH_NORM_TENSORS "True",
     COST(5 * 24 + 6 * 3, 4 * (2 * 24 + 6 * 3))},
    {"aten::group_norm", "f32[2,6,2] 2 f32[6] f32[6]", COST(5 * 24 + 6 * 6, 4 * (2 * 24 + 6 * 6))},
    {"aten::layer_norm", "f16[2,3,4] [3,4] _ _", COST(5 * 24 + 6 * 12, 2 * (2 * 24 + 6 * 12))},
    {"aten::layer_norm", "old f16[2,3,4] _ f16[4] f16[4]",
     COST(5 * 24 + 6 * 4, 2 * (2 * 24 + 6 * 4))},
    {"aten::_fused_rms_norm", "f32[6,4] [4] f32[4] _", COST(4 * 24 + 2 * 6, 4 * (2 * 24 + 4))},
    {"_C::fused_add_rms_norm", "f16[6,4] f16[6,4] f16[4] 1e-05",
     COST(5 * 24 + 2 * 6, 2 * (4 * 24 + 4))},
    {"aten::native_batch_norm_backward",
     "f32[2,3,4] " BATCH_NORM_TENSORS "f32[3] True 1e-05 [True,True,True]",
     COST(9 * 24, 4 * (3 * 24 + 4 * 3))},
    {"aten::cudnn_batch_norm_backward", "f32[2,3,4] " BATCH_NORM_TENSORS,
     COST(9 * 24, 4 * (3 * 24 + 4 * 3))},
    {"aten::native_layer_norm_backward", "f32[6,4] f32[6,4] [4] _ _ f32[4] _ [False,True,False]",
     COST(6 * 24, 4 * (2 * 24 + 3 * 4))},
    {"aten::native_group_norm_backward", "f32[2,6,2] f32[2,6,2] _ _ _ 2 6 2 3 [True,False,False]",
     COST(9 * 24, 4 * (3 * 24 + 4 * 2))},
    {"aten::_fused_rms_norm_backward", "f32[6,4] f32[6,4] [4] _ f32[4] [True,True]",
     COST(10 * 24, 4 * (3 * 24 + 2 * 4))},
};

EXAMPLES_TEST(corrections)
EXAMPLES_TEST(products)
EXAMPLES_TEST(recorded_forms)
EXAMPLES_TEST(convolutions)
EXAMPLES_TEST(attentions)
EXAMPLES_TEST(elementwise)
EXAMPLES_TEST(movements)
EXAMPLES_TEST(reductions)
EXAMPLES_TEST(norms)

/* Flash attention's mask, one pair at a time. */
static int count_visible_pairs(int queries, int keys, int left, int right)
{
    int pairs = 0;
    for (int query = 0; query < queries; query++) {
        int own_key = query + keys - queries;
        for (int key = 0; key < keys; key++)
            pairs += (left < 0 || key >= own_key - left) && (right < 0 || key <= own_key + right);
    }
    return pairs;
}

START_TEST(test_masks_against_counting)
{
    for (int shape = 0; shape < 5 * 5; shape++) {
        int queries = 1 + shape / 5;
        int keys = 1 + shape % 5;
        for (int window = 0; window < 7 * 7; window++) {
            int left = window / 7 - 1;
            int right = window % 7 - 1;
            bool is_causal_square = queries == keys && right == 0 && (left < 0 || left >= keys);
            double pairs = is_causal_square ? queries * keys / 2.0
                                            : count_visible_pairs(queries, keys, left, right);
            SCOPED_FREE char *line =
                xasprintf("f16[1,%d,1,1] f16[1,%d,1,1] f16[1,%d,1,1] 0. 1. False %d %d", queries,
                          keys, keys, left, right);
            check_example(&(struct example){"flash_attn::_flash_attn_forward", line,
                                            COST(4 * pairs, 4 * (queries + keys))});
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, load_model, free_model);
    tcase_add_test(tests, test_corrections);
    tcase_add_test(tests, test_products);
    tcase_add_test(tests, test_recorded_forms);
    tcase_add_test(tests, test_convolutions);
    tcase_add_test(tests, test_attentions);
    tcase_add_test(tests, test_elementwise);
    tcase_add_test(tests, test_movements);
    tcase_add_test(tests, test_reductions);
    tcase_add_test(tests, test_norms);
    tcase_add_test(tests, test_masks_against_counting);
}
