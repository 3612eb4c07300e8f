/** @file
 * Scalar code traced into tensor ops, which every transform takes at every order. Included by
 * scalar.h.
 */
#ifndef AMBIGRAD_SCALAR_TRACED_H
#define AMBIGRAD_SCALAR_TRACED_H

/** The scalar on which ag_traced_function() runs a body: a constant, or a step of the trace. One
 * that varies lasts until the body returns, and belongs to its thread. Its field is private. */
typedef struct {
    double value; /**< of a constant; otherwise a NaN that names the step */
} ag_traced;

/** The instance of `void name(const AG_S *x, AG_S *y, void *user)`; see AG_TRACED(). `y` arrives as
 * zeros. */
typedef struct {
    const char *name; /**< for messages; may be NULL */
    void (*run)(const ag_traced *x, ag_traced *y, void *user);
} ag_traced_body;

/** The instance for ag_traced_function() that AG_BODY() or scalar/instances.inc has made. */
#define AG_TRACED(name) AG_STRUCT_(ag_traced_body, #name, name##_ag_traced)

/** Scalar code as tensor ops, in a function that the context owns. Its inputs are real tensors,
 * whose elements in order make up `x`, and its one result is f64 of that `shape`. `user` is
 * borrowed for as long as the function, or a plan of it, lives.
 *
 * An eager call runs the body. A plan runs it when it is recorded, and again when a branch goes a
 * way for which it has no code yet. The repeats of a loop run side by side, in SIMD lanes.
 *
 * Fails if the body is NULL, or on a bad size. A call fails unless the inputs have `inputs`
 * elements in all; if the body reads a varying value by ag_item(), uses one on another thread or
 * from an earlier run, or takes over 2^27 steps; or if the lanes of a vmap branch differently. */
AG_API ag_fn *ag_traced_function(ag_ctx *ctx, ag_traced_body body, int64_t inputs, ag_ints shape,
                                 void *user);

/** @cond */
#ifdef __cplusplus
AG_SIZING_OVERLOADS_(ag_traced_function,
                     (ag_ctx * ctx, ag_traced_body body, int64_t n, ag_ints shape),
                     (ctx, body, n, shape))
#else
#define ag_traced_function(...)                                                                    \
    ag_set_user_size((ag_traced_function)(__VA_ARGS__), AG_USER_SIZE_(__VA_ARGS__))
#endif

/* What follows is for the macros and operators that spell the ops. */

AG_INLINE_ ag_traced ag_traced_lift(double x) { return AG_STRUCT_(ag_traced, x); }
AG_INLINE_ ag_traced ag_traced_constant(AG_UNUSED ag_traced like, double x) {
    return ag_traced_lift(x);
}

/* clang-format off */
/* The ops that give a mask, which is 0 or 1. None of these functions is a branch. */
#define AG_UNARY_TESTS_(X) X(isnan, ) X(isfinite, ) X(logical_not, )
#define AG_BINARY_TESTS_(X) AG_COMPARISON_OPS(X) X(logical_and, ) X(logical_or, )

/* The library takes plain doubles, since structs make a long body ten times slower to optimise. */
#define AG_TRACED_UNARY_(name, ...)                                                                \
    AG_API double ag_trace_##name##_(double x);                                                    \
    AG_INLINE_ ag_traced ag_traced_##name(ag_traced x) {                                           \
        return ag_traced_lift(ag_trace_##name##_(x.value));                                        \
    }
#define AG_TRACED_BINARY_(name, ...)                                                               \
    AG_API double ag_trace_##name##_(double a, double b);                                          \
    AG_INLINE_ ag_traced ag_traced_##name(ag_traced a, ag_traced b) {                              \
        return ag_traced_lift(ag_trace_##name##_(a.value, b.value));                               \
    }
#define AG_TRACED_TERNARY_(name)                                                                   \
    AG_API double ag_trace_##name##_(double a, double b, double c);                                \
    AG_INLINE_ ag_traced ag_traced_##name(ag_traced a, ag_traced b, ag_traced c) {                 \
        return ag_traced_lift(ag_trace_##name##_(a.value, b.value, c.value));                      \
    }
AG_UNARY_OPS(AG_TRACED_UNARY_) AG_UNARY_TESTS_(AG_TRACED_UNARY_) AG_TRACED_UNARY_(stop_gradient, )
AG_BINARY_OPS(AG_TRACED_BINARY_) AG_PARAMETRIC_OPS(AG_TRACED_BINARY_)
AG_BINARY_TESTS_(AG_TRACED_BINARY_) AG_TRACED_BINARY_(gammainc, ) AG_TRACED_BINARY_(gammaincc, )
AG_TRACED_TERNARY_(betainc) AG_TRACED_TERNARY_(where)
#undef AG_TRACED_UNARY_
#undef AG_TRACED_BINARY_
#undef AG_TRACED_TERNARY_
    /* clang-format on */

    /* Whether it is no constant. */
    AG_API bool ag_traced_varies(ag_traced x);
/* Whether the mask is not 0. If it varies, the trace gets a guard that it stays so. */
AG_API bool ag_traced_branch(ag_traced mask);
/* The value of a constant. Reading any other fails the call, once the body has returned. */
AG_API double ag_traced_item(ag_traced x);

#ifndef __cplusplus
/* A comparison in C must give a number that `if` takes, so it is a branch. ag_where() and the
 * logical ops take that branch back, if their operand is a comparison itself. They know one by its
 * type, which any operator would promote, and by the count of branches having grown meanwhile. */
typedef enum __attribute__((packed)) { AG_FALSE_, AG_TRUE_ } ag_truth_;
typedef enum __attribute__((packed)) { AG_NO_TRUTH_ } ag_other_than_truth_;

AG_API uint64_t ag_traced_branches_(void);
AG_API ag_traced ag_traced_take_back_(uint64_t branches_before, bool truth);

#define AG_TRACED_UNARY_(name, ...)                                                                \
    static inline AG_UNUSED ag_truth_ ag_traced_##name##_in_c_(ag_traced x) {                      \
        return (ag_truth_)ag_traced_branch(ag_traced_##name(x));                                   \
    }
#define AG_TRACED_BINARY_(name, ...)                                                               \
    static inline AG_UNUSED ag_truth_ ag_traced_##name##_in_c_(ag_traced a, ag_traced b) {         \
        return (ag_truth_)ag_traced_branch(ag_traced_##name(a, b));                                \
    }
AG_UNARY_TESTS_(AG_TRACED_UNARY_)
AG_BINARY_TESTS_(AG_TRACED_BINARY_)
#undef AG_TRACED_UNARY_
#undef AG_TRACED_BINARY_
#define ag_traced_item_in_c_ ag_traced_item
#define ag_traced_stop_gradient_in_c_ ag_traced_stop_gradient
#endif
/** @endcond */

#endif
