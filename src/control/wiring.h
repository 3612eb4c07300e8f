/* A function with its inputs and results in another order, and the call that it is to get. */
#ifndef AG_CONTROL_WIRING_H
#define AG_CONTROL_WIRING_H

#include "core/function.h"

#define AG_NO_WIRE (-1)

typedef struct {
    int64_t *source;    /* for each input of the inner function, an input of the new one */
    int64_t (*term)[2]; /* for each new result: a result of the inner function plus a new input */
    ag_tensor **in;     /* the arguments of the call */
    int sources, results, inputs;
} ag_wiring;

/* Makes room for `most` inputs and as many results. */
bool ag_wiring_begin(ag_wiring *w, ag_ctx *ctx, int sources, int most);

/* Appends an argument, which the inner function gets as input `place`. Returns its position. */
int ag_wire_input(ag_wiring *w, ag_tensor *x, int place);

/* Appends a result: the sum of one of the inner function and of an input. One may be AG_NO_WIRE. */
void ag_wire_result(ag_wiring *w, int result, int input);

/* The new function, which `ctx` owns. */
ag_fn *ag_wired(ag_ctx *ctx, ag_fn *inner, const ag_wiring *w);

#endif
