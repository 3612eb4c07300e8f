/* Looks up the kernels of elementwise.h in the tables of the instruction set in use. */
#include "kernels/elementwise_tables.h"

static inline const ag_rule_kernels *rules(ag_dtype dtype) {
    static const ag_rule_kernels *const tables[AG_DTYPE_COUNT][AG_ISA_AVX512 + 1] = {
        {AG_ISA_ADDRESSES(ag_rules_bool)}, {AG_ISA_ADDRESSES(ag_rules_i64)},
        {AG_ISA_ADDRESSES(ag_rules_f32)},  {AG_ISA_ADDRESSES(ag_rules_f64)},
        {AG_ISA_ADDRESSES(ag_rules_c64)},  {AG_ISA_ADDRESSES(ag_rules_c128)}};
    return tables[dtype][ag_present_isa()];
}

ag_kernel *ag_unary_kernel(ag_unary_rule rule, ag_dtype dtype) {
    return rules(dtype)->unary[rule][0];
}

ag_kernel *ag_jet_kernel(ag_unary_rule rule, int order, ag_dtype dtype) {
    return rules(dtype)->unary[rule][order];
}

ag_kernel *ag_binary_kernel(ag_binary_rule rule, ag_dtype dtype) {
    return rules(dtype)->binary[rule][0];
}

ag_kernel *ag_binary_dual_kernel(ag_binary_rule rule, ag_dtype dtype) {
    return rules(dtype)->binary[rule][1];
}

ag_kernel *ag_comparison_kernel(ag_comparison comparison, ag_dtype dtype) {
    return ag_type_table()->comparison[dtype][comparison];
}

ag_kernel *ag_where_kernel(ag_dtype dtype) { return ag_type_table()->where[dtype]; }
ag_kernel *ag_cast_kernel(ag_dtype from, ag_dtype to) { return ag_type_table()->cast[from][to]; }
ag_kernel *ag_conj_kernel(ag_dtype dtype) { return ag_type_table()->conjugate[dtype]; }
ag_kernel *ag_imag_kernel(ag_dtype dtype) { return ag_type_table()->imaginary[dtype]; }
ag_kernel *ag_complex_kernel(ag_dtype dtype) { return ag_type_table()->from_parts[dtype]; }
