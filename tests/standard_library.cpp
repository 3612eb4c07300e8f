/* The scalars in code for double that uses <cmath>, <algorithm> and <complex>. */
#include "support/renamed.hpp"

#include <algorithm>
#include <functional>
#include <sstream>

namespace {

struct wrapping {
    template <class real> static std::vector<real> run(real t) {
        std::vector<real> y;
        for (double x : {-8.0, 0.3, 8.0, 1e3})
            for (double period : {-2.7, 2 * M_PI}) {
                y.push_back(std::fmod(x + t, period));
                y.push_back(fmod(x, period + t));
                y.push_back(std::remainder(x + 3 * t, period - t));
            }
        y.push_back(std::fmod(2 + t, INFINITY));
        return y;
    }
};

struct other_functions {
    template <class real> static std::vector<real> run(real t) {
        real x = 2.75 + t, whole, count = x;
        int exponent;
        real fraction = std::modf(x, &whole), mantissa = std::frexp(x, &exponent);
        count++, --count, ++count;
        return {fraction * whole,
                std::ldexp(mantissa, 2 * exponent),
                std::fma(x, 2.0, x * x),
                std::fdim(x, 1.0) + std::fdim(1.0, x),
                std::tgamma(x) + std::tgamma(-x),
                std::nextafter(x, 0.0) * std::lround(x) + std::signbit(-x) + count};
    }
};

enum { THREE = 3 };

struct conversions {
    template <class real> static std::vector<real> run(real t) {
        using std::min;
        real x = 2 + t;
        std::reference_wrapper<real> same = x;
        std::vector<bool> flags(1, true);
        return {std::max(x, 0.0) + std::max(5.0, x) * min(x, 3.0) + std::max<real>(x, 1),
                std::min(x, std::numeric_limits<real>::max()),
                x * THREE + flags[0] * x + x / std::integral_constant<int, 4>(),
                same * x + 2 * same + (same < x + 1),
                std::sin(same) + std::pow(same, 2) + std::atan2(x, same)};
    }
};

/* Each point lies on an axis, and moves off it. None is on a branch cut of its functions. */
struct complex_on_an_axis {
    template <class real> static std::vector<real> run(real t) {
        using complex = std::complex<real>;
        const std::complex<double> c(0.5, -2);
        std::vector<complex> z;
        for (complex x : {complex(0.6 + t, t), complex(t, 0.6 - t), complex(t, -0.6 + 2 * t)}) {
            z.insert(z.end(),
                     {std::sqrt(x), std::log(x), std::log10(x), std::exp(x), std::sin(x),
                      std::tanh(x), std::asin(x), std::acos(x), std::atan(x), std::asinh(x),
                      std::atanh(x), std::acosh(x + 2.0), std::abs(x), std::arg(x)});
            z.insert(z.end(), {std::pow(x, 2.5), std::pow(x, -2), std::pow(x, 1 + t), pow(x, x),
                               std::pow(2.0, x), std::pow(2 + t, x), std::pow(x, c)});
            z.insert(z.end(),
                     {2.0 * x - 1.0 / x + c * x + t * c, std::polar(2.0, t), std::sqrt(x * x + 1.0),
                      std::acosh(x + complex(0, 1)), std::acosh(x - complex(0, 1))});
        }
        complex origin(t, 2 * t), negative(-2 + t, t);
        z.insert(z.end(), {std::asinh(origin), std::asin(origin), std::pow(origin, 2.0),
                           std::pow(origin, 1.0), std::pow(negative, 3.0), std::asinh(negative),
                           std::sqrt(complex(-4 + t, -0.0)), std::sqrt(complex(0)) + origin});
        std::vector<real> parts;
        for (const complex &y : z) parts.insert(parts.end(), {y.real(), y.imag()});
        return parts;
    }
};

} // namespace

Test(standard_library, fmod_and_remainder) { expect_renaming_is_enough<wrapping>(); }
Test(standard_library, other_functions) { expect_renaming_is_enough<other_functions>(); }
Test(standard_library, conversions) { expect_renaming_is_enough<conversions>(); }
Test(standard_library, complex_on_an_axis) { expect_renaming_is_enough<complex_on_an_axis>(); }

Test(standard_library, second_derivatives_on_an_axis) {
    ag::dual_dual t = ag_dual_dual_make(ag_dual_make(0, 1), ag_dual_make(1, 0));
    /* The real part of (4 + i t)^1.5 is 8 - 3 t^2 / 16. */
    ag::dual_dual y = std::pow(std::complex<ag::dual_dual>(4, t), 1.5).real();
    cr_expect_float_eq(y.tangent[0].tangent[0], -0.375, 1e-14);
    cr_expect(ag::varies(t * t) && !ag::varies(ag::dual_dual(2)));
}

Test(standard_library, a_branch_point_has_no_slope) {
    std::complex<ag::dual> root = std::sqrt(std::complex<ag::dual>(ag::dual(ag_dual_make(0, 1))));
    cr_expect(root == 0.0 && std::isnan(root.real().tangent[0]));
}

Test(standard_library, c_types_and_streams) {
    ag::dual x = 0;
    std::istringstream("1.5") >> x;
    cr_expect_eq((x * ag_dual_make(2, 1)).tangent[0], 1.5);
    cr_expect_eq(std::clamp(x, 0.0, 1.0).value, 1);
}

/* std::remainder keeps its meaning, so the library's goes by another name. */
Test(standard_library, special_functions_and_the_two_remainders) {
    ag::dual x = ag_dual_make(5.5, 1), p = ag_dual_make(0.25, 1);
    cr_expect_eq(std::remainder(x, 2.0).value, -0.5);
    cr_expect_eq(mod(x, 2).value, 1.5);
    cr_expect_eq(mod(7, -x).tangent[0], -2);
    cr_expect_float_eq(betainc(2, 1, p).tangent[0], 0.5, 1e-15);
    cr_expect_float_eq(gammaincc(1, x).tangent[0], -std::exp(-5.5), 1e-16);
    cr_expect_float_eq(ndtr(ndtri(p)).tangent[0], 1, 1e-14);
    ag_ctx *context = ag_ctx_new(nullptr);
    ag::tensor t = ag_number(context, 0.25);
    cr_expect_float_eq(ag_item(copysign(betainc(2, 1, t), -1.0) + trunc(t)), -0.0625, 1e-15);
    ag_ctx_free(context);
}
