/* The peer of bundle adjustment: a library that python/sparse_models_peers.py builds from
 * ceres.cpp.
 */
#ifndef BENCH_SPARSE_MODELS_CERES_H
#define BENCH_SPARSE_MODELS_CERES_H

#include <stdint.h>

typedef struct {
    int64_t observations;
    const int64_t *camera_of, *point_of;
    const double *cameras, *points, *pixels;
    /* For each observation, the derivatives by its camera and then by its point, each row-major. */
    double *blocks;
} ceres_call;

#endif
