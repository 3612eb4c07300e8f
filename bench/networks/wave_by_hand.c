/* The adjoint of wave.h as a C programmer would write it, with a checkpoint every 25 steps. */
#include "wave.h"

#include <string.h>

enum { PITCH = SIDE + 16, SEGMENT = 25 };
typedef float row[PITCH];
typedef row field[SIDE + 2]; /* with a border of zeros */

#define EACH_POINT                                                                                 \
    for (int i = 1; i <= SIDE; i++)                                                                \
        for (int j = 1; j <= SIDE; j++)
#define LAPLACIAN(u)                                                                               \
    (((u)[i - 1][j] + (u)[i + 1][j]) + ((u)[i][j - 1] + (u)[i][j + 1]) - 4 * (u)[i][j])

static field c2, sponge, states[SEGMENT + 2], checkpoints[STEPS / SEGMENT][2];
static field adjoints[2], scaled, by_c2;
static float residuals[STEPS][SIDE];

/* Inlined, these two would lose their `restrict`. */
__attribute__((noinline)) static void advance(row *restrict next, row *restrict now,
                                              row *restrict old, float amplitude) {
    EACH_POINT {
        next[i][j] =
            sponge[i][j] * (2 * now[i][j] - sponge[i][j] * old[i][j] + c2[i][j] * LAPLACIAN(now));
    }
    next[SOURCE_ROW + 1][SOURCE_COLUMN + 1] += amplitude;
}

/* `a` is the adjoint of the step's result. `b` goes from that of the next step's to that of the
 * previous step's. */
__attribute__((noinline)) static void retreat(row *restrict a, row *restrict b, row *restrict now) {
    EACH_POINT {
        scaled[i][j] = a[i][j] * sponge[i][j] * c2[i][j];
        by_c2[i][j] += a[i][j] * sponge[i][j] * LAPLACIAN(now);
    }
    EACH_POINT {
        b[i][j] = sponge[i][j] * (2 * a[i][j] - sponge[i][j] * b[i][j]) + LAPLACIAN(scaled);
    }
}

static void forward(const float *wavelet, const float *observed) {
    memset(states, 0, 2 * sizeof(field));
    for (int t = 0; t < STEPS; t++) {
        for (int k = 0; k < 2 && t % SEGMENT == 0; k++)
            memcpy(checkpoints[t / SEGMENT][k], states[(t + k) % 3], sizeof(field));
        row *next = states[(t + 2) % 3];
        advance(next, states[(t + 1) % 3], states[t % 3], wavelet[t]);
        for (int j = 0; j < SIDE; j++)
            residuals[t][j] = next[RECEIVER_ROW + 1][j + 1] - observed[t * SIDE + j];
    }
}

static void backward(const float *wavelet) {
    memset(adjoints, 0, sizeof adjoints);
    memset(by_c2, 0, sizeof by_c2);
    for (int start = STEPS - SEGMENT; start >= 0; start -= SEGMENT) {
        memcpy(states, checkpoints[start / SEGMENT], 2 * sizeof(field));
        for (int k = 0; k < SEGMENT - 1; k++)
            advance(states[k + 2], states[k + 1], states[k], wavelet[start + k]);
        for (int t = start + SEGMENT - 1; t >= start; t--) {
            for (int j = 0; j < SIDE; j++)
                adjoints[t % 2][RECEIVER_ROW + 1][j + 1] += residuals[t][j];
            retreat(adjoints[t % 2], adjoints[1 - t % 2], states[t - start + 1]);
        }
    }
}

void wave_by_hand(const float *courant, const float *damping, const float *wavelet,
                  const float *observed, float *gradient) {
    EACH_POINT {
        int k = (i - 1) * SIDE + j - 1;
        c2[i][j] = courant[k] * courant[k], sponge[i][j] = damping[k];
    }
    forward(wavelet, observed);
    backward(wavelet);
    EACH_POINT {
        int k = (i - 1) * SIDE + j - 1;
        gradient[k] = 2 * courant[k] * by_c2[i][j];
    }
}
