/* The rows of special functions, order, running ops, scatters, tables and rotations. */
#include "math_rows.h"

/* Many short lines make the batched size. */
#define LINES                                                                                      \
    { "[64]", "[1000, 1000]", "[100000, 8]" }

const math_row function_rows[] = {
    {"order.argmax", "'axis': -1", {{REALS, -2, 2, LINES}}, 0},
    {"running.cumsum", "'axis': -1", {{REALS, -2, 2, LINES}}, 0},
    {0},
};
