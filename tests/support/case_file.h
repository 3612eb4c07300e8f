/* Reading the reference cases, whose format tests/cases/README.md gives. */
#ifndef TESTS_CASE_FILE_H
#define TESTS_CASE_FILE_H

#include "program.h"

typedef enum { VALUE, JVP, VJP, HVP, THIRD, FIGURE_COUNT } figure;

typedef struct {
    phrase name;    /* "ops.jsonl:12 add/f64" */
    phrase problem; /* why the line could not be read; if not empty, only `name` is set */
    program program;
    bool error; /* the program must fail */
    ag_tensor *tangents[MAX_INPUTS], *cotangent;
    /* One tensor for each varying input (VJP and HVP), or just one. NULL if absent. */
    ag_tensor *expected[FIGURE_COUNT][MAX_INPUTS];
    double rtol, atol;
} reference_case;

/* Visits each line of each .jsonl file in `folder` (NULL: the project's own) and in its subfolder
 * `further`, and returns their number. Each case has a context of its own, made with `options`, and
 * both end with the visit. */
int for_each_case(const char *folder, const ag_options *options,
                  void (*visit)(reference_case *c, void *user), void *user);

#endif
