/* Traced functions of C++ code that was written for double. */
#include <ambigrad/ambigrad.hpp>

#include <criterion/criterion.h>

#include <algorithm>
#include <cstring>
#include <vector>

namespace {

struct branching {
    template <class T> void operator()(const T *x, T *y) const {
        std::vector<T> sorted(x, x + 3);
        std::sort(sorted.begin(), sorted.end());
        y[0] = sorted[0] < 0 || !(sorted[2] > 2) ? std::exp(sorted[1]) : std::max(x[0], 0.5) * x[1];
        y[1] = ((x[0] > 0) - (x[0] < 0)) * x[2] + x[1] * (x[1] > 0);
        y[2] = ag::where(x[0] < x[1], 1, 2) * x[2] + std::fdim(x[0], x[1]);
    }
};

struct choosing {
    template <class T> void operator()(const T *x, T *y) const {
        y[0] = ag::where(x[0] < x[1], std::sin(x[2]), 2) + ag::where(!(x[2] > 0), x[0], x[1]);
        y[1] = std::fmax(x[0], x[1]) * std::fmin(x[2], NAN) + std::copysign(x[0], x[1]);
        y[2] = std::fma(std::round(x[0]), std::ldexp(x[1], 3), std::nearbyint(x[2]) * x[0]) +
               ag::where(std::isinf(x[0]), 0, std::fmod(x[2], 0.7));
    }
};

const double points[][3] = {{1.5, -2, 0.3}, {2.5, 3, 0.25}, {-0.5, -0.25, -3}, {0.7, 0.1, 1.2}};

ag_fn *slopes(ag_fn *f) { return ag_jacobian(f, AG_WRT(0), AG_REVERSE); }

Test(traced_cxx, branches_are_followed_in_a_plan) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    branching model;
    ag_fn *traced = ag_compile(slopes(ag::traced_function(ctx, model, 3, AG_SHAPE(3))));
    ag_fn *taped = slopes(ag::function(ctx, model, 3, AG_SHAPE(3)));
    for (const auto &point : points) {
        ag_tensor *x = ag_from(ctx, AG_F64, AG_SHAPE(3), point);
        cr_expect(ag_allclose(ag_eval(traced, AG_LIST(x)), ag_eval(taped, AG_LIST(x)), 1e-14, 0));
    }
    ag_ctx_free(ctx);
}

Test(traced_cxx, choices_are_no_branches_under_vmap) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    choosing model;
    ag_tensor *x = ag_from(ctx, AG_F64, AG_SHAPE(4, 3), points);
    ag_fn *traced = ag::traced_function(ctx, model, 3, AG_SHAPE(3));
    ag_fn *taped = ag::function(ctx, model, 3, AG_SHAPE(3));
    for (int order = 0; order < 2; order++, traced = slopes(traced), taped = slopes(taped))
        cr_expect(ag_allclose(ag_eval(ag_vmap(traced, AG_INTS(0)), AG_LIST(x)),
                              ag_eval(ag_vmap(taped, AG_INTS(0)), AG_LIST(x)), 1e-14, 0),
                  "%s", ag_message(ctx));
    ag_ctx_free(ctx);
}

Test(traced_cxx, a_lambda_sees_its_captures_and_may_not_convert) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    double scale = 2;
    auto scaled = [&](const ag::traced *x, ag::traced *y) { *y = scale * x[0]; };
    auto converts = [](const ag::traced *x, ag::traced *y) { *y = int(x[0]); };
    ag_fn *f = ag::traced_function(ctx, scaled, 1, AG_SCALAR);
    scale = 3;
    cr_expect_eq(ag_item(ag_eval(f, AG_LIST(ag_number(ctx, 5)))), 15);
    ag_eval(ag::traced_function(ctx, converts, 1, AG_SCALAR), AG_LIST(ag_number(ctx, 5)));
    cr_expect(std::strstr(ag_message(ctx), "a conversion to a C number"));
    ag_ctx_free(ctx);
}

} // namespace
