/* Squares of roots, which take the derivatives of the radicand; see roots.h. */
#include "ops/roots.h"

#include "ops/steep.h"
#include "ops/tensor_instance.h"

#include <math.h>

/* A block, which holds a reference to each operand. */
struct ag_radicand {
    ag_formula *formula;
    ag_tensor *in[2];
    int64_t attr[3];
    int inputs, words;
};

static void release_operands(ag_ctx *ctx, void *block) {
    ag_radicand *radicand = block;
    for (int k = 0; k < radicand->inputs; k++) ag_release(ctx, radicand->in[k]);
}

ag_tensor *ag_note_radicand(ag_tensor *root, ag_formula *radicand, ag_list in, ag_ints attr) {
    if (!ag_shows_cusp(root)) return root;
    ag_radicand *noted = ag_block_zeroed(root->ctx, sizeof *noted, release_operands);
    if (!noted) return NULL;
    *noted = (ag_radicand){radicand, .inputs = in.count, .words = attr.count};
    for (int k = 0; k < in.count; k++) noted->in[k] = ag_retain(in.at[k]);
    for (int k = 0; k < attr.count; k++) noted->attr[k] = attr.at[k];
    ag_release(root->ctx, root->radicand);
    root->radicand = noted;
    return root;
}

ag_tensor *ag_fused_root(ag_formula *formula, ag_list in, ag_ints attr) {
    ag_tensor *root = ag_fused(formula, in, attr);
    return root && ag_runs_eagerly(root->ctx) && ag_shows_cusp(root) ? formula(in, attr) : root;
}

/* Outside the domain the slope stays NaN. */
ag_tensor *ag_radicand_of_sqrt(ag_list in, ag_ints attr) {
    ag_tensor *x = in.at[0];
    (void)attr;
    return ag_is_complex(x->dtype) ? x : ag_mul(x, ag_where(ag_lt(x, 0), NAN, 1.0));
}

ag_tensor *ag_sum_of_squares(ag_list in, ag_ints attr) {
    ag_tensor *x = in.at[0];
    if (ag_is_complex(x->dtype)) {
        ag_tensor *re = ag_real(x), *im = ag_imag(x);
        return re && im ? ag_sum_of_squares(AG_LIST(re, im), attr) : NULL;
    }
    return ag_accumulate(ag_square(x), in.count > 1 ? ag_square(in.at[1]) : NULL);
}

static void expand(const ag_step *step, ag_tensor **out) {
    out[0] = ag_own(step->ctx, ag_retain(step->in.at[0]));
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    if (ag_dispatch(step, out)) out_tangent[0] = tangent[1];
}

static void pull(const ag_pull *p, ag_tensor **gradient) { gradient[1] = p->cotangent[0]; }

const ag_op ag_as_radicand_op = {.name = "square",
                                 .expand = expand,
                                 .push = push,
                                 .pull = pull,
                                 .steep = &ag_reach_by_pull,
                                 .batch = ag_batch_leading};

ag_tensor *ag_as_radicand(ag_tensor *square, ag_tensor *root) {
    if (!square || !ag_same_type(square->type, root->type) || !ag_is_differentiated(root))
        return square;
    const ag_radicand *noted = root->radicand;
    ag_tensor *radicand =
        noted->formula((ag_list){noted->in, noted->inputs}, (ag_ints){noted->attr, noted->words});
    return ag_apply(&ag_as_radicand_op, AG_LIST(square, ag_reshaped(radicand, root->type)),
                    root->type, AG_NO_ATTR);
}
