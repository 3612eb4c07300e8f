#include "kernels/terms.h"

#include "typed.h"
#include "vector.h"

enum { FACTORS = 4, WEIGHTS = 4, RESULT = 5, UNROLL = 4 };

#define AG_V(name) name##_f32
#define DTYPE AG_F32
#include "terms.inc"

#define AG_V(name) name##_f64
#define DTYPE AG_F64
#include "terms.inc"

const ag_term_table AG_ISA_NAME(ag_term_kernels) = {
    {terms_2_0_f32, terms_1_1_f32, terms_2_1_f32, terms_2_2_f32},
    {terms_2_0_f64, terms_1_1_f64, terms_2_1_f64, terms_2_2_f64}};
