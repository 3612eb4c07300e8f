/* Puts each vertex into the earliest step that can take it. A new step goes right after the last
 * one that it needs, so that a gather or a seed that is recorded late does not split its readers.
 */
#include "export/schedule.h"

/* Compilers take more than linear time on a longer function. */
#define MOST_TERMS_IN_STEP 32768
#define MOST_STEPS_TRIED 8
#define MANY_PARTS 32
#define POSITION_GAP ((int64_t)1 << 24)

/* Whether tensor j, which the same step computes, is read only in the turn that computes it. */
static bool is_of_this_turn(const ag_domain *d, int j, const ag_vertex_form *writer) {
    if (writer->loops > d->loops) return false;
    for (int a = 0; a < d->loops; a++) {
        if (d->loop[a].stride[j] != (a < writer->loops ? writer->axis[a].along.stride : 0))
            return false;
        if (a < writer->loops && !ag_stays_at_start(d, j, writer->axis[a].along)) return false;
    }
    return true;
}

static bool can_join(const ag_schedule *s, const ag_vertex *v, const ag_export_step *step) {
    const ag_vertex_form *form = ag_form_of(s, v->out);
    if (step->kind != AG_EXPORT_FUSED || step->terms + form->terms > MOST_TERMS_IN_STEP)
        return false;
    for (int a = 0; a < form->loops && a < step->loops; a++)
        if (form->axis[a].along.size != step->size[a]) return false;
    ag_domain d;
    for (int k = 0; k < form->domains; k++) {
        if (!ag_domain_in_loops(s, v, k, &d)) continue;
        for (int j = 1; j < d.tensors; j++) {
            const ag_vertex_form *writer = ag_form_of(s, d.ref[j]->buffer);
            if (writer && writer->step == step && !is_of_this_turn(&d, j, writer)) return false;
        }
    }
    return true;
}

/* What is computed again behind a fence saves memory only if it is computed late. */
static ag_export_step *last_needed(const ag_schedule *s, const ag_vertex *v) {
    if (v->recorded.fence || v->op->ordered) return s->last;
    ag_export_step *last = NULL;
    for (int k = 0; k < v->inputs; k++) {
        const ag_vertex_form *writer = ag_form_of(s, v->in[k]->buffer);
        if (writer && (!last || writer->step->position > last->position)) last = writer->step;
    }
    return last;
}

static ag_export_step *new_step(ag_schedule *s, ag_export_step *after, ag_export_kind kind) {
    ag_export_step **link = after ? &after->next : &s->first;
    ag_export_step *step = ag_allocate_zeroed(s->memory, 1, sizeof *step);
    if (!step) return NULL;
    step->kind = kind;
    step->next = *link;
    *link = step;
    if (!step->next) s->last = step;
    /* Positions are spread out again only as far as they have run out of room. */
    int64_t position = after ? after->position : 0;
    if (step->next && step->next->position - position > 1) {
        step->position = position + (step->next->position - position) / 2;
        return step;
    }
    for (ag_export_step *later = step; later && later->position <= position; later = later->next)
        position = later->position = position + POSITION_GAP;
    return step;
}

static bool place(ag_schedule *s, const ag_vertex *v) {
    ag_vertex_form *form = ag_form_of(s, v->out);
    ag_export_step *needed = last_needed(s, v), *step = needed ? needed : s->first;
    for (int tried = 0; form->kind == AG_EXPORT_FUSED && step && tried < MOST_STEPS_TRIED;
         tried++, step = step->next)
        if (can_join(s, v, step)) {
            form->step = step;
            break;
        }
    /* Many parts that come from memory are moved by tables; see parts.c. */
    if (!form->step && form->domains >= MANY_PARTS) form->kind = AG_EXPORT_ALONE, form->loops = 0;
    step = form->step = form->step ? form->step : new_step(s, needed, form->kind);
    if (!step) return false;
    for (; step->loops < form->loops; step->loops++)
        step->size[step->loops] = form->axis[step->loops].along.size;
    step->terms += form->terms;
    return AG_APPEND(s->memory, step->vertices, v);
}

bool ag_schedule_graph(ag_schedule *s, ag_graph *graph, ag_bump_allocator memory) {
    *s = (ag_schedule){graph, memory, ag_allocate_zeroed(memory, graph->buffers, sizeof *s->form),
                       NULL, NULL};
    bool fine = s->form && ag_choose_loops(s);
    for (const ag_vertex *v = graph->first; v && fine; v = v->next) fine = place(s, v);
    return fine;
}
