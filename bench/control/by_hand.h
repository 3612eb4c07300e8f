/* The peers that are written by hand in C. Each gives the same results as the row of its name. */
#ifndef BENCH_CONTROL_BY_HAND_H
#define BENCH_CONTROL_BY_HAND_H

#include <ambigrad/arrays.h>

typedef struct {
    const ag_input *in;
    double *const *out;
    double *scratch; /* zeros at the first call; aligned to a cache line, as the others are */
} hand_call;

typedef struct {
    const char *name;                           /* in the report */
    void (*call)(void *hand_call);              /* takes a hand_call */
    int64_t (*scratch_count)(const ag_input *); /* given the inputs; NULL if it needs none */
    /* Optional, and not timed: sets the results that `call` does not, for them to be compared. */
    void (*complete)(const hand_call *);
} hand_peer;

extern const hand_peer fused_rosenbrock, fused_nbody, fused_diffusion, manual_llsq;
extern const hand_peer plain_heston, plain_libor;

#endif
