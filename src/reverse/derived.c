/* Implements derived.h: derives an op's function, and applies the like op to the result. */
#include "reverse/derived.h"

#include "dual/jvp.h"
#include "reverse/tape.h"

/* The integers are `wrt`, one for each result, then `seeded`. */
static void invoke_pullback(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_ints wrt = {f->ints.at, f->results};
    int seeds = f->ints.count - wrt.count, inputs = in.count - seeds, results = f->inner->results;
    AG_TEMPORARY(ctx, ag_tensor *, x, inputs);
    AG_TEMPORARY(ctx, ag_tensor *, y, results);
    AG_TEMPORARY(ctx, ag_tensor *, cotangent, results);
    if (!x || !y || !cotangent) return;
    for (int k = 0; k < inputs; k++) x[k] = in.at[k];
    for (int k = 0; k < seeds; k++) cotangent[f->ints.at[wrt.count + k]] = in.at[inputs + k];
    ag_tape *tape = ag_tape_call(ctx, "vjp", f->inner, wrt, x, inputs, y);
    if (!tape || !ag_sweep(tape, "vjp", (ag_list){y, results}, cotangent, false)) return;
    for (int k = 0; k < wrt.count; k++) out[k] = ag_found_gradient(tape, x[wrt.at[k]]);
}

ag_fn *ag_derived(ag_ctx *ctx, ag_fn *f, const ag_derivation *d) {
    static const ag_fn_kind kind = {.name = "vjp", .invoke = invoke_pullback};
    if (!d->seeded.count) return ag_taylor_in(ctx, f, d->wrt, d->order ? d->order : 1);
    int count = d->wrt.count + d->seeded.count;
    AG_TEMPORARY(ctx, int64_t, both, count);
    if (!both || !f) return NULL;
    for (int k = 0; k < count; k++)
        both[k] = k < d->wrt.count ? d->wrt.at[k] : d->seeded.at[k - d->wrt.count];
    return ag_fn_new(ctx, &kind, sizeof *f, d->wrt.count, f, (ag_ints){both, count});
}

/* Fills `in` with the step's inputs and the seeds that are not NULL, whose positions it gives. */
static ag_ints with_seeds(const ag_step *step, ag_list seed, ag_tensor **in, int64_t *position) {
    int count = 0;
    for (int k = 0; k < step->in.count; k++) in[k] = step->in.at[k];
    for (int k = 0; k < seed.count; k++)
        if (seed.at[k]) position[count] = k, in[step->in.count + count++] = seed.at[k];
    return (ag_ints){position, count};
}

void ag_apply_derived(const ag_step *step, const ag_derivation *d, ag_tensor **out) {
    ag_fn *derived = ag_derived(step->ctx, step->payload, d);
    if (derived) ag_invoke(derived, step->ctx, d->in, out);
}

void ag_push_series_derived(const ag_step *step, int order, ag_tensor *const *tangent,
                            ag_tensor **out, ag_tensor **out_tangent, ag_deriver *derive) {
    int inputs = step->in.count, outputs = step->outputs, results = (order + 1) * outputs;
    AG_TEMPORARY(step->ctx, int64_t, position, inputs);
    AG_TEMPORARY(step->ctx, ag_tensor *, in, (order + 1L) * inputs);
    AG_TEMPORARY(step->ctx, ag_type, type, results);
    AG_TEMPORARY(step->ctx, ag_tensor *, all, results);
    if (!position || !in || !type || !all) return;
    ag_ints wrt = with_seeds(step, (ag_list){tangent, inputs}, in, position);
    int count = inputs + wrt.count;
    for (int k = inputs; k < order * inputs; k++)
        if (tangent[k]) in[count++] = tangent[k];
    for (int k = 0; step->type && k < results; k++) type[k] = step->type[k % outputs];
    derive(step, &(ag_derivation){wrt, AG_NO_ATTR, {in, count}, step->type ? type : NULL, order},
           all);
    for (int k = 0; k < results; k++) *(k < outputs ? &out[k] : &out_tangent[k - outputs]) = all[k];
}

void ag_pull_derived(const ag_pull *p, ag_tensor **gradient, ag_deriver *derive) {
    const ag_step *step = &p->step;
    int inputs = step->in.count, varied = 0;
    AG_TEMPORARY(step->ctx, int64_t, position, inputs + step->outputs);
    AG_TEMPORARY(step->ctx, ag_tensor *, in, inputs + step->outputs);
    AG_TEMPORARY(step->ctx, ag_type, type, inputs);
    AG_TEMPORARY(step->ctx, ag_tensor *, found, inputs);
    if (!position || !in || !type || !found) return;
    for (int k = 0; k < inputs; k++)
        if (p->wanted[k]) type[varied] = p->in_type[k], position[varied++] = k;
    ag_ints seeded =
        with_seeds(step, (ag_list){p->cotangent, step->outputs}, in, position + varied);
    derive(step, &(ag_derivation){{position, varied}, seeded, {in, inputs + seeded.count}, type, 1},
           found);
    for (int k = 0; k < varied; k++) gradient[position[k]] = found[k];
}
