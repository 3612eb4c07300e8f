/* A straight-line program of ops with inputs to run it on. The inputs are the first registers,
 * each step appends its results, and the last register is the program's result. */
#ifndef TESTS_PROGRAM_H
#define TESTS_PROGRAM_H

#include "random.h"
#include "step.h"

enum { MAX_INPUTS = 64, MAX_REGISTERS = 512, MAX_RANDOM_STEPS = 150 };

typedef struct program {
    ag_ctx *ctx; /* owns the inputs */
    ag_tensor *inputs[MAX_INPUTS];
    int input_count;
    int64_t wrt[MAX_INPUTS]; /* the inputs that vary */
    int wrt_count;
    program_step *steps;
    int step_count;
    /* If set, its result takes the place of each step's (last) result: to name it, or to spoil it.
     */
    ag_tensor *(*after_step)(int step, ag_tensor *result, void *user);
    void *user;
} program;

static inline ag_list program_inputs(const program *p) {
    return (ag_list){p->inputs, p->input_count};
}
static inline ag_ints program_wrt(const program *p) { return (ag_ints){p->wrt, p->wrt_count}; }

/* Runs the steps. Further inputs are ignored. */
ag_tensor *program_result(const program *p, ag_list in);
/* The same as a function of its context, which borrows `p`. */
ag_fn *program_function(program *p);
void program_print(FILE *stream, const program *p);
/* Frees the steps. */
void program_free(program *p);

typedef struct {
    ag_dtype dtype;   /* f32 or f64 */
    int steps;        /* at least this many, and at most MAX_RANDOM_STEPS */
    int64_t elements; /* about the size of the first input; 0 means a few dozen at most */
    bool smooth;      /* no kinks, ties, steps or stop_gradient */
    bool strided;     /* inputs as random_strides() lays them out */
} program_options;

/* A program over all families of ops, in which results are used again, every step feeds the
 * result, and values stay moderate and inside each op's domain. The same seed gives the same
 * program. The library runs the steps as they are drawn: check the context for an error. */
program random_program(ag_ctx *ctx, uint64_t seed, program_options options);

/* The same from a first input of this shape, and also with what plans have passes for: stencils,
 * layers, lookups of rows, loops and branches. `options.elements` is ignored. With fewer steps, a
 * seed gives the beginning of the same program. */
program random_model(ag_ctx *ctx, uint64_t seed, program_options options, ag_ints shape);

#endif
