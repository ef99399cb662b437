#include "core/analysis/cost_model/dtype.h"

#include "core/base/array.h"
#include "core/base/text.h"

#include <math.h>
#include <strings.h>

/* Compilers spell the integer types differently, and the profiler repeats their spelling. */
static const struct dtype dtypes[] = {
    {"bool", 11, 1, DTYPE_BOOL, nullptr, "vector_int"},
    {"unsigned char", 0, 1, DTYPE_INTEGER, nullptr, "vector_int"},
    {"signed char", 1, 1, DTYPE_INTEGER, "matrix_int8", "vector_int"},
    {"short int", 2, 2, DTYPE_INTEGER, nullptr, "vector_int"},
    {"short", -1, 2, DTYPE_INTEGER, nullptr, "vector_int"},
    {"short unsigned int", 27, 2, DTYPE_INTEGER, nullptr, "vector_int"},
    {"unsigned short", -1, 2, DTYPE_INTEGER, nullptr, "vector_int"},
    {"int", 3, 4, DTYPE_INTEGER, nullptr, "vector_int"},
    {"unsigned int", 28, 4, DTYPE_INTEGER, nullptr, "vector_int"},
    {"long int", 4, 8, DTYPE_INTEGER, nullptr, "vector_int"},
    {"long", -1, 8, DTYPE_INTEGER, nullptr, "vector_int"},
    {"long long", -1, 8, DTYPE_INTEGER, nullptr, "vector_int"},
    {"__int64", -1, 8, DTYPE_INTEGER, nullptr, "vector_int"},
    {"long unsigned int", 29, 8, DTYPE_INTEGER, nullptr, "vector_int"},
    {"unsigned long", -1, 8, DTYPE_INTEGER, nullptr, "vector_int"},
    {"c10::Float4_e2m1fn_x2", 45, 1, DTYPE_FLOAT, "matrix_fp4", "vector_fp4"},
    {"c10::Float8_e5m2", 23, 1, DTYPE_FLOAT, "matrix_fp8", "vector_fp8"},
    {"c10::Float8_e4m3fn", 24, 1, DTYPE_FLOAT, "matrix_fp8", "vector_fp8"},
    {"c10::Float8_e5m2fnuz", 25, 1, DTYPE_FLOAT, "matrix_fp8", "vector_fp8"},
    {"c10::Float8_e4m3fnuz", 26, 1, DTYPE_FLOAT, "matrix_fp8", "vector_fp8"},
    {"c10::Float8_e8m0fnu", 44, 1, DTYPE_FLOAT, "matrix_fp8", "vector_fp8"},
    {"c10::Half", 5, 2, DTYPE_FLOAT, "matrix_fp16", "vector_fp16"},
    {"c10::BFloat16", 15, 2, DTYPE_FLOAT, "matrix_bf16", "vector_bf16"},
    {"float", 6, 4, DTYPE_FLOAT, "matrix_fp32", "vector_fp32"},
    {"double", 7, 8, DTYPE_FLOAT, "matrix_fp64", "vector_fp64"},
    {"c10::complex<c10::Half>", 8, 4, DTYPE_COMPLEX, "matrix_fp16", "vector_fp16"},
    {"c10::complex<float>", 9, 8, DTYPE_COMPLEX, "matrix_fp32", "vector_fp32"},
    {"c10::complex<double>", 10, 16, DTYPE_COMPLEX, "matrix_fp64", "vector_fp64"},
};

/* Kernels that only move elements name just their size. */
static const struct dtype opaque_dtypes[] = {
    {"OpaqueType<1u>", -1, 1, DTYPE_INTEGER, nullptr, "vector_int"},
    {"OpaqueType<2u>", -1, 2, DTYPE_INTEGER, nullptr, "vector_int"},
    {"OpaqueType<4u>", -1, 4, DTYPE_INTEGER, nullptr, "vector_int"},
    {"OpaqueType<8u>", -1, 8, DTYPE_INTEGER, nullptr, "vector_int"},
    {"OpaqueType<16u>", -1, 16, DTYPE_INTEGER, nullptr, "vector_int"},
};

static const struct dtype *find_name(const char *name, int (*compare)(const char *, const char *))
{
    for (size_t i = 0; name != nullptr && i < COUNT_OF(dtypes); i++) {
        if (compare(dtypes[i].name, name) == 0)
            return &dtypes[i];
    }
    return nullptr;
}

const struct dtype *dtype_find_by_name(const char *name)
{
    return find_name(name, strcmp);
}

const struct dtype *dtype_find_ignoring_case(const char *name)
{
    return find_name(name, strcasecmp);
}

const struct dtype *dtype_find_by_code(double code)
{
    for (size_t i = 0; code >= 0 && i < COUNT_OF(dtypes); i++) {
        if (dtypes[i].code == code)
            return &dtypes[i];
    }
    return nullptr;
}

static const struct dtype *match_template_argument(const char *text, const struct dtype *types,
                                                   size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!text_starts_with(text, types[i].name))
            continue;
        char next = text[strlen(types[i].name)];
        if (next == ',' || next == '>')
            return &types[i];
    }
    return nullptr;
}

const struct dtype *dtype_find_in_kernel_name(const char *kernel_name, int ordinal)
{
    const char *at = kernel_name;
    while (at != nullptr && (at = strpbrk(at, "<,:")) != nullptr) {
        bool follows_namespace = *at == ':';
        at += at[1] == ' ' ? 2 : 1;
        const struct dtype *type =
            follows_namespace ? match_template_argument(at, opaque_dtypes, COUNT_OF(opaque_dtypes))
                              : match_template_argument(at, dtypes, COUNT_OF(dtypes));
        if (type != nullptr && ordinal-- == 0)
            return type;
    }
    return nullptr;
}

const struct dtype *dtype_promote(const struct dtype *a, const struct dtype *b)
{
    if (a == nullptr || b == nullptr)
        return nullptr;
    if (a->kind != b->kind)
        return a->kind > b->kind ? a : b;
    if (a->size_bytes != b->size_bytes)
        return a->size_bytes > b->size_bytes ? a : b;
    /* Neither of fp16 and bf16 can represent the other; likewise int8 and uint8. */
    if (a != b && a->kind == DTYPE_FLOAT && a->size_bytes == 2)
        return dtype_find_by_name("float");
    if (a != b && a->kind == DTYPE_INTEGER && a->size_bytes == 1)
        return dtype_find_by_name("short int");
    return a;
}

double dtype_get_size_bytes(const struct dtype *type)
{
    return type != nullptr ? (double)type->size_bytes : NAN;
}
