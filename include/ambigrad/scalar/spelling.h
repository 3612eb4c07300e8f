/** @file
 * Extends the macros of elementwise.h to the scalars of scalar.h. Nothing here is for direct use.
 */
#ifndef AMBIGRAD_SCALAR_SPELLING_H
#define AMBIGRAD_SCALAR_SPELLING_H
#pragma GCC system_header /* for short errors; see generic.h */

/* To __builtin_classify_type, 5 is a pointer and 12 a struct. */
#define AG_IS_TENSOR_(x) (__builtin_classify_type(x) == 5)
#define AG_IS_MAPPED_(x) __builtin_types_compatible_p(__typeof__(x), ag_mapped)
#define AG_IS_TRACED_(x) __builtin_types_compatible_p(__typeof__(x), ag_traced)
/* Whether it is a scalar that holds its value. */
#define AG_IS_SCALAR_(x)                                                                           \
    (__builtin_classify_type(x) == 12 && !AG_IS_MAPPED_(x) && !AG_IS_TRACED_(x))

/* The function `name` for the type of `x`; for a tensor, `on_tensor`. */
/* clang-format off */
#define AG_CASE_(type, name) type: type##_##name,
#define AG_PICK_OR_(x, name, on_tensor)                                                            \
    _Generic(AG_IF_(AG_IS_NUMBER_(x), 0.0, x), AG_SCALARS_(AG_CASE_, name)                         \
             double: ag_double_##name, ag_mapped: ag_mapped_##name,                                \
             ag_tensor *: on_tensor, void *: on_tensor)
/* clang-format on */

/* `x`, or if it is a number, a constant of the kind of `like`. Both are variables. */
#define AG_LIKE_(like, x) AG_MADE_BY_(AG_PICK_OR_(like, constant, AG_TENSOR_MAKER_(x)), like, x)

/* A scalar's value, or any other variable as it is. Every scalar starts with its value. */
AG_INLINE_ double ag_first_double_(const void *x) { return *(const double *)x; }
#define AG_UNTRACKED_(x) AG_IF_(AG_IS_SCALAR_(x), ag_first_double_(&(x)), x)

/* As AG_ON_2_ of generic.h. */
#define AG_ON_1_(form, op, x) AG_BIND_1_(AG_JOIN_(ag_x, __COUNTER__), form, op, x)
#define AG_BIND_1_(v, form, op, x)                                                                 \
    __extension__({                                                                                \
        AG_STAND_INS_(v)                                                                           \
        ({                                                                                         \
            __auto_type v = (x);                                                                   \
            AG_OR_STAND_IN_ form(op, v);                                                           \
        });                                                                                        \
    })

#define AG_OP_1_(op, x) AG_PICK_OR_(x, op, (ag_##op))(x)
#define AG_OP_2_(op, a, b, like)                                                                   \
    AG_PICK_OR_(like, op, (ag_##op))(AG_LIKE_(like, a), AG_LIKE_(like, b))
#define AG_WITH_PARAMETER_(op, x, alpha, like)                                                     \
    AG_PICK_OR_(x, op, (ag_##op))(x, AG_IF_(AG_IS_TENSOR_(x), alpha, AG_LIKE_(x, alpha)))
#define AG_FILLED_(op, x, number, like) AG_PICK_OR_(x, constant, (ag_##op))(x, number)

/* Ops that read only values. */
#define AG_TESTER_(op, like)                                                                       \
    AG_IF_(AG_IS_TENSOR_(like), (ag_##op),                                                         \
           AG_IF_(AG_IS_MAPPED_(like), ag_mapped_##op,                                             \
                  AG_IF_(AG_IS_TRACED_(like), ag_traced_##op##_in_c_, ag_double_##op)))
#define AG_TESTED_(like, x)                                                                        \
    AG_IF_(AG_IS_NUMBER_(like) || AG_IS_SCALAR_(like), AG_UNTRACKED_(x), AG_LIKE_(like, x))
#define AG_TEST_1_(op, x) AG_TESTER_(op, x)(AG_UNTRACKED_(x))
#define AG_TEST_2_(op, a, b, like) AG_TESTER_(op, like)(AG_TESTED_(like, a), AG_TESTED_(like, b))
#define AG_STOPPED_(op, x)                                                                         \
    __extension__({                                                                                \
        __auto_type ag_stopped = AG_TEST_1_(op, x);                                                \
        AG_LIKE_(x, ag_stopped);                                                                   \
    })

/* Evaluates form(x, mask, ...) with both in variables. If `x` is a comparison of traced scalars,
 * its branch has been taken back, and `mask` stands for it; see traced.h. */
#define AG_IS_TRUTH_(x) AG_IS_JUST_(__typeof__(x), ag_truth_, ag_other_than_truth_)
#define AG_IS_JUST_(type, own, other) (AG_SAME_(type, own) && !AG_SAME_(type, other))
#define AG_ON_TEST_(...) AG_NAME_TEST_(__COUNTER__, __VA_ARGS__)
#define AG_NAME_TEST_(n, ...) AG_BIND_TEST_(n, __VA_ARGS__)
#define AG_BIND_TEST_(n, form, x, ...)                                                             \
    __extension__({                                                                                \
        AG_UNUSED uint64_t ag_before##n = AG_IF_(AG_IS_TRUTH_(x), ag_traced_branches_(), 0);       \
        AG_STAND_INS_(ag_test##n)                                                                  \
        ({                                                                                         \
            __auto_type ag_test##n = (x);                                                          \
            AG_UNUSED ag_traced ag_mask##n =                                                       \
                AG_IF_(AG_IS_TRUTH_(ag_test##n),                                                   \
                       ag_traced_take_back_(ag_before##n,                                          \
                                            AG_IF_(AG_IS_TRUTH_(ag_test##n), ag_test##n, 0)),      \
                       ag_traced_lift(0));                                                         \
            AG_OR_STAND_IN_ form(ag_test##n, ag_mask##n, __VA_ARGS__);                             \
        });                                                                                        \
    })
#define AG_MASK_OR_(x, mask, ...) AG_IF_(AG_IS_TRUTH_(x), mask, x)
#define AG_UNBRANCHED_(x) AG_ON_TEST_(AG_MASK_OR_, x, ~)

/* A choice between C numbers gives one, so it is a branch after all. */
#define AG_WHERE_(x, mask, a, b) AG_ON_3_(AG_FORM_OF_where_, mask, x, a, b)
#define AG_FORM_OF_where_(mask, x, a, b, like)                                                     \
    AG_PICK_OR_(like, where, (ag_where))                                                           \
    (AG_IF_(AG_IS_TRUTH_(x), AG_IF_(AG_IS_TRACED_(like), mask, ag_traced_branch(mask)),            \
            AG_TESTED_(like, x)),                                                                  \
     AG_LIKE_(like, a), AG_LIKE_(like, b))
#define AG_FORM_OF_betainc_(op, a, b, x, like)                                                     \
    AG_PICK_OR_(like, op, (ag_##op))(AG_LIKE_(like, a), AG_LIKE_(like, b), AG_LIKE_(like, x))
/* Tensors get the one op, so that ag_into() takes the final result. Both branches must compile. */
#define AG_IF_TENSORS_(like, x) AG_IF_(AG_IS_TENSOR_(like), AG_LIKE_(like, x), NULL)
#define AG_FORM_OF_clamp_(op, x, low, high, like)                                                  \
    AG_IF_(AG_IS_TENSOR_(like),                                                                    \
           (ag_clamp)(AG_IF_TENSORS_(like, x), AG_IF_TENSORS_(like, low),                          \
                      AG_IF_TENSORS_(like, high)),                                                 \
           AG_PICK_OR_(like, minimum, (ag_minimum))(AG_OP_2_(maximum, x, low, like),               \
                                                    AG_LIKE_(like, high)))

#undef AG_UNARY_
#undef AG_PARAMETRIC_
#undef AG_BINARY_
#undef AG_TEST_
#undef AG_TERNARY_
#define AG_UNARY_(op, x) AG_ON_1_(AG_OP_1_, op, x)
#define AG_PARAMETRIC_(op, x, alpha) AG_ON_2_(AG_WITH_PARAMETER_, op, x, alpha)
#define AG_BINARY_(op, a, b) AG_ON_2_(AG_OP_2_, op, a, b)
#define AG_TEST_(op, a, b) AG_ON_2_(AG_TEST_2_, op, a, b)
#define AG_TERNARY_(op, a, b, c) AG_ON_3_(AG_FORM_OF_##op##_, op, a, b, c)

#undef ag_where
#undef ag_logical_and
#undef ag_logical_or
#define ag_where(condition, a, b) AG_ON_TEST_(AG_WHERE_, condition, a, b)
#define ag_logical_and(a, b) AG_TEST_(logical_and, AG_UNBRANCHED_(a), AG_UNBRANCHED_(b))
#define ag_logical_or(a, b) AG_TEST_(logical_or, AG_UNBRANCHED_(a), AG_UNBRANCHED_(b))

/* These have no macro for tensors alone. */
#define ag_item(x) AG_ON_1_(AG_TEST_1_, item, x)
#define ag_isnan(x) AG_ON_1_(AG_TEST_1_, isnan, x)
#define ag_isfinite(x) AG_ON_1_(AG_TEST_1_, isfinite, x)
#define ag_logical_not(x) AG_ON_1_(AG_TEST_1_, logical_not, AG_UNBRANCHED_(x))
#define ag_stop_gradient(x) AG_ON_1_(AG_STOPPED_, stop_gradient, x)
#define ag_full_like(x, number) AG_ON_2_(AG_FILLED_, full_like, x, number)

#endif
