/** @file
 * Calling a function on plain arrays of doubles, as a solver's callback must:
 *
 *     ag_call_arrays(f, AG_INPUTS(AG_1D(x, n)), AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, n)));
 */
#ifndef AMBIGRAD_ARRAYS_H
#define AMBIGRAD_ARRAYS_H

#include "types.h"

/** A borrowed, row-major array to read: a number, a vector or a matrix. */
typedef struct {
    const double *data;
    int rank;
    int64_t shape[2];
} ag_input;

/** As ag_input, to write. If `data` is NULL, that result is not wanted. */
typedef struct {
    double *data;
    int rank;
    int64_t shape[2];
} ag_output;

/** @name An ag_input or an ag_output of each rank. @{ */
/* clang-format off */
#define AG_0D(data) {(data), 0, {0, 0}}
#define AG_1D(data, count) {(data), 1, {(int64_t)(count), 0}}
#define AG_2D(data, rows, columns) {(data), 2, {(int64_t)(rows), (int64_t)(columns)}}
/* clang-format on */
/** @} */

/** A borrowed list of inputs. */
typedef struct {
    const ag_input *at;
    int count;
} ag_inputs;
#define AG_INPUTS(...) AG_SPAN_(ag_inputs, ag_input, __VA_ARGS__)

/** A borrowed list with an entry for each result. */
typedef struct {
    const ag_output *at;
    int count;
} ag_outputs;
#define AG_OUTPUTS(...) AG_SPAN_(ag_outputs, ag_output, __VA_ARGS__)

/** ag_call() on the arrays themselves, in the context of `f`, where it leaves nothing behind.
 * Fails as ag_wrap() and ag_call() do, and then fills with NaN the outputs that overlap no
 * input. So that a solver can try another point, the next ag_call_arrays() clears that error,
 * unless an op or a call has been refused for it meanwhile. ag_message() keeps the text. */
AG_API ag_code ag_call_arrays(ag_fn *f, ag_inputs in, ag_outputs out);

#endif
