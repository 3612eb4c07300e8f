/* What the shared library of Stan's models offers to C. */
#ifndef BENCH_STATISTICS_STAN_GRADIENT_H
#define BENCH_STATISTICS_STAN_GRADIENT_H

#include <stdint.h>

typedef struct stan_gradient stan_gradient;
struct stan_gradient {
    int64_t size;
    double *point; /* the caller writes it */
    double value;
    const double *gradient;
    void (*evaluate)(void *self);
    void (*close)(stan_gradient *self);
};

/* The type of the library's `stan_open`: the program of that name, on the data of a JSON file. It
 * gives NULL after printing the reason. */
typedef stan_gradient *stan_opener(const char *program, const char *data_file);

#endif
