/* What the ops on batches of matrices share. Their operands have one rank, at least 2, and batch
 * axes of size 1 broadcast. These functions pass NULL on. */
#ifndef AG_OPS_MATRICES_H
#define AG_OPS_MATRICES_H

#include "ops/rules.h"

/* Gives `*a` and `*b`, of rank 2 or more, one rank and the type `dtype`. Fails, naming `op` and
 * `operands`, if their batch axes do not broadcast. */
bool ag_align_batches(const char *op, ag_list operands, ag_dtype dtype, ag_tensor **a,
                      ag_tensor **b);

/* The type with a's rows, b's columns and their common batch axes; `shape` is room for it. */
ag_type ag_product_type(ag_type a, ag_type b, int64_t *shape);

ag_tensor *ag_matrix_product(ag_tensor *a, ag_tensor *b);

/* The bits of the attribute that a plan may give a product. */
enum {
    AG_PRODUCT_ADDS = 1,   /* to what its result holds */
    AG_PRODUCT_PACKED = 2, /* the data of its right operand are a result of ag_pack_op */
};

/* Only for plans: one real matrix as the panels of kernels/linalg/gemm.h. */
extern const ag_op ag_pack_op;

/* The primitive of ag_matrix_product. */
extern const ag_op ag_matmul_op;

/* The product, summed over the batch axes on which `type` has size 1 and both operands do not. */
ag_tensor *ag_product_to(ag_tensor *a, ag_tensor *b, ag_type type);

static inline ag_tensor *ag_transposed(ag_tensor *x) {
    return x ? ag_move_axis(x, x->rank - 1, x->rank - 2) : NULL;
}

/* The conjugate, and the conjugate transpose. */
static inline ag_tensor *ag_conjugated(ag_tensor *x) {
    return x && ag_is_complex(x->dtype) ? ag_conj(x) : x;
}
static inline ag_tensor *ag_adjoint_of(ag_tensor *x) { return ag_transposed(ag_conjugated(x)); }
static inline ag_tensor *ag_plus_adjoint(ag_tensor *x) { return ag_add(x, ag_adjoint_of(x)); }

/* A vector as a row or as a column, which broadcasts over the rows or columns of a matrix. */
static inline ag_tensor *ag_as_row(ag_tensor *x) {
    return x ? ag_insert_axes(x, x->rank - 1, 1) : NULL;
}
static inline ag_tensor *ag_as_column(ag_tensor *x) {
    return x ? ag_insert_axes(x, x->rank, 1) : NULL;
}

/* Begins a public op whose first operand holds matrices, and returns that in a floating type. */
ag_tensor *ag_enter_matrices(const char *op, ag_list operands, bool square);

/* These begin and end a public op of one operand and several results, which go to those places that
 * are not NULL. */
void ag_clear_places(ag_tensor **const *place, int count);
ag_code ag_hand_out(const char *op, ag_tensor *a, ag_list results, ag_tensor **const *place);

/* For a `batch` hook: gives each input that is not batched a first axis of size 1. */
void ag_share_in_batch(const ag_step *step, const bool *batched, ag_tensor **in);

/* Records that OpenBLAS or oneDNN found no memory for this step. Returns false. */
bool ag_library_lacks_memory(const ag_frame *frame);

#endif
