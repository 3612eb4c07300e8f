/* Copies instructions from a program into a kernel. */
#include "backend/native/outline.h"

void ag_outline_begin(ag_outliner *o) {
    static const int64_t any_length = 1;
    if (!o->outlined)
        o->outlined = ag_allocate_zeroed(o->memory, o->whole->code.count, sizeof *o->outlined);
    o->failed = o->failed || !o->outlined;
    o->kernels++;
    o->kernel.rank = 1;
    o->kernel.shape = &any_length;
    o->kernel.speculative = o->whole->speculative;
    o->kernel.number = o->whole->number;
    o->kernel.code.count = o->kernel.access.count = 0;
}

static ag_value append(ag_outliner *o, ag_instruction in) {
    o->failed = o->failed || !AG_APPEND(o->memory, o->kernel.code, in);
    return o->kernel.code.count - 1;
}

static ag_value append_access(ag_outliner *o, ag_instruction in, ag_walk memory) {
    in.access = o->kernel.access.count;
    o->failed = o->failed || !AG_APPEND(o->memory, o->kernel.access, (ag_access){.memory = memory});
    return append(o, in);
}

static ag_value copy_of(ag_outliner *o, ag_value v) {
    struct ag_outlined *known = &o->outlined[v];
    if (known->kernel == o->kernels) return known->copy;
    ag_instruction in = o->whole->code.at[v], load = {AG_OP_LOAD, in.dtype, in.extent, .access = 0};
    known->kernel = o->kernels;
    return known->copy = in.opcode == AG_OP_CONSTANT
                             ? append(o, in)
                             : append_access(o, load, o->locate(o->context, v));
}

void ag_outline_compute(ag_outliner *o, ag_value v) {
    if (o->failed) return;
    ag_instruction in = o->whole->code.at[v];
    for (int k = 0; k < ag_info_of(&in)->operands; k++) in.operand[k] = copy_of(o, in.operand[k]);
    o->outlined[v] = (struct ag_outlined){o->kernels, append(o, in)};
}

void ag_outline_store(ag_outliner *o, ag_value v, ag_walk to) {
    if (o->failed) return;
    const ag_instruction *in = &o->whole->code.at[v];
    append_access(
        o, (ag_instruction){AG_OP_STORE, in->dtype, in->extent, .operand = {copy_of(o, v)}}, to);
}

void ag_outline_guard(ag_outliner *o, ag_value v) {
    ag_value copy = o->failed ? 0 : copy_of(o, v);
    if (!o->failed) o->kernel.code.at[copy].guarded = true;
}

void ag_outline_add(ag_outliner *o, ag_value v, ag_walk to) {
    if (o->failed) return;
    ag_dtype dtype = o->whole->code.at[v].dtype;
    ag_value old =
        append_access(o, (ag_instruction){AG_OP_LOAD, dtype, AG_PER_ELEMENT, .access = 0}, to);
    ag_value sum = append(
        o, (ag_instruction){AG_OP_ADD, dtype, AG_PER_ELEMENT, .operand = {old, copy_of(o, v)}});
    append_access(o, (ag_instruction){AG_OP_STORE, dtype, AG_PER_ELEMENT, .operand = {sum}}, to);
}

void ag_outline_total(ag_outliner *o, ag_value v, ag_walk to, bool adds) {
    if (o->failed) return;
    ag_instruction fold = {AG_OP_FOLD, o->whole->code.at[v].dtype, AG_PER_ELEMENT, .rule = AG_SUM,
                           .operand = {copy_of(o, v)}};
    append_access(o, fold, to);
    if (!o->failed) o->kernel.access.at[o->kernel.access.count - 1].shared = adds;
}
