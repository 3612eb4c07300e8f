/* Comparisons, where, casts and the parts of complex numbers. */
#include "simple_loops.h"

#define TYPES(X)                                                                                   \
    X(byte, AG_BOOL) X(i64, AG_I64) X(f32, AG_F32) X(f64, AG_F64) X(c64, AG_C64) X(c128, AG_C128)

#define COMPARISONS(name, operator)                                                                \
    BINARY_LOOP(name##_byte, byte, byte, (a != 0) operator(b != 0))                                \
    BINARY_LOOP(name##_i64, i64, byte, a operator b)                                               \
    BINARY_LOOP(name##_f32, f32, byte, a operator b)                                               \
    BINARY_LOOP(name##_f64, f64, byte, a operator b)
AG_COMPARISON_OPS(COMPARISONS)

#define COMPLEX_KERNELS(type, part)                                                                \
    BINARY_LOOP(eq_##type, type, byte, (a.re == b.re) & (a.im == b.im))                            \
    BINARY_LOOP(ne_##type, type, byte, (a.re != b.re) | (a.im != b.im))                            \
    UNARY_LOOP(conjugate_##type, type, type, ((element_##type){x.re, -x.im}))                      \
    UNARY_LOOP(imaginary_##type, type, part, x.im)                                                 \
    BINARY_LOOP(from_parts_##type, part, type, ((element_##type){a, b}))
COMPLEX_KERNELS(c64, f32)
COMPLEX_KERNELS(c128, f64)

/* It saturates, and gives 0 for NaN. Without a branch, its loops become vector code. */
static inline int64_t truncated(double x) {
    bool above = x >= 0x1p63, below = x < -0x1p63, fits = (x == x) & !above & !below;
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= -(uint64_t)fits;
    memcpy(&x, &bits, sizeof bits);
    return (int64_t)x | (-(int64_t)above & INT64_MAX) | (-(int64_t)below & INT64_MIN);
}

/* `re` and `im` are expressions of x. */
#define CASTS(from, re, im, integer)                                                               \
    UNARY_LOOP(from##_to_byte, from, byte, ((re) != 0) | ((im) != 0))                              \
    UNARY_LOOP(from##_to_i64, from, i64, integer(re))                                              \
    UNARY_LOOP(from##_to_f32, from, f32, (float)(re))                                              \
    UNARY_LOOP(from##_to_f64, from, f64, (double)(re))                                             \
    UNARY_LOOP(from##_to_c64, from, c64, ((element_c64){(float)(re), (float)(im)}))                \
    UNARY_LOOP(from##_to_c128, from, c128, ((element_c128){(double)(re), (double)(im)}))
CASTS(byte, x != 0, 0, (int64_t))
CASTS(i64, x, 0, (int64_t))
CASTS(f32, x, 0, truncated)
CASTS(f64, x, 0, truncated)
CASTS(c64, x.re, x.im, truncated)
CASTS(c128, x.re, x.im, truncated)

/* A condition that is splat leaves a copy of one branch. */
#define WHERE(type, value)                                                                         \
    KERNEL(where_##type) {                                                                         \
        const element_byte *condition = (const element_byte *)arg[0];                              \
        if (splat & 1 && n > 0) {                                                                  \
            int branch = *condition ? 1 : 2;                                                       \
            type##_to_##type(n, (char *[]){arg[branch], arg[3]}, splat >> branch);                 \
            return;                                                                                \
        }                                                                                          \
        arg++, splat >>= 1;                                                                        \
        PAIR_LOOPS(type, type, value)                                                              \
    }
#define CHOSEN(part) condition[i] ? a part : b part
WHERE(byte, CHOSEN())
WHERE(i64, CHOSEN())
WHERE(f32, CHOSEN())
WHERE(f64, CHOSEN())
WHERE(c64, ((element_c64){CHOSEN(.re), CHOSEN(.im)}))
WHERE(c128, ((element_c128){CHOSEN(.re), CHOSEN(.im)}))

#define COMPARISON_ENTRIES(name, operator)                                                         \
    [AG_BOOL][AG_RULE_##name] = name##_byte, [AG_I64][AG_RULE_##name] = name##_i64,                \
    [AG_F32][AG_RULE_##name] = name##_f32, [AG_F64][AG_RULE_##name] = name##_f64,
#define WHERE_ENTRY(type, dtype) [dtype] = where_##type,
#define CAST_ROW(from, dtype)                                                                      \
    [dtype] = {from##_to_byte, from##_to_i64, from##_to_f32,                                       \
               from##_to_f64,  from##_to_c64, from##_to_c128},
#define COMPLEX_ROW(name) .name = {[AG_C64] = name##_c64, [AG_C128] = name##_c128}

const ag_type_kernels AG_ISA_NAME(ag_type_table) = {
    .comparison = {[AG_C64] = {[AG_RULE_eq] = eq_c64, [AG_RULE_ne] = ne_c64},
                   [AG_C128] = {[AG_RULE_eq] = eq_c128, [AG_RULE_ne] = ne_c128},
                   AG_COMPARISON_OPS(COMPARISON_ENTRIES)},
    .where = {TYPES(WHERE_ENTRY)},
    .cast = {TYPES(CAST_ROW)},
    COMPLEX_ROW(conjugate),
    COMPLEX_ROW(imaginary),
    COMPLEX_ROW(from_parts)};
