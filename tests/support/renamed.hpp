/* Runs C++ that was written for double on the dual, jet and taped types. A model has a template
 * `run(t)`, which gives a list of results that are smooth at t = 0. */
#ifndef TESTS_SUPPORT_RENAMED_HPP
#define TESTS_SUPPORT_RENAMED_HPP

#include <ambigrad/ambigrad.hpp>

#include <criterion/criterion.h>

#include <vector>

/* Each makes the variable t, and reads a slope in it. */
struct dual_mode {
    ag::dual t = ag_dual_make(0, 1);
    double slope(ag::dual y) { return y.tangent[0]; }
};

struct jet_mode {
    ag::jet t = ag_jet_seed(0, 2);
    double slope(ag::jet y) { return y.tangent[2]; }
};

struct taped_mode {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    ag::taped t = (ag_taped_begin(tape), ag_taped_watch(tape, 0));
    ~taped_mode() { ag_ctx_free(ctx); }
    double slope(ag::taped y) { return ag_taped_backward(tape, y), ag_taped_gradient(tape, t); }
};

/* Holds values and slopes against the model on `Reference`, and its differences. By default that is
 * the mode's own type, which spares compiling the model for another. */
template <class Model, class Mode, class Reference = decltype(Mode::t)> void expect_right_slopes() {
    const double step = 1e-5;
    std::vector<Reference> here = Model::run(Reference(0)), up = Model::run(Reference(step)),
                           down = Model::run(Reference(-step));
    Mode mode;
    auto y = Model::run(mode.t);
    cr_assert(!y.empty() && y.size() == here.size());
    for (size_t k = 0; k < y.size(); k++) {
        double value = double(here[k]), slope = double(up[k] - down[k]) / (2 * step);
        cr_expect(std::fabs(y[k].value - value) <= 1e-12 * (1 + std::fabs(value)),
                  "result %zu: %.17g, not %.17g", k, y[k].value, value);
        cr_expect(std::fabs(mode.slope(y[k]) - slope) <= 1e-6 * (1 + std::fabs(slope)),
                  "result %zu: slope %.9g, not %.9g", k, mode.slope(y[k]), slope);
    }
}

template <class Model> void expect_renaming_is_enough() {
    expect_right_slopes<Model, dual_mode, double>();
    expect_right_slopes<Model, jet_mode, double>();
    expect_right_slopes<Model, taped_mode, double>();
}

#endif
