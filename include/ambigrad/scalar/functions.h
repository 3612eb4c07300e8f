/** @file
 * Scalar code as a function of tensors, which every transform takes. Included by scalar.h.
 */
#ifndef AMBIGRAD_SCALAR_FUNCTIONS_H
#define AMBIGRAD_SCALAR_FUNCTIONS_H

/** The instances of `void name(const AG_S *x, AG_S *y, void *user)`; see AG_BODIES(). The body may
 * loop and branch as it likes. `y` arrives as zeros. */
typedef struct {
    const char *name; /**< for messages and the checker; may be NULL */
    void (*plain)(const double *x, double *y, void *user);
    void (*dual)(const ag_dual *x, ag_dual *y, void *user);
    void (*taped)(const ag_taped *x, ag_taped *y, void *user);
    void (*taped_dual)(const ag_taped_dual *x, ag_taped_dual *y, void *user);
    void (*taped_taped)(const ag_taped_taped *x, ag_taped_taped *y, void *user);
    /** May be NULL, and tapes then take its place. */
    void (*wide_jet)(const ag_wide_jet *x, ag_wide_jet *y, void *user);
} ag_bodies;

/** Gathers the instances that AG_BODY() or scalar/instances.inc has made of `name`. */
#define AG_BODIES(name)                                                                            \
    AG_STRUCT_(ag_bodies, #name, name##_double, name##_ag_dual, name##_ag_taped,                   \
               name##_ag_taped_dual, name##_ag_taped_taped, name##_ag_wide_jet)

/** Scalar code as a function that the context owns. Its inputs are real tensors, whose elements in
 * order make up `x`, and its one result is f64 of that `shape`. `user` is borrowed for as long as
 * the function, or a plan that calls it, lives. A plan runs the body anew in each call.
 *
 * Fails if a body is NULL, or on a bad size. A call fails unless the inputs have `inputs` elements
 * in all, or if it needs a third derivative. A sparse derivative takes the pattern of the branches
 * that its `like` inputs take, and a call fails if other branches add to that pattern. */
AG_API ag_fn *ag_scalar_function(ag_ctx *ctx, ag_bodies bodies, int64_t inputs, ag_ints shape,
                                 void *user);

/** @cond */
#ifdef __cplusplus
AG_SIZING_OVERLOADS_(ag_scalar_function, (ag_ctx * ctx, ag_bodies bodies, int64_t n, ag_ints shape),
                     (ctx, bodies, n, shape))
#else
#define ag_scalar_function(...)                                                                    \
    ag_set_user_size((ag_scalar_function)(__VA_ARGS__), AG_USER_SIZE_(__VA_ARGS__))
#endif
/** @endcond */

/** For a body that cannot go on, which should then return: the call that runs it on this thread
 * fails with AG_ERROR_EXTERNAL and a copy of `message`. */
AG_API void ag_fail_body(const char *message);

/** For scalar code that you call by hand, where no call can fail: its first failure on this thread
 * since you last asked, or NULL. The text is the thread's, and lasts until the next failure. */
AG_API const char *ag_take_body_failure(void);

/** A function from one element of each operand to one of each result, without branches. */
typedef void ag_map_kernel(const ag_mapped *x, ag_mapped *y);

/** The instance for ag_map() that AG_KERNEL() or scalar/instances.inc has made of `name`. */
#define AG_MAPPED(name) name##_ag_mapped

/** A kernel as an elementwise op that the context owns. On large tensors and in a plan it runs as
 * one vectorised loop, as do its derivatives of any order. The operands broadcast, and all results
 * have their common shape and floating type. Fails if `kernel` is NULL or a count is below 1. A
 * call fails unless it has `operands` inputs that broadcast, or if an op of the kernel does. */
AG_API ag_fn *ag_map(ag_ctx *ctx, ag_map_kernel *kernel, int operands, int results);

#pragma GCC system_header /* for short errors; see generic.h */

/** Defines a body for every scalar type, from statements in `x`, `y`, `user` and the type AG_S. A
 * debugger sees them as one line; longer code goes in a file, for scalar/instances.inc. */
#define AG_BODY(name, ...) AG_EACH_TYPE_(AG_BODY_ON_, name, __VA_ARGS__)

/** Defines a helper for every scalar type, which a body calls as `AG_NAME(name)(...)`. Its result
 * and each parameter may start with `AG_S` or `const AG_S`:
 *
 *     AG_FUNCTION(AG_S, cube, (AG_S x), { return ag_mul(x, ag_square(x)); })
 */
#define AG_FUNCTION(result, name, parameters, ...)                                                 \
    AG_EACH_TYPE_(AG_DECLARATION_ON_, result, name, parameters)                                    \
    AG_EACH_TYPE_(AG_FUNCTION_ON_, result, name, parameters, __VA_ARGS__)

/** Defines a kernel for every scalar type and for ag_map(), from statements in `x` and `y`. */
#define AG_KERNEL(name, ...)                                                                       \
    AG_EACH_TYPE_(AG_KERNEL_ON_, name, __VA_ARGS__) AG_KERNEL_ON_(ag_mapped, name, __VA_ARGS__)

/* clang-format off */
#define AG_EACH_TYPE_(X, ...)                                                                      \
    X(double, __VA_ARGS__) X(ag_dual, __VA_ARGS__) X(ag_jet, __VA_ARGS__)                          \
    X(ag_taped, __VA_ARGS__) X(ag_dual_dual, __VA_ARGS__) X(ag_dual_taped, __VA_ARGS__)            \
    X(ag_taped_dual, __VA_ARGS__) X(ag_taped_taped, __VA_ARGS__)                              \
    X(ag_traced, __VA_ARGS__) X(ag_wide_jet, __VA_ARGS__)
/* clang-format on */
#define AG_BODY_ON_(type, name, ...)                                                               \
    static inline AG_UNUSED void name##_##type(AG_UNUSED const type *x, type *y,                   \
                                               AG_UNUSED void *user) {                             \
        typedef AG_UNUSED type AG_S;                                                               \
        __VA_ARGS__                                                                                \
    }
#define AG_KERNEL_ON_(type, name, ...)                                                             \
    static inline AG_UNUSED void name##_##type(const type *x, type *y) {                           \
        typedef AG_UNUSED type AG_S;                                                               \
        __VA_ARGS__                                                                                \
    }
#define AG_HEAD_ON_(type, result, name, parameters)                                                \
    static inline AG_UNUSED AG_RETYPED_(type, result)                                              \
        name##_##type(AG_EACH_IN_LIST_(AG_PARAMETER_ON_, type, AG_UNPACK_ parameters))
#define AG_PARAMETER_ON_(type, k, declaration) , AG_RETYPED_(type, declaration)
#define AG_DECLARATION_ON_(...) AG_HEAD_ON_(__VA_ARGS__);
#define AG_FUNCTION_ON_(type, result, name, parameters, ...)                                       \
    AG_HEAD_ON_(type, result, name, parameters) {                                                  \
        typedef AG_UNUSED type AG_S;                                                               \
        __VA_ARGS__                                                                                \
    }

/* A declaration with `type` for its leading AG_S, which can be no typedef outside a function.
 * Pasting finds a first word: if it makes one of these two macros, a comma moves the arguments on.
 */
#define AG_PAST_QUALIFIER_const ~,
#define AG_PAST_TYPE_AG_S ~,
#define AG_RETYPED_(type, d)                                                                       \
    AG_THIRD_(AG_PAST_QUALIFIER_##d, const, , ~)                                                   \
    AG_BARE_RETYPED_(type, AG_SECOND_(AG_PAST_QUALIFIER_##d, d, ~))
#define AG_BARE_RETYPED_(type, d)                                                                  \
    AG_THIRD_(AG_JOIN_(AG_PAST_TYPE_, d), type, d, ~) AG_SECOND_(AG_JOIN_(AG_PAST_TYPE_, d), , ~)

#endif
