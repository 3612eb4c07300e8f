/** @file
 * Calling a function on plain arrays of doubles, as a solver's callback must:
 *
 *     ag_call_arrays(f, AG_INPUTS(AG_1D(x, n)), AG_OUTPUTS(AG_0D(&value), AG_1D(gradient, n)));
 */
#ifndef AMBIGRAD_ARRAYS_H
#define AMBIGRAD_ARRAYS_H

#include "types.h"

/** A borrowed array to read, of rank 0 to 3, with no gaps between its elements. */
typedef struct { // NOLINT(*.Padding): initialisers rely on this order
    const double *data;
    int rank;
    int64_t shape[3];
    bool column_major; /**< the first index varies fastest, as in Fortran, Eigen and SUNDIALS */
} ag_input;

/** As ag_input, to write. If `data` is NULL, that result is not wanted. */
typedef struct { // NOLINT(*.Padding)
    double *data;
    int rank;
    int64_t shape[3];
    bool column_major;
} ag_output;

/** @name An ag_input or an ag_output of each rank, row-major unless the name says otherwise. @{ */
#define AG_0D(data) AG_ARRAY_(data, 0, 0, 0, 0, false)
#define AG_1D(data, count) AG_ARRAY_(data, 1, count, 0, 0, false)
#define AG_2D(data, rows, columns) AG_ARRAY_(data, 2, rows, columns, 0, false)
#define AG_3D(data, n0, n1, n2) AG_ARRAY_(data, 3, n0, n1, n2, false)
#define AG_2D_COLUMN_MAJOR(data, rows, columns) AG_ARRAY_(data, 2, rows, columns, 0, true)
#define AG_3D_COLUMN_MAJOR(data, n0, n1, n2) AG_ARRAY_(data, 3, n0, n1, n2, true)
/** @} */
/* clang-format off */
#define AG_ARRAY_(data, rank, n0, n1, n2, column_major)                                            \
    {(data), rank, {(int64_t)(n0), (int64_t)(n1), (int64_t)(n2)}, column_major}
/* clang-format on */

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
