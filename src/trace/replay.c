/* Runs a schedule as tensor ops. A register is dropped after its last use, so an eager call on a
 * large batch holds no more than the user's own variables would. */
#include "ops/guard.h"
#include "ops/view_ops.h"
#include "trace/schedule.h"

typedef struct {
    ag_ctx *ctx;
    const ag_schedule *s;
    ag_tensor **held; /* a reference for each register */
} player;

static ag_type vector_type(ag_dtype dtype, const int64_t *length) {
    return (ag_type){dtype, 1, length};
}

static ag_tensor *table_at(const player *p, ag_dtype dtype, const int64_t *word, int64_t length) {
    return ag_tensor_on(p->ctx, vector_type(dtype, &length), &(int64_t){1}, (char *)word,
                        p->s->word.at);
}

/* One element if `length` is 0. */
static ag_tensor *slice_of(ag_tensor *x, int64_t start, int64_t step, int64_t length) {
    ag_view view;
    ag_view_begin(&view, x);
    view.shape[0] = length;
    view.map[0] = (ag_axis_map){0, start, step};
    if (!length) ag_view_drop_axis(&view, 0, start);
    return ag_view_part(&view);
}

static ag_tensor *put_together(ag_ctx *ctx, ag_tensor **part, int parts, const int64_t *word,
                               int64_t length) {
    int64_t *attr = ag_assembly_attr(ctx, 1, parts, true);
    for (int k = 0; attr && k < parts; k++, word += 2) {
        *ag_assembly_slot(attr, 1, k) =
            part[k]->rank ? (ag_axis_map){0, word[0], word[1]} : (ag_axis_map){-1, word[0], 0};
        part[k] = ag_convert(part[k], AG_F64);
    }
    return ag_assemble((ag_list){part, parts}, vector_type(AG_F64, &length), attr);
}

/* The step of a scan. Its integers are the sizes among the scan's words. */
typedef struct {
    ag_fn fn;
    ag_schedule *pass; /* a reference */
} pass_fn;

static void invoke_pass(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    const int64_t *size = f->ints.at;
    ag_tensor *x[AG_PASS_INPUTS] = {0};
    for (int k = 0, given = 0; k < AG_PASS_INPUTS; k++)
        if (size[k]) x[k] = in.at[given++];
    ag_tensor *y = ag_replay_schedule(ctx, ((pass_fn *)f)->pass, x);
    int64_t state = size[AG_PASS_STATE], outputs = size[AG_PASS_INPUTS];
    if (state) *out++ = ag_narrowed(y, 0, 0, state);
    if (outputs) *out = ag_narrowed(y, 0, state, outputs);
}

static void release_pass(ag_ctx *ctx, ag_fn *f) { ag_release(ctx, ((pass_fn *)f)->pass); }

/* Gives the last state, and leaves the outputs in the register after `r`. */
static ag_tensor *run_scan(const player *p, ag_register r, ag_list in, const int64_t *word) {
    static const ag_fn_kind kind = {
        .name = "traced_function", .invoke = invoke_pass, .clear = release_pass};
    const int64_t *size = word + AG_SCAN_SIZES;
    ag_scan_options options = {.carried = size[AG_PASS_STATE] > 0, .steps = word[AG_SCAN_STEPS]};
    ag_tensor **x = ag_extended_list(p->ctx, in, 0), *out[2] = {0};
    pass_fn *pass = ag_fn_new(p->ctx, &kind, sizeof *pass, options.carried + !!size[AG_PASS_INPUTS],
                              NULL, (ag_ints){size, AG_PASS_INPUTS + 1});
    if (!x || !pass) return NULL;
    pass->pass = ag_retain(p->s->child.at[word[AG_SCAN_CHILD]]);
    for (int k = 0; k < in.count; k++) x[k] = ag_convert(x[k], AG_F64);
    for (int k = AG_PASS_CONSTANTS; k <= AG_PASS_VARIABLES; k++) {
        if (!size[k]) continue;
        ag_tensor **rows = &x[options.carried + options.scanned++];
        *rows = ag_reshaped(*rows, (ag_type){AG_F64, 2, (int64_t[]){options.steps, size[k]}});
    }
    ag_fn *scan = ag_scan(&pass->fn, options);
    if (!scan || !ag_invoke(scan, p->ctx, (ag_list){x, in.count}, out)) return NULL;
    ag_tensor *outputs = out[options.carried];
    if (outputs)
        p->held[r + 1] = ag_retain(ag_reshaped(outputs, vector_type(AG_F64, &outputs->count)));
    return options.carried ? out[0] : NULL;
}

static ag_tensor *run_step(const player *p, ag_register r, ag_tensor **x) {
    const ag_schedule_step *step = &p->s->step.at[r];
    if (step->action == AG_OPERATE && step->op == AG_DO_GUARD) {
        ag_guard_branch(x[0], p->s->digest);
        return NULL;
    }
    if (step->action == AG_OPERATE) return ag_operations[step->op].on_tensors(x);
    const int64_t *word = p->s->word.at + step->first_word;
    switch (step->action) {
    case AG_MAKE_NUMBER:
        return ag_constant(p->ctx, (ag_type){.dtype = AG_F64}, ag_number_of(*word));
    case AG_MAKE_TABLE: return table_at(p, AG_F64, word, step->length);
    case AG_TAKE_ONE: return slice_of(x[0], word[0], 1, 0);
    case AG_TAKE_SLICE: return slice_of(x[0], word[0], word[1], step->length);
    case AG_TAKE_ANY:
        return ag_index_select(ag_convert(x[0], AG_F64), table_at(p, AG_I64, word, step->length),
                               0);
    case AG_PUT_TOGETHER: return put_together(p->ctx, x, step->operands, word, step->length);
    case AG_ADD_AT: return ag_index_add(x[0], table_at(p, AG_I64, word, x[1]->count), x[1], 0);
    case AG_ADD_UP: return ag_sum(ag_convert(x[0], AG_F64), AG_ALL_AXES);
    case AG_RUN_SCAN: return run_scan(p, r, (ag_list){x, step->operands}, word);
    default: return NULL;
    }
}

static void drop_if_done(const player *p, ag_register r, ag_register now) {
    if (p->s->step.at[r].last_use != now) return;
    ag_release(p->ctx, p->held[r]);
    p->held[r] = NULL;
}

ag_tensor *ag_replay_schedule(ag_ctx *ctx, const ag_schedule *s, ag_tensor *const *in) {
    player p = {ctx, s, ag_extended_list(ctx, AG_EMPTY, (int)s->step.count)};
    if (!p.held) return NULL;
    size_t height = ctx->height;
    for (int k = 0; k < s->inputs; k++) p.held[k] = ag_retain(in[k]);
    int64_t first_operand = 0;
    for (ag_register r = s->inputs; r < s->step.count && !ctx->status; r++) {
        int operands = s->step.at[r].operands;
        AG_TEMPORARY(ctx, ag_tensor *, x, operands);
        if (!x) break;
        for (int k = 0; k < operands; k++) x[k] = p.held[s->operand.at[first_operand + k]];
        ag_tensor *y = run_step(&p, r, x);
        if (y) p.held[r] = ag_retain(y);
        ag_unwind(ctx, height, AG_EMPTY);
        for (int k = 0; k < operands; k++) drop_if_done(&p, s->operand.at[first_operand++], r);
        drop_if_done(&p, r, r);
    }
    ag_tensor *result = ctx->status ? NULL : ag_own(ctx, ag_retain(p.held[s->result]));
    for (ag_register r = 0; r < s->step.count; r++) ag_release(ctx, p.held[r]);
    return ag_convert(result, AG_F64);
}
