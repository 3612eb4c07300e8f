/* oneDNN and OpenBLAS can hang when they get fewer threads than they planned for. The build also
 * runs this program under OMP_THREAD_LIMIT=1 and OMP_DYNAMIC=true. */
#include "kernels/parallel.h"
#include "support/compare.h"
#include "support/random.h"

#include <criterion/criterion.h>
#include <omp.h>
#include <pthread.h>
#include <string.h>

TestSuite(libraries_and_threads, .timeout = 120);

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
    omp_set_num_threads(1);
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

Test(libraries_and_threads, the_count_may_change_after_a_first_call) {
    static const int counts[][2] = {{1, 2}, {4, 1}, {2, 7}, {3, 3}};
    problem p[4];
    for (int i = 0; i < 4; i++) {
        p[i] = problem_new();
        for (int call = 0; call < 2; call++) {
            int dynamic = omp_get_dynamic(), levels = omp_get_max_active_levels();
            omp_set_num_threads(counts[i][call]);
            differentiate(&p[i]);
            cr_expect(omp_get_max_threads() == counts[i][call] && omp_get_dynamic() == dynamic &&
                      omp_get_max_active_levels() == levels);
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

Test(libraries_and_threads, from_the_callers_threads) {
    problem p[] = {problem_new(), problem_new(), problem_new()};
    pthread_t thread[3];
    for (int i = 0; i < 3; i++) cr_assert(!pthread_create(&thread[i], NULL, differentiate, &p[i]));
    for (int i = 0; i < 3; i++) pthread_join(thread[i], NULL);
    expect_as_on_one_thread(p, 3);
}
