/* std::complex of a scalar. The standard library's generic functions take shortcuts on an axis:
 * pow(z, y) is the real pow if the imaginary part is 0, and so loses the slope of that part. These
 * overloads take each value from std::complex<double>, and each derivative from a formula that is
 * smooth wherever the function is. They also let complex scalars meet C numbers. */
#ifndef AMBIGRAD_CXX_COMPLEX_HPP
#define AMBIGRAD_CXX_COMPLEX_HPP

#include "cmath.hpp"

#include <complex>

namespace ag {

template <class R> using complex_of = std::complex<number<R>>;

template <class R> std::complex<double> value_of(const complex_of<R> &z) {
    return {double(z.real()), double(z.imag())};
}
template <class R> bool varies(const complex_of<R> &z) {
    return varies(z.real()) || varies(z.imag());
}
template <class R> complex_of<R> with_value(const complex_of<R> &z, std::complex<double> value) {
    return {with_value(z.real(), value.real()), with_value(z.imag(), value.imag())};
}

/* A function of `x` at its branch point, where it has no derivative. */
template <class R> complex_of<R> at_branch_point(const complex_of<R> &x, std::complex<double> y) {
    number<R> undefined = (x.real() + x.imag()) * std::numeric_limits<double>::quiet_NaN();
    return with_value(varies(x) ? complex_of<R>(undefined, undefined) : complex_of<R>(), y);
}

template <class R> number<R> abs(const complex_of<R> &z) { return hypot(z.real(), z.imag()); }

template <class R> complex_of<R> sqrt(const complex_of<R> &z) {
    std::complex<double> value = std::sqrt(value_of(z));
    if (value == 0.0) return at_branch_point(z, value);
    bool left = z.real() < 0;
    number<R> larger = sqrt(abs(z) / 2 + (left ? -z.real() : z.real()) / 2);
    if (left && signbit(z.imag())) larger = -larger;
    number<R> smaller = z.imag() / (2 * larger);
    return with_value(left ? complex_of<R>(smaller, larger) : complex_of<R>(larger, smaller),
                      value);
}

template <class R> complex_of<R> log(const complex_of<R> &z) {
    std::complex<double> value = std::log(value_of(z));
    if (value_of(z) == 0.0) return at_branch_point(z, value);
    return with_value(complex_of<R>(log(abs(z)), atan2(z.imag(), z.real())), value);
}

template <class R> complex_of<R> pow(const complex_of<R> &z, const complex_of<R> &w) {
    std::complex<double> exponent = value_of(w), value = std::pow(value_of(z), exponent);
    if (value_of(z) != 0.0) return with_value(std::exp(w * log(z)), value);
    if (exponent != std::abs(std::round(exponent.real()))) return at_branch_point(z, value);
    /* A whole power is smooth at 0. Further factors would change only derivatives past the 16th. */
    complex_of<R> product(1);
    for (int k = 0; k < exponent.real() && k <= 16; k++) product *= z;
    return product;
}
template <class R> complex_of<R> pow(const complex_of<R> &z, int n) {
    return with_value(pow(z, complex_of<R>(n)), std::pow(value_of(z), n));
}
template <class R> complex_of<R> pow(const complex_of<R> &z, const number<R> &y) {
    return pow(z, complex_of<R>(y));
}
template <class R> complex_of<R> pow(const number<R> &x, const complex_of<R> &w) {
    return pow(complex_of<R>(x), w);
}

/* The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987). */
template <class R> complex_of<R> sqrt_of_one_plus(const complex_of<R> &z) {
    return sqrt(complex_of<R>(1 + z.real(), z.imag()));
}

template <class R> complex_of<R> asin(const complex_of<R> &z) {
    complex_of<R> a = sqrt_of_one_plus(-z), b = sqrt_of_one_plus(z);
    complex_of<R> y(atan2(z.real(), (a * b).real()), asinh((std::conj(a) * b).imag()));
    return with_value(y, std::asin(value_of(z)));
}
template <class R> complex_of<R> acos(const complex_of<R> &z) {
    return with_value(-asin(z), std::acos(value_of(z)));
}
template <class R> complex_of<R> asinh(const complex_of<R> &z) {
    complex_of<R> y = asin(complex_of<R>(z.imag(), -z.real()));
    return {-y.imag(), y.real()};
}
template <class R> complex_of<R> acosh(const complex_of<R> &z) {
    complex_of<R> y = acos(z), turned(-y.imag(), y.real());
    return with_value(signbit(z.imag()) ? -turned : turned, std::acosh(value_of(z)));
}

template <class R, class N, class = if_number<N>> complex_of<R> polar(N size, number<R> angle) {
    return std::polar(number<R>(size), angle);
}
template <class R, class N, class = if_number<N>> complex_of<R> polar(number<R> size, N angle) {
    return std::polar(size, number<R>(angle));
}

/* An operator of a complex scalar and a C number, or of a std::complex<double> and any scalar. */
/* clang-format off */
#define AG_COMPLEX_MIXED_(result, function)                                                        \
    template <class R, class N, class = if_number<N>>                                              \
    result function(const complex_of<R> &a, const N &b) { return function(a, number<R>(b)); }      \
    template <class R, class N, class = if_number<N>>                                              \
    result function(const N &a, const complex_of<R> &b) { return function(number<R>(a), b); }      \
    AG_WITH_COMPLEX_DOUBLE_(result, function, complex_of<R>)                                       \
    AG_WITH_COMPLEX_DOUBLE_(result, function, number<R>)
#define AG_WITH_COMPLEX_DOUBLE_(result, function, type)                                            \
    template <class R> result function(const type &a, const std::complex<double> &b) {             \
        return function(a, complex_of<R>(b.real(), b.imag()));                                     \
    }                                                                                              \
    template <class R> result function(const std::complex<double> &a, const type &b) {             \
        return function(complex_of<R>(a.real(), a.imag()), b);                                     \
    }
AG_COMPLEX_MIXED_(complex_of<R>, operator+) AG_COMPLEX_MIXED_(complex_of<R>, operator-)
AG_COMPLEX_MIXED_(complex_of<R>, operator*) AG_COMPLEX_MIXED_(complex_of<R>, operator/)
AG_COMPLEX_MIXED_(bool, operator==) AG_COMPLEX_MIXED_(bool, operator!=)
AG_COMPLEX_MIXED_(complex_of<R>, pow)
#undef AG_COMPLEX_MIXED_
#undef AG_WITH_COMPLEX_DOUBLE_
/* clang-format on */

} // namespace ag

namespace std {
/* clang-format off */
using ag::abs; using ag::acos; using ag::acosh; using ag::asin; using ag::asinh; using ag::log;
using ag::polar; using ag::pow; using ag::sqrt;
/* clang-format on */
} // namespace std

#endif
