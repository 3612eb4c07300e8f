/* Implements ag_export_graph: checks the ops, and writes the steps, while buffers take and leave
 * their places in the work arrays. */
#include "export/graph.h"

#include "ops/elementwise.h"
#include "plan/signs.h"

static bool can_be_exported(const ag_vertex *v) {
    if (v->kind == AG_MAP) return v->op->family != AG_ELEMENTWISE || v->op->opcode != AG_NO_OPCODE;
    return v->kind != AG_CALL || v->op->family == AG_PRODUCT || v->op->write_c || ag_flow_of(v);
}

static bool check_vertex(ag_ctx *ctx, const ag_vertex *v) {
    if (!can_be_exported(v)) {
        void *payload = v->kind == AG_CALL ? v->call.payload : NULL;
        const char *name =
            ag_step_name(&(ag_step){v->op, ctx, .attr = v->attr, .payload = payload});
        bool is_labelled = name != v->op->name;
        return ag_error(
            ctx, AG_ERROR_ARGUMENT, AG_EXPORT, AG_EMPTY,
            "the op %s%s%s%s has no form in plain C, since it needs %s", v->op->name,
            is_labelled ? " (\"" : "", is_labelled ? name : "", is_labelled ? "\")" : "",
            v->op->impure || v->kind == AG_MAP ? "the user's code" : "LAPACK or another library");
    }
    for (int k = 0; k < v->inputs + v->outputs; k++) {
        ag_type type = k < v->inputs ? v->in[k]->type : v->out[k - v->inputs].type;
        if (!ag_check_exported_size(ctx, type)) return false;
    }
    return true;
}

bool ag_check_exported_size(ag_ctx *ctx, ag_type type) {
    return ag_elements(type) <= INT32_MAX >> ag_is_complex(type.dtype) ||
           ag_error(ctx, AG_ERROR_LIMIT, AG_EXPORT, AG_EMPTY,
                    "%s has 2^31 numbers or more, which exported code cannot count",
                    ag_type_text(type).text);
}

static bool has_elements(const ag_ref *x) { return x && ag_elements(x->type); }

/* Each result becomes all of a buffer of its own, which can then be the caller's array. */
static bool separate_results(ag_graph *graph) {
    for (int k = 0; k < graph->results; k++) {
        const ag_ref *result = graph->result[k];
        if (!has_elements(result)) continue;
        if (!ag_ref_is_whole(result) || result->buffer->is_result) {
            ag_vertex model = {
                .kind = AG_MAP, .op = &ag_cast_op, .in = &result, .inputs = 1, .outputs = 1};
            const ag_vertex *copy = ag_graph_add(graph, &model, &result->type);
            if (!copy) return false;
            graph->result[k] = copy->out->whole;
        }
        graph->result[k]->buffer->is_result = true;
    }
    ag_graph_prune(graph);
    return true;
}

static void place_parameters(ag_graph_export *e, const ag_export_parameter *parameter) {
    const ag_graph *graph = e->schedule.graph;
    for (int k = 0; k < graph->inputs + graph->results; k++) {
        const ag_ref *x = k < graph->inputs ? graph->input[k] : graph->result[k - graph->inputs];
        if (!has_elements(x)) continue;
        ag_address at = {ag_c_parameter(e->unit, parameter[k].name, x->type.dtype), 0};
        e->buffer[x->buffer->number] = (ag_export_buffer){true, true, .at = at};
    }
}

static void find_lifetimes(ag_graph_export *e) {
    for (const ag_export_step *step = e->schedule.first; step; step = step->next)
        for (int i = 0; i < step->vertices.count; i++) {
            const ag_vertex *v = step->vertices.at[i];
            for (int k = 0; k < v->inputs; k++) {
                const ag_vertex_form *writer = ag_form_of(&e->schedule, v->in[k]->buffer);
                ag_export_buffer *place = &e->buffer[v->in[k]->buffer->number];
                place->is_stored |= writer && writer->step != step;
                place->last_use = step;
            }
            for (int k = 0; k < v->outputs; k++) {
                e->buffer[v->out[k].number].is_stored |= step->kind == AG_EXPORT_CALL;
                e->buffer[v->out[k].number].last_use = step;
            }
        }
}

static void begin_life(ag_graph_export *e, const ag_buffer *buffer) {
    ag_export_buffer *place = &e->buffer[buffer->number];
    if (!place->is_stored || place->is_placed) return;
    place->at = ag_c_occupy(e->unit, buffer->type.dtype, buffer->count);
    place->is_placed = true;
}

static void end_life(ag_graph_export *e, const ag_buffer *buffer, const ag_export_step *step) {
    ag_export_buffer *place = &e->buffer[buffer->number];
    if (!place->is_placed || place->at.base != AG_BASE_WORKSPACE || place->last_use != step) return;
    ag_c_vacate(e->unit, buffer->type.dtype, place->at, buffer->count);
    place->last_use = NULL;
}

static ag_c_operand operand_of(const ag_graph_export *e, const ag_ref *x) {
    const ag_buffer *buffer = x->buffer;
    ag_c_operand operand = {x->type, x->stride, ag_export_place(e, buffer), NULL, 0};
    if (buffer->origin == AG_FROM_CONSTANT)
        operand.constant = buffer->data, operand.constants = buffer->count;
    operand.at.offset += x->offset * ag_dtype_size(x->type.dtype);
    return operand;
}

static void write_call(ag_graph_export *e, const ag_vertex *v) {
    ag_c_operand *x = ag_allocate(e->unit->memory, v->inputs + v->outputs, sizeof *x);
    if (!x) return;
    for (int k = 0; k < v->inputs + v->outputs; k++)
        x[k] = operand_of(e, k < v->inputs ? v->in[k] : v->out[k - v->inputs].whole);
    ag_c_call call = {e->unit,    x,           x + v->inputs,  v->inputs,
                      v->outputs, v->op->rule, .attr = v->attr};
    if (ag_flow_of(v))
        ag_export_flow(e->schedule.graph->ctx, &call, ag_flow_of(v));
    else
        ag_c_write_op(&call, v->op->name, v->op->write_c);
}

static void write_step(ag_graph_export *e, const ag_export_step *step) {
    const ag_vertex *const *end = step->vertices.at + step->vertices.count;
    for (const ag_vertex *const *v = step->vertices.at; v < end; v++)
        for (int k = 0; k < (*v)->outputs; k++) begin_life(e, &(*v)->out[k]);
    if (step->kind == AG_EXPORT_CALL)
        write_call(e, step->vertices.at[0]);
    else
        ag_export_program_step(e, step);
    for (const ag_vertex *const *v = step->vertices.at; v < end; v++) {
        for (int k = 0; k < (*v)->inputs; k++) end_life(e, (*v)->in[k]->buffer, step);
        for (int k = 0; k < (*v)->outputs; k++) end_life(e, &(*v)->out[k], step);
    }
}

ag_c_signature ag_export_signature(ag_c_unit *u, const ag_export_parameter *parameter, int count,
                                   bool restricted) {
    ag_c_text parameters = {0}, arguments = {0};
    for (int k = 0; k <= count; k++) {
        ag_export_parameter x = k < count ? parameter[k] : (ag_export_parameter){.name = "work"};
        if (!x.name) continue;
        const char *typed = ag_c_string(u, "%s%s *%s%s", x.is_input ? "const " : "",
                                        k < count ? ag_c_type(x.dtype) : "@_work",
                                        restricted ? "restrict " : "", x.name);
        ag_c_add_item(u, &parameters, typed);
        ag_c_add_item(u, &arguments, x.name);
    }
    return (ag_c_signature){ag_c_finished(u, &parameters), ag_c_finished(u, &arguments)};
}

ag_exported_graph ag_export_graph(ag_c_unit *u, ag_graph *graph, const char *role,
                                  const char *comment, const ag_export_parameter *parameter) {
    ag_ctx *ctx = graph->ctx;
    ag_graph_export e = {.unit = u};
    for (const ag_vertex *v = graph->first; v && check_vertex(ctx, v);) v = v->next;
    /* A result of the whole function may be 0 for -0; that of a body goes on to other ops. */
    bool is_body = u->function;
    if (ctx->status || !separate_results(graph) || !ag_pack_constants(u, graph) ||
        !(e.keeps_signs = ag_signs_to_keep(graph, is_body)) ||
        !ag_schedule_graph(&e.schedule, graph, u->memory) ||
        !(e.buffer = ag_allocate_zeroed(u->memory, graph->buffers, sizeof *e.buffer)))
        return (ag_exported_graph){"", false};
    place_parameters(&e, parameter);
    find_lifetimes(&e);
    int failures = u->failures_written;
    ag_c_function function;
    ag_c_begin_function(u, &function, role, comment,
                        ag_export_signature(u, parameter, graph->inputs + graph->results, true));
    for (const ag_export_step *step = e.schedule.first; step && !ctx->status; step = step->next)
        write_step(&e, step);
    ag_c_end_function(u, "0");
    return (ag_exported_graph){function.name, u->failures_written > failures};
}
