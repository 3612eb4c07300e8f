/* The model of a data set, evaluated on tensors straight from its text. */
#ifndef FORMULA_H
#define FORMULA_H

#include <ambigrad/ambigrad.h>

/* The right side less the left, for the parameters in[0] and the rows in[1] of the data_set that
 * `user` points to. A formula that cannot be read is an error of the context, with its line. */
ag_tensor *residuals(ag_list in, void *user);

#endif
