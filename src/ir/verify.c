/* The rules that a well formed program obeys. A debug build checks each program that it runs. */
#include "ir/program.h"

static bool is_below(int32_t index, int32_t count) { return index >= 0 && index < count; }

static bool has_memory(const ag_program *p, const ag_walk *walk) {
    return walk->at.base == AG_BASE_POOL ? is_below(walk->array, p->array.count)
                                         : walk->at.base >= AG_BASE_SLAB;
}

static bool has_second_memory(const ag_program *p, const ag_instruction *in,
                              const ag_access *access) {
    switch (in->opcode) {
    case AG_OP_LOAD_ROWS: return has_memory(p, &access->lookup.positions);
    case AG_OP_MATVEC:
    case AG_OP_FOLD_MATVEC: return has_memory(p, &access->matrix.vector);
    default: return true;
    }
}

static bool has_all_pieces(const ag_program *p, const ag_pieces *pieces) {
    for (int k = 0; k < pieces->count; k++)
        if (!has_memory(p, &pieces->piece[k].memory)) return false;
    return true;
}

static bool has_rule(const ag_instruction *in) {
    switch (in->opcode) {
    case AG_OP_UNARY: return in->rule < AG_UNARY_RULE_COUNT;
    case AG_OP_BINARY:
    case AG_OP_PARTIAL: return in->rule < AG_BINARY_RULE_COUNT;
    case AG_OP_FOLD: return ag_can_fold(in->rule);
    default: return true;
    }
}

static const char *check_entry(const ag_program *p, const ag_instruction *in) {
    switch (ag_info_of(in)->has) {
    case AG_HAS_NUMBER:
        return is_below(in->number, p->number.count) ? NULL : "a number is not in the pool";
    case AG_HAS_CALLBACK:
        return is_below(in->callback, p->callback.count) ? NULL : "no such callback";
    case AG_HAS_LANE:
        return is_below(in->lane, (int32_t)ag_loop_elements(p)) ? NULL : "no such lane";
    case AG_HAS_LIST:
        return in->list >= 0 && in->list + ag_loop_elements(p) <= p->list.count ? NULL
                                                                                : "no such list";
    case AG_HAS_ACCESS:
        if (!is_below(in->access, p->access.count)) return "no such access";
        const ag_access *access = &p->access.at[in->access];
        const ag_walk *memory = &access->memory;
        if (in->opcode == AG_OP_LOAD_PIECES)
            return has_all_pieces(p, access->pieces) ? NULL : "no such memory";
        if (!has_memory(p, memory) || !has_second_memory(p, in, access)) return "no such memory";
        bool writes = ag_info_of(in)->kind == AG_KIND_SINK && in->opcode != AG_OP_FOLD_MATVEC;
        return writes && memory->at.base == AG_BASE_POOL ? "a constant is written" : NULL;
    default: return NULL;
    }
}

static bool takes_type(const ag_program *p, const ag_instruction *in, int k, ag_dtype dtype) {
    switch (in->opcode) {
    case AG_OP_EQ:
    case AG_OP_NE:
    case AG_OP_LT:
    case AG_OP_LE: return in->dtype == AG_BOOL && dtype == p->code.at[in->operand[0]].dtype;
    case AG_OP_AND:
    case AG_OP_OR: return in->dtype == AG_BOOL && dtype == AG_BOOL;
    case AG_OP_SELECT: return dtype == (k ? in->dtype : AG_BOOL);
    case AG_OP_CAST: return true;
    case AG_OP_IMAG: return ag_is_complex(dtype) && in->dtype == ag_real_dtype(dtype);
    case AG_OP_COMPLEX: return ag_is_complex(in->dtype) && dtype == ag_real_dtype(in->dtype);
    default: return dtype == in->dtype || ag_info_of(in)->has == AG_HAS_CALLBACK;
    }
}

static const char *check_operands(const ag_program *p, ag_value v) {
    const ag_instruction *in = &p->code.at[v];
    ag_operands x = ag_operands_of(p, v);
    for (int k = 0; k < x.count; k++) {
        if (!is_below(x.at[k], v)) return "an operand does not come before its use";
        const ag_instruction *operand = &p->code.at[x.at[k]];
        if (ag_info_of(operand)->kind == AG_KIND_SINK) return "an operand has no value";
        if (!takes_type(p, in, k, operand->dtype)) return "an operand has the wrong type";
        if (in->opcode == AG_OP_PACK && operand->extent != AG_UNIFORM)
            return "a lane is not uniform";
        if (ag_info_of(in)->kind != AG_KIND_ACROSS && operand->extent != AG_UNIFORM &&
            operand->extent != in->extent)
            return "an operand changes at another rate";
    }
    return NULL;
}

static const char *check_instruction(const ag_program *p, ag_value v) {
    const ag_instruction *in = &p->code.at[v];
    if (in->opcode == AG_NO_OPCODE) return "an instruction has no opcode";
    if (!has_rule(in)) return "no such rule";
    const char *broken = check_entry(p, in);
    if (broken || (broken = check_operands(p, v))) return broken;
    if (in->order > (in->opcode == AG_OP_UNARY ? AG_COMPILED_ORDER : 0)) return "no such order";
    if (ag_is_elementwise_opcode(in) &&
        !(ag_is_native_only(in) ? ag_is_real_float(in->dtype) : !!ag_kernel_of(p, in)))
        return "the opcode does not take this type";
    return in->guarded && !ag_is_real_float(in->dtype) ? "only a real number has a guard" : NULL;
}

const char *ag_verify_program(const ag_program *p, ag_value *at) {
    for (*at = 0; *at < p->code.count; ++*at) {
        const char *broken = check_instruction(p, *at);
        if (broken) return broken;
    }
    return NULL;
}
