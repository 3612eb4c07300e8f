/** @file
 * ambigrad: automatic differentiation for C. This header includes all the others, but for
 * scalar.h, mpi.h and ambigrad.hpp. A name that ends in an underscore is internal.
 *
 * Three rules hold for every function, and each one's comment adds what is its own.
 * - **Ownership.** A returned tensor, function or tape belongs to its context. It lives until an
 *   ag_collect() of an earlier mark, the end of the ag_call() that made it, or ag_ctx_free().
 *   Arguments are borrowed and never changed.
 * - **Errors.** The first error sticks to the context. The failing call returns NULL (or an
 *   ag_code), and so does every later one until ag_clear_error(). A NULL argument is passed on.
 * - **Threads.** A context, with its tensors, is used by one thread at a time, and may change
 *   threads between calls. A second thread is refused with AG_ERROR_STATE.
 */
#ifndef AMBIGRAD_H
#define AMBIGRAD_H

#include "arrays.h"
#include "check.h"
#include "context.h"
#include "custom.h"
#include "dictionary.h"
#include "elementwise.h"
#include "exchange.h"
#include "export.h"
#include "formula.h"
#include "fourier.h"
#include "function.h"
#include "geometry.h"
#include "images.h"
#include "implicit.h"
#include "linalg.h"
#include "loops.h"
#include "modes.h"
#include "movement.h"
#include "ode.h"
#include "overloads.h"
#include "products.h"
#include "ranks.h"
#include "reductions.h"
#include "sparse.h"
#include "tensor.h"
#include "transforms.h"

#endif
