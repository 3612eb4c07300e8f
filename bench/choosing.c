/* Measures the crossovers of docs/choosing.md, and how the set-up of traced code grows. */
#include "support/timing.h"

#include <ambigrad/scalar.h>

static const char usage[] = "usage: choosing [REGEX]\n"
                            "  REGEX  picks among compile, trace, scan, sparse and growth\n";

static const double SECONDS_FOR_EACH = 0.05;

static ag_ctx *ctx;

typedef struct {
    ag_fn *f;
    ag_tensor *x, *out[1];
} call;

static bool make_call(void *user) {
    call *c = user;
    return !ag_call(c->f, AG_LIST(c->x), AG_OUT(c->out));
}

/* The clock is too coarse for one short call. */
enum { CALLS_IN_A_ROW = 100 };
static bool make_calls(void *user) {
    for (int k = 1; k < CALLS_IN_A_ROW; k++) make_call(user);
    return make_call(user);
}

static ag_tensor *point(int64_t count) {
    return ag_sin(ag_arange(ctx, AG_F64, 0, (double)count, 1));
}

static timing time_of(ag_fn *f, int64_t inputs) {
    call c = {f, point(inputs), {NULL}};
    double start = seconds_now();
    make_call(&c);
    double first_call = seconds_now() - start;
    return (timing){measure(make_calls, &c, SECONDS_FOR_EACH).seconds / CALLS_IN_A_ROW, first_call};
}

static ag_fn *gradient(ag_fn *f) { return ag_grad(f, AG_WRT(0)); }

/* The pull of each link of a chain, and the sum of their squares. */
AG_BODY(pulls, {
    for (int k = 0; k + 1 < *(int *)user; k++) y[k] = ag_mul(x[k], ag_sin(ag_sub(x[k + 1], x[k])));
})
AG_BODY(energy, {
    for (int k = 0; k + 1 < *(int *)user; k++)
        *y = ag_add(*y, ag_square(ag_mul(x[k], ag_sin(ag_sub(x[k + 1], x[k])))));
})

static ag_tensor *energy_in_tensors(ag_list in, AG_UNUSED void *user) {
    int64_t links = ag_count(in.at[0]) - 1;
    ag_tensor *here = ag_narrow(in.at[0], 0, 0, links), *next = ag_narrow(in.at[0], 0, 1, links);
    return ag_sum(ag_square(ag_mul(here, ag_sin(ag_sub(next, here)))), AG_ALL_AXES);
}

static void print_pay_off(const char *slow, timing before, const char *fast, timing after) {
    printf("%s %.3g us, %s %.3g us after %.3g ms", slow, 1e6 * before.seconds, fast,
           1e6 * after.seconds, 1e3 * after.first_call);
    if (after.seconds < before.seconds)
        printf(": pays from %.0f calls", after.first_call / (before.seconds - after.seconds));
    puts("");
}

static void compiling(void) {
    for (int n = 10; n <= 10000; n *= 10) {
        ag_fn *f = gradient(ag_function(ctx, energy_in_tensors, NULL));
        printf("gradient, %d inputs: ", n);
        print_pay_off("eager", time_of(f, n), "compiled", time_of(ag_compile(f), n));
    }
}

static void tracing(void) {
    for (int n = 10; n <= 10000; n *= 10) {
        ag_fn *taped = ag_scalar_function(ctx, AG_BODIES(energy), n, AG_SCALAR, &n);
        ag_fn *traced = ag_traced_function(ctx, AG_TRACED(energy), n, AG_SCALAR, &n);
        printf("gradient, %d inputs: ", n);
        print_pay_off("taped", time_of(ag_compile(gradient(taped)), n), "traced",
                      time_of(ag_compile(gradient(traced)), n));
    }
}

static ag_tensor *step(ag_list in, AG_UNUSED void *user) {
    return ag_add(in.at[0], ag_mul(0.01, ag_mul(in.at[0], ag_sub(1, ag_roll(in.at[0], 1, 0)))));
}

static ag_tensor *by_loop(ag_list in, void *steps) {
    ag_tensor *x = in.at[0];
    for (int k = 0; k < *(int *)steps; k++) x = step(AG_LIST(x), NULL);
    return ag_sum(x, AG_ALL_AXES);
}

static ag_tensor *by_scan(ag_list in, void *steps) {
    ag_scan_options options = {.carried = 1, .steps = *(int *)steps};
    return ag_sum(ag_eval(ag_scan(ag_function(ctx, step, NULL), options), in), AG_ALL_AXES);
}

static void scanning(void) {
    for (int steps = 3; steps < 1000; steps *= 3) {
        timing loop = time_of(ag_compile(gradient(ag_function(ctx, by_loop, &steps))), 4);
        timing scan = time_of(ag_compile(gradient(ag_function(ctx, by_scan, &steps))), 4);
        printf("gradient, %d steps: C loop %.3g us after %.3g ms, scan %.3g us after %.3g ms\n",
               steps, 1e6 * loop.seconds, 1e3 * loop.first_call, 1e6 * scan.seconds,
               1e3 * scan.first_call);
    }
}

static void sparsity(void) {
    for (int n = 4; n <= 256; n *= 2) {
        ag_fn *f = ag_traced_function(ctx, AG_TRACED(pulls), n, AG_SHAPE(n - 1), &n);
        ag_fn *sparse = ag_sparse_jacobian(f, AG_WRT(0), AG_LIST(point(n)), (ag_sparse_options){0});
        printf("Jacobian, %d inputs: dense %.3g us, sparse %.3g us\n", n,
               1e6 * time_of(ag_compile(ag_jacobian(f, AG_WRT(0), AG_AUTO)), n).seconds,
               1e6 * time_of(ag_compile(sparse), n).seconds);
    }
}

/* Each of these takes about `*user` ops, on a hundredth as many inputs. */
enum { OPS_FOR_AN_INPUT = 100 };

static int64_t drawn(uint64_t *state, int64_t range) {
    *state = *state * 6364136223846793005U + 1;
    return (int64_t)(*state >> 33) % range;
}

static void network_ag_traced(const ag_traced *x, ag_traced *y, void *user) {
    int64_t ops = *(int *)user, nodes = ops / OPS_FOR_AN_INPUT;
    uint64_t state = 1;
    for (int64_t line = 0; line < ops / 5; line++) {
        int64_t from = drawn(&state, nodes), to = drawn(&state, nodes);
        ag_traced flow = ag_mul(1.0 / (double)(line + 1), ag_sin(ag_sub(x[from], x[to])));
        y[from] = ag_add(y[from], flow), y[to] = ag_sub(y[to], flow);
    }
}

static void recurrence_ag_traced(const ag_traced *x, ag_traced *y, void *user) {
    int64_t ops = *(int *)user, nodes = ops / OPS_FOR_AN_INPUT;
    for (int64_t k = 0; k < ops / 4; k++)
        y[0] = ag_sin(ag_add(ag_mul(0.9, y[0]), ag_mul(x[k % nodes], 1.0 / (double)(k + 1))));
}

static void irregular_ag_traced(const ag_traced *x, ag_traced *y, void *user) {
    int64_t ops = *(int *)user, nodes = ops / OPS_FOR_AN_INPUT;
    uint64_t state = 1;
    for (int64_t k = 0; k < ops; k++)
        y[0] = drawn(&state, 2) ? ag_add(y[0], x[drawn(&state, nodes)]) : ag_mul(0.5, y[0]);
}

static ag_tensor *summed(ag_list in, void *f) {
    return ag_sum(ag_square(ag_eval(f, in)), AG_ALL_AXES);
}

static void growth(void) {
    const ag_traced_body bodies[] = {AG_TRACED(network), AG_TRACED(recurrence),
                                     AG_TRACED(irregular)};
    const int most_ops[] = {10000000, 10000000, 100000};
    for (int k = 0; k < 3; k++)
        for (int ops = 100000; ops <= most_ops[k]; ops *= 10) {
            ag_mark mark = ag_mark_now(ctx);
            int n = ops / OPS_FOR_AN_INPUT;
            ag_fn *f = ag_traced_function(ctx, bodies[k], n, AG_SHAPE(n), &ops);
            call c = {ag_compile(gradient(ag_function(ctx, summed, f))), point(n), {NULL}};
            size_t before = ag_memory(ctx).live_bytes;
            ag_reset_peak(ctx);
            double start = seconds_now();
            make_call(&c);
            printf("gradient, %s of %d ops: for each, %.3g us of set-up and %zu bytes at most\n",
                   bodies[k].name, ops, 1e6 * (seconds_now() - start) / ops,
                   (ag_memory(ctx).peak_bytes - before) / (size_t)ops);
            ag_collect(mark, AG_EMPTY);
        }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {{"compile", compiling},
                 {"trace", tracing},
                 {"scan", scanning},
                 {"sparse", sparsity},
                 {"growth", growth}};
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) return print_usage(usage, false);
    regex_t pattern;
    compile_pattern(&pattern, argc == 2 ? argv[1] : "");
    ctx = ag_ctx_new(NULL);
    for (size_t k = 0; k < sizeof parts / sizeof *parts && !ag_status(ctx); k++)
        if (matches(&pattern, parts[k].name)) printf("== %s\n", parts[k].name), parts[k].run();
    bool failed = ag_status(ctx);
    if (failed) fprintf(stderr, "%s\n", ag_message(ctx));
    regfree(&pattern);
    ag_ctx_free(ctx);
    return failed;
}
