/* Compiles the reducers of kernels/reduce.h, and the search for extremes, for one instruction set.
 */
#include "kernels/reduce.h"

#include "kernels/move.h"
#include "kernels/order/order.h"
#include "shuffle.h"
#include "widen.h"

#include <math.h>

/* So many terms at most meet in one lane before they go into the wider accumulator. */
#define TERMS_PER_LANE 16
/* Rows of up to so many vectors are reduced together. A fold takes so many of those at a time. */
#define SHORT_ROW 8
#define ROWS_IN_FOLD 256

AG_INLINE bool is_extreme(ag_reduction how) { return how == AG_MAX || how == AG_MIN; }

AG_INLINE double merge_double(ag_reduction how, double a, double b) {
    if (how == AG_SUM) return a + b;
    if (how == AG_PROD) return a * b;
    return (how == AG_MAX ? b > a : b < a) || isnan(b) ? b : a;
}

AG_INLINE double neutral_double(ag_reduction how) {
    return how == AG_SUM ? 0 : how == AG_PROD ? 1 : how == AG_MAX ? -INFINITY : INFINITY;
}

AG_INLINE int64_t merge_int64_t(ag_reduction how, int64_t a, int64_t b) {
    if (how == AG_SUM) return (int64_t)((uint64_t)a + (uint64_t)b);
    if (how == AG_PROD) return (int64_t)((uint64_t)a * (uint64_t)b);
    return how == AG_MAX ? ag_max64(a, b) : ag_min64(a, b);
}

AG_INLINE int64_t neutral_int64_t(ag_reduction how) {
    return how == AG_SUM ? 0 : how == AG_PROD ? 1 : how == AG_MAX ? INT64_MIN : INT64_MAX;
}

/* Integers are vectors of one lane, which the compiler widens by itself. */
typedef int64_t real_i64;
typedef int64_t vec_i64 __attribute__((vector_size(8)));
enum { lanes_i64 = 1 };
AG_INLINE vec_i64 load_i64(const int64_t *from) { return (vec_i64){*from}; }

#define AG_V(name) name##_i64
#define AG_TOTAL int64_t
#define AG_INTEGERS
#include "reduce.inc"

/* The totals of f32 are merged as vectors of f64. */
#define AG_V(name) name##_f64
#define AG_TOTAL double
#include "reduce.inc"

#define AG_V(name) name##_f32
#define AG_TOTAL double
#include "reduce.inc"

const ag_reducer_table AG_ISA_NAME(ag_reducers) = {
    {[AG_I64] = reducers_i64, [AG_F32] = reducers_f32, [AG_F64] = reducers_f64}};

const ag_extreme_kernel_table AG_ISA_NAME(ag_extreme_kernels) = {
    {[AG_I64] = first_extremes_i64, [AG_F32] = first_extremes_f32, [AG_F64] = first_extremes_f64}};
