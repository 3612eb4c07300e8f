/* Implements rebuild.h: marks what is needed, lists the new operands and results, and copies each
 * body for them. */
#include "plan/flow/rebuild.h"

#include "plan/flow/graft.h"
#include "plan/rewrite/pass.h"
#include "plan/rewrite/rewrite.h"

typedef enum { CARRIED, SLICED, WHOLE, FOLDED, DROPPED } role;

/* An operand of the new call: an old one, or what stands for a supplied buffer. */
typedef struct {
    const ag_ref *operand;
    role role;
    int old;
    const ag_buffer *supplied;
} slot;

typedef struct {
    const ag_flow_edit *edit;
    ag_ctx *ctx;
    role *role;                     /* of each old operand */
    bool *kept;                     /* each old result */
    bool *needed[AG_BRANCH_BODIES]; /* each buffer of each body; an input's number is its place */
    slot *slot;
    int slots, results;
} rebuilder;

bool ag_begin_flow_edit(ag_flow_edit *edit, ag_graph *outer, ag_vertex *call) {
    const ag_flow *flow = ag_flow_of(call);
    *edit = (ag_flow_edit){
        outer, call, flow, ag_scratch(outer->ctx, (size_t)call->outputs),
        .supplied = ag_scratch(outer->ctx, sizeof(ag_supplied) * (size_t)flow->graph[0]->buffers)};
    for (int k = 0; edit->wanted && k < call->outputs; k++) edit->wanted[k] = call->out[k].live;
    return edit->wanted && edit->supplied;
}

/* Whether the call itself reads operand k. */
static bool steers(const ag_flow_edit *edit, int k) {
    ag_loop_ending ending = edit->flow->layout.ending;
    if (ending == AG_COUNTED_STEPS) return k == edit->call->inputs - 1;
    return k == 0 && (ending == AG_WHILE_TRUE || !ag_is_loop(edit->flow));
}

static bool never_changes(const ag_flow_edit *edit, int k) {
    const ag_graph *step = edit->flow->graph[0];
    return k < edit->flow->layout.carried && !steers(edit, k) && step->input[k] &&
           ag_same_ref(step->input[k], step->result[k]);
}

/* The first wanted result that stacks the same as result k. */
static int twin_of(const ag_flow_edit *edit, int k) {
    const ag_ref *const *result = edit->flow->graph[0]->result;
    for (int j = edit->flow->layout.carried; ag_is_loop(edit->flow) && j < k; j++)
        if (edit->wanted[j] && ag_same_ref(result[j], result[k])) return j;
    return k;
}

static void choose_roles(rebuilder *r) {
    const ag_flow_edit *edit = r->edit;
    ag_scan_layout layout = edit->flow->layout;
    for (int k = 0; k < edit->call->inputs; k++)
        r->role[k] = ag_is_scanned(layout, k)                        ? SLICED
                     : k < layout.carried && !never_changes(edit, k) ? CARRIED
                                                                     : WHOLE;
    bool any = edit->shown.count;
    for (int k = 0; k < edit->call->outputs; k++)
        any |= r->kept[k] = (edit->wanted[k] && !never_changes(edit, k) && twin_of(edit, k) == k) ||
                            (k < layout.carried && steers(edit, k));
    /* A call that is there only for its effects needs a result too. */
    if (!any) r->kept[0] = true;
    if (!any && layout.carried) r->role[0] = CARRIED;
}

static bool is_copied(const rebuilder *r, int body, const ag_vertex *v) {
    if (body == 0 && r->edit->supplied[v->out->number].operand) return false;
    bool needed = v->required;
    for (int k = 0; k < v->outputs; k++) needed |= r->needed[body][v->out[k].number];
    return needed;
}

/* A state that some needed value reads is needed in turn. */
static void mark_needed(rebuilder *r, int body) {
    const ag_flow_edit *edit = r->edit;
    const ag_graph *graph = edit->flow->graph[body];
    bool *needed = r->needed[body];
    for (int k = 0; k < edit->shown.count; k++) needed[edit->shown.at[k]->buffer->number] = true;
    for (bool grown = true; grown;) {
        for (int k = 0; k < graph->results; k++)
            if (r->kept[k]) needed[graph->result[k]->buffer->number] = true;
        for (const ag_vertex *v = graph->last; v; v = v->previous)
            for (int k = is_copied(r, body, v) ? v->inputs : 0; k-- > 0;)
                needed[v->in[k]->buffer->number] = true;
        grown = false;
        for (int k = 0; k < edit->flow->layout.carried; k++)
            if (r->role[k] == CARRIED && needed[k] && !r->kept[k]) r->kept[k] = grown = true;
    }
}

static bool is_one_number(const ag_ref *x) {
    return x->buffer->origin == AG_FROM_CONSTANT && !x->buffer->memory;
}

static void drop_operands(rebuilder *r) {
    const ag_flow_edit *edit = r->edit;
    for (int k = 0; k < edit->call->inputs; k++) {
        bool needed = r->role[k] == CARRIED ? r->kept[k] : r->needed[0][k] || r->needed[1][k];
        if (steers(edit, k)) continue;
        if (!needed)
            r->role[k] = DROPPED;
        else if (k >= edit->flow->layout.carried && is_one_number(edit->call->in[k]))
            r->role[k] = FOLDED;
    }
}

/* Within each role the old operands come last, so that a count stays the last of all. */
static int list_slots(rebuilder *r, role wanted) {
    const ag_flow_edit *edit = r->edit;
    int before = r->slots;
    for (const ag_vertex *v = edit->flow->graph[0]->first; v; v = v->next)
        for (const ag_buffer *x = v->out; x < v->out + v->outputs; x++) {
            ag_supplied given = edit->supplied[x->number];
            if (given.operand && r->needed[0][x->number] &&
                wanted == (given.sliced ? SLICED : WHOLE))
                r->slot[r->slots++] = (slot){given.operand, wanted, -1, x};
        }
    for (int k = 0; k < edit->call->inputs; k++) {
        const ag_ref *x = edit->call->in[k];
        if (r->role[k] != wanted) continue;
        if (wanted == WHOLE && k < edit->flow->layout.carried && !ag_ref_is_dense(x))
            x = ag_graph_copy(edit->outer, x);
        r->slot[r->slots++] = (slot){x, wanted, k, NULL};
    }
    return r->slots - before;
}

static void bind_inputs(const rebuilder *r, const ag_graph *from, ag_graft *g) {
    for (const slot *s = r->slot; s < r->slot + r->slots; s++) {
        int sliced = s->role == SLICED;
        const ag_ref *input =
            ag_add_body_input(g->to, ag_inner_type(s->operand->type, sliced),
                              s->role == CARRIED ? NULL : s->operand->stride + sliced);
        if (s->supplied)
            ag_graft_bind(g, s->supplied, input, false);
        else if (from->input[s->old])
            ag_graft_bind(g, from->input[s->old]->buffer, input, false);
    }
    for (int k = 0; k < from->inputs; k++)
        if (r->role[k] == FOLDED && from->input[k])
            ag_graft_bind_constant(g, from->input[k]->buffer, r->edit->call->in[k]->buffer);
}

static ag_graph *copy_body(const rebuilder *r, int body) {
    const ag_graph *from = r->edit->flow->graph[body];
    ag_graph *to = ag_body_new(r->ctx, r->slots, r->results);
    ag_graft g;
    if (!ag_graft_begin(&g, from, to, true)) return NULL;
    bind_inputs(r, from, &g);
    for (const ag_vertex *v = from->first; v && !r->ctx->status; v = v->next)
        if (is_copied(r, body, v)) ag_graft_vertex(&g, v, 0);
    const ag_ref **result = to->result;
    for (int k = 0; k < from->results; k++)
        if (r->kept[k]) *result++ = ag_grafted(&g, from->result[k], 0);
    for (int k = 0; k < r->edit->shown.count; k++)
        *result++ = ag_grafted(&g, r->edit->shown.at[k], 0);
    return !r->ctx->status && ag_simplify(to) ? to : NULL;
}

static ag_vertex *add_call(const rebuilder *r, ag_flow *flow) {
    typedef int64_t sizes[AG_RANK_CAPACITY];
    sizes *shape = ag_scratch(r->ctx, sizeof(sizes) * (size_t)r->results);
    AG_TEMPORARY(r->ctx, ag_type, type, r->results);
    AG_TEMPORARY(r->ctx, const ag_ref *, in, r->slots);
    if (!shape || !type || !in || r->ctx->status) return NULL;
    for (int k = 0; k < r->slots; k++) in[k] = r->slot[k].operand;
    for (int k = 0; k < r->results; k++) type[k] = ag_flow_result_type(flow, k, shape[k]);
    const ag_vertex *old = r->edit->call;
    const ag_op *op = ag_flow_op(flow);
    ag_vertex model = {.kind = AG_CALL,
                       .op = op,
                       .attr = old->attr,
                       .in = in,
                       .inputs = r->slots,
                       .outputs = r->results,
                       .call.payload = flow,
                       .required = old->required && op->effects};
    return ag_graph_add(r->edit->outer, &model, type);
}

static void replace_results(const rebuilder *r, const ag_vertex *call, ag_flow *flow) {
    const ag_flow_edit *edit = r->edit;
    const ag_buffer *next = call->out;
    for (int k = 0; k < edit->call->outputs; next += r->kept[k++]) {
        ag_buffer *old = edit->call->out;
        if (!edit->wanted[k]) continue;
        ag_replace(&old[k], r->kept[k]               ? next->whole
                            : never_changes(edit, k) ? edit->call->in[k]
                                                     : old[twin_of(edit, k)].replacement);
        flow->results_read += r->kept[k];
    }
}

ag_vertex *ag_rebuild_flow(const ag_flow_edit *edit) {
    ag_ctx *ctx = edit->outer->ctx;
    const ag_flow *old = edit->flow;
    size_t inputs = (size_t)edit->call->inputs;
    rebuilder r = {edit, ctx, ag_scratch(ctx, sizeof *r.role * inputs),
                   ag_scratch(ctx, (size_t)edit->call->outputs),
                   .slot = ag_scratch(ctx, sizeof *r.slot * (size_t)old->graph[0]->buffers)};
    r.needed[0] = ag_scratch(ctx, (size_t)old->graph[0]->buffers);
    r.needed[1] = ag_scratch(ctx, (size_t)old->graph[old->bodies - 1]->buffers);
    ag_flow *flow = ag_flow_new(ctx, old->bodies, old->layout);
    if (!flow || !r.role || !r.kept || !r.slot || !r.needed[0] || !r.needed[1]) return NULL;
    choose_roles(&r);
    for (int k = 0; k < old->bodies; k++) mark_needed(&r, k);
    drop_operands(&r);
    flow->layout.carried = list_slots(&r, CARRIED);
    flow->layout.scanned = list_slots(&r, SLICED);
    list_slots(&r, WHOLE);
    r.results = edit->shown.count;
    for (int k = 0; k < edit->call->outputs; k++) r.results += r.kept[k];
    for (int k = 0; k < old->bodies && !ctx->status; k++)
        flow->graph[k] = ag_retain(copy_body(&r, k));
    flow->last_state_unread = !memchr(edit->wanted, true, (size_t)old->layout.carried);
    flow->stage = old->stage == AG_AS_RECORDED ? AG_TRIMMED : AG_SETTLED;
    ag_vertex *call = add_call(&r, flow);
    if (call) replace_results(&r, call, flow);
    return call;
}
