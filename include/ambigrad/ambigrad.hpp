/** @file
 * C++11: operators and the functions of <cmath> for the scalars of scalar.h and for tensors.
 *
 * Code written for `double` runs on any scalar type here once its `double` is renamed, also where
 * it uses std::complex or Eigen. Each type converts to and from its C type, so the C functions take
 * it as it is. The types are in cxx/number.hpp; this file makes functions of such code.
 */
#ifndef AMBIGRAD_HPP
#define AMBIGRAD_HPP

#include "cxx/cmath.hpp"
#include "cxx/complex.hpp"
#include "cxx/number.hpp"
#ifndef AG_NO_EIGEN
#include "cxx/eigen.hpp"
#endif

#undef AG_CONVERTING_
#undef AG_CANDIDATE_
#undef AG_UNARY_ON_
#undef AG_BINARY_ON_
#undef AG_TERNARY_ON_
#undef AG_WHERE_ON_
#undef AG_ON_ALL_
#undef AG_RAW_UNARY_
#undef AG_RAW_BINARY_
#undef AG_ALWAYS_
#undef AG_ON_DOUBLE_
#undef AG_ON_CONVERTED_
#undef AG_MIXED_
#undef AG_UNARY_AS_
#undef AG_FUNCTION_OF_ONE_
#undef AG_FUNCTION_OF_TWO_
#undef AG_COMPARISON_
#undef AG_ARITHMETIC_

namespace ag {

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
                        run_model_<Model, ag_taped_taped>,
                        run_model_<Model, ag_wide_jet>};
    return ag_scalar_function(ctx, bodies, inputs, shape,
                              const_cast<void *>(static_cast<const void *>(&model)));
}

/** ag_traced_function() of such an object, which needs to take only `ag::traced`. */
template <class Model>
ag_fn *traced_function(ag_ctx *ctx, Model &model, int64_t inputs, ag_ints shape) {
    return ag_traced_function(ctx, ag_traced_body{nullptr, run_model_<Model, ag_traced>}, inputs,
                              shape, const_cast<void *>(static_cast<const void *>(&model)));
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

#endif
