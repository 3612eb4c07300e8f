/* libraries: ambigrad-mpi_static */
/* Run by mpiexec, so no Criterion program. Each rank compares the sums over its shard of the data
 * with what it computes alone from all of it. */
#include "support/compare.h"

#include <ambigrad/mpi.h>

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 11, MOST = 8 };

static ag_ctx *ctx;
static MPI_Comm world = MPI_COMM_WORLD;
static bool sums_break;
static int rank, size, passed, failed, messages;

/* MPI's profiling interface lets a program count the calls that a library makes. */
int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
    messages += datatype != MPI_INT64_T;
    if (sums_break && op == MPI_SUM) return MPI_ERR_COUNT;
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

static void expect(bool holds, const char *what, const char *detail) {
    if (!holds) printf("FAILED on rank %d: %s: %s %s\n", rank, what, detail, ag_message(ctx));
    *(holds ? &passed : &failed) += 1;
    ag_clear_error(ctx);
}

/* Of weights of two types, and rows. Without rows, it does not touch the weights. */
static ag_tensor *loss(ag_list in, void *user) {
    (void)user;
    if (ag_count(in.at[2]) == 0) return ag_zeros(ctx, AG_F64, AG_SCALAR);
    ag_tensor *z = ag_add(ag_matmul(in.at[2], in.at[0]), in.at[1]);
    return ag_sum(ag_mul(z, ag_sin(z)), AG_ALL_AXES);
}

/* Uses one sum as the shared input of another, and that in a nonlinear function. */
static ag_tensor *chained(ag_list in, void *sum) {
    ag_tensor *scale = ag_tanh(ag_mul(0.1, ag_eval(sum, in)));
    return ag_square(ag_eval(sum, AG_LIST(ag_mul(scale, in.at[0]), in.at[1], in.at[2])));
}

static ag_tensor *squared_result(ag_list in, void *f) {
    return ag_sum(ag_square(ag_eval(f, in)), AG_ALL_AXES);
}

static ag_fn *grad(ag_fn *f) { return ag_grad(f, AG_WRT(0, 1)); }
static ag_fn *value_and_grad(ag_fn *f) { return ag_value_and_grad(f, AG_WRT(0, 1)); }
static ag_fn *jvp(ag_fn *f) { return ag_jvp(f, AG_WRT(0, 1)); }
static ag_fn *hvp(ag_fn *f) { return ag_hvp(f, AG_WRT(0, 1)); }
static ag_fn *hessian(ag_fn *f) { return ag_hessian(f, AG_WRT(0)); }
static ag_fn *diagonal(ag_fn *f) { return ag_hessian_diagonal(f, AG_WRT(0)); }
static ag_fn *chained_hvp(ag_fn *f) { return hvp(ag_function(ctx, chained, f)); }
static ag_fn *twice_reverse(ag_fn *f) {
    return grad(ag_function(ctx, squared_result, ag_grad(f, AG_WRT(0))));
}

static const struct {
    const char *name;
    ag_fn *(*transform)(ag_fn *f);
    int inputs, eager_messages, compiled_messages; /* 0: not counted */
} routes[] = {{"grad", grad, 3, 2, 1},
              {"value_and_grad", value_and_grad, 3, 2, 2},
              {"jvp", jvp, 5, 2, 2},
              {"hvp", hvp, 5, 4, 2},
              {"hessian", hessian, 3, 0, 0},
              {"diagonal", diagonal, 3, 0, 0},
              {"chained", chained_hvp, 5, 0, 0},
              {"twice reverse", twice_reverse, 3, 0, 0}};

static void compare_routes(ag_tensor **whole, ag_tensor **own, bool compiled) {
    ag_fn *alone = ag_function(ctx, loss, NULL), *summed = ag_sum_over_ranks(alone, AG_WRT(0, 1));
    for (size_t r = 0; r < sizeof routes / sizeof *routes; r++) {
        ag_fn *f = routes[r].transform(summed);
        int results = ag_result_count(f), inputs = routes[r].inputs;
        int wanted = compiled ? routes[r].compiled_messages : routes[r].eager_messages;
        ag_tensor *expected[MOST] = {0}, *got[MOST] = {0};
        ag_call(routes[r].transform(alone), (ag_list){whole, inputs},
                (ag_slots){expected, results});
        if (compiled) f = ag_compile(f);
        for (int call = 0; call < 2; call++) {
            messages = 0;
            ag_mpi_call(ctx, MPI_COMM_WORLD, f, (ag_list){own, inputs}, (ag_slots){got, results});
            expect(!ag_status(ctx), routes[r].name, compiled ? "compiled" : "eager");
            expect(!wanted || messages == wanted, routes[r].name,
                   say("%d messages", messages).text);
            for (int k = 0; k < results && got[k]; k++) {
                double tolerance = ag_dtype_of(got[k]) == AG_F32 ? 1e-6 : 1e-12;
                phrase why = difference(got[k], expected[k], tolerance, tolerance);
                expect(!why.text[0], routes[r].name, why.text);
            }
        }
    }
}

static void expect_failure(ag_fn *f, ag_list in, const char *words) {
    ag_tensor *out[] = {ag_zeros_like(in.at[0])};
    ag_code code = ag_mpi_call(ctx, world, f, in, AG_OUT(out));
    expect(code && strstr(ag_message(ctx), words), "an error on every rank", words);
    if (out[0]) expect(isnan(ag_item(ag_at(out[0], 0))), "NaN in the slot", words);
}

static ag_tensor *picked(ag_list in, void *user) {
    (void)user;
    return ag_sum(ag_index_select(in.at[0], in.at[1], 0), AG_ALL_AXES);
}

static ag_tensor *fails_afterwards(ag_list in, void *f) {
    ag_tensor *result = ag_eval(f, in);
    return rank == size - 1 ? ag_fail(ctx, "too late") : result;
}

/* The ranks that do not fail have written their slot by the time they hear of the error. */
static void keep_weights_after_a_late_failure(ag_fn *f, ag_tensor *w, ag_tensor *index) {
    ag_tensor *out[] = {ag_copy(w)};
    ag_fn *late = ag_function(ctx, fails_afterwards, f);
    ag_code code = ag_mpi_call(ctx, world, late, AG_LIST(out[0], index), AG_OUT(out));
    ag_clear_error(ctx);
    expect(code && ag_allclose(out[0], w, 0, 0), "a slot that is an input", "keeps its contents");
}

static void fail_on_the_last_rank(ag_tensor *w, bool compiled) {
    bool last = rank == size - 1;
    ag_fn *sum = ag_sum_over_ranks(ag_function(ctx, picked, NULL), AG_WRT(0));
    ag_fn *slope = ag_grad(sum, AG_WRT(0)), *f = compiled ? ag_compile(slope) : slope;
    ag_tensor *first = ag_zeros(ctx, AG_I64, AG_SHAPE(1));
    expect_failure(f, AG_LIST(w, last ? ag_add(first, 99) : first), "99");
    expect_failure(f, AG_LIST(w, last ? w : first), "index_select");
    expect_failure(last ? NULL : f, AG_LIST(w, first), "NULL");
    expect_failure(ag_function(ctx, fails_afterwards, f), AG_LIST(w, first), "too late");
    keep_weights_after_a_late_failure(f, w, first);
    if (last) ag_fail(ctx, "no data");
    expect_failure(f, AG_LIST(w, first), "no data");
    if (size > 1) expect_failure(f, AG_LIST(last ? ag_narrow(w, 0, 0, 2) : w, first), "disagree");
    expect_failure(ag_sum_over_ranks(sum, AG_WRT(0)), AG_LIST(w, first), "inside another");
    ag_eval(f, AG_LIST(w, first));
    expect(strstr(ag_message(ctx), "ag_mpi_call"), "a plain call", "is refused");
}

static void *call_from_thread(void *w) {
    expect_failure(NULL, AG_LIST(w), "main thread");
    return NULL;
}

static void break_the_rules_of_mpi(ag_tensor *w) {
    ag_fn *f = ag_grad(ag_sum_over_ranks(ag_function(ctx, picked, NULL), AG_WRT(0)), AG_WRT(0));
    ag_list in = AG_LIST(w, ag_zeros(ctx, AG_I64, AG_SHAPE(1)));
    pthread_t thread;
    expect(!pthread_create(&thread, NULL, call_from_thread, w) && !pthread_join(thread, NULL),
           "a thread", "");
    world = MPI_COMM_NULL;
    expect_failure(f, in, "MPI_COMM_NULL");
    if (size > 1) {
        MPI_Comm half;
        MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
        MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &world);
        expect_failure(f, in, "intercommunicator");
        MPI_Comm_free(&world), MPI_Comm_free(&half);
    }
    world = MPI_COMM_WORLD;
    sums_break = true;
    expect_failure(f, in, "count");
    sums_break = false;
}

int main(int argc, char **argv) {
    ctx = ag_ctx_new(NULL);
    ag_tensor *w = ag_linspace(ctx, AG_F64, -1, 0.5, 3), *b = ag_full(ctx, AG_F32, AG_SCALAR, 0.25);
    expect_failure(NULL, AG_LIST(w), "MPI_Init");
    int granted;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* The mpiexec of another MPI starts each process as a job of its own, in which all else passes.
     */
    const char *started = getenv("AG_RANKS");
    expect(!started || strtol(started, NULL, 10) == size, "the ranks do not see each other",
           say("AG_RANKS is %s, and MPI counts %d", started ? started : "", size).text);

    ag_tensor *rows = ag_normal(ag_integer(ctx, 1), AG_F64, AG_SHAPE(ROWS, 3), 0, 1);
    /* Shards of unequal sizes; the first of four is empty. */
    ag_tensor *shard = ag_slice(rows, 0, ROWS * rank * rank / (size * size),
                                ROWS * (rank + 1) * (rank + 1) / (size * size), 1);
    ag_tensor *whole[] = {w, b, rows, ag_cos(w), b}, *own[] = {w, b, shard, whole[3], b};
    for (int compiled = 0; compiled < 2; compiled++) {
        fail_on_the_last_rank(w, compiled);
        compare_routes(whole, own, compiled);
    }
    break_the_rules_of_mpi(w);
    MPI_Finalize();
    expect_failure(NULL, AG_LIST(w), "MPI_Finalize");
    printf("rank %d of %d: %d checks passed, %d failed\n", rank, size, passed, failed);
    ag_ctx_free(ctx);
    return failed != 0;
}
