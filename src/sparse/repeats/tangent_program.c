/* Implements tangent_program.h: the level whose tensors are the placeholders of tangents. */
#include "sparse/repeats/tangent_program.h"

#include "core/lists.h"
#include "dual/jvp.h"
#include "kernels/linalg/factor.h"
#include "ops/elementwise.h"
#include "ops/patterns.h"
#include "ops/reduce_ops.h"

static void clear(ag_level *level) {
    ag_tangent_program *p = (ag_tangent_program *)level;
    for (int32_t i = 0; i < p->steps.count; i++) {
        ag_list in = p->steps.at[i]->step.in;
        for (int k = 0; k < in.count; k++) ag_release(level->ctx, in.at[k]);
    }
    ag_arena_clear(level->ctx, &p->arena);
}

static ag_tensor *add_step(ag_tangent_program *p, ag_linear_kind kind, const ag_step *step) {
    ag_ctx *ctx = step->ctx;
    ag_arena_user user = {ctx, &p->arena};
    ag_bump_allocator memory = ag_arena_allocator(&user);
    ag_linear_step *s = ag_allocate(memory, 1, sizeof *s);
    ag_tensor **in = ag_allocate(memory, step->in.count, sizeof *in);
    ag_linear_step **source = ag_allocate(memory, step->in.count, sizeof *source);
    ag_ints attr = {ag_arena_words(ctx, &p->arena, step->attr.at, step->attr.count),
                    step->attr.count};
    ag_type type = ag_arena_type(ctx, &p->arena, *step->type);
    if (ctx->status || !AG_APPEND(memory, p->steps, s)) return NULL;
    *s = (ag_linear_step){kind,
                          {step->op, ctx, {in, step->in.count}, &s->type, 1, attr, NULL},
                          source,
                          type,
                          ag_elements(*step->type),
                          .number = p->steps.count - 1};
    for (int k = 0; k < step->in.count; k++)
        source[k] = ag_linear_step_of(p, in[k] = ag_retain(step->in.at[k]));
    int64_t stride[AG_RANK_CAPACITY];
    ag_row_major_strides(*step->type, stride);
    ag_tensor *y = ag_placeholder(&p->level, type, stride);
    if (y) y->node = s;
    return y;
}

static bool is_binary(const ag_op *op, ag_binary_rule rule) { return op == &ag_binary_ops[rule]; }

/* `tangents` is the mask of the operands that are. A rule takes the absolute value of a tangent
 * only to see whether it is zero, which its terms tell as well as their sum. */
static bool scales(const ag_op *op, unsigned tangents) {
    if (op == &ag_where_op || op == &ag_cast_op || op == &ag_unary_ops[AG_RULE_abs][0]) return true;
    if (is_binary(op, AG_RULE_div)) return tangents == 1;
    return tangents != 3 && (is_binary(op, AG_RULE_mul) || is_binary(op, AG_RULE_chain) ||
                             is_binary(op, AG_RULE_carry));
}

static bool mixes(const ag_op *op, unsigned tangents) {
    if (op->family == AG_FACTORISATION) return op->rule >= AG_SOLVE_UPPER && tangents == 2;
    return op->family == AG_CUMSUM || (op->family == AG_PRODUCT && tangents != 3);
}

/* AG_LINEAR_INPUT if the step has no kind. */
static ag_linear_kind kind_of(const ag_tangent_program *p, const ag_step *step) {
    const ag_op *op = step->op;
    if (!op->push || step->payload || step->outputs != 1 || !step->type ||
        !ag_is_real_float(step->type->dtype) || ag_elements(*step->type) > AG_MOST_ITEMS)
        return AG_LINEAR_INPUT;
    unsigned tangents = 0;
    for (int k = 0; k < step->in.count; k++)
        if (ag_linear_step_of(p, step->in.at[k])) tangents |= AG_INPUT_BIT(k);
    if (op->view || op->family == AG_COPY) return AG_LINEAR_VIEW;
    if (op->family == AG_GATHER && !step->in.at[1]->level) return AG_LINEAR_GATHER;
    if (op->family == AG_SCATTER && !step->in.at[1]->level) return AG_LINEAR_SCATTER;
    if (op->family == AG_ASSEMBLY) return AG_LINEAR_ASSEMBLY;
    if (op->family == AG_REDUCTION && op->rule == AG_SUM) return AG_LINEAR_SUM;
    if (is_binary(op, AG_RULE_add) || is_binary(op, AG_RULE_sub) ||
        op == &ag_unary_ops[AG_RULE_neg][0])
        return AG_LINEAR_ADD;
    return scales(op, tangents)  ? AG_LINEAR_SCALE
           : mixes(op, tangents) ? AG_LINEAR_MIX
                                 : AG_LINEAR_INPUT;
}

static bool is_mean(const ag_op *op) {
    return op->pattern == ag_reduction_pattern && op->push == ag_linear_push;
}

static ag_tensor *mean_as_sum(const ag_step *step) {
    ag_tensor *x = step->in.at[0];
    uint32_t mask = (uint32_t)step->attr.at[0];
    ag_tensor *shares = ag_div(x, (double)ag_reduced_count(x->type, mask));
    return ag_reduce(AG_SUM, shares, mask, step->type->rank == x->rank);
}

/* The function must get results to go on with, though nobody will use them. */
static void run_on_zeros(const ag_tangent_program *p, const ag_step *step, ag_tensor **out) {
    ag_tensor **in = ag_extended_list(step->ctx, step->in, 0);
    for (int k = 0; in && k < step->in.count; k++)
        if (ag_linear_step_of(p, in[k])) in[k] = ag_constant(step->ctx, in[k]->type, 0);
    ag_step lower = ag_step_on(step, in);
    if (!step->ctx->status) ag_dispatch(&lower, out);
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    ag_tangent_program *p = (ag_tangent_program *)level;
    ag_linear_kind kind = kind_of(p, step);
    if (kind != AG_LINEAR_INPUT) {
        out[0] = ag_elements(*step->type) ? add_step(p, kind, step)
                                          : ag_constant(step->ctx, *step->type, 0);
    } else if (is_mean(step->op)) {
        out[0] = mean_as_sum(step);
    } else {
        p->unusable = true;
        run_on_zeros(p, step, out);
    }
}

static ag_tensor *input_tangent(ag_tangent_program *p, const ag_tensor *x, int64_t first_column) {
    if (!x->count) return ag_constant(x->ctx, x->type, 0);
    ag_tensor *t = add_step(p, AG_LINEAR_INPUT, &(ag_step){.ctx = x->ctx, .type = &x->type});
    if (t) ag_linear_step_of(p, t)->first_column = first_column;
    return t;
}

static bool overlaps(const ag_linear_step *s) {
    if (s->kind == AG_LINEAR_SUM) return true;
    int64_t added = 0;
    for (int k = 0; k < s->step.in.count; k++)
        if (s->source[k]) added += s->kind == AG_LINEAR_ADD ? s->count : s->source[k]->count;
    return (s->kind == AG_LINEAR_ADD || s->kind == AG_LINEAR_ASSEMBLY) && added > s->count;
}

static void note_user(ag_linear_step *s, bool only_moves) {
    s->in_tail = only_moves && (s->in_tail || !s->live);
    s->live = true;
}

static void find_live_steps_and_tail(ag_tangent_program *p) {
    for (int k = 0; k < p->results; k++)
        if (ag_linear_step_of(p, p->tangent[k])) note_user(p->tangent[k]->node, true);
    for (int32_t i = p->steps.count - 1; i >= 0; i--) {
        ag_linear_step *s = p->steps.at[i];
        s->overlaps = overlaps(s);
        bool only_moves = s->kind != AG_LINEAR_SCALE && s->kind != AG_LINEAR_MIX && !s->overlaps;
        for (int k = 0; s->live && k < s->step.in.count; k++)
            if (s->source[k]) note_user(s->source[k], only_moves && s->in_tail);
    }
}

ag_tangent_program *ag_record_tangents(ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_list in) {
    static const ag_level_kind kind = {
        .name = "sparse_jacobian", .hides_value = true, .apply = apply, .clear = clear};
    ag_tangent_program *p = ag_level_begin(ctx, &kind, sizeof *p);
    ag_fn *pushed = ag_jvp_in(ctx, f, wrt);
    ag_tensor **x = ag_extended_list(ctx, in, wrt.count);
    ag_tensor **out = ag_extended_list(ctx, AG_EMPTY, 2 * f->results);
    if (!p || ctx->status) return NULL;
    int64_t columns = 0;
    for (int k = 0; k < wrt.count; columns += in.at[wrt.at[k++]]->count)
        x[in.count + k] = input_tangent(p, in.at[wrt.at[k]], columns);
    if (!ag_invoke(pushed, ctx, (ag_list){x, in.count + wrt.count}, out) || p->unusable)
        return NULL;
    p->results = f->results;
    p->tangent = out + f->results;
    find_live_steps_and_tail(p);
    return p;
}
