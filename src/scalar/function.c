/* The rules of scalar code. A step of order k is the k-th derivative, contracted with a seed on all
 * of its k + 1 sides but one. Each rule moves that open side, or adds a side. */
#include "control/c_code.h"
#include "core/rerun.h"
#include "scalar/code.h"

enum { MOST_ORDERS = 2 };

static const ag_op code_op, keeping_op;

static ag_tensor *derivative(ag_scalar_code *code, bool reverse, ag_list in) {
    ag_ctx *ctx = ag_enter(code_op.name, in);
    if (!ctx) return NULL;
    ag_tensor *x = in.at[0], *out = NULL;
    int64_t shape[AG_RANK_CAPACITY];
    for (int d = 0; d < x->rank; d++)
        shape[d] = d < x->rank - 1 ? x->shape[d] : reverse ? code->n : code->m;
    ag_type type = {AG_F64, x->rank, shape};
    ag_ints attr = AG_INTS(reverse, ag_state_word(code->base.fn.user));
    ag_step step = {code->keeps ? &keeping_op : &code_op, ctx, in, &type, 1, attr, code};
    int order = in.count - 1;
    if (order > MOST_ORDERS)
        ag_step_error(&step, AG_ERROR_DERIVATIVE, AG_EMPTY,
                      "scalar code has no derivatives past the second; a kernel of ag_map has all");
    if (order < MOST_ORDERS) ag_guard_code(code, ag_form_of(order, reverse), x);
    ag_dispatch(&step, &out);
    return out;
}

/* A step of the same code on the same operands, with `seed` inserted as operand `place`. */
static ag_tensor *with_seed(const ag_step *step, bool reverse, int place, ag_tensor *seed) {
    ag_tensor *in[MOST_ORDERS + 2] = {0};
    for (int k = 0; k < step->in.count; k++) in[k + (k >= place)] = step->in.at[k];
    in[place] = seed;
    return derivative(step->payload, reverse, (ag_list){in, step->in.count + 1});
}

/* The same, after operand `omitted` has been taken out. */
static ag_tensor *with_seed_instead(const ag_step *step, bool reverse, int omitted, int place,
                                    ag_tensor *seed) {
    ag_tensor *in[MOST_ORDERS + 1] = {0};
    ag_step shorter = ag_step_on(step, in);
    shorter.in.count--;
    for (int k = 0; k < shorter.in.count; k++) in[k] = step->in.at[k + (k >= omitted)];
    return with_seed(&shorter, reverse, place, seed);
}

/* A tangent of x is one more direction. The step is linear in each of its seeds. */
static void push(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent) {
    bool reverse = ag_code_is_reverse(step->attr);
    if (!ag_dispatch(step, out)) return;
    if (tangent[0]) *out_tangent = with_seed(step, reverse, step->in.count, tangent[0]);
    for (int k = 1; k < step->in.count; k++)
        if (tangent[k])
            *out_tangent =
                ag_accumulate(*out_tangent, with_seed_instead(step, reverse, k, k, tangent[k]));
}

/* A forward step takes (x, directions) and gives something like y. So its cotangent `w` is one of
 * y, and each gradient is a reverse step with `w` as operand 1. That by a direction leaves it out:
 * J v has the gradient J^T w by v. */
static ag_tensor *gradient_of_forward(const ag_step *step, int operand, ag_tensor *w) {
    if (operand == 0) return with_seed(step, true, 1, w);
    return with_seed_instead(step, true, operand, 1, w);
}

/* A reverse step takes (x, w, directions) and gives something like x. So its cotangent `v` is one
 * more direction, which goes last. The gradient by a seed leaves that seed out, and without w the
 * step is a forward one: J^T w has the gradient J v by w. */
static ag_tensor *gradient_of_reverse(const ag_step *step, int operand, ag_tensor *v) {
    if (operand == 0) return with_seed(step, true, step->in.count, v);
    bool keeps_w = operand != 1;
    return with_seed_instead(step, keeps_w, operand, step->in.count - 1, v);
}

/* How reverse mode runs the body, of the ways in code.h. */
typedef enum { TWICE, FOR_COLUMNS, FOR_ROWS, KEEPING } reverse_way;

static bool takes_columns(const ag_scalar_code *code) {
    return code->n <= (code->bodies.wide_jet ? AG_FEW_SLOPES : 1);
}

/* The recordings of a batch would take much memory, and leave the cache before their sweeps. */
static reverse_way way_for(const ag_step *step) {
    const ag_scalar_code *code = step->payload;
    ag_tensor *x = ag_current(step->in.at[0]);
    if (step->in.count > 1 || !code->m || !ag_may_run_once(step)) return TWICE;
    if (takes_columns(code)) return FOR_COLUMNS;
    bool batched = x->rank > 1 || !ag_needs_no_rules(x);
    if (code->m <= (batched ? AG_FEW_SLOPES : 1)) return FOR_ROWS;
    return batched ? TWICE : KEEPING;
}

/* Makes an eager value a step of its own copy of the code, which can hold the recording. */
static bool retape(ag_level *tape, const ag_step *step, ag_tensor **out) {
    ag_tensor *x = ag_unwrap(tape, step->in.at[0]);
    ag_step lower = ag_step_on(step, &x);
    if (!ag_runs_eagerly(step->ctx) || way_for(&lower) != KEEPING) return false;
    ag_scalar_code *own = ag_copy_of_code(step->ctx, step->payload, sizeof *own);
    if (own) own->keeps = true;
    out[0] = own ? derivative(own, false, step->in) : NULL;
    return true;
}

#define RUNS_THE_BODY                                                                              \
    .name = "scalar_function", .label = ag_label_of, .impure = true, .batch = ag_batch_leading

/* Gives the Jacobian's columns or rows, or else x with a ticket. */
static ag_tensor *linearize(const ag_step *step, ag_tensor **out) {
    static const ag_op with_slopes = {RUNS_THE_BODY, .skips_unread = true,
                                      .run = ag_run_code_with_slopes},
                       with_ticket = {RUNS_THE_BODY, .skips_unread = true,
                                      .run = ag_run_code_with_ticket};
    reverse_way way = way_for(step);
    if (way == TWICE) return NULL;
    const ag_scalar_code *code = step->payload;
    int last = step->type->rank - 1;
    int64_t shape[AG_RANK_CAPACITY + 1];
    for (int d = 0; d < last; d++) shape[d] = step->type->shape[d];
    shape[last] = way == FOR_ROWS ? code->m : code->n + (way == KEEPING);
    shape[last + 1] = way == FOR_ROWS ? code->n : code->m;
    ag_type type[] = {*step->type, {AG_F64, last + (way == KEEPING ? 1 : 2), shape}};
    ag_ints attr = AG_INTS(way == FOR_ROWS, ag_state_word(code->base.fn.user));
    ag_tensor *found[2];
    ag_dispatch(&(ag_step){way == KEEPING ? &with_ticket : &with_slopes, step->ctx, step->in, type,
                           2, attr, step->payload},
                found);
    out[0] = found[0];
    return found[1];
}

static ag_tensor *pull_residual(ag_scalar_code *code, ag_tensor *residual, ag_tensor *w) {
    if (residual->rank == w->rank) return derivative(code, true, AG_LIST(residual, w));
    return ag_slopes_times(residual, w, !takes_columns(code));
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    const ag_step *step = &p->step;
    bool reverse = ag_code_is_reverse(step->attr);
    if (p->residual) {
        gradient[0] = pull_residual(step->payload, p->residual, p->cotangent[0]);
        return;
    }
    if (step->op->calls_back && !ag_check_rerun(p)) return;
    for (int k = 0; k < step->in.count; k++) {
        if (!p->wanted[k]) continue;
        if (reverse)
            gradient[k] = gradient_of_reverse(step, k, p->cotangent[0]);
        else
            gradient[k] = gradient_of_forward(step, k, p->cotangent[0]);
    }
}

static ag_tensor *sibling(const ag_step *step, ag_tensor *x, ag_tensor *seed) {
    return derivative(step->payload, false, (ag_list){(ag_tensor *[]){x, seed}, seed ? 2 : 1});
}

static uint64_t digest(const ag_step *step, ag_tensor *const *out) {
    return ag_code_digest(step, step->in.count == 1 ? out[0] : NULL, sibling,
                          ((ag_scalar_code *)step->payload)->n);
}

#define HAS_RULES                                                                                  \
    .run = ag_run_code, .push = push, .pull = pull, .reads = ag_reads_inputs,                      \
    .pattern = ag_code_pattern

static const ag_op keeping_op = {RUNS_THE_BODY, HAS_RULES};
static const ag_op code_op = {RUNS_THE_BODY,    HAS_RULES,        .calls_back = true,
                              .digest = digest, .retape = retape, .linearize = linearize};

static void clear(ag_ctx *ctx, ag_fn *f) {
    ag_release(ctx, ((ag_scalar_code *)f)->kept);
    ag_clear_labelled(ctx, f);
}

static void invoke(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    ag_scalar_code *code = ag_with_user_state(ctx, f, sizeof *code);
    if (!code) return;
    ag_tensor *x =
        ag_flat_operand(&(ag_step){.op = &code_op, .ctx = ctx, .in = in, .payload = f}, code->n);
    out[0] = ag_reshaped(derivative(code, false, AG_LIST(x)),
                         (ag_type){AG_F64, f->ints.count, f->ints.at});
}

ag_fn *(ag_scalar_function)(ag_ctx *ctx, ag_bodies bodies, int64_t inputs, ag_ints shape,
                            void *user) {
    static const ag_fn_kind kind = {
        .name = "scalar_function", .has_user = true, .invoke = invoke, .clear = clear};
    ag_type result = {AG_F64, shape.count, shape.at};
    if (!ag_check_flat_sizes(ctx, kind.name, inputs, result)) return NULL;
    if (!bodies.plain || !bodies.dual || !bodies.taped || !bodies.taped_dual || !bodies.taped_taped)
        return ag_error(ctx, AG_ERROR_ARGUMENT, kind.name, AG_EMPTY, "a body is NULL");
    if (inputs > INT32_MAX || ag_elements(result) > INT32_MAX)
        return ag_error(ctx, AG_ERROR_LIMIT, kind.name, AG_EMPTY,
                        "x or y is past the limit of 2^31 - 1 elements");
    ag_scalar_code *code = ag_fn_new(ctx, &kind, sizeof *code, 1, NULL, shape);
    if (!code) return NULL;
    code->bodies = bodies;
    code->base.fn.user.data = user;
    code->n = inputs;
    code->m = ag_elements(result);
    return ag_with_label(&code->base, bodies.name);
}
