/* Timing one step of a program, eagerly or compiled. */
#ifndef BENCH_OPS_CALLS_H
#define BENCH_OPS_CALLS_H

#include "support/fingerprint.h"
#include "support/program.h"

#include <regex.h>

typedef struct {
    regex_t rows;
    ag_dtype dtype;
    double budget;
    const char *operand_folder; /* may be NULL */
} settings;

typedef enum { VALUE, JVP, VJP, MODES } call_mode;
extern const char *const mode_names[MODES];

typedef struct {
    double seconds;
    fingerprint results; /* of the value, or else of the derivatives */
} measurement;

/* The result number `result` of the program's one step. */
ag_tensor *run_step(const program *p, ag_tensor *const *operands, int result);

/* Each times that result, with its derivatives by the program's `wrt` unless the mode is VALUE.
 * A result that is not finite is an error of the context. */
measurement time_eagerly(const program *p, int result, call_mode mode, double budget);
measurement time_compiled(const program *p, int result, call_mode mode, double budget);

#endif
