/* The fuzzer notices the faults that it is for. */
#include "fences.h"
#include "verdict.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Adds a hundredth to one element of the program's result. */
static ag_tensor *spoil_one_element(int step, ag_tensor *y, void *user) {
    const program *p = user;
    if (step < p->step_count - 1) return y;
    ag_tensor *place = ag_arange(p->ctx, AG_I64, 0, (double)ag_count(y), 1);
    ag_tensor *chosen = ag_reshape(ag_eq(place, ag_count(y) / 2), ag_shape_of(y));
    return ag_where(chosen, ag_add(y, 0.01), y);
}

Test(planted, one_wrong_element_is_noticed) {
    for (uint64_t seed = 0, tried = 0; tried < 12; seed++) {
        trial *t = trial_new(seed, ALL_STEPS);
        t->p.after_step = spoil_one_element, t->p.user = &t->p;
        bool gives_value = !t->route[0][0] && !t->has_special;
        if (gives_value) cr_expect(strstr(judge(t).fault.text, "got"), "seed %d", (int)seed);
        tried += gives_value;
        trial_free(t);
    }
}

static ag_tensor *product_of_sines(ag_list in, void *user) {
    return (void)user, ag_matmul(ag_sin(in.at[0]), in.at[0]);
}

/* In a process of its own. */
static bool crashes(fence_side side, int64_t overhang) {
    pid_t child = fork();
    if (!child) {
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        planted_overhang = overhang;
        fence_inner_memory(side);
        ag_ctx *ctx = ag_ctx_new(NULL);
        ag_tensor *x = ag_ones(ctx, AG_F32, AG_SHAPE(101, 101));
        _exit(!ag_eval(ag_compile(ag_function(ctx, product_of_sines, NULL)), AG_LIST(x)));
    }
    int status = 0;
    cr_assert_eq(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
}

Test(planted, one_element_outside_an_inner_buffer_is_noticed) {
    for (fence_side side = AT_START; side <= AT_END; side++)
        cr_expect(crashes(side, sizeof(float)) && !crashes(side, 0));
}
