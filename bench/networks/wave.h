/* Full-waveform inversion: the misfit of the traces that a row of receivers records, through 500
 * steps of the wave equation, with a free surface and a sponge. */
#ifndef BENCH_NETWORKS_WAVE_H
#define BENCH_NETWORKS_WAVE_H

enum { SIDE = 256, STEPS = 500, SOURCE_ROW = 8, SOURCE_COLUMN = SIDE / 2, RECEIVER_ROW = 4 };

/* The misfit's gradient by the Courant numbers, from an adjoint that is written by hand. All are
 * row-major: the fields [SIDE, SIDE], the wavelet [STEPS] and the observed traces [STEPS, SIDE]. */
void wave_by_hand(const float *courant, const float *damping, const float *wavelet,
                  const float *observed, float *gradient);

#endif
