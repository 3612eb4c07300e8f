/* Finds the switches by a level that sees each op on the rate's inputs, and changes none. */
#include "control/ode/switches.h"

#include "ops/elementwise.h"
#include "ops/logic.h"

#include <ambigrad/modes.h>

#include <string.h>

enum { JUMP, KINK };

typedef struct {
    ag_level level;
    ag_dtype time;
    bool kinks, may_jump;
    ag_tensor *distance[2], *sides; /* references; the first by JUMP and KINK */
    int64_t count;                  /* of the sides so far */
} finder;

ag_tensor *ag_irregular(ag_ctx *ctx, int64_t first, int64_t count) {
    return ag_sin(
        ag_square(ag_arange(ctx, AG_F64, (double)first + 1, (double)(first + count) + 1, 1)));
}

static void replace(ag_ctx *ctx, ag_tensor **held, ag_tensor *x) {
    ag_retain(x);
    ag_release(ctx, *held);
    *held = x;
}

static ag_tensor *flat(ag_tensor *x, ag_dtype dtype) {
    return x ? ag_reshape(ag_convert(x, dtype), AG_SHAPE(x->count)) : NULL;
}

/* The weights are whole numbers, so that their sum does not depend on the order. */
static void note(finder *f, int kind, ag_tensor *distance, ag_tensor *side) {
    ag_ctx *ctx = f->level.ctx;
    if (!side || !side->count || (kind == KINK && !f->kinks)) return;
    f->may_jump = true;
    replace(ctx, &f->distance[kind],
            ag_cat(AG_LIST(f->distance[kind], flat(distance, f->time)), 0));
    ag_tensor *weight = ag_round(ag_mul(0x1p24, ag_irregular(ctx, f->count, side->count)));
    f->count += side->count;
    side = flat(side, AG_F64);
    replace(ctx, &f->sides,
            ag_add(f->sides,
                   ag_sum(ag_mul(weight, ag_where(ag_isfinite(side), side, 0)), AG_ALL_AXES)));
}

static void note_zero(finder *f, int kind, ag_tensor *x) { note(f, kind, x, ag_sign(x)); }

static void note_whole_numbers(finder *f, ag_tensor *x) {
    note(f, JUMP, ag_sub(x, ag_round(x)), ag_add(ag_floor(x), ag_ceil(x)));
}

/* The slope of an op with a kink has a jump. */
static void note_unary(finder *f, const ag_op *op, ag_tensor *x) {
    int kind = op->order ? JUMP : KINK;
    switch (op->rule) {
    case AG_RULE_sign: note_zero(f, JUMP, x); break;
    case AG_RULE_floor:
    case AG_RULE_ceil:
    case AG_RULE_trunc: note_whole_numbers(f, x); break;
    case AG_RULE_round: note_whole_numbers(f, ag_add(x, 0.5)); break;
    case AG_RULE_abs:
    case AG_RULE_relu:
    case AG_RULE_selu:
    case AG_RULE_softsign: note_zero(f, kind, x); break;
    case AG_RULE_unit_clip: note_zero(f, kind, ag_mul(x, ag_sub(x, 1))); break;
    case AG_RULE_hard_swish: note_zero(f, kind, ag_sub(ag_square(x), 9)); break;
    default: break;
    }
}

static void note_binary(finder *f, int rule, ag_tensor *a, ag_tensor *b) {
    switch (rule) {
    case AG_RULE_fmod:
    case AG_RULE_remainder: note_whole_numbers(f, ag_div(a, b)); break;
    case AG_RULE_atan2: note_zero(f, JUMP, a); break;
    case AG_RULE_copysign: note_zero(f, JUMP, b), note_zero(f, KINK, a); break;
    case AG_RULE_maximum:
    case AG_RULE_minimum: note_zero(f, KINK, ag_sub(a, b)); break;
    case AG_RULE_leaky_relu:
    case AG_RULE_elu:
    case AG_RULE_celu: note_zero(f, KINK, a); break;
    default: break;
    }
}

/* Only the knots on either side of `x` can be the next that it passes. */
static void note_search(finder *f, ag_tensor *knots, ag_tensor *x, ag_tensor *place) {
    for (int below = 0; knots->count && below < 2; below++) {
        ag_tensor *k = ag_minimum(ag_maximum(ag_sub(place, below), 0), knots->count - 1);
        note(f, JUMP, ag_sub(x, ag_index_select(knots, k, 0)), place);
    }
}

/* Whether an op that is not elementwise has neither a jump nor a kink. */
static bool is_smooth(const ag_op *op) {
    return !op->push || op->push == ag_linear_push || op->push == ag_bilinear_push;
}

static void note_step(finder *f, const ag_step *step, ag_tensor *y) {
    const ag_op *op = step->op;
    ag_tensor *const *x = step->in.at;
    bool compares = op->family == AG_ELEMENTWISE && op->rule <= AG_RULE_ge &&
                    op == &ag_comparison_ops[op->rule];
    if (op->family == AG_UNARY || op->family == AG_BINARY) {
        if (ag_is_complex(y->dtype)) return;
        if (op->family == AG_UNARY)
            note_unary(f, op, x[0]);
        else
            note_binary(f, op->rule, x[0], x[1]);
    } else if (compares) {
        if (op->rule != AG_RULE_eq && op->rule != AG_RULE_ne)
            note_zero(f, JUMP, ag_sub(x[0], x[1]));
    } else if (op == &ag_cast_op && y->dtype == AG_I64 && !ag_is_complex(x[0]->dtype)) {
        note_whole_numbers(f, x[0]);
    } else if (!strcmp(op->name, "searchsorted")) {
        note_search(f, x[0], x[1], y);
    } else {
        f->may_jump |= step->payload || step->outputs > 1 || !ag_is_floating(y->dtype) ||
                       op->opcode == AG_OP_PARTIAL || (f->kinks && !is_smooth(op));
    }
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    if (step->op->inlinable) {
        step->op->expand(step, out);
        return;
    }
    AG_TEMPORARY(step->ctx, ag_tensor *, value, step->in.count);
    if (!value) return;
    for (int k = 0; k < step->in.count; k++) value[k] = ag_unwrap(level, step->in.at[k]);
    ag_step lower = ag_step_on(step, value);
    if (!ag_dispatch(&lower, out)) return;
    note_step((finder *)level, &lower, out[0]);
    for (int k = 0; k < step->outputs; k++)
        if (ag_is_floating(out[k]->dtype)) out[k] = ag_wrapper(level, out[k]->type, out[k], NULL);
}

/* C code may branch on what it reads. */
static void notice(ag_level *level, ag_tensor *read) {
    (void)read;
    ((finder *)level)->may_jump = true;
}

ag_switches ag_switches_of(ag_ctx *ctx, ag_fn *rate, ag_list in, bool kinks) {
    static const ag_level_kind kind = {.name = "ode", .apply = apply, .notice = notice};
    finder *f = ag_level_begin(ctx, &kind, sizeof *f);
    ag_tensor **x = ag_extended_list(ctx, in, rate->results);
    if (!f || !x || ctx->status) return (ag_switches){0};
    f->kinks = kinks, f->time = x[rate->results]->dtype;
    replace(ctx, &f->distance[JUMP], ag_ones(ctx, f->time, AG_SHAPE(1)));
    replace(ctx, &f->distance[KINK], ag_ones(ctx, f->time, AG_SHAPE(0)));
    replace(ctx, &f->sides, ag_zeros(ctx, AG_F64, AG_SCALAR));
    for (int k = 0; k < in.count; k++)
        if (ag_is_floating(x[k]->dtype))
            x[k] = ag_wrapper(&f->level, x[k]->type, ag_current(x[k]), NULL);
    int trial = ag_trial_begin(ctx);
    if (!ctx->status) ag_invoke(rate, ctx, (ag_list){x, in.count}, x + in.count);
    ag_trial_end(ctx, trial);
    f->level.ended = true;
    ag_list both = AG_LIST(ag_own(ctx, f->distance[JUMP]), ag_own(ctx, f->distance[KINK]));
    ag_tensor *sides = ag_own(ctx, f->sides);
    return ctx->status ? (ag_switches){0} : (ag_switches){ag_cat(both, 0), sides, f->may_jump};
}

ag_tensor *ag_switch_slopes(ag_ctx *ctx, ag_fn *rate, ag_list in, bool kinks,
                            ag_tensor *const *direction) {
    ag_duals *duals = ag_duals_begin(ctx);
    ag_tensor **x = ag_extended_list(ctx, in, 0);
    for (int k = 0; x && k < in.count; k++)
        if (direction[k]) x[k] = ag_make_dual(duals, x[k], direction[k]);
    if (ctx->status) return NULL;
    ag_tensor *slopes =
        ag_tangent(duals, ag_switches_of(ctx, rate, (ag_list){x, in.count}, kinks).distance);
    ag_duals_end(duals);
    return slopes;
}
