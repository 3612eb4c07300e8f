/* The values that a graph's buffers have at the inputs with which it is being recorded. Traced code
 * needs them to know which way its branches go. Each is computed when it is first asked for. */
#ifndef AG_PLAN_SAMPLES_H
#define AG_PLAN_SAMPLES_H

#include "plan/graph.h"

typedef struct ag_samples ag_samples;

/* Borrows the graph and its inputs, which must be plain. The context owns the result. */
ag_samples *ag_samples_new(ag_graph *graph, ag_list in);

/* A plain tensor that the context owns. NULL after an error, or if it would take a call of C code
 * or of other ranks, which need not give the plan the same. */
ag_tensor *ag_sample_of(ag_samples *samples, const ag_ref *ref);

#endif
