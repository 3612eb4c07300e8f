/* The rest of what the standard library does for a double: <cmath>, std::min and its kin, limits
 * and streams. But for fabs, rint and copysign, these read a value, and so take no tensors. */
#ifndef AMBIGRAD_CXX_CMATH_HPP
#define AMBIGRAD_CXX_CMATH_HPP

#include "number.hpp"

#include <cmath>
#include <istream>
#include <limits>
#include <ostream>
#include <string>

namespace ag {

/* clang-format off */
#define AG_OF_VALUE_(result, name)                                                                 \
    template <class R> result name(number<R> x) { return std::name(static_cast<double>(x)); }
AG_OF_VALUE_(bool, isnan) AG_OF_VALUE_(bool, isinf) AG_OF_VALUE_(bool, isfinite)
AG_OF_VALUE_(bool, isnormal) AG_OF_VALUE_(bool, signbit) AG_OF_VALUE_(int, fpclassify)
AG_OF_VALUE_(long, lround) AG_OF_VALUE_(long long, llround) AG_OF_VALUE_(long, lrint)
AG_OF_VALUE_(long long, llrint) AG_OF_VALUE_(int, ilogb) AG_OF_VALUE_(number<R>, logb)
AG_OF_VALUE_(number<R>, round) AG_OF_VALUE_(number<R>, nearbyint)
AG_OF_VALUE_(std::string, to_string)
#undef AG_OF_VALUE_
AG_UNARY_AS_(fabs, abs) AG_UNARY_AS_(rint, round)
    /* clang-format on */

    /* `rest` is a less a whole multiple of b, which stays the same nearby. */
    template <class R>
    number<R> less_multiple(number<R> a, number<R> b, double rest) {
    double multiple = std::round((double(a) - rest) / double(b));
    return with_value(multiple == 0 ? a : a - multiple * b, rest);
}

/* Unlike ag_copysign, this has a slope at 0, and reads the sign of a NaN. */
template <class R> number<R> with_sign(number<R> a, number<R> b) {
    return signbit(a) == signbit(b) ? a : -a;
}
inline tensor with_sign(tensor a, tensor b) { return raw::copysign(a, b); }

/* clang-format off */
AG_MIXED_(remainder, number<R>, less_multiple(a, b, std::remainder(double(a), double(b))))
AG_MIXED_(fmax, number<R>, isnan(a) ? b : isnan(b) ? a : maximum(a, b))
AG_MIXED_(fmin, number<R>, isnan(a) ? b : isnan(b) ? a : minimum(a, b))
AG_MIXED_(fdim, number<R>, a <= b ? number<R>(0) : a - b)
AG_MIXED_(copysign, number<R>, with_sign(a, b))
AG_MIXED_(nextafter, number<R>, with_value(a, std::nextafter(double(a), double(b))))
AG_ON_CONVERTED_(fabs) AG_ON_CONVERTED_(remainder)
AG_ON_CONVERTED_(fmax) AG_ON_CONVERTED_(fmin)
    /* clang-format on */

    /* In two steps, since the whole power may overflow where the result does not. */
    template <class R>
    number<R> ldexp(number<R> x, int exponent) {
    return with_value(x * std::ldexp(1.0, exponent / 2) * std::ldexp(1.0, exponent - exponent / 2),
                      std::ldexp(double(x), exponent));
}
template <class R> number<R> scalbn(number<R> x, int exponent) { return ldexp(x, exponent); }
template <class R> number<R> frexp(number<R> x, int *exponent) {
    double fraction = std::frexp(double(x), exponent);
    return with_value(ldexp(x, -*exponent), fraction);
}
template <class R> number<R> modf(number<R> x, number<R> *whole) {
    double integer, fraction = std::modf(double(x), &integer);
    *whole = integer;
    return with_value(x, fraction);
}
template <class R> number<R> tgamma(number<R> x) {
    return std::tgamma(double(x)) * exp(with_value(lgamma(x), 0));
}

template <class T> T multiply_add(T x, T y, T z) {
    return with_value(x * y + z, std::fma(double(x), double(y), double(z)));
}
inline traced multiply_add(traced x, traced y, traced z) { return x * y + z; }
template <class A, class B, class C, class T = scalar_of<A, B, C>> T fma(A a, B b, C c) {
    return multiply_add(T(a), T(b), T(c));
}
template <class A, class B, class C, class T = scalar_of<A, B, C>> T hypot(A a, B b, C c) {
    return hypot(hypot(T(a), T(b)), T(c));
}

/* A trace reads no value, so there these are masks and formulas. */
inline traced_mask isnan(traced x) { return ag_traced_isnan(x); }
inline traced_mask isfinite(traced x) { return ag_traced_isfinite(x); }
inline traced_mask isinf(traced x) { return abs(x) == std::numeric_limits<double>::infinity(); }
inline traced_mask signbit(traced x) { return x + 1 / x < 0; }
inline traced with_sign(traced a, traced b) {
    return where(signbit(a), -1, traced(1)) * where(signbit(b), -a, a);
}
inline traced nearbyint(traced x) { return rint(x); }
inline traced round(traced x) {
    traced whole = trunc(x);
    return where(abs(x - whole) >= 0.5, whole + sign(x), whole);
}
inline traced ldexp(traced x, int exponent) {
    return x * std::ldexp(1.0, exponent / 2) * std::ldexp(1.0, exponent - exponent / 2);
}
inline traced fmax(traced a, traced b) {
    return where(isnan(a), b, where(isnan(b), a, maximum(a, b)));
}
inline traced fmin(traced a, traced b) {
    return where(isnan(a), b, where(isnan(b), a, minimum(a, b)));
}

/* The standard's own templates want operands of one type, so std::max(x, 0.0) needs these. Their
 * `int...` keeps them out of a call that names the type, as std::max<T>(x, 0.0) does. */
template <class A, class B, class C = B>
using if_mixed = if_<!std::is_same<A, B>::value || !std::is_same<B, C>::value>;

template <int..., class A, class B, class T = scalar_of<A, B>, class = if_mixed<A, B>>
T max(const A &a, const B &b) {
    T x = a, y = b;
    return x < y ? y : x;
}
template <int..., class A, class B, class T = scalar_of<A, B>, class = if_mixed<A, B>>
T min(const A &a, const B &b) {
    T x = a, y = b;
    return y < x ? y : x;
}
template <int..., class A, class B, class C, class T = scalar_of<A, B, C>,
          class = if_mixed<A, B, C>>
T clamp(const A &a, const B &b, const C &c) {
    T x = a, low = b, high = c;
    return x < low ? low : high < x ? high : x;
}

template <class R> std::ostream &operator<<(std::ostream &stream, number<R> x) {
    return stream << static_cast<double>(x);
}
template <class R> std::istream &operator>>(std::istream &stream, number<R> &x) {
    double value = static_cast<double>(x);
    stream >> value;
    x = value;
    return stream;
}

} // namespace ag

/* For code that writes std::sin. */
namespace std {
/* clang-format off */
using ag::abs; using ag::acos; using ag::acosh; using ag::asin; using ag::asinh; using ag::atan;
using ag::atan2; using ag::atanh; using ag::cbrt; using ag::ceil; using ag::clamp;
using ag::copysign; using ag::cos; using ag::cosh; using ag::erf; using ag::erfc; using ag::exp;
using ag::exp2; using ag::expm1; using ag::fabs; using ag::fdim; using ag::floor; using ag::fma;
using ag::fmax; using ag::fmin; using ag::fmod; using ag::fpclassify; using ag::frexp;
using ag::hypot; using ag::ilogb; using ag::isfinite; using ag::isinf; using ag::isnan;
using ag::isnormal; using ag::ldexp; using ag::lgamma; using ag::llrint; using ag::llround;
using ag::log; using ag::log10; using ag::log1p; using ag::log2; using ag::logb; using ag::lrint;
using ag::lround; using ag::max; using ag::min; using ag::modf; using ag::nearbyint;
using ag::nextafter; using ag::pow; using ag::remainder; using ag::rint; using ag::round;
using ag::scalbn; using ag::signbit; using ag::sin; using ag::sinh; using ag::sqrt; using ag::tan;
using ag::tanh; using ag::tgamma; using ag::to_string; using ag::trunc;
/* clang-format on */
template <class R> struct numeric_limits<ag::number<R>> : numeric_limits<double> {};
} // namespace std

#endif
