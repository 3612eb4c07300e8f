/* The life of a plan's executable memory, and plans that get none. */
#include "pages.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1000 };

static ag_tensor *polynomial(ag_list in, void *user) {
    (void)user;
    return ag_sub(ag_mul(ag_add(in.at[0], 1), in.at[0]), 3);
}

static bool computes_polynomial(ag_fn *f) {
    double x[COUNT], y[COUNT];
    for (int k = 0; k < COUNT; k++) x[k] = k;
    bool right = !ag_call_arrays(f, AG_INPUTS(AG_1D(x, COUNT)), AG_OUTPUTS(AG_1D(y, COUNT)));
    for (int k = 0; k < COUNT; k++) right = right && y[k] == (k + 1) * k - 3;
    return right;
}

/* A new plan, which must work, and must be machine code or not. */
static ag_fn *planned(ag_ctx *ctx, bool native) {
    int64_t before = generated_bytes();
    ag_fn *f = ag_compile(ag_function(ctx, polynomial, NULL));
    cr_assert(computes_polynomial(f), "%s", ag_message(ctx));
    cr_assert((generated_bytes() > before) == native);
    return f;
}

Test(mappings, plans_unmap_their_code) {
    int64_t before = generated_bytes();
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_mark mark = ag_mark_now(ctx);
    for (int k = 0; k < 10; k++) planned(ctx, has_back_end());
    ag_collect(mark, AG_EMPTY);
    cr_expect(generated_bytes() == before);
    planned(ctx, has_back_end());
    ag_ctx_free(ctx);
    cr_expect(generated_bytes() == before);
}

Test(mappings, a_variable_asks_for_the_interpreter) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    setenv("AG_BACKEND", "interpreter", 1);
    planned(ctx, false);
    ag_ctx_free(ctx);
}

/* From now on, this process gets no memory that has all of these permissions. */
static void refuse_by_seccomp(unsigned permissions) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, permissions),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, permissions, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}))
        cr_skip_test("this system has no seccomp filters");
}

Test(mappings, code_is_not_writable_even_for_a_moment) {
    refuse_by_seccomp(PROT_WRITE | PROT_EXEC);
    ag_ctx *ctx = ag_ctx_new(NULL);
    planned(ctx, has_back_end());
    ag_ctx_free(ctx);
}

Test(mappings, without_executable_memory_old_plans_go_on_and_new_ones_are_interpreted) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_fn *earlier = planned(ctx, has_back_end());
    refuse_by_seccomp(PROT_EXEC);
    planned(ctx, false);
    cr_expect(computes_polynomial(earlier));
    ag_ctx_free(ctx);
}

/* This is what systemd's MemoryDenyWriteExecute asks of Linux 6.3 and later. */
Test(mappings, under_memory_deny_write_execute_plans_are_interpreted) {
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    if (prctl(SET_MDWE, (long)REFUSE_EXEC_GAIN, 0L, 0L, 0L)) cr_skip_test("this system lacks it");
    ag_ctx *ctx = ag_ctx_new(NULL);
    planned(ctx, false);
    ag_ctx_free(ctx);
}

static phrase perf_map(void) { return say("/tmp/perf-%ld.map", (long)getpid()); }

Test(mappings, no_perf_map_is_written_unasked) {
    ag_ctx *ctx = ag_ctx_new(NULL);
    unsetenv("AG_PERF_MAP");
    unlink(perf_map().text);
    planned(ctx, has_back_end());
    cr_expect(access(perf_map().text, F_OK) != 0);
    ag_ctx_free(ctx);
}

static char *named_function;
enum { ENTERED = 42 };

static void report_entry(int signal_number, siginfo_t *fault, void *context) {
    (void)signal_number, (void)context;
    _exit(fault->si_addr == named_function ? ENTERED : EXIT_FAILURE);
}

/* Once its page cannot be executed, a call faults at the very address that the map names. */
Test(mappings, the_perf_map_names_the_function_that_a_call_runs) {
    if (!has_back_end()) cr_skip_test("this instruction set has no native back end");
    ag_ctx *ctx = ag_ctx_new(NULL);
    setenv("AG_PERF_MAP", "1", 1);
    unlink(perf_map().text);
    ag_fn *f = planned(ctx, true);
    FILE *map = fopen(perf_map().text, "r");
    unlink(perf_map().text);
    unsigned bytes;
    char name[64];
    cr_assert(map && fscanf(map, "%p %x %63s", (void **)&named_function, &bytes, name) == 3);
    fclose(map);
    cr_expect(bytes > 16 && bytes < 4096 && strncmp(name, "ag_", 3) == 0, "%u %s", bytes, name);
    pid_t child = fork();
    if (child == 0) {
        sigaction(SIGSEGV,
                  &(struct sigaction){.sa_sigaction = report_entry, .sa_flags = SA_SIGINFO}, NULL);
        mprotect(named_function - (uintptr_t)named_function % (uintptr_t)getpagesize(), 1,
                 PROT_READ);
        _exit(computes_polynomial(f));
    }
    int status;
    cr_assert(waitpid(child, &status, 0) == child);
    cr_expect(WIFEXITED(status) && WEXITSTATUS(status) == ENTERED, "status %x", status);
    ag_ctx_free(ctx);
}
