/* The cost of k-means, and its Newton step. */
#include "job.h"

/* |p - c|^2 less what is the same for every c, as one product. Measuring from a centroid keeps it
 * accurate far from the origin. */
static ag_tensor *nearest(ag_tensor *points, ag_tensor *centroids) {
    ag_tensor *origin = ag_at(centroids, 0), *c = ag_sub(centroids, origin);
    ag_tensor *offset = ag_sum(ag_mul(c, ag_add(centroids, origin)), AG_AXES(1));
    return ag_argmin(ag_add(ag_matmul(points, ag_transpose(ag_mul(-2, c), 0, 1)), offset), 1,
                     false);
}

static ag_tensor *cost(ag_list in, void *user) {
    (void)user;
    ag_tensor *points = in.at[0], *centroids = in.at[1];
    ag_tensor *own = ag_index_select(centroids, nearest(points, ag_stop_gradient(centroids)), 0);
    return ag_sum(ag_square(ag_sub(points, own)), AG_ALL_AXES);
}

/* The Hessian is diagonal, so its product with ones is that diagonal. */
static ag_tensor *newton_step(ag_list in, void *hvp) {
    ag_tensor *out[2] = {0};
    ag_call(hvp, AG_LIST(in.at[0], in.at[1], ag_ones_like(in.at[1])), AG_OUT(out));
    return ag_div(out[0], out[1]);
}

static void set_up(job *j) {
    int64_t shape[] = {ANY, ANY};
    ag_tensor *centroids = read_tensor(j, "centroids", 2, shape);
    if (!shape[0]) refuse(j, "\"centroids\" is empty");
    ag_tensor *points = read_tensor(j, "points", 2, (int64_t[]){ANY, shape[1]});
    ag_fn *f = ag_function(j->ctx, cost, NULL);
    if (wants_derivative(j)) f = ag_function(j->ctx, newton_step, ag_hvp(f, AG_WRT(1)));
    run_as_plan(j, f, AG_LIST(points, centroids));
}

const eval kmeans_eval = {"kmeans", {"cost", "dir"}, set_up};
