/** @file
 * C++11: operators and the functions of <cmath> for the scalars of scalar.h and for tensors.
 *
 * Code written for `double` runs on any scalar type here once its `double` is renamed. Each type
 * converts to and from its C type, so the C functions take it as it is.
 */
#ifndef AMBIGRAD_HPP
#define AMBIGRAD_HPP

#include "scalar.h"

#include <cmath>
#include <limits>
#include <ostream>
#include <type_traits>

namespace ag {

template <bool holds> using if_ = typename std::enable_if<holds>::type;
template <class N> using if_number = if_<std::is_arithmetic<N>::value>;
template <class N>
using if_operand = if_<std::is_arithmetic<N>::value || std::is_same<N, ag_tensor *>::value>;

/** A scalar of the C type `Raw`, with its fields. A number converts to a constant. */
template <class Raw> struct number : Raw {
    number() : Raw() {}
    number(Raw x) : Raw(x) {}
    template <class N, class = if_number<N>> number(N x) : Raw() {
        double first = static_cast<double>(x); // every scalar starts with its value
        __builtin_memcpy(static_cast<Raw *>(this), &first, sizeof first);
    }
    /** The value, without its derivatives. */
    template <class N, class = if_number<N>> explicit operator N() const {
        double first;
        __builtin_memcpy(&first, static_cast<const Raw *>(this), sizeof first);
        return static_cast<N>(first);
    }
    using mask = bool;
};

/** A tensor, which its context owns, or a number that has not met one yet and converts to NULL.
 * The operators work element by element, and a comparison gives a tensor of bools. */
template <> struct number<ag_mapped> : ag_mapped {
    number() : number(0) {}
    number(ag_mapped x) : ag_mapped(x) {}
    number(ag_tensor *x) : ag_mapped(ag_mapped_lift(x)) {}
    template <class N, class = if_number<N>>
    number(N x) : ag_mapped(ag_mapped_number_(static_cast<double>(x))) {
        if (std::is_integral<N>::value) kind = AG_INTEGER_NUMBER_;
    }
    operator ag_tensor *() const { return tensor; }
    template <class N, class = if_number<N>> explicit operator N() const = delete;
    using mask = number;
};

using dual = number<ag_dual>;
using jet = number<ag_jet>;
using taped = number<ag_taped>;
using dual_dual = number<ag_dual_dual>;
using dual_taped = number<ag_dual_taped>;
using taped_dual = number<ag_taped_dual>;
using taped_taped = number<ag_taped_taped>;
using tensor = number<ag_mapped>;

/* Each op of each C type, as an overload. */
namespace raw {
#define AG_UNARY_ON_(type, name)                                                                   \
    AG_INLINE_ type name(type x) { return type##_##name(x); }
#define AG_BINARY_ON_(type, name)                                                                  \
    AG_INLINE_ decltype(type##_##name(type(), type())) name(type a, type b) {                      \
        return type##_##name(a, b);                                                                \
    }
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
AG_ON_ALL_(AG_WHERE_ON_, where)
inline double where(bool mask, double a, double b) { return mask ? a : b; }
} // namespace raw

/* A template on double yields to the function of <cmath> with its name, if there is one. */
#define AG_ALWAYS_ inline __attribute__((always_inline))
#define AG_ON_DOUBLE_ template <class D, class = if_<std::is_same<D, double>::value>> AG_ALWAYS_ D
#define AG_MIXED_(function, result, ...)                                                           \
    template <class R> AG_ALWAYS_ result function(number<R> a, number<R> b) { return __VA_ARGS__; }\
    template <class R, class N, class = if_operand<N>>                                             \
    AG_ALWAYS_ result function(number<R> a, N b) { return function(a, number<R>(b)); }             \
    template <class R, class N, class = if_operand<N>>                                             \
    AG_ALWAYS_ result function(N a, number<R> b) { return function(number<R>(a), b); }
#define AG_UNARY_AS_(function, name)                                                               \
    template <class R> AG_ALWAYS_ number<R> function(number<R> x) { return raw::name(x); }
#define AG_FUNCTION_OF_ONE_(name, ...)                                                             \
    AG_UNARY_AS_(name, name) AG_ON_DOUBLE_ name(D x) { return ag_double_##name(x); }
#define AG_FUNCTION_OF_TWO_(name, ...)                                                             \
    AG_MIXED_(name, number<R>, raw::name(a, b))                                                    \
    AG_ON_DOUBLE_ name(D a, D b) { return ag_double_##name(a, b); }
#define AG_COMPARISON_(symbol, ...) AG_MIXED_(operator symbol, typename number<R>::mask, __VA_ARGS__)
#define AG_ARITHMETIC_(symbol, name)                                                               \
    AG_MIXED_(operator symbol, number<R>, raw::name(a, b))                                         \
    template <class R, class B>                                                                    \
    AG_ALWAYS_ number<R> &operator symbol##=(number<R> &a, B b) { return a = a symbol b; }

AG_HOLOMORPHIC_UNARY_OPS(AG_FUNCTION_OF_ONE_) AG_REAL_UNARY_OPS(AG_FUNCTION_OF_ONE_)
AG_FUNCTION_OF_ONE_(sign, ) AG_FUNCTION_OF_ONE_(floor, ) AG_FUNCTION_OF_ONE_(ceil, )
AG_BINARY_OPS(AG_FUNCTION_OF_TWO_) AG_PARAMETRIC_OPS(AG_FUNCTION_OF_TWO_)
AG_UNARY_AS_(operator-, neg) AG_UNARY_AS_(fabs, abs) AG_UNARY_AS_(rint, round)
AG_ARITHMETIC_(+, add) AG_ARITHMETIC_(-, sub) AG_ARITHMETIC_(*, mul) AG_ARITHMETIC_(/, div)
AG_COMPARISON_(==, raw::eq(a, b)) AG_COMPARISON_(!=, raw::ne(a, b))
AG_COMPARISON_(<, raw::lt(a, b)) AG_COMPARISON_(<=, raw::le(a, b))
AG_COMPARISON_(>, raw::lt(b, a)) AG_COMPARISON_(>=, raw::le(b, a))
template <class R> number<R> operator+(number<R> x) { return x; }

/* These differ from the ops of the same kind as <cmath> does, and take no tensors. */
template <class R> bool isnan(number<R> x) { return std::isnan(static_cast<double>(x)); }
template <class R> bool isinf(number<R> x) { return std::isinf(static_cast<double>(x)); }
template <class R> bool isfinite(number<R> x) { return std::isfinite(static_cast<double>(x)); }
template <class R> number<R> round(number<R> x) { return std::round(static_cast<double>(x)); }
template <class R> number<R> trunc(number<R> x) { return std::trunc(static_cast<double>(x)); }
AG_MIXED_(fmax, number<R>, isnan(a) ? b : isnan(b) ? a : maximum(a, b))
AG_MIXED_(fmin, number<R>, isnan(a) ? b : isnan(b) ? a : minimum(a, b))
AG_MIXED_(copysign, number<R>, std::signbit(double(a)) == std::signbit(double(b)) ? a : -a)
/* clang-format on */

template <class R> std::ostream &operator<<(std::ostream &stream, number<R> x) {
    return stream << static_cast<double>(x);
}

/** As ag_where(), for code that is also a kernel. */
template <class A, class B> auto where(bool mask, A a, B b) -> decltype(a + b) {
    return raw::where(mask, decltype(a + b)(a), decltype(a + b)(b));
}
inline tensor where(tensor mask, tensor a, tensor b) { return raw::where(mask, a, b); }

template <class Model, class Raw, class T = number<Raw>>
void run_model_(const Raw *x, Raw *y, void *model) noexcept {
    (*static_cast<Model *>(model))(static_cast<const T *>(x), static_cast<T *>(y));
}

/** ag_scalar_function() of an object, such as a generic lambda, that can be called with
 * `(const T *x, T *y)` for double and each scalar T. It is borrowed, and must not throw. */
template <class Model> ag_fn *function(ag_ctx *ctx, Model &model, int64_t inputs, ag_ints shape) {
    ag_bodies bodies = {nullptr,
                        run_model_<Model, double, double>,
                        run_model_<Model, ag_dual>,
                        run_model_<Model, ag_taped>,
                        run_model_<Model, ag_taped_dual>,
                        run_model_<Model, ag_taped_taped>};
    return ag_scalar_function(ctx, bodies, inputs, shape,
                              const_cast<void *>(static_cast<const void *>(&model)));
}

/** ag_map() of a function of `(const tensor *x, tensor *y)`, such as an instance of a template. */
template <void (*kernel)(const tensor *, tensor *)>
ag_fn *map(ag_ctx *ctx, int operands, int results) {
    ag_map_kernel *run = [](const ag_mapped *x, ag_mapped *y) noexcept {
        kernel(static_cast<const tensor *>(x), static_cast<tensor *>(y));
    };
    return ag_map(ctx, run, operands, results);
}

} // namespace ag

/* For code that writes std::sin. */
namespace std {
/* clang-format off */
using ag::abs; using ag::acos; using ag::acosh; using ag::asin; using ag::asinh; using ag::atan;
using ag::atan2; using ag::atanh; using ag::cbrt; using ag::ceil; using ag::copysign; using ag::cos;
using ag::cosh; using ag::erf; using ag::erfc; using ag::exp; using ag::exp2; using ag::expm1;
using ag::fabs; using ag::floor; using ag::fmax; using ag::fmin; using ag::hypot; using ag::isfinite;
using ag::isinf; using ag::isnan; using ag::lgamma; using ag::log; using ag::log10; using ag::log1p;
using ag::log2; using ag::pow; using ag::rint; using ag::round; using ag::sin; using ag::sinh;
using ag::sqrt; using ag::tan; using ag::tanh; using ag::trunc;
/* clang-format on */
template <class R> struct numeric_limits<ag::number<R>> : numeric_limits<double> {};
} // namespace std

#endif
