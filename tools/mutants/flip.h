/* What rewrite.py puts into a copy of the library. Every file of the copy includes this first. */
#ifndef MUTANTS_FLIP_H
#define MUTANTS_FLIP_H

struct ag_op;
struct ag_tensor;

/* How often to negate what passes through this site. */
__attribute__((visibility("default"))) int ag_negations(unsigned site);
/* `x`, which is the tangent or cotangent of an operand of `op`, negated that often. */
struct ag_tensor *ag_flipped(unsigned site, const struct ag_op *op, int operand,
                             struct ag_tensor *x);

#define AG_FLIP(site, negate, ...)                                                                 \
    ({                                                                                             \
        __auto_type flipped_ = (__VA_ARGS__);                                                      \
        for (int left_ = ag_negations(site); left_ > 0; left_--) flipped_ = negate(flipped_);      \
        flipped_;                                                                                  \
    })

/* Each of these defines the hook `name` around the original one. */

#define AG_FLIP_PUSH(site, name)                                                                   \
    void name(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out, ag_tensor **dout) { \
        ag_tensor *flipped[step->in.count];                                                        \
        for (int k = 0; k < step->in.count; k++)                                                   \
            flipped[k] = ag_flipped(site, step->op, k, tangent[k]);                                \
        name##_original(step, flipped, out, dout);                                                 \
    }

/* The first order has been flipped by the op's `push`. */
#define AG_FLIP_PUSH_SERIES(site, name)                                                            \
    void name(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,          \
              ag_tensor **dout) {                                                                  \
        ag_tensor *flipped[order * step->in.count];                                                \
        for (int k = 0; k < order * step->in.count; k++)                                           \
            flipped[k] = order > 1 ? ag_flipped(site, step->op, k % step->in.count, tangent[k])    \
                                   : tangent[k];                                                   \
        name##_original(step, order, flipped, out, dout);                                          \
    }

#define AG_FLIP_PULL(site, name)                                                                   \
    void name(const ag_pull *p, ag_tensor **gradient) {                                            \
        name##_original(p, gradient);                                                              \
        for (int k = 0; k < p->step.in.count; k++)                                                 \
            if (p->wanted[k]) gradient[k] = ag_flipped(site, p->step.op, k, gradient[k]);          \
    }

/* The sign of `base` is flipped twice, so only that of the sparse cotangents changes. */
#define AG_FLIP_PULL_SPARSE(site, name)                                                            \
    ag_tensor *name(ag_ctx *ctx, ag_type type, ag_tensor *base,                                    \
                    const ag_sparse_cotangent *sparse) {                                           \
        base = AG_FLIP(site, (ag_neg), base);                                                      \
        return AG_FLIP(site, (ag_neg), name##_original(ctx, type, base, sparse));                  \
    }

#define AG_FLIP_LINEARIZE(site, name)                                                              \
    ag_tensor *name(const ag_step *step, ag_tensor **out) {                                        \
        return ag_flipped(site, step->op, 0, name##_original(step, out));                          \
    }

#endif
