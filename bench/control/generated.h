/* A function of CasADi's generated C, from a library that python/control_peers.py has built. */
#ifndef BENCH_CONTROL_GENERATED_H
#define BENCH_CONTROL_GENERATED_H

#include <ambigrad/ambigrad.h>

typedef struct {
    void *library;
    int (*function)(const double **in, double **out, int64_t *integers, double *reals, int memory);
    const int64_t *(*sparsity_out)(int64_t result);
    /* The function uses these lists past its inputs and results, for the calls that it makes. */
    const double **in;
    double **out;
    int64_t *integers;
    double *reals;
} generated;

/* Loads the library, for calls on these inputs. The context owns the work space and the results,
 * and records a failure. Whether it failed or not, generated_close() must follow. */
generated generated_open(ag_ctx *ctx, const char *path, ag_list in, int result_count);
void generated_close(generated *g);

/* Takes a `generated`. */
void generated_call(void *user);

/* Where the entries of `g->out[result]` are. It has no `row` array. */
ag_pattern generated_pattern(const generated *g, int result);

#endif
