/* Two numbers by which sides in different processes compare their results, as in
 * python/fingerprint.py. A norm alone would be blind to signs and to order. */
#ifndef BENCH_FINGERPRINT_H
#define BENCH_FINGERPRINT_H

#include <ambigrad/ambigrad.h>

/* Both are of the real numbers of all the tensors, one after the other in row-major order. */
typedef struct {
    double norm;
    double projection; /* on a direction from stream_tensor(), with entries in [-1, 1) */
} fingerprint;

/* A number that is not finite is an error of the tensors' context. */
fingerprint fingerprint_of(ag_list tensors);

/* Whether both numbers agree to `tolerance` times the norm. */
bool fingerprints_agree(fingerprint a, fingerprint b, double tolerance);

/* Prints `"norm": N, "projection": P`. */
void print_fingerprint(fingerprint f);

#endif
