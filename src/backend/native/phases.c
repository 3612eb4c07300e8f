/* Gives each instruction of an unrolled program the earliest phase that its operands allow. Calls
 * take the earliest stage too, so that many share one, and primitives the last, so that few wait in
 * memory. */
#include "backend/native/phases.h"

static ag_timing earliest(const ag_program *p, const ag_timing *of, ag_value v) {
    const ag_instruction *in = &p->code.at[v];
    ag_operands x = ag_operands_of(p, v);
    ag_timing when = {0, 0};
    for (int k = 0; k < x.count; k++) when.phase = (int32_t)ag_max64(when.phase, of[x.at[k]].phase);
    when.phase += ag_has_lanes(when.phase) != (in->extent != AG_UNIFORM);
    for (int k = 0; k < x.count; k++) {
        bool is_call = ag_info_of(&p->code.at[x.at[k]])->kind == AG_KIND_FUNCTION;
        if (of[x.at[k]].phase == when.phase)
            when.stage = (int32_t)ag_max64(when.stage, of[x.at[k]].stage + is_call);
    }
    return when;
}

static void delay_primitives(const ag_program *p, const ag_phases *order) {
    ag_timing *of = order->of;
    for (ag_value v = 0; v < p->code.count; v++) {
        int kind = ag_info_of(&p->code.at[v])->kind;
        if (order->segment && ag_has_lanes(of[v].phase)) continue;
        if (kind == AG_KIND_PRIMITIVE || kind == AG_KIND_SINK)
            of[v] = ag_last_stage(order, of[v].phase);
    }
    for (ag_value v = p->code.count - 1; v >= 0; v--) {
        ag_operands x = ag_operands_of(p, v);
        for (int k = 0; k < x.count; k++)
            if (of[x.at[k]].phase == of[v].phase && of[x.at[k]].stage > of[v].stage)
                of[x.at[k]].stage = of[v].stage;
    }
}

bool ag_find_phases(const ag_program *p, ag_bump_allocator memory, ag_phases *order) {
    order->of = ag_allocate(memory, p->code.count, sizeof *order->of);
    order->phases = 1;
    int32_t primitives = 0;
    for (ag_value v = 0; order->of && v < p->code.count; v++) {
        ag_timing when = earliest(p, order->of, v);
        if (order->segment && ag_has_lanes(when.phase) &&
            ag_info_of(&p->code.at[v])->kind == AG_KIND_PRIMITIVE)
            when.stage = (int32_t)ag_max64(when.stage, primitives++ / order->segment);
        order->of[v] = when;
        order->phases = (int32_t)ag_max64(order->phases, order->of[v].phase + 1);
    }
    int32_t *first = order->first_stage =
        ag_allocate_zeroed(memory, order->phases + 1, sizeof *first);
    if (!order->of || !first) return false;
    /* For a moment, each entry is the last stage of the phase before it. */
    for (ag_value v = 0; v < p->code.count; v++) {
        bool is_call = ag_info_of(&p->code.at[v])->kind == AG_KIND_FUNCTION;
        int32_t *last = &first[order->of[v].phase + 1];
        *last = (int32_t)ag_max64(*last, order->of[v].stage + is_call);
    }
    for (int32_t phase = 0; phase < order->phases; phase++) first[phase + 1] += first[phase] + 1;
    delay_primitives(p, order);
    return true;
}
