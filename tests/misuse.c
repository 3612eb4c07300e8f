/* Seeded random sequences of public calls, most of them wrong. Each must give a result or an error,
 * leave a context that works, and leak nothing. AG_MISUSE_RUNS asks for more sequences. */
#include "support/random.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

enum { ROOM = 48, CALLS = 150 };

/* What was made, with the number of the call that made it. */
typedef struct {
    void *item[ROOM];
    int born[ROOM], count;
} shelf;

typedef struct {
    rng r;
    ag_ctx *ctx;
    ag_tensor *stranger; /* of another context */
    shelf tensors, functions, tapes, duals;
    ag_mark marks[ROOM];
    int mark_born[ROOM], mark_count, now;
    int64_t ints[4][AG_MAX_RANK + 2];
    int lists;
} session;

static void *pick(session *s, const shelf *from) {
    return from->count && !random_chance(&s->r, 0.01)
               ? from->item[random_int(&s->r, 0, from->count - 1)]
               : NULL;
}

static void *put(session *s, shelf *on, void *item) {
    int k = on->count < ROOM ? on->count : (int)random_int(&s->r, 0, ROOM - 1);
    if (!item) return NULL;
    on->count += k == on->count;
    on->born[k] = s->now;
    return on->item[k] = item;
}

static ag_tensor *tensor(session *s) {
    return random_chance(&s->r, 0.01) ? s->stranger : pick(s, &s->tensors);
}

static int64_t integer(session *s) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MAX, INT64_MIN + 1, 1LL << 57,
                                       -(1LL << 57)};
    return random_chance(&s->r, 0.03) ? RANDOM_ITEM(&s->r, extremes) : random_int(&s->r, -2, 3);
}

static int axis(session *s) { return (int)random_int(&s->r, -2, 2); }

static ag_ints ints(session *s, int64_t low, int64_t high) {
    int64_t *at = s->ints[s->lists++ % 4];
    int count = (int)(random_chance(&s->r, 0.03) ? random_int(&s->r, -1, AG_MAX_RANK + 1)
                                                 : random_int(&s->r, 0, 2));
    for (int k = 0; k < count; k++)
        at[k] = random_chance(&s->r, 0.05) ? integer(s) : random_int(&s->r, low, high);
    return (ag_ints){at, count};
}

static ag_tensor *fresh(session *s) {
    static const ag_dtype dtypes[] = {AG_F64, AG_F64,  AG_F64,  AG_F64, AG_F32,
                                      AG_I64, AG_BOOL, AG_C128, AG_C64};
    ag_ints shape = random_chance(&s->r, 0.6) ? AG_SHAPE(2, 2) : ints(s, 0, 3);
    return ag_full(s->ctx, RANDOM_ITEM(&s->r, dtypes), shape, random_real(&s->r, -1, 2));
}

#define NAME(name, ...) ag_##name,

static ag_tensor *elementwise(session *s, ag_tensor *x) {
    static ag_tensor *(*const unary[])(ag_tensor *) = {
        AG_HOLOMORPHIC_UNARY_OPS(NAME) AG_REAL_UNARY_OPS(NAME) AG_STEP_OPS(NAME) ag_conj,
        ag_real,
        ag_imag,
        ag_isnan,
        ag_isfinite,
        ag_logical_not,
        ag_stop_gradient,
        ag_copy,
        ag_diagonal,
        ag_diag_embed,
        ag_cholesky,
        ag_logdet,
        ag_zeros_like};
    static ag_tensor *(*const binary[])(ag_tensor *, ag_tensor *) = {
        AG_HOLOMORPHIC_BINARY_OPS(NAME) AG_REAL_BINARY_OPS(NAME) AG_COMPARISON_OPS(NAME) ag_complex,
        ag_logical_or, ag_matmul, ag_solve, ag_cross_entropy};
    if (random_chance(&s->r, 0.1)) x = ag_into(tensor(s), x);
    switch (random_int(&s->r, 0, 7)) {
    case 0: return ag_where(tensor(s), x, tensor(s));
    case 1: return ag_clamp(x, tensor(s), 1);
    case 2: return ag_cast(x, (ag_dtype)random_int(&s->r, 0, AG_C128 + 1));
    case 3:
    case 4: return RANDOM_ITEM(&s->r, unary)(x);
    default: return RANDOM_ITEM(&s->r, binary)(x, tensor(s));
    }
}

static ag_tensor *along_axes(session *s, ag_tensor *x) {
    static ag_tensor *(*const reductions[])(ag_tensor *, ag_axes) = {ag_sum, ag_mean,      ag_prod,
                                                                     ag_max, ag_logsumexp, ag_norm};
    static ag_tensor *(*const on_axis[])(ag_tensor *, int) = {
        ag_cumsum, ag_softmax, ag_log_softmax, ag_squeeze, ag_unsqueeze, ag_flip};
    switch (random_int(&s->r, 0, 19)) {
    case 0: return ag_std(x, (ag_axes){ints(s, -1, 1), false}, integer(s));
    case 1: return ag_argmax(x, axis(s), true);
    case 2: return ag_reshape(x, ints(s, -1, 4));
    case 3: return ag_broadcast_to(x, ints(s, 0, 3));
    case 4: return ag_permute(x, ints(s, -1, 1));
    case 5: return ag_slice(x, axis(s), integer(s), integer(s), integer(s));
    case 6: return ag_narrow(x, axis(s), integer(s), integer(s));
    case 7: return ag_pad(x, axis(s), integer(s), integer(s));
    case 8: return ag_roll(ag_tril(x, integer(s)), integer(s), axis(s));
    case 9: return ag_cat(AG_LIST(x, tensor(s)), axis(s));
    case 10: return ag_stack(AG_LIST(x, tensor(s), x), axis(s));
    case 11: return ag_gather(x, ag_cast(tensor(s), AG_I64), axis(s));
    case 12: return ag_scatter_add(x, ag_cast(tensor(s), AG_I64), tensor(s), axis(s));
    case 13: return ag_index_add(x, ag_integer(s->ctx, integer(s)), tensor(s), axis(s));
    case 14: return ag_layer_norm(ag_at(x, integer(s)), 0.1);
    case 15:
    case 16: return RANDOM_ITEM(&s->r, on_axis)(x, axis(s));
    default:
        return RANDOM_ITEM(&s->r, reductions)(x,
                                              (ag_axes){ints(s, -1, 1), random_chance(&s->r, 0.5)});
    }
}

static ag_tensor *any_op(session *s, ag_tensor *x) {
    return random_chance(&s->r, 0.5) ? elementwise(s, x) : along_axes(s, x);
}

/* Another function each time that it runs, which captures whatever it finds. */
static ag_tensor *body(ag_list in, void *user) {
    session *s = user;
    ag_tensor *y = random_chance(&s->r, 0.5) ? ag_mul(in.at[0], in.at[0]) : any_op(s, in.at[0]);
    if (random_chance(&s->r, 0.05)) return ag_fail(s->ctx, "the body gave up");
    if (random_chance(&s->r, 0.05)) y = ag_sin(ag_watch(ag_tape_begin(s->ctx), y));
    return random_chance(&s->r, 0.7) ? ag_sum(any_op(s, y), AG_ALL_AXES) : y;
}

static ag_fn *any_function(session *s) {
    static ag_fn *(*const transforms[])(ag_fn *, ag_ints) = {
        ag_jvp, ag_vjp, ag_grad, ag_value_and_grad, ag_hvp, ag_hessian, ag_vmap};
    ag_fn *f = random_chance(&s->r, 0.6) ? ag_function(s->ctx, body, s) : pick(s, &s->functions);
    if (random_chance(&s->r, 0.1))
        return ag_jacobian(f, AG_WRT(0), (ag_mode)random_int(&s->r, 0, 3));
    if (random_chance(&s->r, 0.8))
        f = RANDOM_ITEM(&s->r, transforms)(f,
                                           random_chance(&s->r, 0.9) ? AG_WRT(0) : ints(s, -1, 2));
    return random_chance(&s->r, 0.4) ? ag_compile(f) : f;
}

static void any_call(session *s) {
    ag_fn *f = pick(s, &s->functions);
    ag_tensor *x = tensor(s), *slot[4] = {0},
              *in[] = {x, random_chance(&s->r, 0.7) ? x : tensor(s), x};
    int count = random_chance(&s->r, 0.95) && ag_result_count(f) <= 4 ? ag_result_count(f) : 1;
    for (int k = 0; k < count; k++)
        if (random_chance(&s->r, 0.2)) slot[k] = random_chance(&s->r, 0.3) ? AG_SKIP : tensor(s);
    ag_tensor *first = slot[0];
    ag_code failed =
        ag_call(f, (ag_list){in, (int)random_int(&s->r, 1, 2)}, (ag_slots){slot, count});
    if (!failed) cr_assert_not_null(slot[0]);
    if (!first && !failed && ag_context_of(slot[0]) == s->ctx) put(s, &s->tensors, slot[0]);
}

static void forget_since(shelf *on, int born) {
    for (int k = on->count - 1; k >= 0; k--)
        if (on->born[k] >= born)
            on->item[k] = on->item[--on->count], on->born[k] = on->born[on->count];
}

static void mark_or_collect(session *s) {
    if (s->mark_count == 0 || (s->mark_count < ROOM && random_chance(&s->r, 0.7))) {
        s->mark_born[s->mark_count] = s->now;
        s->marks[s->mark_count++] = ag_mark_now(s->ctx);
        return;
    }
    int k = (int)random_int(&s->r, 0, s->mark_count - 1);
    ag_tensor *kept = tensor(s);
    if (ag_collect(s->marks[k], AG_LIST(kept))) return;
    shelf *all[] = {&s->tensors, &s->functions, &s->tapes, &s->duals};
    for (int j = 0; j < 4; j++) forget_since(all[j], s->mark_born[k]);
    put(s, &s->tensors, kept);
}

static ag_tensor *by_hand(session *s, ag_tensor *x) {
    ag_tape *tape = pick(s, &s->tapes);
    ag_duals *duals = pick(s, &s->duals);
    switch (random_int(&s->r, 0, 11)) {
    case 0: return ag_watch(put(s, &s->tapes, ag_tape_begin(s->ctx)), x);
    case 1: return ag_make_dual(put(s, &s->duals, ag_duals_begin(s->ctx)), x, x);
    case 2: return ag_watch(tape, x);
    case 3: return ag_make_dual(duals, x, tensor(s));
    case 4: return ag_tangent(duals, x);
    case 5: return ag_primal(duals, x);
    case 6: ag_duals_end(duals); return NULL;
    case 7: ag_write(x, tensor(s)); return NULL;
    case 8: ag_allclose(x, tensor(s), 0, 0), ag_data(x); return ag_share(s->ctx, x);
    case 9: return ag_gradient(tape, x);
    default: ag_backward(tape, x, random_chance(&s->r, 0.8) ? NULL : tensor(s)); return NULL;
    }
}

static void act(session *s) {
    ag_tensor *x = tensor(s), *y = NULL;
    int64_t what = random_int(&s->r, 0, 19);
    if (what < 3)
        y = fresh(s);
    else if (what < 10)
        y = any_op(s, x);
    else if (what < 13)
        y = by_hand(s, x);
    else if (what < 15)
        put(s, &s->functions, any_function(s));
    else if (what < 19)
        any_call(s);
    else
        mark_or_collect(s);
    if (what < 10 && x && !y)
        cr_assert(ag_status(s->ctx) || ag_status(ag_context_of(s->stranger)),
                  "NULL without an error");
    if (y && ag_count(y) < 1000 && ag_context_of(y) == s->ctx) put(s, &s->tensors, y);
}

static void *allocate_counted(size_t bytes, void *user) {
    void *memory = bytes < 1 << 26 ? aligned_alloc(64, bytes) : NULL;
    *(long *)user += memory != NULL;
    return memory;
}

static void release_counted(void *memory, size_t bytes, void *user) {
    (void)bytes;
    --*(long *)user;
    free(memory);
}

Test(misuse, random_calls_fail_cleanly) {
    const char *asked = getenv("AG_MISUSE_RUNS");
    long runs = asked ? strtol(asked, NULL, 10) : 1500, outstanding = 0, failed = 0;
    ag_options options = {{allocate_counted, release_counted, &outstanding}, 0};
    for (long run = 0; run < runs; run++) {
        ag_ctx *other = ag_ctx_new(&options);
        session s = {{(uint64_t)run},
                     ag_ctx_new(&options),
                     .stranger = ag_ones(other, AG_F64, AG_SHAPE(2, 2))};
        for (; s.now < CALLS; s.now++) {
            act(&s);
            if (ag_status(s.ctx))
                cr_assert(strncmp(ag_message(s.ctx), "ag_", 3) == 0, "run %ld", run);
            failed += ag_status(s.ctx) != AG_OK;
            ag_clear_error(s.ctx);
            ag_clear_error(other);
        }
        cr_assert_eq(ag_item(ag_add(ag_number(s.ctx, 1), 2)), 3, "run %ld", run);
        ag_ctx_free(s.ctx);
        ag_ctx_free(other);
        cr_assert_eq(outstanding, 0, "run %ld leaks", run);
    }
    /* Both paths must be well trodden. */
    cr_expect(failed > runs * CALLS / 10 && failed < runs * CALLS * 7 / 10, "%ld failed", failed);
}
