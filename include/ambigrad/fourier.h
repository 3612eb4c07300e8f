/** @file
 * Discrete Fourier transforms along one axis, of any length, scaled as in NumPy.
 *
 * Each result belongs to the operand's context, and has its precision. An op fails on an axis out
 * of range, or on a length that is not from 1 to 2^30.
 */
#ifndef AMBIGRAD_FOURIER_H
#define AMBIGRAD_FOURIER_H

#include "types.h"

/** y[k] is the sum of x[j] exp(-2 pi i j k / n). */
AG_API ag_tensor *ag_fft(ag_tensor *x, int axis);
/** The inverse of ag_fft(). */
AG_API ag_tensor *ag_ifft(ag_tensor *x, int axis);
/** The first n / 2 + 1 elements of ag_fft(), which imply the others. Fails if `x` is complex. */
AG_API ag_tensor *ag_rfft(ag_tensor *x, int axis);
/** The `n` reals whose ag_rfft() is `x`, which is first cut or padded with zeros to fit. */
AG_API ag_tensor *ag_irfft(ag_tensor *x, int axis, int64_t n);

#endif
