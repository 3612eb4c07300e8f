/* Loops and branches (plan/flow/flow.h) in exported code. Each body is a function of its own. */
#include "export/graph.h"

#include <inttypes.h>

static const ag_c_operand *operand_at(const ag_c_call *call, int k) {
    return k < call->inputs ? &call->in[k] : &call->out[k - call->inputs];
}

/* `pointer` has the text of each operand and result of the call. */
static void call_body(ag_ctx *ctx, const ag_c_call *call, const ag_flow *flow, int number,
                      const char *const *pointer) {
    ag_c_unit *u = call->unit;
    int count = call->inputs + call->outputs;
    ag_graph *body = ag_flow_body_copy(ctx, flow, number);
    ag_export_parameter *parameter = ag_allocate_zeroed(u->memory, count, sizeof *parameter);
    if (!body || !parameter) return;
    ag_c_text arguments = {0};
    for (int k = 0; k < count; k++) {
        bool is_input = k < call->inputs;
        int place = is_input ? k : k - call->inputs;
        const ag_ref *x = is_input ? body->input[place] : body->result[place];
        if (!x || !ag_elements(x->type)) continue;
        const char *name = ag_c_string(u, "%s%d", is_input ? "in" : "out", place);
        parameter[k] = (ag_export_parameter){name, x->type.dtype, is_input};
        ag_c_add_item(u, &arguments, pointer[k]);
    }
    ag_c_add_item(u, &arguments, "work");
    ag_exported_graph f = ag_export_graph(u, body, ag_is_loop(flow) ? "body" : "branch",
                                          ag_is_loop(flow) ? "One turn of a loop."
                                          : number         ? "A branch, if its condition fails."
                                                           : "A branch, if its condition holds.",
                                          parameter);
    ag_c_write_call(u, f.name, ag_c_finished(u, &arguments), f.can_fail);
}

static const char *first_element(ag_c_unit *u, const ag_c_operand *x) {
    return ag_c_element(u, x->at.base, x->type.dtype,
                        ag_c_index(u, ag_c_offset(x->at, x->type.dtype), 0, NULL));
}

static void write_branch(ag_ctx *ctx, const ag_c_call *call, const ag_flow *flow,
                         const char *const *pointer) {
    ag_c_write(call->unit, "if (%s) {", first_element(call->unit, call->in));
    call_body(ctx, call, flow, 0, pointer);
    ag_c_write(call->unit, "} else {");
    call_body(ctx, call, flow, 1, pointer);
    ag_c_write(call->unit, "}");
}

static void write_copy(ag_c_call *call) {
    call->loops_over_parts = true;
    ag_c_over_elements(call);
    ag_c_code(call, "$y0 = $x0;");
}

static void copy(ag_c_unit *u, const char *comment, ag_c_operand from, ag_c_operand to) {
    ag_c_call call = {u, &from, &to, 1, .outputs = 1};
    if (ag_elements(from.type)) ag_c_write_op(&call, comment, write_copy);
}

static void open_turns(const ag_c_call *call, ag_scan_layout layout) {
    ag_c_unit *u = call->unit;
    const char *type = layout.steps > INT32_MAX ? "int64_t" : "long";
    const char *count =
        layout.ending == AG_COUNTED_STEPS
            ? ag_c_string(u, "(%s)%s", type, first_element(u, call->in + call->inputs - 1))
            : ag_c_string(u, "%" PRId64, layout.steps);
    if (layout.ending == AG_WHILE_TRUE)
        ag_c_write(u, "for (%s turn = 0; %s; turn++) {\nif (turn == %s) %s", type,
                   first_element(u, call->out), count, ag_c_fail(u, AG_C_LOOP_UNFINISHED));
    else if (layout.backwards)
        ag_c_write(u, "for (%s turn = %s - 1; turn >= 0; turn--) {", type, count);
    else
        ag_c_write(u, "for (%s turn = 0; turn < %s; turn++) {", type, count);
}

/* The state lives in the results. A turn writes the next one beside it, and that is copied back. */
static void write_loop(ag_ctx *ctx, const ag_c_call *call, const ag_flow *flow,
                       const char **pointer) {
    ag_c_unit *u = call->unit;
    ag_scan_layout layout = flow->layout;
    ag_c_operand *next =
        ag_allocate_copy(u->memory, call->out, sizeof *next * (size_t)layout.carried);
    if (!next) return;
    for (int k = 0; k < layout.carried; k++) {
        ag_type type = next[k].type;
        copy(u, "the first state", call->in[k], call->out[k]);
        next[k].at = ag_c_occupy(u, type.dtype, ag_elements(type));
        pointer[k] = pointer[call->inputs + k];
        pointer[call->inputs + k] = ag_c_pointer(u, next[k].at, type.dtype);
    }
    for (int k = 0; k < call->inputs + call->outputs; k++) {
        const ag_c_operand *x = operand_at(call, k);
        if (!ag_is_scanned(layout, k) && k < call->inputs + layout.carried) continue;
        pointer[k] = ag_c_index_plus(u, pointer[k],
                                     x->stride[0] * (1 + ag_is_complex(x->type.dtype)), "turn");
    }
    open_turns(call, layout);
    call_body(ctx, call, flow, 0, pointer);
    for (int k = 0; k < layout.carried; k++) {
        copy(u, "the next state", next[k], call->out[k]);
        ag_c_vacate(u, next[k].type.dtype, next[k].at, ag_elements(next[k].type));
    }
    ag_c_write(u, "}");
}

void ag_export_flow(ag_ctx *ctx, const ag_c_call *call, const ag_flow *flow) {
    ag_c_unit *u = call->unit;
    int count = call->inputs + call->outputs;
    const char **pointer = ag_allocate(u->memory, count, sizeof *pointer);
    if (!pointer) return;
    for (int k = 0; k < count; k++) {
        const ag_c_operand *x = operand_at(call, k);
        bool is_passed = ag_elements(x->type) && k >= flow->layout.carried;
        pointer[k] = is_passed ? ag_c_pointer(u, x->at, x->type.dtype) : "";
    }
    if (ag_is_loop(flow))
        write_loop(ctx, call, flow, pointer);
    else
        write_branch(ctx, call, flow, pointer);
}
