/* Products of many factors, and their derivatives, which leave the range only where the result
 * does. All arrays are f32 or all f64, and have one shape [..., n, columns], whose n factors meet.
 */
#ifndef AG_KERNELS_PROD_H
#define AG_KERNELS_PROD_H

#include "kernels/array.h"

#define AG_MOST_PROD_DIRECTIONS 10

/* Writes the products to row-major [..., 1, columns]. */
void ag_prod_array(const ag_array *x, char *out);

/* The bytes of scratch memory for ag_cofactor_array with these operands, on `threads` threads. */
int64_t ag_cofactor_scratch(ag_type type, int operands, int threads);

/* Writes to row-major memory, for each element of in[0], the product of the other factors,
 * differentiated once in the direction of each further operand. A zero wins over inf and NaN. */
void ag_cofactor_array(const ag_array *in, int operands, char *out, char *scratch, int threads);

#endif
