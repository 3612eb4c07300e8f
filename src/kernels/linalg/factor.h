/* LU and Cholesky factorisations, and what is computed from them, on batches of strided matrices,
 * split over threads. Results are row-major and not empty. Nothing is allocated; a singular matrix
 * gives inf or NaN. The three tasks of Cholesky are for real numbers only. */
#ifndef AG_KERNELS_LINALG_FACTOR_H
#define AG_KERNELS_LINALG_FACTOR_H

#include "kernels/linalg/lanes.h"

typedef enum {
    /* [..., n + 1, n] from a: the transpose of L and U, where P a = L U, and then the row that each
     * transposition of P exchanged with its own. */
    AG_LU,
    AG_CHOLESKY, /* a matrix that is not positive definite gives NaN in the lower triangle */
    /* [...] from the result of AG_LU. The logarithm of a real determinant is that of its size. */
    AG_LOGDET,
    AG_DETERMINANT,
    AG_DETERMINANT_SIGN,
    AG_ADJUGATE, /* [..., n, n] from the result of AG_LU, for a singular matrix too */
    /* The rest give x from a and b, which have one rank and broadcast. In the first two, a is a
     * Cholesky factor, x is lower triangular, and only the lower triangles of the sides count. */
    AG_CHOLESKY_TANGENT,   /* x a' + a x' = b */
    AG_CHOLESKY_COTANGENT, /* (x + x') a = b, the transpose of that system */
    AG_SOLVE_UPPER,
    AG_SOLVE_LOWER,
    /* From the result of AG_LU, for a x = b and for a' x = b, without conjugation. */
    AG_SOLVE_LU,
    AG_SOLVE_LU_TRANSPOSED,
} ag_factor_task;

static inline bool ag_gives_number(ag_factor_task task) {
    return task >= AG_LOGDET && task <= AG_DETERMINANT_SIGN;
}
static inline bool ag_reads_lu(ag_factor_task task) {
    return (task >= AG_LOGDET && task <= AG_ADJUGATE) || task >= AG_SOLVE_LU;
}
static inline bool ag_is_of_cholesky(ag_factor_task task) {
    return task == AG_CHOLESKY || task == AG_CHOLESKY_TANGENT || task == AG_CHOLESKY_COTANGENT;
}
static inline bool ag_has_right_side(ag_factor_task task) { return task >= AG_CHOLESKY_TANGENT; }

/* One task on one matrix of side n, in place in `x`. That has `count` columns, and begins as b, or
 * as the matrix that is to be factored (transposed, for AG_LU). */
typedef struct {
    int64_t n, count;
    ag_matrix a;
    ag_plane x;
    void *helper; /* scratch for products, or the unroller that takes the instructions */
} ag_system;

/* Which triangle of `a` a substitution reads, and whether it takes the diagonal for ones. */
typedef struct {
    bool lower, unit;
} ag_triangular;

/* Up to this side, plain loops are done before LAPACK or a product has begun. */
#define AG_SMALL_SIDE 8

/* A task by plain loops, on numbers of the given type. */
void ag_eliminate(ag_dtype dtype, ag_factor_task task, ag_system system);

typedef struct {
    /* A task that does not give a number, on matrices of vectors. */
    void (*in_lanes)(ag_factor_task task, ag_system system);
    /* On numbers, with the contiguous rows of x in vectors. */
    void (*substitute)(ag_triangular triangle, ag_system system);
} ag_real_elimination;

typedef struct {
    ag_real_elimination f32, f64;
} ag_elimination_table;
AG_DECLARE_PER_ISA(ag_elimination_table, ag_elimination_kernels)

static inline const ag_real_elimination *ag_elimination_of(ag_dtype dtype) {
    return dtype == AG_F32 ? &ag_elimination_kernels()->f32 : &ag_elimination_kernels()->f64;
}

typedef struct {
    ag_factor_task task;
    bool in_lanes;
    int capacity;
    int64_t work, thread_bytes;
} ag_factor_plan;

/* Returns the bytes of scratch, or -1 if they are too many. `b` is `a` if the task has none, and
 * its sides fit in an int. */
int64_t ag_factor_prepare(ag_factor_plan *plan, ag_factor_task task, const ag_array *a,
                          const ag_array *b);

/* False if OpenBLAS has no memory. */
bool ag_factor_run(const ag_factor_plan *plan, const ag_array *a, const ag_array *b, char *out,
                   char *scratch);

#endif
