// The Jacobian of bundle adjustment by Ceres: an AutoDiffCostFunction for each observation, which
// is evaluated as Ceres' own evaluator does it.
#include "ceres.h"

#include <ceres/autodiff_cost_function.h>
#include <ceres/rotation.h>

#include <memory>
#include <vector>

namespace {

struct Reprojection {
    const double *pixel;

    template <class T> bool operator()(const T *camera, const T *point, T *error) const {
        T q[3];
        ceres::AngleAxisRotatePoint(camera, point, q);
        T depth = q[2] + camera[5], u = (q[0] + camera[3]) / depth, v = (q[1] + camera[4]) / depth;
        T r = u * u + v * v, scale = -camera[6] * (1.0 + r * (camera[7] + camera[8] * r));
        error[0] = scale * u - pixel[0];
        error[1] = scale * v - pixel[1];
        return true;
    }
};

} // namespace

// The first call also makes the cost functions.
extern "C" void peer(void *user) {
    const auto *c = static_cast<const ceres_call *>(user);
    static std::vector<std::unique_ptr<ceres::CostFunction>> costs;
    for (auto k = static_cast<int64_t>(costs.size()); k < c->observations; k++)
        costs.emplace_back(new ceres::AutoDiffCostFunction<Reprojection, 2, 9, 3>(
            new Reprojection{c->pixels + 2 * k}));
    for (int64_t k = 0; k < c->observations; k++) {
        const double *own[] = {c->cameras + 9 * c->camera_of[k], c->points + 3 * c->point_of[k]};
        double error[2], *blocks[] = {c->blocks + 24 * k, c->blocks + 24 * k + 18};
        costs[k]->Evaluate(own, error, blocks);
    }
}
