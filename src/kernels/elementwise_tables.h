/* The tables behind the lookups of elementwise.h. An entry is NULL where there is no kernel. */
#ifndef AG_KERNELS_ELEMENTWISE_TABLES_H
#define AG_KERNELS_ELEMENTWISE_TABLES_H

#include "kernels/elementwise.h"
#include "kernels/isa.h"

typedef struct {
    ag_kernel *unary[AG_UNARY_RULE_COUNT][AG_COMPILED_ORDER + 1]; /* by order */
    ag_kernel *binary[AG_BINARY_RULE_COUNT][2];                   /* plain and dual */
} ag_rule_kernels;

typedef struct {
    ag_kernel *comparison[AG_DTYPE_COUNT][AG_COMPARISON_COUNT];
    ag_kernel *where[AG_DTYPE_COUNT];
    ag_kernel *cast[AG_DTYPE_COUNT][AG_DTYPE_COUNT]; /* from, to */
    ag_kernel *conjugate[AG_DTYPE_COUNT], *imaginary[AG_DTYPE_COUNT], *from_parts[AG_DTYPE_COUNT];
} ag_type_kernels;

AG_DECLARE_PER_ISA(ag_rule_kernels, ag_rules_bool)
AG_DECLARE_PER_ISA(ag_rule_kernels, ag_rules_i64)
AG_DECLARE_PER_ISA(ag_rule_kernels, ag_rules_f32)
AG_DECLARE_PER_ISA(ag_rule_kernels, ag_rules_f64)
AG_DECLARE_PER_ISA(ag_rule_kernels, ag_rules_c64)
AG_DECLARE_PER_ISA(ag_rule_kernels, ag_rules_c128)
AG_DECLARE_PER_ISA(ag_type_kernels, ag_type_table)

#endif
