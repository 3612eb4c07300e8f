/** @file
 * The machinery that lets one spelling of an op take tensors and C numbers. Nothing here is for
 * direct use.
 */
#ifndef AMBIGRAD_GENERIC_H
#define AMBIGRAD_GENERIC_H

#include "tensor.h"

#ifndef __cplusplus
/* With this, gcc shows an error in an operand without each macro that it has passed through. */
#pragma GCC system_header

/* The classes of __builtin_classify_type: below 5 are the integers. */
#define AG_IS_INTEGER_(x) (__builtin_classify_type(x) < 5)
#define AG_IS_NUMBER_(x) (AG_IS_INTEGER_(x) || __builtin_classify_type(x) == 8)
#define AG_IF_ __builtin_choose_expr

/* A faulty operand leaves its variable undeclared, and every op around it would add errors of its
 * own. So a double stands in for it: gcc finds an outer variable of that name, and clang takes the
 * last valid statement for the op's result. */
#ifdef __clang__
static inline __attribute__((always_inline)) double ag_stand_in_(void) { return 0; }
#define AG_STAND_INS_(...)
#define AG_OR_STAND_IN_ ag_stand_in_();
#else
#define AG_STAND_INS_(...) double __VA_ARGS__;
#define AG_OR_STAND_IN_
#endif

/* Evaluates form(op, a, ..., like) with the arguments in variables; `like` is the first that is no
 * C number. Without the variables, nested calls would grow exponentially with their depth. The
 * counter keeps the names of nested calls apart. */
#define AG_ON_2_(form, op, a, b) AG_NAME_2_(__COUNTER__, form, op, a, b)
#define AG_NAME_2_(n, form, op, a, b) AG_BIND_2_(n, form, op, a, b)
#define AG_BIND_2_(n, form, op, a, b)                                                              \
    __extension__({                                                                                \
        AG_STAND_INS_(ag_a##n, ag_b##n)                                                            \
        ({                                                                                         \
            __auto_type ag_a##n = (a);                                                             \
            __auto_type ag_b##n = (b);                                                             \
            __attribute__((unused)) __auto_type ag_like##n =                                       \
                AG_IF_(AG_IS_NUMBER_(ag_a##n), ag_b##n, ag_a##n);                                  \
            AG_OR_STAND_IN_ form(op, ag_a##n, ag_b##n, ag_like##n);                                \
        });                                                                                        \
    })

#define AG_ON_3_(form, op, a, b, c) AG_NAME_3_(__COUNTER__, form, op, a, b, c)
#define AG_NAME_3_(n, form, op, a, b, c) AG_BIND_3_(n, form, op, a, b, c)
#define AG_BIND_3_(n, form, op, a, b, c)                                                           \
    __extension__({                                                                                \
        AG_STAND_INS_(ag_a##n, ag_b##n, ag_c##n)                                                   \
        ({                                                                                         \
            __auto_type ag_a##n = (a);                                                             \
            __auto_type ag_b##n = (b);                                                             \
            __auto_type ag_c##n = (c);                                                             \
            __auto_type ag_like##n =                                                               \
                AG_IF_(AG_IS_NUMBER_(ag_a##n), AG_IF_(AG_IS_NUMBER_(ag_b##n), ag_c##n, ag_b##n),   \
                       ag_a##n);                                                                   \
            AG_OR_STAND_IN_ form(op, ag_a##n, ag_b##n, ag_c##n, ag_like##n);                       \
        });                                                                                        \
    })

static inline ag_tensor *ag_tensor_constant_(ag_tensor *like, double x) {
    return ag_number(ag_context_of(like), x);
}
static inline ag_tensor *ag_tensor_integer_(ag_tensor *like, int64_t x) {
    return ag_integer(ag_context_of(like), x);
}

/* `x`, or if it is a C number, what the function `make` gives for it. Both are variables. */
#define AG_MADE_BY_(make, like, x)                                                                 \
    AG_IF_(AG_IS_NUMBER_(x), make(like, AG_IF_(AG_IS_NUMBER_(x), x, 0)), x)
#define AG_TENSOR_MAKER_(x) AG_IF_(AG_IS_INTEGER_(x), ag_tensor_integer_, ag_tensor_constant_)
#define AG_TENSOR_(like, x) AG_MADE_BY_(AG_TENSOR_MAKER_(x), like, x)

#define AG_TENSORS_2_(function, a, b, like) (function)(AG_TENSOR_(like, a), AG_TENSOR_(like, b))
#define AG_TENSORS_3_(function, a, b, c, like)                                                     \
    (function)(AG_TENSOR_(like, a), AG_TENSOR_(like, b), AG_TENSOR_(like, c))

/* How each kind of op is called. scalar/spelling.h redefines these to take scalars too. */
#define AG_UNARY_(op, x) (ag_##op)(x)
#define AG_PARAMETRIC_(op, x, alpha) (ag_##op)(x, alpha)
#define AG_BINARY_(op, a, b) AG_ON_2_(AG_TENSORS_2_, ag_##op, a, b)
#define AG_TEST_(op, a, b) AG_ON_2_(AG_TENSORS_2_, ag_##op, a, b)
#define AG_TERNARY_(op, a, b, c) AG_ON_3_(AG_TENSORS_3_, ag_##op, a, b, c)

#endif
#endif
