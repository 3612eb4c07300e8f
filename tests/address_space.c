/* Under `ulimit -v`, a call gives its result or runs out of memory. Left to themselves, libgomp
 * exits, OpenBLAS spins or exits, and oneDNN crashes. They keep what they have once got, so each
 * trial is a new process: `address_space OP BYTES`. So this is no Criterion program. */
#include "support/random.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((rlim_t)1 << 20)

static void leave_room(rlim_t bytes) {
    char pages[32] = "";
    struct rlimit limit;
    FILE *usage = fopen("/proc/self/statm", "re");
    if (!usage || !fgets(pages, sizeof pages, usage) || getrlimit(RLIMIT_AS, &limit)) abort();
    fclose(usage);
    rlim_t used = strtoul(pages, NULL, 10) * (rlim_t)getpagesize();
    limit.rlim_cur = bytes == RLIM_INFINITY ? limit.rlim_max : used + bytes;
    if (setrlimit(RLIMIT_AS, &limit)) abort();
}

/* A stack that cannot grow ends any C program, and unoptimised kernels have large frames. */
__attribute__((noinline)) static void grow_stack(void) {
    volatile char frame[MIB];
    for (size_t k = 0; k < sizeof frame; k += 1024) frame[k] = 0;
}

static ag_tensor *product(ag_tensor *x) { return ag_matmul(x, x); }
static ag_tensor *solution(ag_tensor *x) { return ag_solve(x, x); }

static ag_tensor *depthwise(ag_tensor *x) {
    ag_tensor *images = ag_reshape(x, AG_SHAPE(-1, 16, 16, 16));
    ag_tensor *kernel = ag_reshape(ag_narrow(ag_at(x, 0), 0, 0, 144), AG_SHAPE(16, 1, 3, 3));
    return ag_conv2d(images, kernel, (ag_conv_options){.groups = 16});
}

static ag_tensor *large_temporary(ag_tensor *x) {
    return ag_sum(ag_ones(ag_context_of(x), AG_F32, AG_SHAPE(1 << 22)), AG_ALL_AXES);
}

static const struct {
    const char *name;
    ag_tensor *(*run)(ag_tensor *x);
    ag_dtype dtype;
    int64_t side;
} ops[] = {{"large_temporary", large_temporary, AG_F32, 1},
           {"complex_product", product, AG_C64, 128},
           {"double_product", product, AG_F64, 200},
           {"single_product", product, AG_F32, 200},
           {"solve", solution, AG_F64, 200},
           {"depthwise", depthwise, AG_F32, 256}};

enum { RIGHT = 10, NO_MEMORY, WRONG };

static int trial(size_t op, rlim_t room) {
    alarm(100);
    omp_set_num_threads(1);
    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *eye = ag_eye(ctx, ops[op].dtype, ops[op].side);
    ag_tensor *x = ag_add(eye, ag_mul(0.01, random_like(&(rng){1}, eye)));
    omp_set_num_threads(3);
    grow_stack();
    leave_room(room);
    ag_tensor *y = ops[op].run(x);
    leave_room(RLIM_INFINITY);
    if (!y && (ag_status(ctx) != AG_ERROR_MEMORY || !strstr(ag_message(ctx), "no memory")))
        return WRONG;
    ag_clear_error(ctx);
    ag_tensor *again = ops[op].run(x);
    return !again ? WRONG : !y ? NO_MEMORY : ag_allclose(y, again, 1e-4, 1e-4) ? RIGHT : WRONG;
}

/* The exit status of a trial, or minus its signal. */
static int trial_apart(const char *program, size_t op, rlim_t room) {
    char numbers[2][24];
    snprintf(numbers[0], sizeof numbers[0], "%zu", op);
    snprintf(numbers[1], sizeof numbers[1], "%llu", (unsigned long long)room);
    int status;
    pid_t child = fork();
    if (child == 0) _exit(execl(program, program, numbers[0], numbers[1], NULL));
    if (waitpid(child, &status, 0) != child) return WRONG;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

int main(int argc, char **argv) {
    /* From none, past one stack, two stacks, oneDNN's kernels, and one buffer of OpenBLAS to all.
     */
    static const rlim_t rooms[] = {0,        MIB,       3 * MIB,   12 * MIB,  24 * MIB,
                                   70 * MIB, 135 * MIB, 280 * MIB, 1024 * MIB};
    if (argc == 3) return trial(strtoul(argv[1], NULL, 10), strtoull(argv[2], NULL, 10));
    int failures = 0, refusals = 0;
    for (size_t op = 0; op < sizeof ops / sizeof *ops; op++)
        for (size_t k = 0; k < sizeof rooms / sizeof *rooms; k++) {
            int outcome = trial_apart(argv[0], op, rooms[k]);
            refusals += outcome == NO_MEMORY;
            if (outcome == RIGHT || (outcome == NO_MEMORY && rooms[k] < 135 * MIB)) continue;
            printf("FAILED: %s in %d MiB ends with %d\n", ops[op].name, (int)(rooms[k] / MIB),
                   outcome);
            failures++;
        }
    printf("%d trials failed; %d ran out of memory cleanly\n", failures, refusals);
    return failures || !refusals;
}
