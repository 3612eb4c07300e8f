/* A context or a scalar recording that two threads use at once gives an error, and no number. */
#include "support/fixture.h"

#include <ambigrad/scalar.h>
#include <math.h>
#include <pthread.h>

SUITE_WITH_CONTEXT(one_thread_at_a_time);

static void on_another_thread(void *task(void *), void *argument) {
    pthread_t thread;
    cr_assert(!pthread_create(&thread, NULL, task, argument));
    pthread_join(thread, NULL);
}

static ag_tensor *cube(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_pow(in.at[0], 3), AG_ALL_AXES);
}

typedef struct {
    ag_tensor *x, *index;
    ag_fn *f;
    ag_tape *tape;
    ag_mark mark;
    const char *admitted; /* a call that was not refused */
} visit;

static void *try_each_family(void *argument) {
    visit *v = argument;
    ag_tensor *x = v->x, *slot[] = {x};
    double numbers[4];
    uint64_t allocations = ag_memory(ctx).allocations;
#define REFUSED(works) v->admitted = (works) ? #works : v->admitted
    REFUSED(ag_number(ctx, 1) || ag_zeros_like(x) || ag_eye(ctx, AG_F64, 2) || ag_share(ctx, x));
    REFUSED(ag_exp(x) || ag_mul(x, x) || ag_lt(x, x) || ag_where(x, x, x) || ag_clamp(x, x, x));
    REFUSED(ag_cast(x, AG_F32) || ag_conj(x) || ag_isnan(x) || ag_into(x, x) || ag_named(x, "x"));
    REFUSED(ag_reshape(x, AG_SHAPE(4)) || ag_at(x, 0) || ag_transpose(x, 0, 1) || ag_size(x, 0));
    REFUSED(ag_copy(x) || ag_cat(AG_LIST(x, x), 0) || ag_pad(x, 0, 1, 1) || ag_tril(x, 0));
    REFUSED(ag_sum(x, AG_ALL_AXES) || ag_softmax(x, 0) || ag_cumsum(x, 0));
    REFUSED(ag_matmul(x, x) || ag_solve(x, x) || ag_logdet(x) || ag_index_select(x, v->index, 0));
    REFUSED(ag_data(x) || !ag_read(x, AG_F64, numbers) || ag_allclose(x, x, 0, 0));
    REFUSED(!ag_write(x, x) || !ag_collect(v->mark, AG_EMPTY) || ag_mark_now(ctx).height);
    REFUSED(ag_grad(v->f, AG_WRT(0)) || ag_eval(v->f, AG_LIST(x)));
    REFUSED(!ag_call(v->f, AG_LIST(x), AG_OUT(slot)));
    REFUSED(!ag_call_arrays(v->f, AG_INPUTS(AG_1D(numbers, 2)), AG_OUTPUTS(AG_0D(numbers + 2))));
    REFUSED(ag_tape_begin(ctx) || ag_watch(v->tape, x) || !ag_backward(v->tape, x, NULL));
    REFUSED(ag_scalar_tape_new(ctx) || ag_memory(ctx).allocations != allocations);
    return NULL;
}

static ag_tensor *receive_a_visit(ag_list in, void *v) {
    on_another_thread(try_each_family, v);
    return in.at[0];
}

Test(one_thread_at_a_time, a_running_call_turns_other_threads_away) {
    visit v = {MATRIX(2, 2, 1, 1, 2), INTEGERS(0),      ag_function(ctx, cube, NULL),
               ag_tape_begin(ctx),    ag_mark_now(ctx), NULL};
    EXPECT_ERROR(ag_eval(ag_function(ctx, receive_a_visit, &v), AG_LIST(v.x)), AG_ERROR_STATE,
                 "two threads at once");
    cr_expect_null(v.admitted, "%s", v.admitted);
    EXPECT_SAME(v.x, MATRIX(2, 2, 1, 1, 2));
}

typedef struct {
    ag_fn *slope;
    double at;
    bool wrong;
} racer;

/* Goes on until it is refused. Whatever number it gets until then must be right. */
static void *race(void *argument) {
    racer *r = argument;
    for (double y = 0; !isnan(y);) {
        ag_tensor *x = ag_cumsum(ag_full(ctx, AG_F64, AG_SHAPE(1), r->at), 0);
        y = ag_item(ag_eval(r->slope, AG_LIST(x)));
        r->wrong = r->wrong || (!isnan(y) && y != 3 * r->at * r->at);
    }
    return NULL;
}

Test(one_thread_at_a_time, threads_that_race_outside_a_call_get_an_error) {
    ag_fn *slope = ag_grad(ag_function(ctx, cube, NULL), AG_WRT(0));
    ag_mark mark = ag_mark_now(ctx);
    for (int round = 0; round < 50; round++) {
        racer racers[] = {{slope, 2, false}, {ag_compile(slope), 4, false}};
        pthread_t other;
        cr_assert(!pthread_create(&other, NULL, race, &racers[1]));
        race(&racers[0]);
        pthread_join(other, NULL);
        cr_expect(!racers[0].wrong && !racers[1].wrong);
        EXPECT_ERROR(ag_collect(mark, AG_EMPTY), AG_ERROR_STATE, "two threads at once");
    }
}

static void *square_in_place(void *x) { return *(ag_tensor **)x = ag_square(*(ag_tensor **)x); }

Test(one_thread_at_a_time, a_context_can_be_handed_on_between_calls) {
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, SCALAR(2)), *y = x;
    on_another_thread(square_in_place, &y);
    ag_backward(tape, ag_square(y), NULL);
    EXPECT_SAME(ag_gradient(tape, x), SCALAR(32));
}

static void *multiply(void *scalars) {
    ag_taped *x = scalars;
    x[2] = ag_mul(x[0], x[1]);
    return NULL;
}

Test(one_thread_at_a_time, scalars_that_met_on_another_thread_fail_their_recording) {
    ag_scalar_tape *tape = ag_scalar_tape_new(ctx);
    for (int use = 0; use < 3; use++) {
        ag_taped x[3];
        ag_taped_begin(tape);
        ag_taped_watch_n(tape, 2, (double[]){2, 3}, x);
        on_another_thread(multiply, x);
        ag_taped y = use == 0 ? x[2] : use == 1 ? ag_sin(x[2]) : ag_add(x[0], x[2]);
        EXPECT_ERROR(ag_taped_backward(tape, y), AG_ERROR_STATE, "another thread");
    }
}
