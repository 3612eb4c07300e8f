/** @file
 * Formulas in infix notation, and C numbers as the arguments of functions of tensors.
 *
 *     AG_MATH((a * (u - v) - k * q * r) / j, a, u, v, k, q, r, j)
 *
 * A formula has C's arithmetic, comparisons, logic and `?:` with C's precedence, `x[i]` and
 * `x[start:stop:step]` on the first axis, and every op under its name without `ag_`. It does what
 * those ops do when they are written out, so `1/2` is a half. docs/formulas.md has the details.
 */
#ifndef AMBIGRAD_FORMULA_H
#define AMBIGRAD_FORMULA_H

#include "generic.h"
#include "overloads.h"
#include "preprocessor.h"
#include "user_size.h"

/** How deep the brackets, calls, signs and `?:` of a formula may nest. */
#define AG_MAX_FORMULA_DEPTH 64

/** The value of `formula`, which is read each time that this runs, and so once for a plan. After it
 * come the 1 to 32 operands that it mentions, spelled the same: tensors, C numbers, in C the
 * scalars of scalar.h, and arrays of any of those. The result is a tensor of their context if there
 * is a tensor among them, or else a scalar of their one type, or else a double.
 *
 * It fails if the formula cannot be read or an op in it fails, with a message that quotes it and
 * marks the place. Without a tensor the result is then NaN, and the failure as by ag_fail_body().
 */
#define AG_MATH(formula, ...) AG_MATH_(#formula, #__VA_ARGS__, __VA_ARGS__)

/** AG_MATH() for a `text` that is known only at run time, in which `**` is also a power. `names`
 * has a name for each of up to 256 operands, with commas between. The result belongs to `ctx`. Also
 * fails if a text is NULL, or if the counts differ. */
AG_API ag_tensor *ag_math(ag_ctx *ctx, const char *text, const char *names, ag_list operands);

/** Calls a C function of tensors, with each C number among the arguments made a tensor by
 * ag_number() or ag_integer(): `AG_APPLY(log_density, x, 0, 2.5)`. At least one must be a tensor.
 */
#define AG_APPLY(function, ...) AG_APPLY_(AG_JOIN_(ag_argument, __COUNTER__), function, __VA_ARGS__)

/** @cond */

/* The kinds of element. scalar/formulas.h adds one for each scalar type. */
enum { AG_OF_SIGNED_, AG_OF_UNSIGNED_, AG_OF_REAL_, AG_OF_TENSOR_, AG_OF_SCALARS_ };

typedef struct {
    const void *at;
    int kind, bytes; /* of an element */
    int64_t length;  /* of an array, or -1 if that is unknown; 0 if it is no array */
} ag_formula_operand_;

/* The result has the highest kind among the operands, and is a double if they are all numbers. */
AG_API void ag_run_formula_(const char *text, const char *names, const ag_formula_operand_ *operand,
                            int count, void *result);

#ifdef __cplusplus

template <class Number, class = ag_if_number_<Number>>
inline ag_formula_operand_ ag_describe_(const Number &x) {
    return {&x,
            std::is_floating_point<Number>::value ? AG_OF_REAL_
            : std::is_signed<Number>::value       ? AG_OF_SIGNED_
                                                  : AG_OF_UNSIGNED_,
            sizeof x, 0};
}
inline ag_formula_operand_ ag_describe_(ag_tensor *const &x) {
    return {&x, AG_OF_TENSOR_, sizeof(void *), 0};
}

template <class... T> inline ag_tensor *ag_math_(const char *text, const char *names, T... x) {
    const ag_formula_operand_ operand[] = {ag_describe_(x)...};
    ag_tensor *result = nullptr;
    if (ag_context_among_(x...)) ag_run_formula_(text, names, operand, sizeof...(x), &result);
    return result;
}

template <class Function, class... T>
inline auto ag_apply_(Function function, T... x) -> decltype(function(ag_operand_(nullptr, x)...)) {
    ag_ctx *ctx = ag_context_among_(x...);
    return function(ag_operand_(ctx, x)...);
}

#define AG_MATH_(...) ag_math_(__VA_ARGS__)
#define AG_APPLY_(name, ...) ag_apply_(__VA_ARGS__)

#else
#pragma GCC system_header /* for short errors; see generic.h */

#define AG_FORMULA_SCALARS_(X)

/* clang-format off */
#define AG_MATH_(text, names, ...)                                                                 \
    __extension__({                                                                                \
        AG_EACH_(AG_BIND_OPERAND_, ~, __VA_ARGS__)                                                 \
        enum { ag_kinds = (0 AG_EACH_(AG_KIND_BIT_, ~, __VA_ARGS__)) >> AG_OF_TENSOR_ };           \
        _Static_assert(!(ag_kinds & (ag_kinds - 1)), "a formula has tensors, or scalars of one type"); \
        const ag_formula_operand_ ag_operands[] = {AG_EACH_(AG_DESCRIBED_, ~, __VA_ARGS__)};       \
        __typeof__(*_Generic((char (*)[ag_kinds + 1])0, AG_FORMULA_SCALARS_(AG_RESULT_CASE_)       \
                             char (*)[2]: (ag_tensor **)0, default: (double *)0)) ag_result;       \
        ag_run_formula_(text, names, ag_operands, sizeof ag_operands / sizeof *ag_operands,        \
                        &ag_result);                                                               \
        ag_result;                                                                                 \
    })
#define AG_RESULT_CASE_(type) char (*)[(1 << (AG_OF_##type##_ - AG_OF_TENSOR_)) + 1]: (type *)0,

/* The operand, and a pointer to its first element. */
#define AG_BIND_OPERAND_(unused, k, x)                                                             \
    __auto_type ag_given##k = (x);                                                                 \
    __auto_type ag_first##k = AG_IF_(AG_IS_SEVERAL_(ag_given##k), ag_given##k, &ag_given##k);
#define AG_IS_SEVERAL_(x) _Generic(x, ag_tensor *: 0, default: __builtin_classify_type(x) == 5)
#define AG_KIND_BIT_(unused, k, x) | 1 << AG_KIND_(*ag_first##k)
#define AG_DESCRIBED_(unused, k, x)                                                                \
    {ag_first##k, AG_KIND_(*ag_first##k), sizeof *ag_first##k,                                     \
     !AG_IS_SEVERAL_(ag_given##k) ? 0 : AG_LENGTH_(__typeof__(x), ag_first##k)},
#define AG_LENGTH_(T, first)                                                                       \
    (AG_HAS_LENGTH_(T) ? (int64_t)(sizeof(AG_TYPE_IF_(AG_HAS_LENGTH_(T), T, char)) / sizeof *first) : -1)
#define AG_KIND_(x)                                                                                \
    _Generic(x, AG_FORMULA_SCALARS_(AG_KIND_CASE_) ag_tensor *: AG_OF_TENSOR_,                     \
             float: AG_OF_REAL_, double: AG_OF_REAL_, long double: AG_OF_REAL_,                    \
             signed char: AG_OF_SIGNED_, short: AG_OF_SIGNED_, int: AG_OF_SIGNED_,                 \
             long: AG_OF_SIGNED_, long long: AG_OF_SIGNED_, bool: AG_OF_UNSIGNED_,                 \
             unsigned char: AG_OF_UNSIGNED_, unsigned short: AG_OF_UNSIGNED_,                      \
             unsigned: AG_OF_UNSIGNED_, unsigned long: AG_OF_UNSIGNED_,                            \
             unsigned long long: AG_OF_UNSIGNED_)
#define AG_KIND_CASE_(type) type: AG_OF_##type##_,

#define AG_APPLY_(name, function, ...)                                                             \
    __extension__({                                                                                \
        ag_tensor *AG_JOIN_(name, _like) = NULL;                                                   \
        AG_EACH_(AG_BIND_ARGUMENT_, name, __VA_ARGS__)                                             \
        (function)(AG_EACH_IN_LIST_(AG_ARGUMENT_, name, __VA_ARGS__));                             \
    })
#define AG_BIND_ARGUMENT_(name, k, x)                                                              \
    __auto_type name##_##k = (x);                                                                  \
    if (!name##_like) name##_like = _Generic(name##_##k, ag_tensor *: name##_##k, default: NULL);
#define AG_ARGUMENT_(name, k, x) , AG_TENSOR_(name##_like, name##_##k)
/* clang-format on */

#endif
/** @endcond */

#endif
