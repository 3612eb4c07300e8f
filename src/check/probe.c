/* Runs a function of tensors, and its derivatives, on the flat arrays that the checker compares. */
#include "check/probe.h"

#include "dual/jvp.h"
#include "ops/rules.h"
#include "plan/compile.h"
#include "reverse/tape.h"

#include <string.h>

ag_tensor *ag_unflatten(ag_tensor *like, const double **flat) {
    if (!ag_flat_count(like)) return ag_constant(like->ctx, like->type, 0);
    ag_tensor *x = ag_tensor_new(like->ctx, like->type);
    if (!x) return NULL;
    ag_cast_kernel(ag_wide_dtype(x->dtype), x->dtype)(x->count, (char *[]){(char *)*flat, x->data},
                                                      0);
    x->weak = like->weak;
    *flat += ag_flat_count(like);
    return x;
}

static void read_all(ag_tensor *const *x, int count, double *flat) {
    for (int k = 0; k < count; flat += ag_flat_count(x[k++]))
        if (ag_flat_count(x[k])) ag_read(x[k], ag_wide_dtype(x[k]->dtype), flat);
}

double *ag_flatten(ag_tensor *x) {
    double *flat = x ? ag_doubles(x->ctx, ag_flat_count(x)) : NULL;
    if (flat) read_all(&x, 1, flat);
    return flat;
}

/* NULL after an error too. */
static ag_tensor **extended_list(ag_ctx *ctx, ag_list first, int more) {
    return ctx->status ? NULL : ag_extended_list(ctx, first, more);
}

/* At the point itself the user's tensors are used, with their strides. */
ag_tensor **ag_probe_inputs(const ag_probe *p, const double *x, int more) {
    ag_tensor **in = extended_list(p->subject.ctx, p->in, more);
    if (x == p->subject.x) return in;
    for (int k = 0; in && k < p->wrt.count; k++)
        in[p->wrt.at[k]] = ag_unflatten(in[p->wrt.at[k]], &x);
    return in;
}

static int seed_count(const ag_probe *p, ag_pass pass) {
    return pass == AG_PASS_VALUE ? 0 : pass == AG_PASS_FORWARD ? p->wrt.count : p->out.count;
}

/* The tensor that seed k of a pass is shaped like; the other pass has one such result. */
static ag_tensor *seeded(const ag_probe *p, ag_pass pass, int k) {
    return pass == AG_PASS_FORWARD ? p->in.at[p->wrt.at[k]] : p->out.at[k];
}

static ag_list arguments(const ag_probe *p, ag_pass pass, const double *x, const double *seed) {
    int seeds = seed_count(p, pass);
    ag_tensor **in = ag_probe_inputs(p, x, seeds);
    for (int k = 0; in && k < seeds; k++)
        if ((in[p->in.count + k] = ag_unflatten(seeded(p, pass, k), &seed)))
            in[p->in.count + k]->weak = false;
    return (ag_list){in, p->in.count + seeds};
}

bool ag_is_as_due(const ag_tensor *x, const ag_tensor *due) {
    return ag_same_type(x->type, due->type) ||
           ag_error(x->ctx, AG_ERROR_SHAPE, "check", AG_EMPTY, "%s came where %s was due",
                    ag_type_text(x->type).text, ag_type_text(due->type).text);
}

static bool run(const ag_probe *p, ag_pass pass, const double *x, const double *seed,
                double *flat) {
    ag_ctx *ctx = p->subject.ctx;
    size_t height = ctx->height;
    ag_fn *f = pass == AG_PASS_VALUE ? p->f : pass == AG_PASS_FORWARD ? p->jvp : p->vjp;
    ag_pass other = pass == AG_PASS_REVERSE ? AG_PASS_FORWARD : AG_PASS_REVERSE;
    ag_list in = arguments(p, pass, x, seed);
    ag_tensor **out = f ? extended_list(ctx, AG_EMPTY, f->results) : NULL;
    ++*p->evaluations;
    if (out && ag_invoke(f, ctx, in, out)) {
        int count = seed_count(p, other);
        out += f->results - count;
        for (int k = 0; k < count; k++) ag_is_as_due(out[k], seeded(p, other, k));
        if (!ctx->status) read_all(out, count, flat);
    }
    ag_unwind(ctx, height, AG_EMPTY);
    return !ctx->status;
}

static bool value(const ag_subject *s, const double *x, const double *seed, double *out) {
    return run((const ag_probe *)s, AG_PASS_VALUE, x, seed, out);
}
static bool forward(const ag_subject *s, const double *x, const double *seed, double *out) {
    return run((const ag_probe *)s, AG_PASS_FORWARD, x, seed, out);
}
static bool reverse(const ag_subject *s, const double *x, const double *seed, double *out) {
    return run((const ag_probe *)s, AG_PASS_REVERSE, x, seed, out);
}

/* The tensors end to end. Sets their number of elements, and notes single precision. */
static double *lay_out(ag_subject *s, ag_list x, int64_t *count) {
    for (int k = 0; k < x.count; k++) {
        *count += ag_flat_count(x.at[k]);
        s->single |= ag_wide_dtype(x.at[k]->dtype) != x.at[k]->dtype;
    }
    double *flat = ag_doubles(s->ctx, *count);
    if (flat) read_all(x.at, x.count, flat);
    return flat;
}

bool ag_probe_begin(ag_probe *p, ag_ctx *ctx, ag_fn *f, ag_list in, ag_ints wrt,
                    int64_t *evaluations) {
    *p = (ag_probe){{ctx, .value = value, .forward = forward, .reverse = reverse},
                    f,
                    ag_jvp_in(ctx, f, wrt),
                    ag_vjp_in(ctx, f, wrt),
                    in,
                    .wrt = wrt,
                    .evaluations = evaluations};
    ag_tensor **out = f ? extended_list(ctx, AG_EMPTY, f->results + wrt.count) : NULL;
    ++*evaluations;
    if (!out || !ag_invoke(f, ctx, in, out)) return false;
    p->out = (ag_list){out, f->results};
    ag_tensor **varied = out + f->results;
    for (int k = 0; k < wrt.count; k++) varied[k] = in.at[wrt.at[k]];
    p->subject.x = lay_out(&p->subject, (ag_list){varied, wrt.count}, &p->subject.n);
    p->subject.y = lay_out(&p->subject, p->out, &p->subject.m);
    return !ctx->status;
}

/* The last results of the inner function. */
static void invoke_tail(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_tensor **all = extended_list(ctx, AG_EMPTY, f->inner->results);
    if (all && ag_invoke(f->inner, ctx, in, all))
        memcpy(out, all + f->inner->results - f->results, sizeof *out * (size_t)f->results);
}

bool ag_probe_derivative(ag_probe *derived, const ag_probe *p, ag_pass pass) {
    return ag_probe_part_of_derivative(derived, p, pass, 0, INT64_MAX);
}

bool ag_probe_part_of_derivative(ag_probe *derived, const ag_probe *p, ag_pass pass, int64_t begin,
                                 int64_t end) {
    static const ag_fn_kind tail = {.name = "check", .invoke = invoke_tail};
    const ag_subject *s = &p->subject;
    bool is_forward = pass == AG_PASS_FORWARD;
    double *seed = is_forward ? ag_relative_direction(s) : ag_weights(s, NULL);
    bool unit = end - begin == 1;
    for (int64_t k = 0; seed && k < (is_forward ? s->n : s->m); k++)
        seed[k] = k < begin || k >= end ? 0 : unit ? 1 : seed[k];
    int64_t *wrt =
        seed ? ag_scratch(s->ctx, sizeof *wrt * (size_t)(p->wrt.count + seed_count(p, pass)))
             : NULL;
    if (!wrt) return false;
    int varied = 0;
    for (; varied < p->wrt.count; varied++) wrt[varied] = p->wrt.at[varied];
    /* A rule can also be wrong in how it passes on the derivative of its seed. */
    for (int k = 0; k < seed_count(p, pass); k++)
        if (ag_flat_count(seeded(p, pass, k))) wrt[varied++] = p->in.count + k;
    ag_fn *f = ag_fn_new(s->ctx, &tail, sizeof *f, is_forward ? p->out.count : p->wrt.count,
                         is_forward ? p->jvp : p->vjp, AG_NO_ATTR);
    if (!ag_probe_begin(derived, s->ctx, f, arguments(p, pass, s->x, seed), (ag_ints){wrt, varied},
                        p->evaluations))
        return false;
    derived->subject.single = s->single;
    derived->subject.coarse = s->coarse;
    derived->subject.diluted_inputs = unit ? 0 : s->n;
    derived->parent = p;
    derived->pass = pass;
    derived->unit_seed = unit ? begin : -1;
    return true;
}

bool ag_probe_widen(ag_probe *wide, const ag_probe *p) {
    const ag_subject *s = &p->subject;
    ag_tensor **in = extended_list(s->ctx, p->in, 0);
    bool changed = false;
    for (int k = 0; in && k < p->in.count; k++) {
        const char *name = ag_name_of(in[k]);
        if (ag_wide_dtype(in[k]->dtype) == in[k]->dtype) continue;
        in[k] = ag_convert(in[k], ag_wide_dtype(in[k]->dtype));
        if (name) ag_named(in[k], name);
        changed = true;
    }
    bool fits = changed && ag_probe_begin(wide, s->ctx, p->f, (ag_list){in, p->in.count}, p->wrt,
                                          p->evaluations);
    if (!ag_forgive(s->ctx) || !fits || wide->subject.m != s->m) return false;
    wide->subject.coarse = true;
    /* Code that takes its numbers for floats gives something else altogether. */
    double tolerance = ag_largest(s->y, s->m) / 16 + 1e-4 * ag_largest(s->x, s->n);
    for (int64_t i = 0; i < s->m; i++)
        if (isfinite(s->y[i]) && !(fabs(wide->subject.y[i] - s->y[i]) <= tolerance)) return false;
    return true;
}

ag_probe ag_probe_compiled(const ag_probe *p) {
    ag_probe compiled = *p;
    compiled.f = ag_compile_in(p->subject.ctx, p->f);
    compiled.jvp = ag_compile_in(p->subject.ctx, p->jvp);
    compiled.vjp = ag_compile_in(p->subject.ctx, p->vjp);
    return compiled;
}
