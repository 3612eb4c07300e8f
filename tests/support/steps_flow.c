/* The steps that run programs of their own, the step's `body`. A body may give any shape, so what
 * has to keep one is fitted to it. */
#include "program.h"
#include "step_tables.h"

/* The elements of `y`, cut or repeated, in the shape of `like`. */
static ag_tensor *fitted(ag_tensor *y, ag_tensor *like) {
    int64_t missing = ag_count(like) - ag_count(y);
    if (ag_count(y) == 1) return ag_broadcast_to(ag_reshape(y, AG_SCALAR), ag_shape_of(like));
    if (missing) y = ag_reshape(y, AG_SHAPE(-1));
    if (missing)
        y = missing > 0 ? ag_pad_wrap(y, 0, 0, missing) : ag_narrow(y, 0, 0, ag_count(like));
    return ag_reshape(y, ag_shape_of(like));
}

/* It stays bounded, however many steps there are. */
static ag_tensor *next_state(ag_tensor *state, ag_tensor *y) {
    return ag_add(ag_mul(0.5, state), ag_mul(0.4, ag_tanh(fitted(y, state))));
}

/* The body of `s` on `first` and then `others`. */
static ag_tensor *body_result(const program *body, ag_tensor *first, ag_tensor *const *others) {
    ag_tensor *in[MAX_OPERANDS] = {first};
    for (int k = 1; k < body->input_count; k++) in[k] = others[k - 1];
    return program_result(body, (ag_list){in, body->input_count});
}

/* With an `alpha` of 0 the body sees the state. With any other, the state is a linear filter of the
 * body's results, which for 1 is their sum. */
static void scan_step(ag_list in, ag_tensor **out, void *user) {
    const program_step *s = user;
    ag_tensor *state = in.at[0], *slice = in.at[1];
    ag_tensor *y = body_result(s->body, s->alpha ? slice : ag_add(state, slice), in.at + 2);
    if (s->alpha == 1)
        out[0] = ag_add(state, fitted(y, state));
    else
        out[0] =
            s->alpha ? ag_add(ag_mul(s->alpha, state), fitted(y, state)) : next_state(state, y);
    out[1] = s->alpha && s->alpha != 1 ? ag_mul(out[0], slice) : y;
}

/* Operands: the state, then the body's inputs, of which the first `scanned` are. */
static void scan(const program_step *s, ag_tensor **x, ag_tensor **y) {
    ag_fn *step = ag_function_n(ag_context_of(x[0]), scan_step, 2, (void *)s);
    ag_scan_options options = {1, (int)s->scanned, .segment = s->segment};
    y[0] = y[1] = NULL;
    ag_call(ag_scan(step, options), (ag_list){x, s->operand_count}, (ag_slots){y, 2});
}

static ag_tensor *is_positive(ag_list in, void *user) { return (void)user, ag_gt(in.at[0], 0); }

static void while_step(ag_list in, ag_tensor **out, void *user) {
    const program_step *s = user;
    out[0] = ag_sub(in.at[0], 1);
    out[1] = next_state(in.at[1], body_result(s->body, in.at[1], in.at + 2));
}

/* Operands: the number of steps, which is at most `n`, then the body's inputs. */
static ag_tensor *count_down(const program_step *s, ag_tensor **x) {
    ag_ctx *ctx = ag_context_of(x[0]);
    ag_fn *step = ag_function_n(ctx, while_step, 2, (void *)s);
    return ag_eval(ag_while(ag_function(ctx, is_positive, NULL), step, s->n),
                   (ag_list){x, s->operand_count});
}

static ag_tensor *first_branch(ag_list in, void *user) {
    const program_step *s = user;
    return fitted(body_result(&s->body[0], in.at[0], in.at + 1), in.at[0]);
}

static ag_tensor *second_branch(ag_list in, void *user) {
    const program_step *s = user;
    return fitted(body_result(&s->body[1], in.at[0], in.at + s->body[0].input_count), in.at[0]);
}

/* Operands: the predicate, the first input of both bodies, then the others of each. */
static ag_tensor *cond(const program_step *s, ag_tensor **x) {
    ag_ctx *ctx = ag_context_of(x[0]);
    return ag_eval(ag_cond(ag_function(ctx, first_branch, (void *)s),
                           ag_function(ctx, second_branch, (void *)s)),
                   (ag_list){x, s->operand_count});
}

/* It maps the first `scanned` operands. */
static ag_tensor *vmap(const program_step *s, ag_tensor **x) {
    int64_t axes[MAX_OPERANDS];
    for (int k = 0; k < s->operand_count; k++) axes[k] = k < s->scanned ? 0 : AG_UNMAPPED;
    return ag_eval(ag_vmap(program_function(s->body), (ag_ints){axes, s->operand_count}),
                   (ag_list){x, s->operand_count});
}

static ag_tensor *checkpoint(const program_step *s, ag_tensor **x) {
    return ag_eval(ag_checkpoint(program_function(s->body)), (ag_list){x, s->operand_count});
}

/* clang-format off */
#define ALL_OPS                                                                                    \
    BY_HAND(scan, ANY_COUNT, 2, scan(s, x, y))                                                     \
    BY_HAND(count_down, ANY_COUNT, 1, *y = count_down(s, x))                                       \
    BY_HAND(cond, ANY_COUNT, 1, *y = cond(s, x))                                                   \
    BY_HAND(vmap, ANY_COUNT, 1, *y = vmap(s, x))                                                   \
    BY_HAND(checkpoint, ANY_COUNT, 1, *y = checkpoint(s, x))
/* clang-format on */

#define TABLE flow_steps
#include "step_table.inc"
