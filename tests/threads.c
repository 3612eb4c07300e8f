/* Many threads, each with a context of its own, that share functions and memory. `make sanitize`
 * runs this under ThreadSanitizer, which Criterion's worker processes would hide reports from. */
#include "support/bodies.h"
#include "support/compare.h"
#include "support/subjects.h"

#include <ambigrad/scalar.h>

#include <dlpack/dlpack.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 6 };

static atomic_int failures;

static void expect_close(ag_ctx *ctx, double got, double expected, double tolerance,
                         const char *what, const char *of) {
    if (fabs(got - expected) <= tolerance * fabs(expected)) return;
    fprintf(stderr, "%s of %s: %.17g, not %.17g. %s\n", what, of, got, expected, ag_message(ctx));
    ag_clear_error(ctx);
    failures++;
}

typedef void task(ag_ctx *own, int thread, void *shared);

typedef struct {
    task *run;
    void *shared;
    int thread;
    pthread_t handle;
} worker;

/* All THREADS workers wait here; they have done so once before their task starts. */
static pthread_barrier_t together;

static void *work(void *argument) {
    const worker *self = argument;
    ag_ctx *own = ag_ctx_new(NULL);
    pthread_barrier_wait(&together);
    self->run(own, self->thread, self->shared);
    ag_ctx_free(own);
    return NULL;
}

static void on_threads(task *run, void *shared) {
    worker workers[THREADS];
    for (int k = 0; k < THREADS; k++) {
        workers[k] = (worker){run, shared, .thread = k};
        if (pthread_create(&workers[k].handle, NULL, work, &workers[k])) abort();
    }
    for (int k = 0; k < THREADS; k++) pthread_join(workers[k].handle, NULL);
}

/* The same numbers, `step` apart: to a compiled function, each step is a new signature. */
static ag_tensor *spread(ag_tensor *x, int64_t step) {
    if (step == 1) return x;
    return ag_at(ag_transpose(ag_pad(ag_unsqueeze(x, 1), 1, 0, step - 1), 0, 1), 0);
}

typedef struct {
    const char *driver, *subject;
    driven eager, compiled;
    ag_tensor *x;
    double expected;
} pair;

/* One plan is recorded already, and threads race in twos for the others. */
static void call_pair(ag_ctx *own, int thread, void *shared) {
    const pair *p = shared;
    ag_tensor *x = ag_share(own, p->x);
    double got[] = {total_at(p->compiled, spread(x, 1 + thread / 2)), total_at(p->compiled, x),
                    thread % 2 ? total_at(p->eager, x) : p->expected};
    for (int k = 0; k < 3; k++) expect_close(own, got[k], p->expected, 1e-9, p->driver, p->subject);
}

static void share_each_transform_of_each_subject(void) {
    for (int k = 0; k < subject_count * driver_count; k++) {
        const subject *s = &subjects[k / driver_count];
        const driver *d = &drivers[k % driver_count];
        ag_ctx *ctx = ag_ctx_new(NULL);
        pair p = {d->name, s->name, .x = subject_point(ctx)};
        p.eager = d->apply(s->make(ctx), p.x);
        p.compiled = (driven){ag_compile(p.eager.f), p.eager.inputs};
        p.expected = total_at(p.compiled, p.x);
        on_threads(call_pair, &p);
        ag_ctx_free(ctx);
    }
}

BODY(half_squares, ag_mul(ag_sum(ag_square(in.at[0]), AG_ALL_AXES), 0.5))

/* More shapes than a function keeps plans for, so that one is dropped while others run it. */
static void call_on_many_shapes(ag_ctx *own, int thread, void *gradient) {
    ag_mark mark = ag_mark_now(own);
    for (int k = 0; k < 400; k++) {
        int size = 1 + (k + thread / 2 * 100) % 300;
        double got = total_at((driven){gradient, 1}, ag_ones(own, AG_F64, AG_SHAPE(size)));
        expect_close(own, got, size, 0, "a gradient", "many shapes");
        ag_collect(mark, AG_EMPTY);
    }
}

AG_BODY(counted_down, y[0] = x[0]; while (ag_gt(y[0], 1)) y[0] = ag_sub(y[0], 1);)

/* More paths than a function keeps plans or schedules for. */
static void call_on_many_paths(ag_ctx *own, int thread, void *compiled) {
    for (int k = 0; k < 60; k++) {
        ag_tensor *x = ag_full(own, AG_F64, AG_SCALAR, 0.5 + (7 * k + thread / 2) % 24);
        expect_close(own, total_at((driven){compiled, 1}, x), 0.5, 0, "a plan", "many paths");
    }
}

/* Each thread has a dictionary and a file of its own. */
static void save_and_load(ag_ctx *own, int thread, void *shared) {
    phrase path = say("%s/from_thread%d.safetensors", BUILD_FOLDER, thread);
    ag_dict *state = ag_dict_new(own);
    ag_put(state, ag_share(own, shared), "x%d", thread);
    ag_save_safetensors(path.text, state);
    ag_tensor *x = ag_get(ag_load_safetensors(own, path.text), "x%d", thread);
    expect_close(own, ag_item(ag_math(own, "sum(x)", "x", AG_LIST(x))), 3, 0, "a sum", "a file");
    remove(path.text);
}

/* Large enough for fused row ops, for OpenBLAS, and for the library's own threads. */
static ag_tensor *network(ag_list in, void *user) {
    (void)user;
    ag_tensor *x = in.at[0], *rows = ag_layer_norm(ag_reshape(x, AG_SHAPE(-1, 256)), 0.1);
    ag_tensor *mixed = ag_softmax(ag_matmul(rows, ag_narrow(rows, 0, 0, 256)), 1);
    ag_tensor *images = ag_reshape(ag_add(mixed, rows), AG_SHAPE(-1, 16, 32, 32));
    ag_tensor *kernel = ag_reshape(ag_narrow(x, 0, 0, 144), AG_SHAPE(16, 1, 3, 3));
    ag_tensor *blurred = ag_conv2d(images, kernel, (ag_conv_options){.groups = 16});
    ag_tensor *pooled = ag_avg_pool2d(blurred, (ag_pool_options){.kernel = {2, 2}});
    ag_tensor *index = ag_arange(ag_context_of(x), AG_I64, 0, 256, 1);
    ag_tensor *spread =
        ag_std(ag_pad_reflect(ag_reshape(x, AG_SHAPE(-1, 8)), 1, 1, 2), AG_AXES(0), 0);
    return ag_add(ag_add(ag_mean(ag_square(pooled), AG_ALL_AXES), ag_mean(spread, AG_ALL_AXES)),
                  ag_norm(ag_cumsum(ag_index_select(rows, index, 1), 1), AG_ALL_AXES));
}

static void call_large(ag_ctx *own, int thread, void *shared) {
    const pair *p = shared;
    double got = total_at(thread % 2 ? p->eager : p->compiled, ag_share(own, p->x));
    expect_close(own, got, p->expected, 1e-3, p->driver, p->subject);
}

static void share_large_functions(ag_dtype dtype) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *x = ag_uniform(ag_integer(ctx, 1), dtype, AG_SHAPE(1 << 17), 0, 1);
    ag_fn *f = ag_value_and_grad(FN(network), AG_WRT(0));
    pair p = {"a gradient",       "a network", {f, 1},
              {ag_compile(f), 1}, x,           total_at((driven){f, 1}, x)};
    on_threads(call_large, &p);
    ag_ctx_free(ctx);
}

typedef struct {
    ag_tensor *made[THREADS];
    DLManagedTensor *lent[THREADS];
    double wrapped[THREADS];
    atomic_int released;
} exchange;

static void count_release(void *released) { ++*(atomic_int *)released; }

/* Each thread takes memory from all, of which any may be the last to let go. */
static void exchange_memory(ag_ctx *own, int thread, void *shared) {
    exchange *e = shared;
    ag_ctx *maker = ag_ctx_new(NULL);
    ag_layout layout = {.release = count_release, .user = &e->released};
    e->wrapped[thread] = 1;
    e->made[thread] = thread % 2
                          ? ag_ones(maker, AG_F64, AG_SHAPE(1))
                          : ag_wrap_as(maker, AG_F64, AG_SHAPE(1), &e->wrapped[thread], layout);
    e->lent[thread] = ag_to_dlpack(e->made[thread]);
    pthread_barrier_wait(&together);

    ag_tensor *taken[THREADS + 1];
    for (int k = 0; k < THREADS; k++) taken[k] = ag_share(own, e->made[k]);
    taken[THREADS] = ag_from_dlpack(own, e->lent[(thread + 1) % THREADS]);
    pthread_barrier_wait(&together);

    if (thread < THREADS / 2) ag_ctx_free(maker);
    double sum = ag_item(ag_sum(ag_cat((ag_list){taken, THREADS + 1}, 0), AG_ALL_AXES));
    expect_close(own, sum, THREADS + 1, 0, "the sum", "shared memory");
    if (thread >= THREADS / 2) ag_ctx_free(maker);
}

BODY(weighted, ag_sum(ag_mul(in.at[0], user), AG_ALL_AXES))

static void call_with_captures(ag_ctx *own, int thread, void *compiled) {
    (void)thread;
    double got = total_at((driven){compiled, 1}, ag_ones(own, AG_F64, AG_SHAPE(3)));
    expect_close(own, got, 6, 0, "a plan", "a body that captures a tensor");
}

/* Half of the threads export, on the portable kernels, while the others run a plan. */
static void export_or_call(ag_ctx *own, int thread, void *compiled) {
    if (thread % 2) {
        call_with_captures(own, thread, compiled);
        return;
    }
    ag_fn *f = ag_grad(ag_function(own, half_squares, NULL), AG_WRT(0));
    ag_code code =
        ag_export_c(f, AG_LIST(ag_ones(own, AG_F64, AG_SHAPE(3))),
                    say("from_thread%d", thread).text, (ag_export_options){.folder = BUILD_FOLDER});
    expect_close(own, code, AG_OK, 0, "an export", "a gradient");
}

int main(void) {
    pthread_barrier_init(&together, NULL, THREADS);
    share_each_transform_of_each_subject();
    share_large_functions(AG_F32);
    share_large_functions(AG_F64);

    ag_ctx *ctx = ag_ctx_new(NULL);
    on_threads(call_on_many_shapes, ag_compile(ag_grad(FN(half_squares), AG_WRT(0))));
    ag_fn *f = ag_compile(ag_function(ctx, weighted, ag_full(ctx, AG_F64, AG_SHAPE(3), 2)));
    call_with_captures(ctx, 0, f);
    on_threads(call_with_captures, f);
    on_threads(export_or_call, f);
    on_threads(call_on_many_paths,
               ag_compile(ag_traced_function(ctx, AG_TRACED(counted_down), 1, AG_SCALAR, NULL)));
    on_threads(save_and_load, ag_ones(ctx, AG_F64, AG_SHAPE(3)));

    for (int round = 0; round < 50; round++) {
        exchange e = {0};
        on_threads(exchange_memory, &e);
        expect_close(ctx, e.released, THREADS / 2.0, 0, "the releases", "wrapped memory");
    }
    ag_ctx_free(ctx);
    return failures != 0;
}
