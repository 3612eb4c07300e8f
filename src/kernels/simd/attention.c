/* Compiles the kernels of linalg/attention.h for one instruction set. */
#include "kernels/linalg/attention.h"

#include "functions.h"

#include <float.h>
#include <math.h>

/* The queries of a block, and the vectors that they fill. */
#define QUERIES ((int64_t)(AG_QUERY_BYTES / sizeof(REAL)))
#define VECTORS ((int64_t)(AG_QUERY_BYTES / AG_VECTOR_BYTES))

#define AG_V(name) name##_f32
#include "attention.inc"
#define AG_V(name) name##_f64
#include "attention.inc"

const ag_attention_table AG_ISA_NAME(ag_attention_kernels) = {
    {attend_f32, pull_attention_f32},
    {attend_f64, pull_attention_f64},
};
