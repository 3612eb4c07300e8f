/* Describes an array as kernels see it: a type, an address, and a stride for each axis. */
#ifndef AG_KERNELS_ARRAY_H
#define AG_KERNELS_ARRAY_H

#include <ambigrad/types.h>

/* Each vmap adds an axis to a user's AG_MAX_RANK. */
#define AG_RANK_CAPACITY 20
#define AG_DTYPE_COUNT (AG_C128 + 1)
#define AG_ALIGNMENT 64

#define AG_TYPE_FIELDS                                                                             \
    ag_dtype dtype;                                                                                \
    int rank;                                                                                      \
    const int64_t *shape;

/* An element type with a borrowed shape. */
typedef struct {
    AG_TYPE_FIELDS
} ag_type;

#define AG_ARRAY_FIELDS                                                                            \
    union {                                                                                        \
        ag_type type;                                                                              \
        struct {                                                                                   \
            AG_TYPE_FIELDS                                                                         \
        };                                                                                         \
    };                                                                                             \
    const int64_t *stride; /* in elements; may be zero or negative */                              \
    char *data;            /* the element whose indices are all 0 */

typedef struct {
    AG_ARRAY_FIELDS
} ag_array;

static inline int64_t ag_min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t ag_max64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ag_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t ag_round_up(int64_t a, int64_t b) { return ag_ceil_div(a, b) * b; }

/* The size of the fewest equal parts of `total` that are at most `most`, a multiple of `unit`. */
static inline int64_t ag_even_part(int64_t total, int64_t most, int64_t unit) {
    return total <= most ? total : ag_round_up(ag_ceil_div(total, ag_ceil_div(total, most)), unit);
}

static inline int64_t ag_dtype_size(ag_dtype dtype) {
    static const int8_t size[] = {1, 8, 4, 8, 8, 16};
    return size[dtype];
}
static inline const char *ag_dtype_name(ag_dtype dtype) {
    static const char *const names[] = {"bool", "i64", "f32", "f64", "c64", "c128"};
    return names[dtype];
}
static inline bool ag_is_floating(ag_dtype dtype) { return dtype >= AG_F32; }
static inline bool ag_is_real_float(ag_dtype dtype) { return dtype == AG_F32 || dtype == AG_F64; }
static inline bool ag_is_complex(ag_dtype dtype) { return dtype >= AG_C64; }

/* The type of the real part. */
static inline ag_dtype ag_real_dtype(ag_dtype dtype) {
    return dtype == AG_C64 ? AG_F32 : dtype == AG_C128 ? AG_F64 : dtype;
}

static inline int64_t ag_product(const int64_t *sizes, int count) {
    int64_t product = 1;
    for (int d = 0; d < count; d++) product *= sizes[d];
    return product;
}
static inline int64_t ag_elements(ag_type type) { return ag_product(type.shape, type.rank); }
static inline int64_t ag_bytes_of(ag_type type) {
    return ag_elements(type) * ag_dtype_size(type.dtype);
}

/* `type` without its first `axes` axes. */
static inline ag_type ag_inner_type(ag_type type, int axes) {
    return (ag_type){type.dtype, type.rank - axes, type.shape + axes};
}

/* The offset in elements of item `index`, in row-major order, of the first `axes` axes. */
static inline int64_t ag_item_offset(const ag_array *x, int axes, int64_t index) {
    int64_t offset = 0;
    for (int d = axes - 1; d >= 0 && index; index /= x->shape[d--])
        offset += index % x->shape[d] * x->stride[d];
    return offset;
}

static inline bool ag_same_shape(ag_type a, ag_type b) {
    if (a.rank != b.rank) return false;
    for (int d = 0; d < a.rank; d++)
        if (a.shape[d] != b.shape[d]) return false;
    return true;
}

static inline void ag_row_major_strides(ag_type type, int64_t *stride) {
    int64_t dense_stride = 1;
    for (int d = type.rank - 1; d >= 0; d--) {
        stride[d] = dense_stride;
        dense_stride *= type.shape[d];
    }
}

static inline bool ag_is_row_major(const ag_array *x) {
    int64_t dense_stride = 1;
    for (int d = x->rank - 1; d >= 0; d--) {
        if (x->shape[d] != 1 && x->stride[d] != dense_stride) return ag_elements(x->type) == 0;
        dense_stride *= x->shape[d];
    }
    return true;
}

#endif
