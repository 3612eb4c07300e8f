/** @file
 * Functions that bring their own derivatives.
 *
 * Each new function belongs to its context, keeps the functions that it is given alive, and copies
 * its name. Rules run later than the call, during the backward pass, so the `user` data of every
 * function here must last until then. That pass fails if the code then does something else than at
 * the call.
 */
#ifndef AMBIGRAD_CUSTOM_H
#define AMBIGRAD_CUSTOM_H

#include "types.h"

/** The derivatives of a function, written in ops. One of the two may be NULL: it is then found by
 * transposing the other, which must be linear in its tangents or cotangents. */
typedef struct {
    const char *name; /**< for messages and the checker; may be NULL */
    /** (inputs, results, a tangent for each of `wrt`) -> (a tangent for each result) */
    ag_fn *jvp;
    /** (inputs, results, a cotangent for each result) -> (a gradient for each of `wrt`) */
    ag_fn *vjp;
} ag_rules;

/** `f` with `rules` in place of the derivatives of its body; higher orders differentiate the rules.
 * Fails without a rule, or if one has the wrong number of results. A call fails if it needs the
 * derivative of an input that is not in `wrt`, if a rule gives the wrong shape or type, or if `f`
 * or a rule captures a tracked tensor instead of taking it as an input. */
AG_API ag_fn *ag_custom(ag_fn *f, ag_ints wrt, ag_rules rules);

/** A function of one number, in pure C functions that several threads may call at once. */
typedef struct {
    const char *name; /**< may be NULL */
    double (*value)(double x);
    double (*slope)(double x, double value);
    double (*curvature)(double x, double value); /**< the second derivative; may be NULL */
} ag_unary_callbacks;

/** An elementwise function of one real tensor, which plans fuse as they do the built-in ones. f32
 * is computed in double and rounded. Fails without `value` or `slope`. A call fails if it needs a
 * derivative that was not given. */
AG_API ag_fn *ag_custom_unary(ag_ctx *ctx, ag_unary_callbacks callbacks);

/** The element type and the shape of an array. */
typedef struct {
    ag_dtype dtype;
    ag_ints shape;
} ag_array_type;

/** A borrowed list, such as `AG_TYPES({AG_F32, AG_SHAPE(3)}, {AG_I64, AG_SCALAR})`. */
typedef struct {
    const ag_array_type *at;
    int count;
} ag_array_types;
#define AG_TYPES(...) AG_SPAN_(ag_array_types, ag_array_type, __VA_ARGS__)

/** Callbacks as in ag_extern_callbacks, on several row-major arrays of any types. `in`, `v` and the
 * products of `vjp` and `hvp` have an array for each of `takes`; `out`, `w` and the product of
 * `jvp` have one for each of `gives`. Integers and bools have no derivative, and NULL stands for
 * it. */
typedef struct {
    ag_array_types takes, gives; /**< they are copied */
    int (*value)(const void *const *in, void *const *out, void *user);
    int (*jvp)(const void *const *in, const void *const *v, void *const *product, void *user);
    int (*vjp)(const void *const *in, const void *const *w, void *const *product, void *user);
    /** J has a row for each real number in the floating results, and a column for each in the
     * floating inputs, in order. A complex number counts as two. */
    int (*value_and_jacobian)(const void *const *in, void *const *out, double *rows, void *user);
    int (*hvp)(const void *const *in, const void *const *w, const void *const *v,
               void *const *product, void *user);
} ag_typed_callbacks;

/** Plain C that maps x, of n numbers, to y, of m numbers, with whichever derivatives it has. Each
 * callback sets all of its last array, which overlaps no other, and returns 0 on success. It must
 * not rely on an earlier call, since the order of calls is the library's. */
typedef struct {
    const char *name; /**< may be NULL */
    int64_t inputs;   /**< n */
    ag_ints shape;    /**< of y; it is copied, and the default is a scalar */
    int (*value)(const double *x, double *y, void *user);
    /** J v, for forward mode */
    int (*jvp)(const double *x, const double *v, double *product, void *user);
    /** J' w, for reverse mode */
    int (*vjp)(const double *x, const double *w, double *product, void *user);
    /** J, as m rows of n, for either mode if its product is missing; a gradient is its one row */
    int (*jacobian)(const double *x, double *rows, void *user);
    /** The Hessian of w'y times v, for second derivatives */
    int (*hvp)(const double *x, const double *w, const double *v, double *product, void *user);
    void *user; /**< borrowed for as long as the function, or a plan that calls it, lives; see
                   ag_set_user_size() */
    /** y and J in one run. It stands in for `value` and for `jacobian` if they are missing. */
    int (*value_and_jacobian)(const double *x, double *y, double *rows, void *user);
    /** For other element types or several results: instead of all the above but `name` and `user`
     */
    ag_typed_callbacks typed;
} ag_extern_callbacks;

/** Foreign code as a function. Its inputs are real tensors, whose elements in order make up x, and
 * its one result is f64; with `typed`, they are as that says, and an input of a lower kind or
 * another precision is converted. Fails without a callback for the value, on a bad size, or if
 * `typed` comes beside what it replaces. A call fails unless the inputs have n elements in all (or
 * the shapes of `takes`), if a callback fails, or if it needs a derivative that was not given. */
AG_API ag_fn *ag_extern(ag_ctx *ctx, ag_extern_callbacks callbacks);

#endif
