/* What the ops of all families share: argument checks, the hooks of the linear and bilinear
 * families, and shaping ops that take any rank up to AG_RANK_CAPACITY. Those pass NULL on. */
#ifndef AG_OPS_RULES_H
#define AG_OPS_RULES_H

#include "core/level.h"

#include <ambigrad/ambigrad.h>

/* Makes `*axis` non-negative, or fails if it is not among `rank` axes. */
bool ag_check_axis(const char *op, ag_list operands, int rank, int64_t *axis);

/* The type in which the operands meet. */
ag_dtype ag_promoted(ag_list operands);

/* f64 for integers and bools, else `dtype`. */
static inline ag_dtype ag_floating(ag_dtype dtype) {
    return ag_is_floating(dtype) ? dtype : AG_F64;
}

/* i64 for bools, else `dtype`. */
static inline ag_dtype ag_number_dtype(ag_dtype dtype) { return dtype == AG_BOOL ? AG_I64 : dtype; }

/* Begins an op along one axis of a tensor that is not complex, and makes `*axis` count from the
 * end. Gives the tensor, as i64 if it is bool, or NULL on failure. */
ag_tensor *ag_enter_along(const char *op, ag_tensor *x, int64_t *axis);

/* Fails if an operand is complex. */
bool ag_check_real(const char *op, ag_list operands);

/* Widens `shape`, which has `*rank` axes, so that `other` broadcasts to it. False if it cannot. */
bool ag_broadcast_shape(int *rank, int64_t *shape, ag_ints other);

/* ag_cast without its checks: complex to real takes the real part, and an integer or bool
 * gives a weak f64. */
ag_tensor *ag_convert(ag_tensor *x, ag_dtype dtype);

/* These use only the shape of `type`, and return `x` itself if it has that shape already. */
ag_tensor *ag_reshaped(ag_tensor *x, ag_type type);
ag_tensor *ag_broadcast(ag_tensor *x, ag_type type);
ag_tensor *ag_sum_to(ag_tensor *x, ag_type type); /* the transpose of ag_broadcast */

/* Inserts `count` axes of size 1 before `axis`. */
ag_tensor *ag_insert_axes(ag_tensor *x, int axis, int count);
ag_tensor *ag_move_axis(ag_tensor *x, int from, int to);

/* a + b, where NULL means zero. */
ag_tensor *ag_accumulate(ag_tensor *a, ag_tensor *b);

/* A `view` hook for an op that changes nothing. */
bool ag_same_view(const ag_step *step, const int64_t *in_stride, int64_t *stride, int64_t *offset);

/* For an op that is linear in its floating inputs taken together. */
void ag_linear_push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                    ag_tensor **out_tangent);

/* For an op of up to three inputs that is linear in each from `first` on: `sum`, which may be NULL,
 * plus their terms of the tangent. */
ag_tensor *ag_add_linear_terms(const ag_step *step, ag_tensor *const *tangent, int first,
                               ag_tensor *sum);

/* For an op that is linear in each of its two inputs. */
void ag_bilinear_push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                      ag_tensor **out_tangent);
unsigned ag_bilinear_reads(const ag_step *step, unsigned wanted);

/* `reads` hooks that keep every input, and every input and result. */
unsigned ag_reads_inputs(const ag_step *step, unsigned wanted);
unsigned ag_reads_all(const ag_step *step, unsigned wanted);

/* `type` with a first axis of `size`; `shape` is room for AG_RANK_CAPACITY sizes. */
ag_type ag_batched_type(ag_type type, int64_t size, int64_t *shape);

/* `x` with a batch axis: broadcast along a new one unless it is `batched` already. */
ag_tensor *ag_with_batch(ag_tensor *x, bool batched, int64_t size);

/* A `batch` hook for an op that takes any leading axes, and counts its own axes from the end. */
void ag_batch_leading(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out);

/* `batch_axes` hooks: for an op on the last two axes, and for one along the axis that attribute 0
 * counts from the end. */
int ag_axes_before_planes(int rank, ag_ints attr);
int ag_axes_before_lines(int rank, ag_ints attr);

/* The binary rule on two tensors, with promotion and broadcasting. */
ag_tensor *ag_binary(ag_binary_rule rule, ag_tensor *a, ag_tensor *b);

#endif
