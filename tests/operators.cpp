/* The C++ header, on code that was written for double. */
#include <ambigrad/ambigrad.hpp>

#include <criterion/criterion.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <vector>

namespace {

template <class real> real energy(const std::vector<real> &x) {
    real total = 0, lowest = std::numeric_limits<real>::infinity();
    for (size_t i = 1; i < x.size(); i++) {
        real gap = x[i] - x[i - 1];
        if (gap < 0 || 2.5 <= gap) gap *= -0.5;
        total += 3 * std::pow(gap, 2) / (1.0f + exp(-x[i])) - std::sqrt(fabs(x[i]) + 1);
        lowest = std::min(lowest, x[i] * round(x[0]));
    }
    total /= x.size();
    total -= std::fmax(lowest, NAN) * ag::sigmoid(x[0]) + copysign(x[1], -1.0);
    return ag::where(total > 100, 0, total) + std::accumulate(x.begin(), x.end(), real(0));
}

const std::vector<double> point = {2.5, -1.25, 0.75, 4};

double difference(size_t i) {
    std::vector<double> up = point, down = point;
    const double step = 1e-6;
    up[i] += 2 * step, down[i] += step; // round(x[0]) jumps just to the left
    return (energy(up) - energy(down)) / step;
}

struct model {
    template <class T> void operator()(const T *x, T *y) const {
        *y = energy(std::vector<T>(x, x + 4));
    }
};

template <class T> void kernel(const T *x, T *y) {
    T sum = 1;
    sum += x[0] * x[1];
    *y = ag::where(x[0] > 0, sum, 2 * tanh(x[1]));
}

ag_tensor *vector_of(ag_ctx *ctx, const std::vector<double> &x) {
    return ag_from(ctx, AG_F64, AG_SHAPE(static_cast<int64_t>(x.size())), x.data());
}

} // namespace

static_assert(!std::is_constructible<bool, ag::tensor>::value, "no branch on a tensor");
static_assert(!std::is_convertible<ag::dual, double>::value, "no derivative is dropped unseen");
static_assert(!std::is_convertible<ag::dual, ag::dual_dual>::value, "levels stay apart");

Test(operators, scalars_replace_double) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    std::vector<ag::jet> jets;
    std::vector<ag::taped> watched;
    ag_taped_begin(tape);
    for (int i = 0; i < 4; i++) {
        jets.emplace_back(ag_jet_seed(point[i], i));
        watched.emplace_back(ag_taped_watch(tape, point[i]));
    }
    ag::jet forward = energy(jets);
    ag_taped_backward(tape, energy(watched));
    cr_expect_float_eq(static_cast<double>(forward), energy(point), 1e-14);
    for (int i = 0; i < 4; i++) {
        cr_expect_float_eq(forward.tangent[i], difference(i), 1e-4);
        cr_expect_float_eq(ag_taped_gradient(tape, watched[i]), forward.tangent[i], 1e-14);
    }
    std::ostringstream text;
    text << jets[0];
    cr_expect(text.str() == "2.5");
    ag_ctx_free(ctx);
}

Test(operators, a_model_becomes_a_function) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    const model energy_model{};
    ag_fn *f = ag::function(ctx, energy_model, 4, AG_SCALAR);
    ag_tensor *hessian = ag_eval(ag_hessian(f, AG_WRT(0)), AG_LIST(vector_of(ctx, point)));
    std::vector<ag::dual_dual> x(point.begin(), point.end());
    x[1].value.tangent[0] = x[2].tangent[0].value = 1;
    double expected = energy(x).tangent[0].tangent[0];
    cr_expect_neq(expected, 0);
    cr_expect_float_eq(ag_item(ag_at(ag_at(hessian, 1), 2)), expected, 1e-13);
    ag_ctx_free(ctx);
}

Test(operators, tensors_take_them_too) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    ag_tensor *plain = vector_of(ctx, {3, 0});
    ag::tensor a = vector_of(ctx, {2, -1}), index = ag_arange(ctx, AG_I64, 0, 2, 1);
    cr_expect(ag_allclose(1 - a * plain / 2 + (a < plain), vector_of(ctx, {-1, 2}), 0, 0));
    cr_expect_eq(ag_dtype_of(index + 1), AG_I64);
    ag_fn *mapped = ag::map<kernel<ag::tensor>>(ctx, 2, 1);
    ag_tensor *slope = ag_eval(ag_jvp(mapped, AG_WRT(1)), AG_LIST(a, plain, ag_ones_like(a)));
    cr_expect(ag_allclose(slope, vector_of(ctx, {2, 2}), 1e-15, 0), "%s", ag_message(ctx));
    ag_ctx_free(ctx);
}

static ag_tensor *times_second(ag_list in, void *numbers) {
    return ag_mul(in.at[0], static_cast<double *>(numbers)[1]);
}

Test(operators, the_size_of_user_comes_from_its_type) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    double array[2] = {0, 0};
    struct {
        double first, second;
    } both = {0, 0}, *pointer = &both;
    ag_fn *sized[] = {ag_function(ctx, times_second, array), ag_function(ctx, times_second, &array),
                      ag_function(ctx, times_second, pointer)};
    for (ag_fn *f : sized) {
        f = ag_compile(f);
        for (int k = 1; k < 3; k++) {
            array[1] = both.second = k;
            cr_expect(ag_item(ag_eval(f, AG_LIST(ag_number(ctx, 3)))) == 3 * k);
        }
    }
    ag_fn *unsized[] = {ag_function(ctx, times_second, nullptr),
                        ag_function(ctx, times_second, NULL),
                        ag_function(ctx, times_second, static_cast<void *>(array)),
                        ag_function(ctx, times_second, sized[0])};
    for (ag_fn *f : unsized) cr_expect(f != nullptr);
    ag_ctx_free(ctx);
}
