/* oneDNN and OpenBLAS can hang when they get fewer threads than they planned for, and no setting of
 * the caller's may change. The build also runs this program under OMP_THREAD_LIMIT=1 and
 * OMP_DYNAMIC=true, and CI runs it with each build of OpenBLAS and with the reference BLAS. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for the traps
#include "kernels/vendor/blas_buffers.h"
#include "kernels/vendor/openblas.h"
#include "support/compare.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <fenv.h>
#include <math.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(libraries_and_threads, .timeout = 120);

static int blas_threads(void) { return openblas_get_num_threads ? openblas_get_num_threads() : 1; }

static void set_blas_threads(int count) {
    if (openblas_set_num_threads) openblas_set_num_threads(count);
}

static ag_tensor *total(ag_tensor *x) {
    return ag_cast(ag_mean(ag_square(x), AG_ALL_AXES), AG_F64);
}

/* Reaches each library and each split of the work, in the value and in the pullback. */
static ag_tensor *loss(ag_list in, void *user) {
    ag_tensor *a = in.at[0], *images = in.at[1], *kernel = in.at[2];
    ag_tensor *square = ag_add(ag_cast(ag_narrow(a, 0, 0, 200), AG_F64),
                               ag_mul(50, ag_eye(ag_context_of(a), AG_F64, 200)));
    ag_tensor *z = ag_complex(square, square);
    ag_tensor *y = ag_conv2d(images, kernel, (ag_conv_options){.padding = {1, 1}});
    ag_tensor *depthwise =
        ag_conv2d(y, ag_narrow(kernel, 1, 0, 1), (ag_conv_options){.groups = 128});
    (void)user;
    return ag_sum(ag_stack(AG_LIST(total(ag_matmul(ag_transpose(a, 0, 1), a)),
                                   total(ag_imag(ag_matmul(z, z))),
                                   total(ag_solve(square, ag_cholesky(square))), total(depthwise),
                                   total(ag_max_pool2d(y, (ag_pool_options){.kernel = {3, 3}}))),
                           0),
                  AG_ALL_AXES);
}

typedef struct {
    ag_ctx *ctx;
    ag_tensor *in[3], *gradient[3];
} problem;

static problem problem_new(void) {
    rng r = {1};
    problem p = {.ctx = ag_ctx_new(NULL)};
    p.in[0] = random_tensor(&r, p.ctx, AG_F32, AG_SHAPE(2100, 200), -1, 1);
    p.in[1] = random_tensor(&r, p.ctx, AG_F32, AG_SHAPE(16, 128, 5, 5), -1, 1);
    p.in[2] = random_tensor(&r, p.ctx, AG_F32, AG_SHAPE(128, 128, 3, 3), -1, 1);
    return p;
}

static void *differentiate(void *opaque) {
    problem *p = opaque;
    memset(p->gradient, 0, sizeof p->gradient);
    ag_call(ag_grad(ag_function(p->ctx, loss, NULL), AG_INTS(0, 1, 2)), (ag_list){p->in, 3},
            AG_OUT(p->gradient));
    return NULL;
}

static void expect_as_on_one_thread(problem *p, int count) {
    problem plain = problem_new();
    set_blas_threads(1), omp_set_num_threads(1);
    differentiate(&plain);
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < 3; k++) {
            ag_tensor *expected = ag_share(p[i].ctx, plain.gradient[k]);
            EXPECT_CLOSE(p[i].gradient[k], expected, 0, 0, "problem %d, gradient %d", i, k);
        }
        ag_ctx_free(p[i].ctx);
    }
    ag_ctx_free(plain.ctx);
}

/* Those of the calling thread. A subnormal number times 1 tells whether such are flushed. */
static phrase settings(void) {
    omp_sched_t schedule;
    int chunk;
    omp_get_schedule(&schedule, &chunk);
    volatile float tiny = 0x1p-140F, one = 1;
    return say("rounding %d, flushing %d, traps %d, threads %d, dynamic %d, levels %d, schedule %d "
               "by %d, OpenBLAS %d",
               fegetround(), tiny * one == 0, fegetexcept(), omp_get_max_threads(),
               omp_get_dynamic(), omp_get_max_active_levels(), schedule, chunk, blas_threads());
}

#define EXPECT_SETTINGS(before)                                                                    \
    cr_expect(!strcmp(settings().text, before.text), "%s, not %s", settings().text, before.text)

Test(libraries_and_threads, the_count_may_change_after_a_first_call) {
    static const int counts[][2] = {{1, 2}, {4, 1}, {2, 7}, {3, 3}};
    problem p[4];
    for (int i = 0; i < 4; i++) {
        p[i] = problem_new();
        for (int call = 0; call < 2; call++) {
            omp_set_num_threads(counts[i][call]);
            phrase before = settings();
            differentiate(&p[i]);
            EXPECT_SETTINGS(before);
        }
    }
    expect_as_on_one_thread(p, 4);
}

static void differentiate_range(const void *problems, int64_t begin, int64_t end, int thread) {
    (void)thread;
    for (int64_t i = begin; i < end; i++) differentiate((problem *)problems + i);
}

static void note_team(const void *team, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end;
    if (thread == 0) *(int *)team = omp_get_num_threads();
}

Test(libraries_and_threads, loops_get_their_threads_under_any_compiler) {
    int team = 0;
    omp_set_dynamic(false);
    ag_parallel_for(3, 3, note_team, &team);
    cr_expect_eq(team, omp_get_thread_limit() < 3 ? omp_get_thread_limit() : 3);
}

Test(libraries_and_threads, inside_the_callers_parallel_region) {
    problem p[] = {problem_new(), problem_new(), problem_new()};
    omp_set_num_threads(3);
    differentiate(&p[0]);
    ag_parallel_for(3, 3, differentiate_range, p);
    expect_as_on_one_thread(p, 3);
}

Test(libraries_and_threads, after_the_caller_has_set_the_threads_of_openblas) {
    problem p = problem_new();
    set_blas_threads(2);
    omp_set_num_threads(2);
    differentiate(&p);
    expect_as_on_one_thread(&p, 1);
}

Test(libraries_and_threads, after_the_caller_has_asked_openblas_for_nested_threads) {
    if (!openblas_set_num_threads_local) cr_skip_test("this BLAS has no such setting");
    problem p = problem_new();
    openblas_set_num_threads_local(3), set_blas_threads(2), omp_set_num_threads(2);
    differentiate(&p);
    cr_expect(blas_threads() == 2 && blas_omp_threads_local == 3);
    expect_as_on_one_thread(&p, 1);
}

static void note_blas_threads(const void *count, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end, (void)thread;
    *(int *)count = blas_threads();
}

Test(libraries_and_threads, only_an_openblas_with_threads_of_its_own_is_set_to_one) {
    bool has_own = openblas_get_parallel && openblas_get_parallel() == AG_OPENBLAS_PTHREADS;
    if (has_own) set_blas_threads(3);
    int before = blas_threads(), during = 0;
    ag_parallel_blas(true, 1, 1, note_blas_threads, &during);
    cr_expect_eq(during, has_own ? 1 : before);
    cr_expect_eq(blas_threads(), before);
}

static void set_unusual_modes(void) {
    fesetround(FE_UPWARD);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040); /* flush results and operands */
#endif
}

Test(libraries_and_threads, unusual_settings_stay) {
    problem p = problem_new();
    set_blas_threads(2);
    omp_set_num_threads(3), omp_set_dynamic(true), omp_set_max_active_levels(2);
    omp_set_schedule(omp_sched_guided, 7);
    set_unusual_modes();
    feenableexcept(FE_OVERFLOW);
    phrase before = settings();
    differentiate(&p);
    EXPECT_SETTINGS(before);
    cr_expect_eq(ag_status(p.ctx), AG_OK, "%s", ag_message(p.ctx));
    ag_ctx_free(p.ctx);
}

/* The caller's own `omp parallel`, under any compiler. */
void GOMP_parallel(void (*body)(void *), void *argument, unsigned threads, unsigned flags);

static void unsettle_workers(void *unused) {
    (void)unused;
    if (omp_get_thread_num() > 0) set_unusual_modes();
}

static void note_workers(void *noted) {
    if (omp_get_thread_num() > 0) ((phrase *)noted)[omp_get_thread_num()] = settings();
}

Test(libraries_and_threads, workers_neither_bring_nor_lose_their_settings) {
    phrase before[2] = {0}, after[2] = {0};
    omp_set_dynamic(false), omp_set_num_threads(2);
    problem p = problem_new();
    GOMP_parallel(unsettle_workers, NULL, 2, 0); /* which LLVM's runtime undoes by itself */
    GOMP_parallel(note_workers, before, 2, 0);
    differentiate(&p);
    GOMP_parallel(note_workers, after, 2, 0);
    cr_expect_str_eq(after[1].text, before[1].text);
    expect_as_on_one_thread(&p, 1);
}

static void count_callers(const void *counts, int64_t begin, int64_t end, int thread) {
    atomic_int *inside = (atomic_int *)counts, *most = inside + 1;
    (void)begin, (void)end, (void)thread;
    int now = ++*inside;
    for (int seen = *most; seen < now && !atomic_compare_exchange_weak(most, &seen, now);) {
    }
    usleep(openblas_get_parallel() == AG_OPENBLAS_SERIAL ? 1000 : 100000);
    --*inside;
}

static void *call_blas(void *counts) {
    ag_parallel_blas(true, 1, 1, count_callers, counts);
    return NULL;
}

Test(libraries_and_threads, no_more_threads_call_openblas_than_it_was_built_for) {
    if (!openblas_get_config) cr_skip_test("this BLAS is not OpenBLAS");
    enum { CALLERS = 300 };
    atomic_int counts[2] = {0};
    pthread_t thread[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        cr_assert(!pthread_create(&thread[i], NULL, call_blas, counts));
    for (int i = 0; i < CALLERS; i++) pthread_join(thread[i], NULL);
    const char *built_for = strrchr(openblas_get_config(), '=');
    if (openblas_get_parallel() == AG_OPENBLAS_SERIAL)
        cr_expect_eq(counts[1], 1);
    else
        cr_expect(counts[1] > 1 && counts[1] <= strtol(built_for + 1, NULL, 10), "%d", counts[1]);
}

Test(libraries_and_threads, from_the_callers_threads) {
    problem p[] = {problem_new(), problem_new(), problem_new()};
    pthread_t thread[3];
    for (int i = 0; i < 3; i++) cr_assert(!pthread_create(&thread[i], NULL, differentiate, &p[i]));
    for (int i = 0; i < 3; i++) pthread_join(thread[i], NULL);
    expect_as_on_one_thread(p, 3);
}

Test(libraries_and_threads, parent_and_child_go_on_after_a_fork) {
    omp_set_num_threads(2);
    problem p = problem_new();
    differentiate(&p);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        differentiate(&p);
        _exit(ag_status(p.ctx));
    }
    int status = -1;
    waitpid(child, &status, 0);
    cr_expect_eq(status, 0);
    differentiate(&p);
    expect_as_on_one_thread(&p, 1);
}

enum { WRONG = 2, NO_LIMIT }; /* libgomp exits with 1 */

/* The limit counts all threads of a user, and spares root. So root becomes a user who has no
 * others. For anyone else, such a low limit allows no new thread. Returns whether the count is
 * exact. */
static bool limit_threads(int most) {
    bool exact = getuid() == 0;
    if (exact && setuid(60000 + (uid_t)getpid() % 4000)) _exit(NO_LIMIT);
    if (setrlimit(RLIMIT_NPROC, &(struct rlimit){(rlim_t)most, (rlim_t)most})) _exit(NO_LIMIT);
    return exact;
}

/* A limit cannot be lifted again, so each trial has a process of its own. */
static void expect_to_survive(bool (*trial)(int most), int most) {
    pid_t child = fork();
    if (child == 0) alarm(60), _exit(trial(most) ? 0 : WRONG);
    int status = -1;
    waitpid(child, &status, 0);
    if (WEXITSTATUS(status) == NO_LIMIT) cr_skip_test("no limit can be set here");
    cr_expect_eq(status, 0, "status %#x under a limit of %d", status, most);
}

static bool same_gradients_under_limit(int most) {
    problem p = problem_new();
    omp_set_num_threads(1);
    differentiate(&p);
    problem unlimited = p;
    omp_set_num_threads(4);
    limit_threads(most);
    differentiate(&p);
    for (int k = 0; k < 3; k++)
        if (!ag_allclose(p.gradient[k], unlimited.gradient[k], 0, 0)) return false;
    return true;
}

Test(libraries_and_threads, a_limit_on_threads_changes_no_result) {
    expect_to_survive(same_gradients_under_limit, 1);
    expect_to_survive(same_gradients_under_limit, 3);
}

static void count_items(const void *count, int64_t begin, int64_t end, int thread) {
    (void)thread;
    *(atomic_int *)count += (int)(end - begin);
}

static void run_loops(void *items) {
    for (int threads = 2; threads <= 9; threads++) ag_parallel_for(10, threads, count_items, items);
}

static void do_nothing(void *unused) { (void)unused; }

static bool team_fills_the_limit(int most) {
    atomic_int items = 0;
    int team = 0;
    omp_set_dynamic(false), omp_set_num_threads(9);
    int allowed = limit_threads(most) ? most : 1;
    run_loops(&items);
    ag_parallel_for(9, 9, note_team, &team);
    GOMP_parallel(run_loops, &items, 1, 0); /* whose teams are nested, and need new threads */
    return items == 160 && team == (int)fmin(allowed, omp_get_thread_limit());
}

static bool after_the_callers_smaller_team(int most) {
    atomic_int items = 0;
    omp_set_dynamic(false), omp_set_num_threads(9);
    run_loops(&items);
    GOMP_parallel(do_nothing, NULL, 2, 0);
    usleep(200000);
    limit_threads(most);
    run_loops(&items);
    return items == 160;
}

static pthread_barrier_t limit_is_set;

static void *run_loops_under_limit(void *items) {
    pthread_barrier_wait(&limit_is_set);
    run_loops(items);
    return NULL;
}

static bool callers_compete(int most) {
    atomic_int items = 0;
    pthread_t thread[3];
    pthread_barrier_init(&limit_is_set, NULL, 4);
    for (int i = 0; i < 3; i++) pthread_create(&thread[i], NULL, run_loops_under_limit, &items);
    limit_threads(4 + most);
    run_loops_under_limit(&items);
    for (int i = 0; i < 3; i++) pthread_join(thread[i], NULL);
    return items == 320;
}

Test(libraries_and_threads, loops_take_only_the_threads_that_a_limit_allows) {
    for (int most = 1; most <= 4; most++) {
        expect_to_survive(team_fills_the_limit, most);
        expect_to_survive(callers_compete, most);
    }
    expect_to_survive(after_the_callers_smaller_team, 3);
}
