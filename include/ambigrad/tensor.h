/** @file
 * Making tensors, and reading and writing their numbers.
 *
 * A new tensor belongs to its context. Making one fails on an unknown type, a negative size, more
 * than AG_MAX_RANK axes, more than 2^56 elements, or lack of memory.
 */
#ifndef AMBIGRAD_TENSOR_H
#define AMBIGRAD_TENSOR_H

#include "types.h"

#include <stdio.h>

/** Copies row-major `data`, whose elements have the type `dtype`. */
AG_API ag_tensor *ag_from(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, const void *data);

/** Views the caller's row-major array without a copy. The array must outlive the tensor and its
 * views, and may change between calls. Fails if it is NULL or not aligned for its type. */
AG_API ag_tensor *ag_wrap(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, void *data);

/** How wrapped memory is laid out and who frees it. Zero fields mean what ag_wrap() does. */
typedef struct {
    const int64_t *strides;      /**< in elements, one for each axis; may be negative or zero */
    bool column_major;           /**< used when `strides` is NULL */
    bool constant;               /**< a promise that it never changes, which saves tapes a copy */
    void (*release)(void *user); /**< called once, when the last view is freed */
    void *user;
} ag_layout;

/** As ag_wrap(), with a layout. If it fails, `release` is not called. */
AG_API ag_tensor *ag_wrap_as(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, void *data,
                             ag_layout layout);

/** Views another context's tensor without a copy; either context may be freed first. Any thread
 * may call this while `x` lives. Fails if `x` is tracked. */
AG_API ag_tensor *ag_share(ag_ctx *ctx, ag_tensor *x);

/** A constant that acts as a C number does: it takes the type of the tensors beside it. */
AG_API ag_tensor *ag_number(ag_ctx *ctx, double value);
/** As ag_number(), for a C integer, which leaves integer tensors integer. */
AG_API ag_tensor *ag_integer(ag_ctx *ctx, int64_t value);

/** @name Filled tensors. The `_like` forms take the context, type and shape of `x`. @{ */
AG_API ag_tensor *ag_zeros(ag_ctx *ctx, ag_dtype dtype, ag_ints shape);
AG_API ag_tensor *ag_ones(ag_ctx *ctx, ag_dtype dtype, ag_ints shape);
AG_API ag_tensor *ag_full(ag_ctx *ctx, ag_dtype dtype, ag_ints shape, double value);
AG_API ag_tensor *ag_zeros_like(ag_tensor *x);
AG_API ag_tensor *ag_ones_like(ag_tensor *x);
AG_API ag_tensor *ag_full_like(ag_tensor *x, double value);
/** @} */

/** start, start + step, ... before `stop`. Fails if `step` is 0 or an argument is not finite. */
AG_API ag_tensor *ag_arange(ag_ctx *ctx, ag_dtype dtype, double start, double stop, double step);
/** `count` evenly spaced values from `start` to `stop`, both included. */
AG_API ag_tensor *ag_linspace(ag_ctx *ctx, ag_dtype dtype, double start, double stop,
                              int64_t count);
/** The identity matrix of side `n`. */
AG_API ag_tensor *ag_eye(ag_ctx *ctx, ag_dtype dtype, int64_t n);

/** Random numbers in [low, high), a pure function of `seed`: an i64 scalar such as ag_integer()
 * gives. `dtype` is f32 or f64. Fails unless low < high and the range is finite, or if a compiled
 * function's seed does not come from an input. */
AG_API ag_tensor *ag_uniform(ag_tensor *seed, ag_dtype dtype, ag_ints shape, double low,
                             double high);
/** As ag_uniform(), from a normal distribution. */
AG_API ag_tensor *ag_normal(ag_tensor *seed, ag_dtype dtype, ag_ints shape, double mean,
                            double deviation);

/** A seed for one of many independent streams, such as one for each layer or each step. It can be
 * split again. `branch` is any number. Fails unless `seed` is an i64 scalar. */
AG_API ag_tensor *ag_split_seed(ag_tensor *seed, int64_t branch);

/** @name Properties. They fail only on a collected tensor; NULL gives NULL, 0, false or an empty
 * list. Lists and text are the tensor's own. @{ */
AG_API ag_ctx *ag_context_of(const ag_tensor *x);
AG_API ag_dtype ag_dtype_of(const ag_tensor *x);
AG_API ag_ints ag_shape_of(const ag_tensor *x);
AG_API int ag_rank(const ag_tensor *x);
AG_API int64_t ag_count(const ag_tensor *x);       /**< the number of elements */
AG_API bool ag_is_tracked(const ag_tensor *x);     /**< by an open tape, dual, vmap or recording */
AG_API const char *ag_name_of(const ag_tensor *x); /**< NULL if it has no name */
/** @} */

/** The size of one axis; a negative axis counts from the end. Fails with 0 if there is none. */
AG_API int64_t ag_size(ag_tensor *x, int axis);

/** Gives `x` a copy of `name`, which messages then use, and returns `x`. */
AG_API ag_tensor *ag_named(ag_tensor *x, const char *name);

/** @name Reading. A tensor under a tape or a dual reads as its value. Under vmap, or while a
 * plan is recorded, it has no one value, and reading it is an error. @{ */
/** The only element, of any real type. Fails with NaN if there is not exactly one. */
AG_API double ag_item(ag_tensor *x);
/** Copies all elements in row-major order to `out`, converted to `dtype` as by ag_cast(). */
AG_API ag_code ag_read(ag_tensor *x, ag_dtype dtype, void *out);
/** The elements in row-major order, copied only if they are not stored so. The memory is the
 * context's, and lives as a tensor made now would, but no longer than `x`. */
AG_API const void *ag_data(ag_tensor *x);
/** Whether |a - b| <= atol + rtol |b| everywhere, after broadcasting. False on failure. */
AG_API bool ag_allclose(ag_tensor *a, ag_tensor *b, double rtol, double atol);
/** Writes the name, type, shape and numbers, eliding the middle of long axes. */
AG_API ag_code ag_print(FILE *stream, ag_tensor *x);
/** @} */

/** Overwrites the elements of `target` with `source`, broadcast and cast. A backward pass that
 * needs the old contents then fails. Fails if either is tracked, if `target` is constant or has
 * elements that share memory, or while a plan is recorded. */
AG_API ag_code ag_write(ag_tensor *target, ag_tensor *source);

#endif
