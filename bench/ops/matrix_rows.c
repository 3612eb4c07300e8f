/* The rows of einsum, factorisations, matrix functions, Fourier transforms and networks. */
#include "math_rows.h"

/* One small matrix, one large one, and a batch of 3 x 3 or of 8 x 8. */
#define BY_THREES                                                                                  \
    { "[4, 4]", "[256, 256]", "[4096, 3, 3]" }
#define BY_EIGHTS                                                                                  \
    { "[4, 4]", "[256, 256]", "[1024, 8, 8]" }
#define TALL                                                                                       \
    { "[6, 4]", "[512, 128]", "[2048, 8, 4]" }
#define SIGNALS                                                                                    \
    { "[64]", "[262144]", "[1024, 256]" }
#define HEADS                                                                                      \
    { "[8, 16]", "[2, 2048, 64]", "[16, 8, 64, 32]" }
#define ANY(...)                                                                                   \
    { REALS, -1, 1, __VA_ARGS__ }
#define POSITIVE(...)                                                                              \
    { DEFINITE, -0.125, 0.125, __VA_ARGS__ }

const math_row matrix_rows[] = {
    {"products.einsum",
     "'spec': 'bij,jk,bk->bi'",
     {ANY({"[2, 4, 4]", "[64, 128, 128]", "[16384, 4, 4]"}),
      ANY({"[4, 4]", "[128, 128]", "[4, 4]"}), ANY({"[2, 4]", "[64, 128]", "[16384, 4]"})},
     0},
    {"linalg.solve", "", {POSITIVE(BY_EIGHTS), ANY({"[4, 1]", "[256, 16]", "[1024, 8, 1]"})}, 0},
    {"linalg.cholesky", "", {POSITIVE(BY_EIGHTS)}, 0},
    {"linalg.inv", "", {POSITIVE(BY_THREES)}, 0},
    {"linalg.det", "", {{DEFINITE, -0.004, 0.004, {"[4, 4]", "[128, 128]", "[4096, 3, 3]"}}}, 0},
    {"linalg.slogdet", "", {POSITIVE(BY_EIGHTS)}, 1},
    {"linalg.eigh", "", {POSITIVE(BY_EIGHTS)}, 0},
    {"linalg.svd", "", {ANY(BY_THREES)}, 1},
    {"linalg.qr", "", {ANY(TALL)}, 0},
    {"linalg.lstsq", "", {ANY(TALL), ANY({"[6, 1]", "[512, 4]", "[2048, 8, 1]"})}, 0},
    {"linalg.expm", "", {ANY(BY_THREES)}, 0},
    {"linalg.sqrtm", "", {POSITIVE(BY_THREES)}, 0},
    {"linalg.logm", "", {POSITIVE(BY_EIGHTS)}, 0},
    {"linalg.polar", "", {ANY(TALL)}, 0},
    {"fourier.fft", "'axis': -1", {{COMPLEXES, -1, 1, SIGNALS}}, 0},
    {"fourier.ifft:awkward",
     "'axis': 0",
     {{COMPLEXES, -1, 1, {"[35]", "[100003]", "[1000, 250]"}}},
     0},
    {"fourier.rfft", "'axis': -1", {ANY(SIGNALS)}, 0},
    {"fourier.irfft",
     "'axis': -1, 'n': 256",
     {{COMPLEXES, -1, 1, {"[129]", "[8192, 129]", "[16, 16, 129]"}}},
     0},
    {"networks.conv1d",
     "'stride': [1], 'padding': [2], 'dilation': [1], 'groups': 1",
     {ANY({"[1, 2, 16]", "[1, 64, 8192]", "[64, 16, 128]"}),
      ANY({"[4, 2, 5]", "[64, 64, 5]", "[32, 16, 5]"})},
     0},
    {"networks.conv3d",
     "'stride': [1, 1, 1], 'padding': [1, 1, 1], 'dilation': [1, 1, 1], 'groups': 1",
     {ANY({"[1, 2, 4, 4, 4]", "[1, 16, 32, 32, 32]", "[32, 8, 8, 8, 8]"}),
      ANY({"[2, 2, 3, 3, 3]", "[16, 16, 3, 3, 3]", "[16, 8, 3, 3, 3]"})},
     0},
    {"networks.rms_norm", "'eps': 1e-5", {ANY({"[64]", "[1024, 1024]", "[16384, 32]"})}, 0},
    {"networks.attention", "'causal': true", {ANY(HEADS), ANY(HEADS), ANY(HEADS)}, 0},
    {0},
};
