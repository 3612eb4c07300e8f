/** @file
 * For C++: overloads by which a number may stand for any operand but one, as the macros allow in C.
 */
#ifndef AMBIGRAD_OVERLOADS_H
#define AMBIGRAD_OVERLOADS_H
#ifdef __cplusplus

#include "elementwise.h"
#include "tensor.h"

#include <type_traits>

template <class T>
using ag_if_number_ = typename std::enable_if<std::is_arithmetic<T>::value>::type;

template <class... Rest> inline ag_ctx *ag_context_among_(ag_tensor *x, Rest...) {
    return ag_context_of(x);
}
template <class Number, class = ag_if_number_<Number>, class... Rest>
inline ag_ctx *ag_context_among_(Number, Rest... rest) {
    return ag_context_among_(rest...);
}

inline ag_tensor *ag_operand_(ag_ctx *, ag_tensor *x) { return x; }
template <class Number, class = ag_if_number_<Number>>
inline ag_tensor *ag_operand_(ag_ctx *ctx, Number x) {
    return std::is_integral<Number>::value ? ag_integer(ctx, static_cast<int64_t>(x))
                                           : ag_number(ctx, static_cast<double>(x));
}

#define AG_OVERLOAD_(name, ...)                                                                    \
    template <class A, class B> inline ag_tensor *ag_##name(A a, B b) {                            \
        ag_ctx *ctx = ag_context_among_(a, b);                                                     \
        return ag_##name(ag_operand_(ctx, a), ag_operand_(ctx, b));                                \
    }
#define AG_OVERLOAD_3_(name)                                                                       \
    template <class A, class B, class C> inline ag_tensor *ag_##name(A a, B b, C c) {              \
        ag_ctx *ctx = ag_context_among_(a, b, c);                                                  \
        return ag_##name(ag_operand_(ctx, a), ag_operand_(ctx, b), ag_operand_(ctx, c));           \
    }

/* clang-format off */
AG_BINARY_OPS(AG_OVERLOAD_)
AG_COMPARISON_OPS(AG_OVERLOAD_)
AG_OVERLOAD_(logical_and, )
AG_OVERLOAD_(logical_or, )
AG_OVERLOAD_(complex, )
AG_OVERLOAD_(gammainc, )
AG_OVERLOAD_(gammaincc, )
AG_OVERLOAD_3_(betainc)
AG_OVERLOAD_3_(where)
AG_OVERLOAD_3_(clamp)
/* clang-format on */
#undef AG_OVERLOAD_
#undef AG_OVERLOAD_3_

#endif
#endif
