/** @file
 * The machinery that lets one spelling of an op take tensors and C numbers. Nothing here is for
 * direct use.
 */
#ifndef AMBIGRAD_GENERIC_H
#define AMBIGRAD_GENERIC_H

#include "tensor.h"

#ifndef __cplusplus

static inline ag_tensor *ag_same_tensor_(ag_ctx *ctx, ag_tensor *x) { return (void)ctx, x; }

/* clang-format off */
#define AG_TENSOR_(ctx, x)                                                                         \
    _Generic((x), ag_tensor *: ag_same_tensor_, void *: ag_same_tensor_,                           \
             float: ag_number, double: ag_number, long double: ag_number,                          \
             bool: ag_integer, char: ag_integer, signed char: ag_integer, short: ag_integer,       \
             int: ag_integer, long: ag_integer, long long: ag_integer,                             \
             unsigned char: ag_integer, unsigned short: ag_integer, unsigned: ag_integer,          \
             unsigned long: ag_integer, unsigned long long: ag_integer)(ctx, x)
#define AG_TENSOR_OR_(x, other) _Generic((x), ag_tensor *: (x), void *: (x), default: (other))
/* clang-format on */

/* Each argument is bound once: nested _Generic would otherwise grow exponentially with depth.
 * The counter keeps the names of nested calls apart. */
#define AG_BINARY_(op, a, b) AG_BINARY_AT_(__COUNTER__, op, a, b)
#define AG_BINARY_AT_(n, op, a, b) AG_BINARY_BIND_(n, op, a, b)
#define AG_BINARY_BIND_(n, op, a, b)                                                               \
    __extension__({                                                                                \
        __auto_type ag_a##n = (a);                                                                 \
        __auto_type ag_b##n = (b);                                                                 \
        ag_ctx *ag_ctx##n = ag_context_of(AG_TENSOR_OR_(ag_a##n, ag_b##n));                        \
        (op)(AG_TENSOR_(ag_ctx##n, ag_a##n), AG_TENSOR_(ag_ctx##n, ag_b##n));                      \
    })

#define AG_TERNARY_(op, a, b, c) AG_TERNARY_AT_(__COUNTER__, op, a, b, c)
#define AG_TERNARY_AT_(n, op, a, b, c) AG_TERNARY_BIND_(n, op, a, b, c)
#define AG_TERNARY_BIND_(n, op, a, b, c)                                                           \
    __extension__({                                                                                \
        __auto_type ag_a##n = (a);                                                                 \
        __auto_type ag_b##n = (b);                                                                 \
        __auto_type ag_c##n = (c);                                                                 \
        ag_ctx *ag_ctx##n =                                                                        \
            ag_context_of(AG_TENSOR_OR_(ag_a##n, AG_TENSOR_OR_(ag_b##n, ag_c##n)));                \
        (op)(AG_TENSOR_(ag_ctx##n, ag_a##n), AG_TENSOR_(ag_ctx##n, ag_b##n),                       \
             AG_TENSOR_(ag_ctx##n, ag_c##n));                                                      \
    })

#endif
#endif
