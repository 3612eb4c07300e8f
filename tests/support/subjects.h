/* One small function for each op that carries a function and for each family of ops, and a way to
 * put one through each transform. Tests that must reach the whole library run over both lists. */
#ifndef TESTS_SUBJECTS_H
#define TESTS_SUBJECTS_H

#include <ambigrad/ambigrad.h>

enum { SUBJECT_SIZE = 4 };

/* A point at which every subject is smooth: f64 of SUBJECT_SIZE. */
ag_tensor *subject_point(ag_ctx *ctx);

/* `make` gives a function from such a point to another, which has two derivatives. */
typedef struct {
    const char *name;
    ag_fn *(*make)(ag_ctx *ctx);
} subject;

extern const subject subjects[];
extern const int subject_count;

/* A function that takes a point `inputs` times. */
typedef struct {
    ag_fn *f;
    int inputs;
} driven;

/* `apply` transforms a subject of the context of the point `x`. */
typedef struct {
    const char *name;
    driven (*apply)(ag_fn *f, ag_tensor *x);
} driver;

extern const driver drivers[];
extern const int driver_count;

/* The sum of all results at `x`, in its context; NaN on failure. */
double total_at(driven d, ag_tensor *x);

#endif
