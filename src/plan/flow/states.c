/* Chooses the routes of states.h. */
#include "plan/flow/states.h"

#include "plan/pipeline/pipeline.h"

static int state_in(const ag_graph *step, const ag_ref *x, int carried) {
    int k = x->buffer->number;
    return k < carried && step->input[k] && ag_same_ref(x, step->input[k]) ? k : -1;
}

ag_state_routes *ag_route_states(ag_graph *step, int carried) {
    ag_state_routes *routes =
        ag_block_zeroed(step->ctx, sizeof *routes + sizeof *routes->of * (size_t)carried, NULL);
    if (!routes) return NULL;
    routes->count = carried;
    routes->all_stacks_are_states = true;
    for (int k = 0; k < step->results; k++) {
        int state = state_in(step, step->result[k], carried);
        ag_state_route *source = state < 0 ? NULL : &routes->of[state];
        if (!source || (k < carried ? source->donates : source->stack)) {
            routes->all_stacks_are_states &= k < carried;
            continue;
        }
        step->result[k] = NULL;
        if (k >= carried) {
            source->stack = k;
        } else {
            routes->of[k].kind = AG_PASSED_STATE, routes->of[k].donor = state;
            source->donates = true;
        }
    }
    return step->routes = routes;
}

/* The last loop or call that reads a buffer. The steps of a pipeline take turns until its end. */
typedef struct {
    const ag_group *group;
    bool apart; /* it reads other indices than its own */
    bool taken; /* the buffer has moved into a state */
} last_read;

static void find_last_reads(const ag_group *groups, last_read *last) {
    for (const ag_group *group = groups; group; group = group->next)
        for (int i = 0; i < group->vertices; i++) {
            const ag_vertex *v = group->vertex[i];
            for (int k = 0; k < v->inputs; k++) {
                const ag_ref *x = v->in[k];
                last_read *own = &last[x->buffer->number];
                const ag_group *until = group->pipeline ? group->pipeline->last : group;
                if (own->group != until) *own = (last_read){.group = until};
                own->apart |= group->pipeline || !ag_reads_in_order(v) ||
                              v->count != x->buffer->count || !ag_ref_is_dense(x);
            }
        }
}

static const ag_vertex *first_writer(const ag_buffer *x) {
    const ag_vertex *v = x->writer;
    while (v->after) v = v->after;
    return v;
}

/* Whether the loop that begins to write `x` can do so over `old`, which it reads last. */
static bool can_overwrite(const ag_buffer *x, const ag_buffer *old, const last_read *last) {
    const ag_vertex *v = first_writer(x);
    return ag_can_overwrite(v) && old->count == x->count && old->type.dtype == x->type.dtype &&
           last[old->number].group == v->group && !last[old->number].apart;
}

/* Moves a temporary that `x` can overwrite to the memory of `x`. NULL if there is none. */
static const ag_buffer *move_predecessor(const ag_buffer *x, last_read *last) {
    const ag_group *group = first_writer(x)->group;
    for (int i = 0; i < group->vertices; i++)
        for (int k = 0; k < group->vertex[i]->inputs; k++) {
            const ag_buffer *old = group->vertex[i]->in[k]->buffer;
            if (!old->writer || old->writer->group == group || old->is_result ||
                last[old->number].taken || !can_overwrite(x, old, last))
                continue;
            last[old->number].taken = ag_storage_of(x)->in_place = true;
            ag_storage_of(old)->address = ag_storage_of(x)->address;
            return old;
        }
    return NULL;
}

static void find_donor(ag_graph *step, int state, last_read *last) {
    ag_state_routes *routes = step->routes;
    const ag_buffer *x = step->result[state]->buffer;
    for (const ag_buffer *old; (old = move_predecessor(x, last));) x = old;
    for (int k = 0; k < routes->count; k++) {
        int donor = (state + k) % routes->count;
        const ag_buffer *old = step->input[donor] ? step->input[donor]->buffer : NULL;
        if (!old || routes->of[donor].donates || ag_bytes_of(old->type) != ag_bytes_of(x->type))
            continue;
        if (last[donor].group && last[donor].group->number >= first_writer(x)->group->number) {
            if (!can_overwrite(x, old, last)) continue;
            ag_storage_of(x)->in_place = true;
            ag_storage_of(x)->same_as_base = ag_base_of_input(step, old);
        }
        routes->of[state].kind = AG_OVERWRITING_STATE, routes->of[state].donor = donor;
        routes->of[donor].donates = true;
        return;
    }
}

void ag_overwrite_states(ag_graph *step, const ag_group *groups) {
    ag_state_routes *routes = step->routes;
    last_read *last = ag_graph_take(step, sizeof *last * (size_t)step->buffers);
    if (!last || step->ctx->status) return;
    find_last_reads(groups, last);
    /* Unrolled code that gives up has stored some results, and the steps then need the inputs. */
    for (int k = 0; k < routes->count && !step->unrolled; k++)
        if (step->result[k] && ag_bytes_of(step->result[k]->type) >= AG_IN_PLACE_FROM)
            find_donor(step, k, last);
    /* A chain of donors ends at a new state, which gets what the first of them leaves. */
    for (int k = 0; k < routes->count; k++) {
        if (routes->of[k].donates) continue;
        int end = k;
        while (routes->of[end].kind != AG_NEW_STATE) end = routes->of[end].donor;
        routes->of[end].donor = k;
    }
}
