/* Chooses which instructions of a loop run as native code, and in which stage. */
#include "backend/interpret/stages.h"

static int8_t kernel_for(const ag_program *p, const ag_staging *staging, const ag_instruction *in) {
    if (ag_info_of(in)->kind != AG_KIND_PRIMITIVE) return AG_INTERPRETED;
    if (in->opcode == AG_OP_AND || in->opcode == AG_OP_OR) return staging[in->operand[0]].kernel;
    ag_dtype dtype = p->code.at[in->operand[in->opcode == AG_OP_SELECT]].dtype;
    if (!ag_is_real_float(dtype)) return AG_INTERPRETED;
    return (int8_t)(1 + 2 * (dtype == AG_F64) + (in->extent == AG_PER_ROW));
}

/* A native mask fills its lane, and the library's bool is a byte. So whatever makes or takes one
 * mask is all native, with one type, or none of it is. Returns whether it has changed anything. */
static bool interpret_mixed_masks(const ag_program *p, ag_staging *staging) {
    bool changed = false;
    for (ag_value v = 0; v < p->code.count; v++) {
        ag_operands x = ag_operands_of(p, v);
        for (int k = 0; k < x.count; k++) {
            ag_staging *mask = &staging[x.at[k]];
            if (p->code.at[x.at[k]].dtype != AG_BOOL || mask->kernel == staging[v].kernel) continue;
            mask->kernel = staging[v].kernel = AG_INTERPRETED;
            changed = true;
        }
    }
    return changed;
}

static bool is_shared(const ag_program *p, const ag_instruction *in) {
    return ag_info_of(in)->has == AG_HAS_ACCESS && p->access.at[in->access].shared;
}

/* Returns the last stage. */
static int stage_early(const ag_program *p, bool native, ag_staging *staging) {
    int last = 0, shared = 0;
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        int stage = 0;
        for (int k = 0; k < ag_info_of(in)->operands; k++) {
            const ag_staging *x = &staging[in->operand[k]];
            bool waits = staging[v].kernel && !x->kernel &&
                         !ag_is_read_on_demand(p, &p->code.at[in->operand[k]]);
            stage = (int)ag_max64(stage, x->stage + waits);
        }
        /* Shared accesses keep their order. A kernel between two can write its result in place. */
        if (is_shared(p, in))
            shared = stage = (int)ag_max64(stage, shared + (native && in->opcode == AG_OP_STORE));
        staging[v].stage = stage;
        last = (int)ag_max64(last, stage);
    }
    return last;
}

static void stage_late(const ag_program *p, ag_staging *staging, int last) {
    for (ag_value v = 0; v < p->code.count; v++) {
        const ag_instruction *in = &p->code.at[v];
        if (staging[v].kernel || (ag_info_of(in)->kind == AG_KIND_SINK && !is_shared(p, in)))
            staging[v].stage = last;
    }
    for (ag_value v = p->code.count - 1; v >= 0; v--) {
        ag_operands x = ag_operands_of(p, v);
        for (int k = 0; k < x.count; k++)
            if (staging[x.at[k]].kernel && staging[x.at[k]].stage > staging[v].stage)
                staging[x.at[k]].stage = staging[v].stage;
    }
}

int ag_find_stages(const ag_program *p, bool native, ag_staging *staging) {
    for (ag_value v = 0; native && v < p->code.count; v++)
        staging[v].kernel = kernel_for(p, staging, &p->code.at[v]);
    while (interpret_mixed_masks(p, staging)) continue;
    int last = stage_early(p, native, staging);
    stage_late(p, staging, last);
    for (ag_value v = 0; v < p->code.count; v++) {
        ag_operands x = ag_operands_of(p, v);
        for (int k = 0; k < x.count; k++) {
            ag_staging *operand = &staging[x.at[k]];
            operand->leaves_kernel |= !ag_in_one_kernel(operand, &staging[v]);
        }
    }
    return last + 1;
}
