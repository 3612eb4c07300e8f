/* The C++ types of the scalars and of tensors, with their operators and the library's ops.
 * Included by ambigrad.hpp, which undefines the macros. */
#ifndef AMBIGRAD_CXX_NUMBER_HPP
#define AMBIGRAD_CXX_NUMBER_HPP

#include "../scalar.h"

#include <initializer_list>
#include <type_traits>
#include <utility>

namespace ag {

template <bool holds> using if_ = typename std::enable_if<holds>::type;
/* What converts to double by itself: an arithmetic type, an enum, a proxy for a number. */
template <class N> using is_number = std::is_convertible<N, double>;
template <class N> using if_number = if_<is_number<N>::value>;
template <class N> using if_arithmetic = if_<std::is_arithmetic<N>::value>;
template <class N>
using if_operand = if_<is_number<N>::value || std::is_same<N, ag_tensor *>::value>;

/* Whatever converts to the scalar T. */
template <class T> struct converted {
    template <class X, class = if_<std::is_convertible<const X &, T>::value>>
    converted(const X &x) : scalar(convert(x)) {}
    static T convert(T x) { return x; }
    T scalar;
};

/* The operators further down are templates, which convert no operand. These are chosen last, for
 * operands that only convert to a scalar, such as its C type or Eigen's product of two vectors. */
#define AG_CONVERTING_(result, symbol)                                                             \
    friend result operator symbol(operand a, operand b) { return a.scalar symbol b.scalar; }

/** A comparison of traced scalars. It is a branch only once it is converted to bool, which where()
 * and `!` do not. */
struct traced_mask {
    traced_mask(ag_traced x) : raw(x) {}
    traced_mask(bool holds) : raw(ag_traced_lift(holds)) {}
    operator bool() const { return ag_traced_branch(raw); }
    operator ag_traced() const { return raw; }
    traced_mask operator!() const { return ag_traced_logical_not(raw); }
    ag_traced raw;
};

/* Every scalar starts with its value, but a trace knows only those of its constants. */
template <class Raw> double value_in(const Raw &x) {
    double first;
    __builtin_memcpy(&first, &x, sizeof first);
    return first;
}
inline double value_in(const ag_traced &x) { return ag_traced_item(x); }

/** A scalar of the C type `Raw`, with its fields. A number converts to a constant. */
template <class Raw> struct number : Raw {
    number() : Raw() {}
    number(Raw x) : Raw(x) {}
    template <class N, class = if_number<N>> number(N x) : Raw() {
        double first = static_cast<double>(x); // every scalar starts with its value
        __builtin_memcpy(static_cast<Raw *>(this), &first, sizeof first);
    }
    /** The value, without its derivatives. */
    template <class N, class = if_arithmetic<N>> explicit operator N() const {
        return static_cast<N>(value_in(static_cast<const Raw &>(*this)));
    }
    using mask =
        typename std::conditional<std::is_same<Raw, ag_traced>::value, traced_mask, bool>::type;

  private:
    using operand = converted<number>;
    /* clang-format off */
    AG_CONVERTING_(number, +) AG_CONVERTING_(number, -) AG_CONVERTING_(number, *)
    AG_CONVERTING_(number, /) AG_CONVERTING_(bool, ==) AG_CONVERTING_(bool, !=)
    AG_CONVERTING_(bool, <) AG_CONVERTING_(bool, <=) AG_CONVERTING_(bool, >) AG_CONVERTING_(bool, >=)
    /* clang-format on */
};

/** A tensor, which its context owns, or a number that has not met one yet and converts to NULL.
 * The operators work element by element, and a comparison gives a tensor of bools. */
template <> struct number<ag_mapped> : ag_mapped {
    number() : number(0) {}
    number(ag_mapped x) : ag_mapped(x) {}
    number(ag_tensor *x) : ag_mapped(ag_mapped_lift(x)) {}
    template <class N, class = if_number<N>>
    number(N x) : ag_mapped(ag_mapped_number_(static_cast<double>(x))) {
        if (std::is_integral<N>::value || std::is_enum<N>::value) kind = AG_INTEGER_NUMBER_;
    }
    operator ag_tensor *() const { return tensor; }
    template <class N, class = if_arithmetic<N>> explicit operator N() const = delete;
    using mask = number;
};

using dual = number<ag_dual>;
using jet = number<ag_jet>;
using taped = number<ag_taped>;
using dual_dual = number<ag_dual_dual>;
using dual_taped = number<ag_dual_taped>;
using taped_dual = number<ag_taped_dual>;
using taped_taped = number<ag_taped_taped>;
using traced = number<ag_traced>;
using tensor = number<ag_mapped>;

/* The scalar type to which all of `X` convert, if there is just one. */
#define AG_CANDIDATE_(type, name) number<type> name(std::initializer_list<converted<number<type>>>);
AG_SCALARS_(AG_CANDIDATE_, pick_scalar)
template <class... X> using scalar_of = decltype(pick_scalar({std::declval<const X &>()...}));

/* Whether the operands need no conversion: each is a C number or one of our types. */
template <class... X> struct are_plain : std::true_type {};
template <class X, class... Rest>
struct are_plain<X, Rest...>
    : std::integral_constant<bool, is_number<X>::value && are_plain<Rest...>::value> {};
template <class R, class... Rest> struct are_plain<number<R>, Rest...> : are_plain<Rest...> {};

/* Each op of each C type, as an overload. */
namespace raw {
#define AG_UNARY_ON_(type, name)                                                                   \
    AG_INLINE_ type name(type x) { return type##_##name(x); }
#define AG_BINARY_ON_(type, name)                                                                  \
    AG_INLINE_ decltype(type##_##name(type(), type())) name(type a, type b) {                      \
        return type##_##name(a, b);                                                                \
    }
#define AG_TERNARY_ON_(type, name)                                                                 \
    AG_INLINE_ type name(type a, type b, type c) { return type##_##name(a, b, c); }
#define AG_WHERE_ON_(type, name)                                                                   \
    AG_INLINE_ type name(number<type>::mask mask, type a, type b) {                                \
        return type##_##name(mask, a, b);                                                          \
    }
#define AG_ON_ALL_(X, name) AG_SCALARS_(X, name) X(ag_mapped, name)
#define AG_RAW_UNARY_(name, ...) AG_ON_ALL_(AG_UNARY_ON_, name)
#define AG_RAW_BINARY_(name, ...) AG_ON_ALL_(AG_BINARY_ON_, name)
/* clang-format off */
AG_UNARY_OPS(AG_RAW_UNARY_) AG_BINARY_OPS(AG_RAW_BINARY_) AG_PARAMETRIC_OPS(AG_RAW_BINARY_)
AG_RAW_BINARY_(eq, ) AG_RAW_BINARY_(ne, ) AG_RAW_BINARY_(lt, ) AG_RAW_BINARY_(le, )
AG_RAW_BINARY_(gammainc, ) AG_RAW_BINARY_(gammaincc, )
AG_ON_ALL_(AG_TERNARY_ON_, betainc) AG_ON_ALL_(AG_WHERE_ON_, where)
inline double where(bool mask, double a, double b) { return mask ? a : b; }
} // namespace raw

/* A template on double yields to the function of <cmath> with its name, if there is one. */
#define AG_ALWAYS_ inline __attribute__((always_inline))
#define AG_ON_DOUBLE_ template <class D, class = if_<std::is_same<D, double>::value>> AG_ALWAYS_ D
/* An overload for operands that only convert to scalars. */
#define AG_ON_CONVERTED_(function)                                                                 \
    template <class... X, class T = scalar_of<X...>, class = if_<!are_plain<X...>::value>>         \
    auto function(const X &...x) -> decltype(function(converted<T>(x).scalar...)) {                       \
        return function(converted<T>(x).scalar...);                                                \
    }
#define AG_MIXED_(function, result, ...)                                                           \
    template <class R> AG_ALWAYS_ result function(number<R> a, number<R> b) { return __VA_ARGS__; }\
    template <class R, class N, class = if_operand<N>>                                             \
    AG_ALWAYS_ result function(number<R> a, N b) { return function(a, number<R>(b)); }             \
    template <class R, class N, class = if_operand<N>>                                             \
    AG_ALWAYS_ result function(N a, number<R> b) { return function(number<R>(a), b); }
#define AG_UNARY_AS_(function, name)                                                               \
    template <class R> AG_ALWAYS_ number<R> function(number<R> x) { return raw::name(x); }
#define AG_FUNCTION_OF_ONE_(name, ...)                                                             \
    AG_UNARY_AS_(name, name) AG_ON_DOUBLE_ name(D x) { return ag_double_##name(x); }                \
    AG_ON_CONVERTED_(name)
#define AG_FUNCTION_OF_TWO_(name, ...)                                                             \
    AG_MIXED_(name, number<R>, raw::name(a, b))                                                    \
    AG_ON_DOUBLE_ name(D a, D b) { return ag_double_##name(a, b); } AG_ON_CONVERTED_(name)
#define AG_COMPARISON_(symbol, ...) AG_MIXED_(operator symbol, typename number<R>::mask, __VA_ARGS__)
#define AG_ARITHMETIC_(symbol, name)                                                               \
    AG_MIXED_(operator symbol, number<R>, raw::name(a, b))                                         \
    template <class R, class B>                                                                    \
    AG_ALWAYS_ number<R> &operator symbol##=(number<R> &a, B b) { return a = a symbol b; }

AG_HOLOMORPHIC_UNARY_OPS(AG_FUNCTION_OF_ONE_) AG_REAL_UNARY_OPS(AG_FUNCTION_OF_ONE_)
AG_FUNCTION_OF_ONE_(sign, ) AG_FUNCTION_OF_ONE_(floor, ) AG_FUNCTION_OF_ONE_(ceil, )
AG_FUNCTION_OF_ONE_(trunc, ) AG_FUNCTION_OF_TWO_(gammainc, ) AG_FUNCTION_OF_TWO_(gammaincc, )
AG_HOLOMORPHIC_BINARY_OPS(AG_FUNCTION_OF_TWO_) AG_REAL_BINARY_OPS_AS_IN_CXX_(AG_FUNCTION_OF_TWO_)
AG_PARAMETRIC_OPS(AG_FUNCTION_OF_TWO_)
/* ag_remainder, under NumPy's other name for it: std::remainder is another function. */
AG_MIXED_(mod, number<R>, raw::remainder(a, b))
AG_ON_DOUBLE_ mod(D a, D b) { return ag_double_remainder(a, b); } AG_ON_CONVERTED_(mod)
AG_UNARY_AS_(operator-, neg)
AG_ARITHMETIC_(+, add) AG_ARITHMETIC_(-, sub) AG_ARITHMETIC_(*, mul) AG_ARITHMETIC_(/, div)
AG_COMPARISON_(==, raw::eq(a, b)) AG_COMPARISON_(!=, raw::ne(a, b))
AG_COMPARISON_(<, raw::lt(a, b)) AG_COMPARISON_(<=, raw::le(a, b))
AG_COMPARISON_(>, raw::lt(b, a)) AG_COMPARISON_(>=, raw::le(b, a))
template <class R> number<R> operator+(number<R> x) { return x; }

template <class R> number<R> &operator++(number<R> &x) { return x += 1; }
template <class R> number<R> &operator--(number<R> &x) { return x -= 1; }
template <class R> number<R> operator++(number<R> &x, int) { number<R> old = x; return ++x, old; }
template <class R> number<R> operator--(number<R> &x, int) { number<R> old = x; return --x, old; }
/* clang-format on */

/** As ag_betainc(), on any mix of numbers and one of our types. */
template <class A, class B, class X, class T = decltype(A() + B() + X()),
          class = if_<!is_number<T>::value>>
T betainc(A a, B b, X x) {
    return raw::betainc(T(a), T(b), T(x));
}
inline double betainc(double a, double b, double x) { return ag_double_betainc(a, b, x); }

/** As ag_where(), for code that is also a kernel. */
template <class A, class B> auto where(bool mask, A a, B b) -> decltype(a + b) {
    return raw::where(mask, decltype(a + b)(a), decltype(a + b)(b));
}
template <class A, class B> auto where(traced_mask mask, A a, B b) -> decltype(a + b) {
    return raw::where(mask, decltype(a + b)(a), decltype(a + b)(b));
}
inline tensor where(tensor mask, tensor a, tensor b) { return raw::where(mask, a, b); }

/** Whether a scalar may have a derivative. `==` sees values alone, so code that skips a zero to
 * save work must ask this too. */
inline bool varies(double) { return false; }
inline bool varies(const ag_traced &x) { return ag_traced_varies(x); }
template <class T> auto varies(const T &x) -> decltype(x.slot != 0);
template <class T> auto varies(const T &x) -> decltype(void(x.tangent), true) {
    bool found = varies(x.value);
    for (const auto &tangent : x.tangent) {
        found = found || value_in(tangent) != 0 || varies(tangent);
    }
    return found;
}
template <class T> auto varies(const T &x) -> decltype(x.slot != 0) {
    return x.slot != 0 || varies(x.value);
}

/* `x` with its derivatives, and another value: that of a more accurate formula. */
template <class R> number<R> with_value(number<R> x, double value) {
    __builtin_memcpy(static_cast<R *>(&x), &value, sizeof value);
    return x;
}

} // namespace ag

#endif
