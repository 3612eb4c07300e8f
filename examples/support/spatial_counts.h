/* A mixed model of counts on a map, known as BYM2. Each region's count is Poisson. Its log rate has
 * two random effects: one of its own, and one that is like those of its neighbours. */
#ifndef EXAMPLES_SPATIAL_COUNTS_H
#define EXAMPLES_SPATIAL_COUNTS_H

#include <ambigrad/ambigrad.h>

typedef struct {
    ag_tensor *y, *log_exposure; /* of each region */
    ag_tensor *first, *second;   /* the regions on either side of each border */
    double scaling_factor;       /* the typical variance of a spatial effect on this map */
} spatial_counts;

/* (effects, parameters) -> the negative log joint density. The parameters are the level, the log of
 * the effects' scale, and the logit of the spatial share of their variance. */
static inline ag_tensor *spatial_joint(ag_list in, void *user) {
    const spatial_counts *d = user;
    int64_t n = ag_count(d->y);
    ag_tensor *own = ag_narrow(in.at[0], 0, 0, n), *spatial = ag_narrow(in.at[0], 0, n, n);
    ag_tensor *level = ag_at(in.at[1], 0), *scale = ag_exp(ag_at(in.at[1], 1));
    ag_tensor *share = ag_sigmoid(ag_at(in.at[1], 2));
    ag_tensor *y = d->y, *offset = d->log_exposure;
    double typical = d->scaling_factor;
    ag_tensor *effect = AG_MATH(sqrt(1 - share) * own + sqrt(share / typical) * spatial, share, own,
                                typical, spatial);
    ag_tensor *eta = AG_MATH(offset + level + scale * effect, offset, level, scale, effect);
    ag_tensor *steps =
        ag_sub(ag_index_select(spatial, d->first, 0), ag_index_select(spatial, d->second, 0));
    /* The last term fixes the level of the spatial effects, which their steps leave free. */
    return AG_MATH(sum(exp(eta) - y * eta) +
                       (sum(square(own)) + sum(square(steps)) + 0.01 * sum(square(spatial))) / 2,
                   eta, y, own, steps, spatial);
}

#endif
