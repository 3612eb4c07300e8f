/* The rows of einsum, factorisations, matrix functions, Fourier transforms and networks. */
#include "math_rows.h"

const math_row matrix_rows[] = {
    {0},
};
