/* The ways to each derivative of a program. Every route is a function of the same arguments: the
 * program's inputs x, a tangent v for each that varies, and a cotangent w. So routes can be
 * stacked, mapped and compiled alike. */
#ifndef TESTS_ROUTES_H
#define TESTS_ROUTES_H

#include "program.h"

enum { MAX_ARGUMENTS = 2 * MAX_INPUTS + 1, MAX_STAGES = 6 };

/* What a route's functions borrow. */
typedef struct route_stage {
    const program *program;
    ag_fn *inner;
} route_stage;

/* Starting from the program, each letter of `stages` transforms the function so far:
 *   f  forward mode along v                  r  reverse mode from w
 *   R  reverse mode from v, for a gradient   t  the transpose of a gradient in w, applied to v
 *   d  as f, on duals by hand                b  as r, on a tape by hand
 *   F  as f, from the forward Jacobian       B  as r, from the reverse Jacobian
 *   h  ag_hvp() of Re sum(conj(w) result)    c  ag_compile()
 *   p  the results that ag_jvp() also gives  q  the results that ag_vjp() also gives
 *   1  as f, by ag_taylor()                  3  as fff, by ag_taylor()
 * `memory` holds MAX_STAGES entries, and must live as long as the function. */
ag_fn *route_function(program *p, const char *stages, route_stage *memory);

/* The tensors that a route takes or gives. */
typedef struct {
    ag_tensor *at[MAX_ARGUMENTS + MAX_INPUTS];
    int count;
} tensors;

static inline ag_list list_of(const tensors *list) { return (ag_list){list->at, list->count}; }
tensors joined(ag_list first, ag_list second);
/* All results of `f`; NULL if the call fails. */
tensors call_all(ag_fn *f, ag_list in);

#endif
