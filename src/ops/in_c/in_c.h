/* The hooks `write_c` of the ops that have loops of their own; backend/c/call.h explains their
 * text. The kernels of those ops are threaded and vectorised, so each is stated once more here, as
 * its plain definition. tests/export compares the two on every reference case. */
#ifndef AG_OPS_IN_C_H
#define AG_OPS_IN_C_H

#include "core/op.h"
#include "kernels/fourier/fft.h"

typedef void ag_c_hook(ag_c_call *call);

/* indexing.c, lines.c, order.c and windows.c */
ag_c_hook ag_gather_in_c, ag_scatter_add_in_c, ag_scatter_in_c, ag_scatter_max_in_c;
ag_c_hook ag_cumsum_in_c, ag_running_in_c, ag_recurrence_in_c, ag_prod_in_c, ag_cofactors_in_c;
ag_c_hook ag_argsort_in_c, ag_searchsorted_in_c, ag_first_extreme_in_c;
ag_c_hook ag_convolution_in_c, ag_pooling_in_c;

/* A file for each. */
ag_c_hook ag_exponential_in_c, ag_factorisation_in_c, ag_incomplete_in_c, ag_uniform_in_c;
void ag_fourier_in_c(ag_c_call *call, const ag_fourier *how, int64_t axis);

/* Defines the helpers @_widen_f64 and @_narrow, for products that must not leave the range. */
void ag_c_wide_numbers(ag_c_call *call);

#endif
