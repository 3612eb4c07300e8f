/* Compiles the shortlists of order/order.h for one instruction set. */
#include "kernels/order/order.h"

#include "typed.h"
#include "vector.h"

#include <math.h>

#define AG_V(name) name##_f32
#include "shortlist.inc"
#define AG_V(name) name##_f64
#include "shortlist.inc"

const ag_shortlist_table AG_ISA_NAME(ag_shortlists) = {
    {[AG_F32] = shortlist_f32, [AG_F64] = shortlist_f64}};
