/* Element types, by the names that PyTorch's profiler writes. Types are static, so they compare by
 * pointer. nullptr stands for an unknown type, and every function accepts it. */
#pragma once

#include <stddef.h>

/* In the order of type promotion. */
enum dtype_kind {
    DTYPE_BOOL,
    DTYPE_INTEGER,
    DTYPE_FLOAT,
    DTYPE_COMPLEX,
};

struct dtype {
    const char *name;
    int code; /* c10::ScalarType, as a `dtype` argument records it; -1 for another spelling */
    int size_bytes;
    enum dtype_kind kind;
    const char *matrix_peak; /* nullptr if no matrix unit takes the type */
    const char *vector_peak;
};

const struct dtype *dtype_find_by_name(const char *name);
const struct dtype *dtype_find_ignoring_case(const char *name);
const struct dtype *dtype_find_by_code(double code);
/* The type that a kernel's name gives as its template argument number `ordinal`, counting from 0
 * and only those that are element types. */
const struct dtype *dtype_find_in_kernel_name(const char *kernel_name, int ordinal);
/* The narrowest type that can represent both. */
const struct dtype *dtype_promote(const struct dtype *a, const struct dtype *b);
/* NAN for an unknown type. */
double dtype_get_size_bytes(const struct dtype *type);
