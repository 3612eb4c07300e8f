#ifndef BENCH_ROLLOUT_H
#define BENCH_ROLLOUT_H

#include <ambigrad/ambigrad.h>

/* (forces, start) -> a cart-pole's final state. `problem` is the bench_problem. */
ag_tensor *rollout(ag_list in, void *problem);

#endif
