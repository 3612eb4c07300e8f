/* Makes an op of a function that comes with the user's own JVP and VJP. */
#include "control/higher_order.h"
#include "core/rerun.h"
#include "reverse/tape.h"

enum { JVP, VJP };
static const char *const role[] = {"the JVP rule", "the VJP rule"};

/* The arguments of a rule: inputs, results, then the tangents or cotangents. */
typedef struct {
    const ag_step *step;
    ag_ints wrt;
    ag_tensor **at;
    int fixed; /* the inputs and results */
} arguments;

/* The JVP maps the side of the varied inputs to that of the results, and the VJP maps it back. */
static int side_count(const arguments *a, int rule) {
    return rule == JVP ? a->wrt.count : a->step->outputs;
}
static ag_tensor *side_tensor(const arguments *a, int rule, int k) {
    return a->at[rule == JVP ? a->wrt.at[k] : a->step->in.count + k];
}

static bool gather(arguments *a, const ag_step *step, ag_tensor *const *out) {
    ag_ints wrt = ((ag_fn *)step->payload)->ints;
    *a =
        (arguments){step, wrt, ag_extended_list(step->ctx, step->in, 2 * step->outputs + wrt.count),
                    step->in.count + step->outputs};
    for (int k = 0; a->at && k < step->outputs; k++) a->at[step->in.count + k] = out[k];
    return a->at;
}

/* Runs a rule on `seed`, in which NULL is zero, and checks what it gives. */
static bool run_rule(const arguments *a, int rule, ag_tensor *const *seed, ag_tensor **found) {
    const ag_step *step = a->step;
    int seeds = side_count(a, rule);
    for (int k = 0; k < seeds; k++)
        a->at[a->fixed + k] = ag_or_zeros(step->ctx, seed[k], side_tensor(a, rule, k)->type);
    if (!ag_invoke_closed(step, role[rule], ((ag_labelled_fn *)step->payload)->held[rule],
                          (ag_list){a->at, a->fixed + seeds}, found))
        return false;
    for (int k = 0; k < side_count(a, !rule); k++) {
        ag_type type = side_tensor(a, !rule, k)->type;
        if (ag_is_floating(type.dtype) && !ag_same_type(found[k]->type, type))
            return ag_step_error(step, ag_mismatch(found[k]->type, type), step->in,
                                 "%s gives %s for %s %d, which is %s", role[rule],
                                 ag_type_text(found[k]->type).text,
                                 rule == JVP ? "result" : "input",
                                 rule == JVP ? k : (int)a->wrt.at[k], ag_type_text(type).text);
    }
    return true;
}

/* A linear rule is its own derivative, so its transpose is its gradient at zero. */
static void transpose_rule(const arguments *a, int rule, ag_tensor *const *seed, const bool *wanted,
                           ag_tensor **found) {
    ag_ctx *ctx = a->step->ctx;
    int count = side_count(a, rule), results = side_count(a, !rule);
    AG_TEMPORARY(ctx, ag_tensor *, image, results);
    ag_tape *tape = image ? ag_tape_begin(ctx) : NULL;
    if (!tape) return;
    tape->inputs = (ag_list){a->at, a->fixed};
    for (int k = 0; k < count; k++) {
        ag_type type = side_tensor(a, rule, k)->type;
        if (ag_is_floating(type.dtype) && (!wanted || wanted[k]))
            found[k] = ag_watch(tape, ag_constant(ctx, type, 0));
    }
    if (!run_rule(a, rule, found, image)) return;
    /* The tape is above any level that the rule may have captured, and would hide it. */
    AG_TEMPORARY(ctx, ag_tensor *, below, results);
    for (int k = 0; below && k < results; k++) below[k] = ag_unwrap(&tape->level, image[k]);
    if (!below || !ag_check_closed(a->step, (ag_list){a->at, a->fixed}, (ag_list){below, results}))
        return;
    ag_sweep(tape, a->step->op->name, (ag_list){image, results}, seed, false);
    for (int k = 0; k < count; k++)
        if (found[k]) found[k] = ag_found_gradient(tape, found[k]);
}

static void apply_rule(const arguments *a, int rule, ag_tensor *const *seed, const bool *wanted,
                       ag_tensor **found) {
    if (((ag_labelled_fn *)a->step->payload)->held[rule])
        run_rule(a, rule, seed, found);
    else
        transpose_rule(a, !rule, seed, wanted, found);
}

static bool check_covered(const ag_step *step, int input) {
    ag_ints wrt = ((ag_fn *)step->payload)->ints;
    for (int k = 0; k < wrt.count; k++)
        if (wrt.at[k] == input) return true;
    return ag_step_error(step, AG_ERROR_DERIVATIVE, step->in,
                         "it has no rule for the derivative with respect to input %d", input);
}

static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    for (int k = 0; k < step->in.count; k++)
        if (tangent[k] && !check_covered(step, k)) return;
    arguments a;
    if (!ag_dispatch(step, out) || !gather(&a, step, out)) return;
    AG_TEMPORARY(step->ctx, ag_tensor *, seed, a.wrt.count);
    for (int k = 0; seed && k < a.wrt.count; k++) seed[k] = tangent[a.wrt.at[k]];
    if (seed) apply_rule(&a, JVP, seed, NULL, out_tangent);
}

/* The derivative depends on the rule alone, which runs here on zeros. An error is left for the run
 * that counts. */
static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    ag_ctx *ctx = step->ctx;
    int rule = ((ag_labelled_fn *)step->payload)->held[VJP] ? VJP : JVP;
    arguments a;
    if (!gather(&a, step, out)) return 0;
    for (int k = 0; k < a.fixed; k++) a.at[k] = ag_without_derivatives(a.at[k]);
    AG_TEMPORARY(ctx, ag_tensor *, zeros, side_count(&a, rule));
    AG_TEMPORARY(ctx, ag_tensor *, found, side_count(&a, !rule));
    if (zeros && found && run_rule(&a, rule, zeros, found))
        return ag_digest((ag_list){found, side_count(&a, !rule)});
    ag_forgive(ctx);
    return 0;
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    for (int k = 0; k < step->in.count; k++)
        if (p->wanted[k] && !check_covered(step, k)) return;
    arguments a;
    if (!ag_check_rerun(p) || !gather(&a, step, p->out)) return;
    AG_TEMPORARY(step->ctx, ag_tensor *, found, a.wrt.count);
    AG_TEMPORARY(step->ctx, bool, wanted, a.wrt.count);
    if (!found || !wanted) return;
    for (int k = 0; k < a.wrt.count; k++) wanted[k] = p->wanted[a.wrt.at[k]];
    apply_rule(&a, VJP, p->cotangent, wanted, found);
    for (int k = 0; k < a.wrt.count; k++) gradient[a.wrt.at[k]] = wanted[k] ? found[k] : NULL;
}

static void expand(const ag_step *step, ag_tensor **out) {
    if (ag_primal_inputs(step->payload, step->ctx, step->in, 0)) ag_expand_inner(step, out);
    ag_report_rule(step, out);
}

ag_fn *ag_custom(ag_fn *f, ag_ints wrt, ag_rules rules) {
    static const ag_higher_order_kind kind = AG_HIGHER_ORDER_KIND(
        "custom", .expand = expand, .push = push, .pull = pull, .reads = ag_reads_all,
        .digest = digest, .batch = ag_batch_higher_order);
    if (!f) return NULL;
    ag_ctx *ctx = f->ctx;
    ag_labelled_fn *self = ag_transform_new(ctx, &kind.fn, sizeof *self, f->results, f, wrt);
    if (!self) return NULL;
    if (!rules.jvp && !rules.vjp)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "custom", AG_EMPTY, "neither rule is given");
    int needed[] = {f->results, wrt.count};
    for (int rule = JVP; rule <= VJP; rule++) {
        const ag_fn *given = self->held[rule] = ag_retain(rule == JVP ? rules.jvp : rules.vjp);
        if (given && given->results != needed[rule])
            return ag_error(ctx, AG_ERROR_ARGUMENT, "custom", AG_EMPTY,
                            "%s has %d results, but needs %d, one for each %s", role[rule],
                            given->results, needed[rule], rule == JVP ? "result" : "of wrt");
    }
    return ag_with_label(self, rules.name);
}
