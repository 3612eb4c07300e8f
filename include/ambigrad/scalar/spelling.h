/** @file
 * Extends the one spelling of each op to the scalars of scalar.h. Nothing here is for direct use,
 * except ag_as(). As in generic.h, each argument is bound once.
 */
#ifndef AMBIGRAD_SCALAR_SPELLING_H
#define AMBIGRAD_SCALAR_SPELLING_H

/** The C number `x` as a constant of a scalar type: `AG_S sum = ag_as(AG_S, 0);` */
#define ag_as(type, x) AG_PICK_OR_((type){0}, constant, 0)((type){0}, x)

/* The classes of __builtin_classify_type: below 5 are the integers. */
#define AG_IS_INTEGER_(x) (__builtin_classify_type(x) < 5)
#define AG_IS_TENSOR_(x) (__builtin_classify_type(x) == 5)
#define AG_IS_NUMBER_(x) (AG_IS_INTEGER_(x) || __builtin_classify_type(x) == 8)
#define AG_IS_MAPPED_(x) __builtin_types_compatible_p(__typeof__(x), ag_mapped)
#define AG_IS_SCALAR_(x) (__builtin_classify_type(x) == 12 && !AG_IS_MAPPED_(x))
#define AG_IF_ __builtin_choose_expr

/* The function `name` for the type of `x`; for a tensor, `on_tensor`. */
/* clang-format off */
#define AG_CASE_(type, name) type: type##_##name,
#define AG_PICK_OR_(x, name, on_tensor)                                                            \
    _Generic(AG_IF_(AG_IS_NUMBER_(x), 0.0, x), AG_SCALARS_(AG_CASE_, name)                         \
             double: ag_double_##name, ag_mapped: ag_mapped_##name,                                \
             ag_tensor *: on_tensor, void *: on_tensor)
/* clang-format on */

AG_INLINE_ ag_tensor *ag_tensor_constant_(ag_tensor *like, double x) {
    return ag_number(ag_context_of(like), x);
}
AG_INLINE_ ag_tensor *ag_tensor_integer_(ag_tensor *like, int64_t x) {
    return ag_integer(ag_context_of(like), x);
}

/* `x`, or if it is a number, a constant of the kind of `like`. Both are variables. */
#define AG_LIKE_(like, x)                                                                          \
    AG_IF_(AG_IS_NUMBER_(x),                                                                       \
           AG_IF_(AG_IS_TENSOR_(like) && AG_IS_INTEGER_(x), ag_tensor_integer_,                    \
                  AG_PICK_OR_(like, constant, ag_tensor_constant_))(                               \
               like, AG_IF_(AG_IS_NUMBER_(x), x, 0)),                                              \
           x)

/* A scalar's value, or any other variable as it is. Every scalar starts with its value. */
AG_INLINE_ double ag_first_double_(const void *x) { return *(const double *)x; }
#define AG_UNTRACKED_(x) AG_IF_(AG_IS_SCALAR_(x), ag_first_double_(&(x)), x)

/* Evaluates form(op, a, ...) with the arguments in variables, and for several, with one more that
 * is of the operands' kind. */
#define AG_ON_1_(form, op, x) AG_BIND_1_(AG_JOIN_(ag_x, __COUNTER__), form, op, x)
#define AG_BIND_1_(v, form, op, x)                                                                 \
    __extension__({                                                                                \
        __auto_type v = (x);                                                                       \
        form(op, v);                                                                               \
    })
#define AG_ON_2_(form, op, a, b) AG_NAME_2_(__COUNTER__, form, op, a, b)
#define AG_NAME_2_(n, form, op, a, b)                                                              \
    AG_BIND_2_(AG_JOIN_(ag_a, n), AG_JOIN_(ag_b, n), AG_JOIN_(ag_like, n), form, op, a, b)
#define AG_BIND_2_(u, v, like, form, op, a, b)                                                     \
    __extension__({                                                                                \
        __auto_type u = (a);                                                                       \
        __auto_type v = (b);                                                                       \
        AG_UNUSED __auto_type like = AG_IF_(AG_IS_NUMBER_(u), v, u);                               \
        form(op, u, v, like);                                                                      \
    })

#define AG_OP_1_(op, x) AG_PICK_OR_(x, op, (ag_##op))(x)
#define AG_OP_2_(op, a, b, like)                                                                   \
    AG_PICK_OR_(like, op, (ag_##op))(AG_LIKE_(like, a), AG_LIKE_(like, b))
#define AG_PARAMETRIC_(op, x, alpha, like)                                                         \
    AG_PICK_OR_(x, op, (ag_##op))(x, AG_IF_(AG_IS_TENSOR_(x), alpha, AG_LIKE_(x, alpha)))
#define AG_FILLED_(op, x, number, like) AG_PICK_OR_(x, constant, (ag_##op))(x, number)

/* Ops that read only values. */
#define AG_TESTER_(op, like)                                                                       \
    AG_IF_(AG_IS_TENSOR_(like), (ag_##op),                                                         \
           AG_IF_(AG_IS_MAPPED_(like), ag_mapped_##op, ag_double_##op))
#define AG_TESTED_(like, x)                                                                        \
    AG_IF_(AG_IS_TENSOR_(like) || AG_IS_MAPPED_(like), AG_LIKE_(like, x), AG_UNTRACKED_(x))
#define AG_TEST_1_(op, x) AG_TESTER_(op, x)(AG_UNTRACKED_(x))
#define AG_TEST_2_(op, a, b, like) AG_TESTER_(op, like)(AG_TESTED_(like, a), AG_TESTED_(like, b))
#define AG_STOPPED_(op, x)                                                                         \
    __extension__({                                                                                \
        __auto_type ag_stopped = AG_TEST_1_(op, x);                                                \
        AG_LIKE_(x, ag_stopped);                                                                   \
    })

#define AG_ON_3_(form, a, b, c) AG_NAME_3_(__COUNTER__, form, a, b, c)
#define AG_NAME_3_(n, form, a, b, c)                                                               \
    AG_BIND_3_(AG_JOIN_(ag_a, n), AG_JOIN_(ag_b, n), AG_JOIN_(ag_c, n), AG_JOIN_(ag_like, n),      \
               form, a, b, c)
#define AG_BIND_3_(u, v, w, like, form, a, b, c)                                                   \
    __extension__({                                                                                \
        __auto_type u = (a);                                                                       \
        __auto_type v = (b);                                                                       \
        __auto_type w = (c);                                                                       \
        __auto_type like = AG_IF_(AG_IS_NUMBER_(u), AG_IF_(AG_IS_NUMBER_(v), w, v), u);            \
        form(u, v, w, like);                                                                       \
    })
#define AG_WHERE_(condition, a, b, like)                                                           \
    AG_PICK_OR_(like, where, (ag_where))                                                           \
    (AG_TESTED_(like, condition), AG_LIKE_(like, a), AG_LIKE_(like, b))
#define AG_CLAMP_(x, low, high, like)                                                              \
    AG_PICK_OR_(like, minimum, (ag_minimum))(AG_OP_2_(maximum, x, low, like), AG_LIKE_(like, high))

#undef ag_add
#undef ag_sub
#undef ag_mul
#undef ag_div
#undef ag_chain
#undef ag_pow
#undef ag_maximum
#undef ag_minimum
#undef ag_atan2
#undef ag_hypot
#undef ag_logaddexp
#undef ag_eq
#undef ag_ne
#undef ag_lt
#undef ag_le
#undef ag_gt
#undef ag_ge
#undef ag_logical_and
#undef ag_logical_or
#undef ag_where
#undef ag_clamp

#define ag_neg(x) AG_ON_1_(AG_OP_1_, neg, x)
#define ag_square(x) AG_ON_1_(AG_OP_1_, square, x)
#define ag_recip(x) AG_ON_1_(AG_OP_1_, recip, x)
#define ag_sqrt(x) AG_ON_1_(AG_OP_1_, sqrt, x)
#define ag_rsqrt(x) AG_ON_1_(AG_OP_1_, rsqrt, x)
#define ag_exp(x) AG_ON_1_(AG_OP_1_, exp, x)
#define ag_expm1(x) AG_ON_1_(AG_OP_1_, expm1, x)
#define ag_log(x) AG_ON_1_(AG_OP_1_, log, x)
#define ag_log1p(x) AG_ON_1_(AG_OP_1_, log1p, x)
#define ag_sin(x) AG_ON_1_(AG_OP_1_, sin, x)
#define ag_cos(x) AG_ON_1_(AG_OP_1_, cos, x)
#define ag_tanh(x) AG_ON_1_(AG_OP_1_, tanh, x)
#define ag_abs(x) AG_ON_1_(AG_OP_1_, abs, x)
#define ag_cbrt(x) AG_ON_1_(AG_OP_1_, cbrt, x)
#define ag_exp2(x) AG_ON_1_(AG_OP_1_, exp2, x)
#define ag_exp10(x) AG_ON_1_(AG_OP_1_, exp10, x)
#define ag_log2(x) AG_ON_1_(AG_OP_1_, log2, x)
#define ag_log10(x) AG_ON_1_(AG_OP_1_, log10, x)
#define ag_tan(x) AG_ON_1_(AG_OP_1_, tan, x)
#define ag_asin(x) AG_ON_1_(AG_OP_1_, asin, x)
#define ag_acos(x) AG_ON_1_(AG_OP_1_, acos, x)
#define ag_atan(x) AG_ON_1_(AG_OP_1_, atan, x)
#define ag_sinh(x) AG_ON_1_(AG_OP_1_, sinh, x)
#define ag_cosh(x) AG_ON_1_(AG_OP_1_, cosh, x)
#define ag_asinh(x) AG_ON_1_(AG_OP_1_, asinh, x)
#define ag_acosh(x) AG_ON_1_(AG_OP_1_, acosh, x)
#define ag_atanh(x) AG_ON_1_(AG_OP_1_, atanh, x)
#define ag_erf(x) AG_ON_1_(AG_OP_1_, erf, x)
#define ag_erfc(x) AG_ON_1_(AG_OP_1_, erfc, x)
#define ag_lgamma(x) AG_ON_1_(AG_OP_1_, lgamma, x)
#define ag_relu(x) AG_ON_1_(AG_OP_1_, relu, x)
#define ag_sigmoid(x) AG_ON_1_(AG_OP_1_, sigmoid, x)
#define ag_log_sigmoid(x) AG_ON_1_(AG_OP_1_, log_sigmoid, x)
#define ag_softplus(x) AG_ON_1_(AG_OP_1_, softplus, x)
#define ag_softsign(x) AG_ON_1_(AG_OP_1_, softsign, x)
#define ag_selu(x) AG_ON_1_(AG_OP_1_, selu, x)
#define ag_gelu(x) AG_ON_1_(AG_OP_1_, gelu, x)
#define ag_gelu_tanh(x) AG_ON_1_(AG_OP_1_, gelu_tanh, x)
#define ag_silu(x) AG_ON_1_(AG_OP_1_, silu, x)
#define ag_mish(x) AG_ON_1_(AG_OP_1_, mish, x)
#define ag_hard_swish(x) AG_ON_1_(AG_OP_1_, hard_swish, x)
#define ag_sign(x) AG_ON_1_(AG_OP_1_, sign, x)
#define ag_floor(x) AG_ON_1_(AG_OP_1_, floor, x)
#define ag_ceil(x) AG_ON_1_(AG_OP_1_, ceil, x)
#define ag_round(x) AG_ON_1_(AG_OP_1_, round, x)
#define ag_add(a, b) AG_ON_2_(AG_OP_2_, add, a, b)
#define ag_sub(a, b) AG_ON_2_(AG_OP_2_, sub, a, b)
#define ag_mul(a, b) AG_ON_2_(AG_OP_2_, mul, a, b)
#define ag_div(a, b) AG_ON_2_(AG_OP_2_, div, a, b)
#define ag_chain(a, b) AG_ON_2_(AG_OP_2_, chain, a, b)
#define ag_pow(a, b) AG_ON_2_(AG_OP_2_, pow, a, b)
#define ag_maximum(a, b) AG_ON_2_(AG_OP_2_, maximum, a, b)
#define ag_minimum(a, b) AG_ON_2_(AG_OP_2_, minimum, a, b)
#define ag_atan2(a, b) AG_ON_2_(AG_OP_2_, atan2, a, b)
#define ag_hypot(a, b) AG_ON_2_(AG_OP_2_, hypot, a, b)
#define ag_logaddexp(a, b) AG_ON_2_(AG_OP_2_, logaddexp, a, b)
#define ag_leaky_relu(x, alpha) AG_ON_2_(AG_PARAMETRIC_, leaky_relu, x, alpha)
#define ag_elu(x, alpha) AG_ON_2_(AG_PARAMETRIC_, elu, x, alpha)
#define ag_celu(x, alpha) AG_ON_2_(AG_PARAMETRIC_, celu, x, alpha)
#define ag_eq(a, b) AG_ON_2_(AG_TEST_2_, eq, a, b)
#define ag_ne(a, b) AG_ON_2_(AG_TEST_2_, ne, a, b)
#define ag_lt(a, b) AG_ON_2_(AG_TEST_2_, lt, a, b)
#define ag_le(a, b) AG_ON_2_(AG_TEST_2_, le, a, b)
#define ag_gt(a, b) AG_ON_2_(AG_TEST_2_, gt, a, b)
#define ag_ge(a, b) AG_ON_2_(AG_TEST_2_, ge, a, b)
#define ag_logical_and(a, b) AG_ON_2_(AG_TEST_2_, logical_and, a, b)
#define ag_logical_or(a, b) AG_ON_2_(AG_TEST_2_, logical_or, a, b)
#define ag_item(x) AG_ON_1_(AG_TEST_1_, item, x)
#define ag_isnan(x) AG_ON_1_(AG_TEST_1_, isnan, x)
#define ag_isfinite(x) AG_ON_1_(AG_TEST_1_, isfinite, x)
#define ag_logical_not(x) AG_ON_1_(AG_TEST_1_, logical_not, x)
#define ag_stop_gradient(x) AG_ON_1_(AG_STOPPED_, stop_gradient, x)
#define ag_full_like(x, number) AG_ON_2_(AG_FILLED_, full_like, x, number)
#define ag_where(condition, a, b) AG_ON_3_(AG_WHERE_, condition, a, b)
#define ag_clamp(x, low, high) AG_ON_3_(AG_CLAMP_, x, low, high)

#endif
