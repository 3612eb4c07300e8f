/* One case of the fuzzer: a random program, the derivatives that are taken of it, and its
 * arguments. All of it follows from a seed. */
#ifndef TESTS_DIFFERENTIAL_TRIAL_H
#define TESTS_DIFFERENTIAL_TRIAL_H

#include "support/routes.h"

typedef enum { TINY, MEDIUM, LARGE } size_class;
enum { MOST_ROUTES = 2, ALL_STEPS = MAX_RANDOM_STEPS };

typedef struct {
    uint64_t seed;
    size_class size;
    program_options options;
    program p;
    const char *route[MOST_ROUTES]; /* whose results it gives; the second may be NULL */
    bool differentiates;
    route_stage stages[MOST_ROUTES][MAX_STAGES];
    ag_fn *of_route[MOST_ROUTES];
    tensors arguments;            /* as a route takes them, but with the lanes of the mapped ones */
    bool captured[MAX_ARGUMENTS]; /* a constant of the function, and no input */
    int64_t axis[MAX_ARGUMENTS];  /* for ag_vmap */
    int lanes;                    /* 0 without ag_vmap */
    int threads;
    bool has_special;
    double special; /* then some elements of the first input */
} trial;

/* With at most about so many steps. An error stays in the trial's context, `p.ctx`. */
trial *trial_new(uint64_t seed, int most_steps);
void trial_free(trial *t);
void trial_print(FILE *stream, const trial *t);

/* A trial on some copy of its arguments. */
typedef struct {
    const trial *t;
    tensors arguments;
} bound_trial;

/* The arguments that are not captured, and the function of those, which borrows `b`. */
tensors trial_inputs(const bound_trial *b);
ag_fn *trial_function(bound_trial *b);

#endif
