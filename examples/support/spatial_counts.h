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

static inline ag_tensor *half_squares(ag_tensor *x) {
    return ag_mul(0.5, ag_sum(ag_square(x), AG_ALL_AXES));
}

/* (effects, parameters) -> the negative log joint density. The parameters are the level, the log of
 * the effects' scale, and the logit of the spatial share of their variance. */
static inline ag_tensor *spatial_joint(ag_list in, void *user) {
    const spatial_counts *d = user;
    int64_t n = ag_count(d->y);
    ag_tensor *own = ag_narrow(in.at[0], 0, 0, n), *spatial = ag_narrow(in.at[0], 0, n, n);
    ag_tensor *level = ag_at(in.at[1], 0), *scale = ag_exp(ag_at(in.at[1], 1));
    ag_tensor *share = ag_sigmoid(ag_at(in.at[1], 2));
    ag_tensor *effect = ag_add(ag_mul(ag_sqrt(ag_sub(1, share)), own),
                               ag_mul(ag_sqrt(ag_div(share, d->scaling_factor)), spatial));
    ag_tensor *log_rate = ag_add(ag_add(d->log_exposure, level), ag_mul(scale, effect));
    ag_tensor *counts = ag_sum(ag_sub(ag_exp(log_rate), ag_mul(d->y, log_rate)), AG_ALL_AXES);
    ag_tensor *steps =
        ag_sub(ag_index_select(spatial, d->first, 0), ag_index_select(spatial, d->second, 0));
    /* A weak prior fixes the level of the spatial effects, which their steps leave free. */
    ag_tensor *weak = ag_mul(0.01, half_squares(spatial));
    return ag_add(ag_add(counts, weak), ag_add(half_squares(own), half_squares(steps)));
}

#endif
