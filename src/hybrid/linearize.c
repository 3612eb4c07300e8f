/* ag_linearize. Both modes run once on placeholders for the tangents and cotangents. What does not
 * depend on those is computed then, and a level lists the remaining steps, to be replayed. */
#include "core/rerun.h"
#include "hybrid/both_modes.h"
#include "ops/rules.h"

#include <string.h>

enum { FORWARD, REVERSE };

/* A register that a replay fills, or else a reference to a tensor from the point. */
typedef struct {
    int number;
    ag_tensor *kept;
    uint64_t versions;
    ag_type type;
} operand;

typedef struct kept_step {
    struct kept_step *previous;
    ag_step step;        /* without inputs */
    int first;           /* the register of its first result */
    ag_watched_run *run; /* a reference, if the op calls back */
    operand in[];
} kept_step;

/* The steps that some results need. Registers that nothing fills are zero. */
typedef struct {
    kept_step *inputs, *results; /* only lists of operands */
    const kept_step **step;
    int steps;
    char failure[AG_MESSAGE_BYTES]; /* if the function lacks this mode */
} program;

/* A block. */
typedef struct {
    ag_arena arena;
    kept_step *last;
    ag_copies copies;
    int registers;
    program mode[2];
} linearization;

typedef struct {
    ag_level level;
    linearization *point;
} stage;

typedef struct {
    ag_fn fn;
    linearization *point;
    const program *program;
} linear_fn;

static void finalize(ag_ctx *ctx, void *block) {
    linearization *point = block;
    for (const kept_step *s = point->last; s; s = s->previous) {
        ag_release(ctx, s->step.payload);
        ag_release(ctx, s->run);
        for (int k = 0; k < s->step.in.count; k++) ag_release(ctx, s->in[k].kept);
    }
    ag_copies_clear(ctx, &point->copies);
    ag_arena_clear(ctx, &point->arena);
}

static ag_tensor *placeholder(stage *s, ag_type type) {
    int64_t stride[AG_RANK_CAPACITY];
    ag_row_major_strides(type, stride);
    int *number = ag_arena_take(s->level.ctx, &s->point->arena, sizeof *number);
    ag_tensor *x = number ? ag_placeholder(&s->level, type, stride) : NULL;
    if (x) *number = s->point->registers++, x->node = number;
    return x;
}

/* Lists a step that has these operands and, so far, no op. */
static kept_step *keep(stage *s, ag_list in) {
    ag_ctx *ctx = s->level.ctx;
    ag_arena *arena = &s->point->arena;
    size_t bytes = sizeof(kept_step) + sizeof(operand) * (size_t)in.count;
    kept_step *kept = ctx->status ? NULL : ag_arena_zeroed(ctx, arena, bytes);
    if (!kept) return NULL;
    *kept = (kept_step){s->point->last, {.in.count = in.count}, s->point->registers, NULL};
    s->point->last = kept;
    for (int k = 0; k < in.count; k++) {
        ag_tensor *x = ag_current(in.at[k]);
        operand *own = &kept->in[k];
        own->type = ag_arena_type(ctx, arena, x->type);
        if (x->level == &s->level)
            own->number = *(int *)x->node;
        else
            own->kept = ag_retain(ag_snapshot(x, AG_EMPTY, &s->point->copies));
        if (own->kept && own->kept->level) ctx->shares_wrappers = true;
        own->versions = ag_versions_of(own->kept);
    }
    return ctx->status ? NULL : kept;
}

/* Without registers, it gives zeros in their place. */
static void fetch(ag_ctx *ctx, const kept_step *s, ag_tensor *const *registers, ag_tensor **x) {
    for (int k = 0; k < s->step.in.count; k++) {
        const operand *own = &s->in[k];
        ag_tensor *kept = own->kept && own->kept->ctx != ctx ? ag_share(ctx, own->kept) : own->kept;
        if (kept && ag_versions_of(kept) != own->versions)
            ag_error(ctx, AG_ERROR_STATE, "linearize", AG_LIST(kept),
                     "a tensor that the derivative needs has been overwritten");
        x[k] = own->kept ? kept : registers ? registers[own->number] : NULL;
        if (!own->kept && !x[k]) x[k] = ag_constant(ctx, own->type, 0);
    }
}

/* A step with zeros for its tangents and its results, which is the same at the point and in each
 * replay. The results follow the inputs. */
static ag_step on_zeros(ag_ctx *ctx, const kept_step *s) {
    ag_tensor **x = ag_extended_list(ctx, AG_EMPTY, s->step.in.count + s->step.outputs);
    if (x) fetch(ctx, s, NULL, x);
    /* Each thread has handles of its own for the point's tensors, which must count alike. */
    for (int k = 0; x && k < s->step.in.count; k++)
        if (x[k] && !x[k]->level) x[k] = ag_stamped(ag_share(ctx, x[k]), 1);
    for (int k = 0; x && k < s->step.outputs; k++)
        x[s->step.in.count + k] = ag_stamped(ag_constant(ctx, s->step.type[k], 0), 1);
    ag_step step = ag_step_on(&s->step, x);
    step.ctx = ctx;
    return step;
}

static void apply(ag_level *level, const ag_step *step, ag_tensor **out) {
    stage *s = (stage *)level;
    ag_arena *arena = &s->point->arena;
    if (!step->type || step->op->inlinable) step->op->expand(step, out);
    if (step->op->inlinable) return;
    kept_step *kept = keep(s, step->in);
    ag_type *type = ag_arena_take(step->ctx, arena, sizeof *type * (size_t)step->outputs);
    if (!kept || !type) return;
    kept->step = ag_step_on(step, NULL);
    kept->step.type = type;
    kept->step.attr.at = ag_arena_words(step->ctx, arena, step->attr.at, step->attr.count);
    ag_retain(step->payload);
    for (int k = 0; k < step->outputs; k++) {
        ag_type result = step->type ? step->type[k] : out[k]->type;
        type[k] = ag_arena_type(step->ctx, arena, result);
        out[k] = placeholder(s, result);
    }
    if (!step->op->calls_back || step->ctx->status) return;
    ag_step first = on_zeros(step->ctx, kept);
    if (!step->ctx->status)
        kept->run =
            ag_retain(ag_first_run(&first, (ag_tensor **)first.in.at + first.in.count, false));
}

/* Completes a program, with the steps that lead to these results. */
static void select_steps(stage *s, ag_list results, program *p) {
    ag_ctx *ctx = s->level.ctx;
    int registers = s->point->registers;
    p->results = keep(s, results);
    bool *needed = ag_scratch(ctx, (size_t)registers);
    p->step = ag_arena_take(ctx, &s->point->arena, sizeof *p->step * (size_t)registers);
    if (!p->results || !needed || !p->step) return;
    p->step += registers;
    for (const kept_step *kept = p->results; kept; kept = kept->previous) {
        bool live = kept == p->results;
        for (int k = 0; k < kept->step.outputs; k++) live = live || needed[kept->first + k];
        for (int k = 0; live && k < kept->step.in.count; k++)
            if (!kept->in[k].kept) needed[kept->in[k].number] = true;
        if (live && kept->step.op) *--p->step = kept, p->steps++;
    }
}

static void replay(const linearization *point, const program *p, ag_ctx *ctx, ag_list in,
                   ag_tensor **out) {
    ag_tensor **registers = ag_scratch(ctx, sizeof *registers * (size_t)point->registers);
    if (!registers) return;
    for (int k = 0; k < in.count; k++) registers[p->inputs->in[k].number] = in.at[k];
    for (int k = 0; k < p->steps; k++) {
        AG_TEMPORARY(ctx, ag_tensor *, x, p->step[k]->step.in.count);
        if (!x) return;
        fetch(ctx, p->step[k], registers, x);
        ag_step step = ag_step_on(&p->step[k]->step, x);
        step.ctx = ctx;
        if (p->step[k]->run) {
            ag_step again = on_zeros(ctx, p->step[k]);
            if (!ctx->status)
                ag_check_repeats(&again, again.in.at + again.in.count, p->step[k]->run);
        }
        ag_dispatch(&step, registers + p->step[k]->first);
        if (ctx->status) return;
    }
    fetch(ctx, p->results, registers, out);
    /* A result may be a kept tensor, which must outlive the function. */
    for (int k = 0; k < p->results->step.in.count; k++) ag_own(ctx, ag_retain(out[k]));
}

static void invoke_product(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const linear_fn *self = (linear_fn *)f;
    const program *p = self->program;
    const char *role = p == self->point->mode ? "tangent" : "cotangent";
    if (p->failure[0]) {
        ag_error(ctx, AG_ERROR_DERIVATIVE, "linearize", AG_EMPTY, "%s", p->failure);
        return;
    }
    if (in.count != p->inputs->step.in.count)
        ag_error(ctx, AG_ERROR_ARGUMENT, "linearize", in, "this product takes %d %ss, not %d",
                 p->inputs->step.in.count, role, in.count);
    for (int k = 0; k < in.count && !ctx->status; k++) {
        ag_type type = p->inputs->in[k].type;
        if (!ag_same_type(in.at[k]->type, type))
            ag_error(ctx, ag_mismatch(in.at[k]->type, type), "linearize", AG_LIST(in.at[k]),
                     "%s %d must be %s", role, k, ag_type_text(type).text);
    }
    if (!ctx->status) replay(self->point, p, ctx, in, out);
}

/* Puts off the error of a missing derivative until that mode is asked for. */
static bool defer_failure(ag_ctx *ctx, program *p) {
    if (ctx->status != AG_ERROR_DERIVATIVE) return false;
    memcpy(p->failure, ctx->message, sizeof p->failure);
    ag_clear_error(ctx);
    return true;
}

static void invoke_at_point(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    static const ag_level_kind kind = {.name = "linearize", .hides_value = true, .apply = apply};
    linearization *point = ((linear_fn *)f)->point;
    program *forward = &point->mode[FORWARD], *reverse = &point->mode[REVERSE], value = {0};
    ag_tensor **x = ag_primal_inputs(f, ctx, in, 0);
    for (int k = 0; x && k < in.count; k++) x[k] = ag_snapshot(x[k], AG_EMPTY, NULL);
    AG_TEMPORARY(ctx, ag_tensor *, tangent, f->ints.count);
    AG_TEMPORARY(ctx, ag_tensor *, cotangent, f->results);
    stage *s = ag_level_begin(ctx, &kind, sizeof *s);
    if (!x || !tangent || !cotangent || !s) return;
    s->point = point;
    in.at = x;
    for (int k = 0; k < f->ints.count; k++) tangent[k] = placeholder(s, x[f->ints.at[k]]->type);
    forward->inputs = keep(s, (ag_list){tangent, f->ints.count});
    ag_both_modes run;
    if (!ag_push_forward(f, ctx, in, tangent, &run) &&
        !(defer_failure(ctx, forward) && ag_push_forward(f, ctx, in, NULL, &run)))
        return;
    select_steps(s, (ag_list){run.tangent, f->results}, forward);
    /* An op that gives its value together with its tangent has left that value to a replay. */
    select_steps(s, (ag_list){run.value, f->results}, &value);
    for (int k = 0; k < f->results; k++) cotangent[k] = placeholder(s, run.value[k]->type);
    reverse->inputs = keep(s, (ag_list){cotangent, f->results});
    if (ag_pull_back(f, &run, cotangent, tangent))
        select_steps(s, (ag_list){tangent, f->ints.count}, reverse);
    defer_failure(ctx, reverse);
    if (!ctx->status) replay(point, &value, ctx, AG_EMPTY, out);
}

static void release_point(ag_ctx *ctx, ag_fn *f) { ag_release(ctx, ((linear_fn *)f)->point); }

static ag_fn *holding(linear_fn *f, linearization *point, int mode) {
    if (f) f->point = ag_retain(point), f->program = &point->mode[mode];
    return (ag_fn *)f;
}

ag_linear ag_linearize(ag_fn *f, ag_ints wrt, ag_list in, ag_slots out) {
    static const ag_fn_kind at_point = {.name = "linearize",
                                        .invoke = invoke_at_point,
                                        .clear = release_point},
                            product = {.name = "linearize",
                                       .invoke = invoke_product,
                                       .clear = release_point};
    ag_ctx *ctx = ag_context_of_call(f, in, (ag_slots){0});
    AG_HOLD_OR_RETURN(ctx, (ag_linear){0});
    linearization *point =
        f && ag_usable(ctx) ? ag_own(ctx, ag_block_zeroed(ctx, sizeof *point, finalize)) : NULL;
    ag_fn *call = NULL;
    ag_linear linear = {0};
    if (point) {
        size_t size = sizeof(linear_fn);
        call = holding(ag_transform_new(ctx, &at_point, size, f->results, f, wrt), point, FORWARD);
        linear.jvp =
            holding(ag_fn_new(ctx, &product, size, f->results, NULL, AG_NO_ATTR), point, FORWARD);
        linear.vjp =
            holding(ag_fn_new(ctx, &product, size, wrt.count, NULL, AG_NO_ATTR), point, REVERSE);
    }
    return ag_call(call, in, out) ? (ag_linear){0} : linear;
}
