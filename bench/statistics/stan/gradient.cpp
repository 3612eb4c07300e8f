// The gradients of the Stan programs in this folder, as Stan's sampler takes them: without
// constants, and with the Jacobian. python/statistics_peers.py generates programs.hpp.
#include <stan/io/json/json_data.hpp>
#include <stan/model/model_header.hpp>

#include "gradient.h"
#include "programs.hpp"

#include <fstream>
#include <iostream>

namespace {

template <class Model> struct gradient_of : stan_gradient {
    Model model;
    Eigen::VectorXd x, dx;

    explicit gradient_of(stan::json::json_data &data)
        : stan_gradient(), model(data), x(model.num_params_r()), dx(model.num_params_r()) {
        size = x.size();
        point = x.data();
        evaluate = [](void *self) { of(static_cast<stan_gradient *>(self))->run(); };
        close = [](stan_gradient *self) { delete of(self); };
    }

    static gradient_of *of(stan_gradient *self) { return static_cast<gradient_of *>(self); }

    void run() {
        using variables = Eigen::Matrix<stan::math::var, Eigen::Dynamic, 1>;
        auto density = [this](const variables &q) {
            return model.template log_prob<true, true>(const_cast<variables &>(q), nullptr);
        };
        stan::math::gradient(density, x, value, dx);
        gradient = dx.data();
    }
};

} // namespace

extern "C" __attribute__((visibility("default"))) stan_gradient *stan_open(const char *program,
                                                                           const char *data_file) {
    try {
        std::ifstream file(data_file);
        stan::json::json_data data(file);
#define OPEN_IF_NAMED(name)                                                                        \
    if (std::string(program) == #name)                                                             \
        return new gradient_of<name##_model_namespace::name##_model>(data);
        STAN_PROGRAMS(OPEN_IF_NAMED)
        std::cerr << "no Stan program is named " << program << "\n";
    } catch (const std::exception &error) {
        std::cerr << data_file << ": " << error.what() << "\n";
    }
    return nullptr;
}
