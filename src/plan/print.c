/* Prints a plan as a list of its steps, or as a Graphviz graph. */
#include "ops/printing.h"
#include "plan/compile.h"
#include "plan/flow/states.h"
#include "plan/lower.h"
#include "plan/pipeline/pipeline.h"
#include "plan/timing.h"

#include <ambigrad/transforms.h>

#define INDENT 4

typedef struct {
    const ag_plan *plan;
    ag_list in;
    const double *seconds; /* of each step, or NULL */
    ag_ctx *lowers_in;     /* if not NULL, programs take the place of vertices */
} subject;

static bool is_number(const ag_buffer *buffer) {
    return buffer->origin == AG_FROM_CONSTANT && !buffer->memory;
}

static void print_buffer(FILE *stream, const ag_buffer *buffer) {
    static const char *const prefix[] = {"t", "in", "const"};
    if (is_number(buffer))
        ag_print_array(stream, &(ag_array){.type = buffer->type, .data = (char *)buffer->data});
    else
        fprintf(stream, "%s%d", prefix[buffer->origin], buffer->number);
}

static void print_ref(FILE *stream, const ag_ref *ref) {
    print_buffer(stream, ref->buffer);
    if (is_number(ref->buffer)) return;
    if (ref->offset) fprintf(stream, "%+lld", (long long)ref->offset);
    if (!ag_ref_is_dense(ref))
        fprintf(stream, " by %s", ag_ints_text((ag_ints){ref->stride, ref->type.rank}).text);
}

static void print_vertex(FILE *stream, const ag_vertex *v) {
    if (v->kind == AG_PLACE) {
        if (v->place.clears) fprintf(stream, "t%d = 0; ", v->out->number);
        print_ref(stream, v->place.target);
        fputs(v->place.adds ? " += " : " = ", stream);
        print_ref(stream, v->in[0]);
        return;
    }
    bool jet = v->kind == AG_MAP && v->outputs > 1;
    for (int k = 0, printed = 0; k < v->outputs; k++) {
        if (jet && !v->out[k].live) continue;
        fputs(printed++ ? ", " : "", stream);
        print_buffer(stream, &v->out[k]);
    }
    fputs(v->after ? " +=" : " =", stream);
    for (int k = 0, printed = 0; k < (jet ? v->outputs : 1); k++)
        if (!jet || v->out[k].live)
            fprintf(stream, "%s%s%.*s", printed++ ? ", " : " ", v->op->name, k, "'''");
    for (int k = 0; k < v->inputs; k++) {
        fputs(k ? ", " : "(", stream);
        print_ref(stream, v->in[k]);
        if (v->kind == AG_PIECES && !v->attr.at[0])
            fprintf(stream, " at %s",
                    ag_ints_text((ag_ints){ag_start_of_piece(v, k), v->domain.rank}).text);
    }
    fprintf(stream, "): %s", ag_type_text(v->out->type).text);
}

static void print_heading(FILE *stream, const ag_group *group) {
    int64_t shape[AG_RANK_CAPACITY];
    fprintf(stream, "step %d: %s", group->number,
            group->space.count   ? "loop over "
            : group->in_prologue ? "call, once for all steps"
                                 : "call");
    if (group->space.count)
        fputs(ag_ints_text((ag_ints){shape, ag_space_shape(&group->space, shape)}).text, stream);
}

/* An inner plan is indented under the call that runs it. */
static void print_plan(FILE *stream, const subject *s, int indent);

static void print_children(FILE *stream, const ag_plan_step *step, int indent) {
    const ag_op *op = step->frame.op;
    const ag_flow *flow = op ? ag_flow_of_call(&step->frame) : NULL;
    if (flow && flow->machine)
        fprintf(stream, "%*sit is a loop in machine code, and runs this only if a guard fails\n",
                indent, "");
    ag_child_plan child;
    for (int k = 0; op && op->child && (child = op->child(&step->frame, k)).plan; k++) {
        fprintf(stream, "%*sits %s: ", indent, "", child.name);
        print_plan(stream, &(subject){.plan = child.plan}, indent);
    }
}

static void print_inputs(FILE *stream, const subject *s, int indent) {
    const ag_graph *graph = s->plan->graph;
    for (int k = 0; k < graph->inputs; k++) {
        const ag_tensor *given = k < s->in.count ? s->in.at[k] : NULL;
        if (!given && !graph->input[k]) continue;
        const char *name = given ? ag_name_of(given) : NULL;
        fprintf(stream, "%*sin%d: %s%s", indent, "", k,
                ag_type_text(given ? given->type : graph->input[k]->type).text, name ? " " : "");
        ag_print_name(stream, name ? name : "");
        fputc('\n', stream);
    }
}

static void print_loop_program(FILE *stream, const subject *s, const ag_group *group, int indent) {
    ag_arena arena = {0};
    ag_arena_user user = {s->lowers_in, &arena};
    ag_program program;
    if (ag_lower_loop(group, s->plan->graph->target, ag_arena_allocator(&user), &program))
        ag_print_program(stream, &program, indent);
    ag_arena_clear(s->lowers_in, &arena);
}

static void print_pipeline(FILE *stream, const ag_pipeline *pipeline, int indent) {
    fprintf(stream, "%*spipeline of steps %d to %d, over %lld rows in slabs of %lld\n", indent, "",
            pipeline->first->number, pipeline->last->number, (long long)pipeline->rows,
            (long long)pipeline->slab_rows);
}

static void print_result(FILE *stream, const ag_plan *plan, int k) {
    const ag_state_routes *routes = plan->graph->routes;
    const ag_state_route *route = routes && k < routes->count ? &routes->of[k] : NULL;
    if (!plan->graph->result[k]) {
        int state = route ? route->donor : 0;
        while (!route && routes && routes->of[state].stack != k) state++;
        fprintf(stream, "in%d itself\n", state);
        return;
    }
    print_buffer(stream, plan->graph->result[k]->buffer);
    fprintf(stream, ": %s", ag_type_text(plan->result[k]).text);
    if (route && route->kind == AG_OVERWRITING_STATE) fprintf(stream, ", over in%d", route->donor);
    fputc('\n', stream);
}

static void print_plan(FILE *stream, const subject *s, int indent) {
    const ag_plan *plan = s->plan;
    fprintf(stream, "plan of %d steps, with a workspace of %lld bytes\n", plan->steps,
            (long long)plan->workspace_bytes);
    if (plan->unrolled)
        fprintf(stream,
                "%*sit runs unrolled, as %d instructions on %lld lanes, and as these steps only if "
                "a guard fails\n",
                indent, "", plan->graph->unrolled->code.count,
                (long long)plan->graph->unrolled->shape[0]);
    if (plan->signless)
        fprintf(stream, "%*sunless a result is zero, %d instructions are enough\n", indent, "",
                plan->graph->signless->code.count);
    if (plan->unrolled && s->lowers_in)
        ag_print_program(stream, plan->graph->unrolled, indent + INDENT);
    print_inputs(stream, s, indent);
    for (const ag_group *group = plan->groups; group; group = group->next) {
        if (group->pipeline && group == group->pipeline->first)
            print_pipeline(stream, group->pipeline, indent);
        fprintf(stream, "%*s", indent, "");
        print_heading(stream, group);
        if (s->seconds) fprintf(stream, ", %.2f us", 1e6 * s->seconds[group->number]);
        if (s->lowers_in && group->space.count) {
            fputc('\n', stream);
            print_loop_program(stream, s, group, indent + INDENT);
            continue;
        }
        for (int i = 0; i < group->vertices; i++) {
            fprintf(stream, "\n%*s", indent + INDENT, "");
            print_vertex(stream, group->vertex[i]);
        }
        fputc('\n', stream);
        print_children(stream, &plan->step[group->number], indent + 2 * INDENT);
    }
    for (int k = 0; k < plan->results; k++) {
        fprintf(stream, "%*sresult %d: ", indent, "", k);
        print_result(stream, plan, k);
    }
}

static void print_text(FILE *stream, const void *s) { print_plan(stream, s, 0); }

/* In a Graphviz string, quotes, backslashes and ampersands are markup. */
static void print_label_text(FILE *stream, const char *text) {
    for (; *text; text++)
        if (*text == '"' || *text == '\\')
            fprintf(stream, "\\%c", *text);
        else if (*text == '&')
            fputs("&amp;", stream);
        else
            fputc((unsigned char)*text < ' ' ? ' ' : *text, stream);
}

static void print_edge(FILE *stream, const ag_buffer *from, const char *kind, int number) {
    if (from->origin != AG_FROM_CONSTANT)
        fprintf(stream, "  %s%d -> %s%d;\n", from->writer ? "v" : "in",
                from->writer ? from->writer->number : from->number, kind, number);
}

static void print_graphviz(FILE *stream, const void *argument) {
    const subject *s = argument;
    fputs("digraph plan {\n  node [shape=box];\n", stream);
    for (int k = 0; k < s->in.count; k++) {
        const char *name = ag_name_of(s->in.at[k]);
        fprintf(stream, "  in%d [shape=ellipse, label=\"in%d: %s ", k, k,
                ag_type_text(s->in.at[k]->type).text);
        print_label_text(stream, name ? name : "");
        fputs("\"];\n", stream);
    }
    for (const ag_group *group = s->plan->groups; group; group = group->next) {
        fprintf(stream, "  subgraph cluster_%d {\n    label=\"", group->number);
        print_heading(stream, group);
        fputs("\";\n", stream);
        for (int i = 0; i < group->vertices; i++) {
            fprintf(stream, "    v%d [label=\"", group->vertex[i]->number);
            print_vertex(stream, group->vertex[i]);
            fputs("\"];\n", stream);
        }
        fputs("  }\n", stream);
    }
    for (const ag_vertex *v = s->plan->graph->first; v; v = v->next) {
        for (int k = 0; k < v->inputs; k++) print_edge(stream, v->in[k]->buffer, "v", v->number);
        if (v->after)
            fprintf(stream, "  v%d -> v%d [style=dashed];\n", v->after->number, v->number);
    }
    for (int k = 0; k < s->plan->graph->results; k++) {
        fprintf(stream, "  result%d [shape=ellipse];\n", k);
        print_edge(stream, s->plan->graph->result[k]->buffer, "result", k);
    }
    fputs("}\n", stream);
}

ag_code ag_print_plan(FILE *stream, ag_fn *compiled, ag_list in, ag_plan_format format) {
    AG_HOLD_OR_RETURN(ag_context_of_call(compiled, in, (ag_slots){0}), AG_ERROR_STATE);
    ag_ctx *ctx = in.count > 0 && in.at ? ag_enter("print_plan", in)
                  : compiled            ? compiled->ctx
                                        : NULL;
    if (!ctx) return ag_failure(in.at ? in : AG_EMPTY);
    if (!compiled || !ag_is_compiled(compiled))
        ag_error(ctx, AG_ERROR_ARGUMENT, "print_plan", AG_EMPTY,
                 "the function is not from ag_compile");
    if ((unsigned)format > AG_PLAN_PROGRAMS || in.count < 0 || (in.count && !in.at))
        ag_error(ctx, AG_ERROR_ARGUMENT, "print_plan", AG_EMPTY,
                 "the format or the input list is malformed");
    if (!compiled || ctx->status) return ctx->status;
    /* The plans that calls use keep no graph, so one is made again. */
    size_t height = ctx->height;
    bool kept = ctx->keeps_graphs;
    ctx->keeps_graphs = true;
    subject s = {.plan = ag_own(ctx, ag_plan_of(ctx, compiled->inner, in, NULL)), .in = in};
    ctx->keeps_graphs = kept;
    if (s.plan && format == AG_PLAN_TIMED) s.seconds = ag_time_steps(ctx, s.plan, in);
    if (format == AG_PLAN_PROGRAMS) s.lowers_in = ctx;
    ag_print_with(ctx, "print_plan", stream,
                  format == AG_PLAN_GRAPHVIZ ? print_graphviz : print_text, &s);
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status;
}
