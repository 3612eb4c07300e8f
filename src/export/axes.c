/* Chooses the axes that stay loops. An op that walks along an axis of its operand passes it on to
 * its result, and all axes that are joined in this way form a family. A family is cut wherever an
 * op slices it, sums over it or joins parts along it. One with many members and few cuts, such as a
 * batch or the directions of a Jacobian, stays a loop; x, y and z do not. */
#include "export/schedule.h"

/* A shorter axis stays a loop only if nothing cuts it. */
#define SHORTEST_LOOP 5
#define LONGEST_UNROLLED 32
#define MEMBERS_PER_CUT 4

/* How many terms a vertex may have in one turn of its loops, besides some for each domain. */
#define MOST_TERMS 128
#define TERMS_PER_DOMAIN 16

struct ag_axis_family {
    ag_axis_family *merged_into;
    int64_t members, cuts; /* both count vertices */
    const ag_vertex *last_cut;
    bool is_costly; /* a member calls a transcendental function */
    bool is_seeded; /* a constant varies along it, whose zeros would fold away without the loop */
    bool is_needed; /* as a loop, by a vertex that would be too long without */
};

static ag_axis_family *root_of(ag_axis_family *family) {
    for (; family->merged_into; family = family->merged_into)
        if (family->merged_into->merged_into)
            family->merged_into = family->merged_into->merged_into;
    return family;
}

static void merge(ag_axis_family *a, ag_axis_family *b) {
    a = root_of(a), b = root_of(b);
    if (a == b) return;
    a->members += b->members, a->cuts += b->cuts;
    a->is_costly |= b->is_costly, a->is_seeded |= b->is_seeded;
    b->merged_into = a;
}

static bool is_within(ag_buffer_axis inner, ag_buffer_axis outer) {
    return outer.stride % (inner.size * inner.stride) == 0;
}

/* Whether every domain could loop along this axis of the result, and along those found before. */
static bool can_loop(const ag_vertex *v, const ag_vertex_form *form, ag_buffer_axis along) {
    if (along.stride <= 0 || form->axes == AG_RANK_CAPACITY ||
        v->out->count % (along.size * along.stride))
        return false;
    for (const ag_result_axis *other = form->axis; other < form->axis + form->axes; other++)
        if (!is_within(along, other->along) && !is_within(other->along, along)) return false;
    ag_domain d;
    for (int k = 0; k < form->domains; k++)
        if (ag_domain_of(v, k, &d) && !(ag_take_loop(&d, AG_DOMAIN_RESULT, along) &&
                                        ag_stays_at_start(&d, AG_DOMAIN_RESULT, along)))
            return false;
    return true;
}

/* Passes an axis of tensor j of domain k on to the result. False if the vertex cuts it. */
static bool pass_on(const ag_vertex *v, ag_vertex_form *form, int k, int j, ag_result_axis from) {
    ag_domain d;
    if (!ag_domain_of(v, k, &d) || !ag_take_loop(&d, j, from.along)) return false;
    ag_buffer_axis along = {from.along.size, d.loop[0].stride[AG_DOMAIN_RESULT]};
    for (const ag_result_axis *known = form->axis; known < form->axis + form->axes; known++)
        if (known->along.size == along.size && known->along.stride == along.stride)
            return merge(known->family, from.family), true;
    if (!can_loop(v, form, along)) return false;
    form->axis[form->axes++] = (ag_result_axis){along, from.family};
    root_of(from.family)->members++;
    return true;
}

static const ag_vertex_form *fusable_writer(const ag_schedule *s, const ag_ref *x) {
    const ag_vertex_form *form = ag_form_of(s, x->buffer);
    return form && form->kind == AG_EXPORT_FUSED ? form : NULL;
}

static void cut(ag_axis_family *family, const ag_vertex *by) {
    family->cuts += family->last_cut != by;
    family->last_cut = by;
}

static void inherit_axes(const ag_schedule *s, const ag_vertex *v, ag_vertex_form *form) {
    ag_domain d;
    for (int k = 0; k < form->domains; k++) {
        if (!ag_domain_of(v, k, &d)) continue;
        for (int j = 1; j < d.tensors; j++) {
            const ag_vertex_form *from = fusable_writer(s, d.ref[j]);
            for (int a = 0; from && a < from->axes; a++)
                if (!pass_on(v, form, k, j, from->axis[a])) cut(root_of(from->axis[a].family), v);
        }
    }
}

/* An axis that no operand has passed on is cut if an operand is read along it all the same. */
static int cuts_of_new_axis(const ag_schedule *s, const ag_vertex *v, int domains,
                            ag_buffer_axis along) {
    ag_domain d;
    for (int k = 0; k < domains; k++) {
        if (!ag_domain_of(v, k, &d) || !ag_take_loop(&d, AG_DOMAIN_RESULT, along)) continue;
        for (int j = 1; j < d.tensors; j++)
            if (d.loop[0].stride[j] && fusable_writer(s, d.ref[j])) return 1;
    }
    return 0;
}

/* The least stride past `stride` at which an axis of the result begins or ends. */
static int64_t next_boundary(const ag_vertex *v, const ag_vertex_form *form, int64_t stride) {
    int64_t next = v->out->count;
    for (int a = 0; a < v->out->type.rank; a++)
        if (v->out->whole->stride[a] > stride) next = ag_min64(next, v->out->whole->stride[a]);
    for (const ag_result_axis *axis = form->axis; axis < form->axis + form->axes; axis++) {
        int64_t begin = axis->along.stride, end = begin * axis->along.size;
        if (end > stride) next = ag_min64(next, begin > stride ? begin : end);
    }
    return next;
}

static void note_traits(const ag_vertex *v, const ag_vertex_form *form, ag_result_axis axis) {
    ag_axis_family *family = root_of(axis.family);
    family->is_costly |= v->op->heavy;
    ag_domain d;
    for (int k = 0; k < form->domains && axis.along.size < SHORTEST_LOOP; k++) {
        if (!ag_domain_of(v, k, &d) || !ag_take_loop(&d, AG_DOMAIN_RESULT, axis.along)) continue;
        for (int j = 1; j < d.tensors; j++)
            family->is_seeded |=
                d.loop[0].stride[j] && d.ref[j]->buffer->origin == AG_FROM_CONSTANT;
    }
}

static bool find_axes(const ag_schedule *s, const ag_vertex *v, ag_vertex_form *form) {
    ag_result_axis found[AG_RANK_CAPACITY] = {0};
    form->axis = found, form->axes = 0;
    inherit_axes(s, v, form);
    for (int64_t stride = 1, next; stride < v->out->count; stride = next) {
        next = next_boundary(v, form, stride);
        ag_buffer_axis along = {next / stride, stride};
        if (next % stride || !can_loop(v, form, along)) continue;
        ag_axis_family own = {.members = 1, .cuts = cuts_of_new_axis(s, v, form->domains, along)};
        ag_axis_family *family = ag_allocate_copy(s->memory, &own, sizeof own);
        if (!family) break;
        found[form->axes++] = (ag_result_axis){along, family};
    }
    for (int a = 0; a < form->axes; a++) note_traits(v, form, found[a]);
    form->axis = ag_allocate_copy(s->memory, found, sizeof *found * (size_t)form->axes);
    return form->axis && !s->graph->ctx->status;
}

static bool stays_a_loop(ag_result_axis axis) {
    const ag_axis_family *family = root_of(axis.family);
    if (family->is_needed || axis.along.size > LONGEST_UNROLLED) return true;
    if (axis.along.size >= SHORTEST_LOOP) return family->members >= MEMBERS_PER_CUT * family->cuts;
    return !family->cuts && !family->is_seeded &&
           (family->is_costly || family->members >= MEMBERS_PER_CUT);
}

static bool goes_outside(ag_result_axis a, ag_result_axis b) {
    if (stays_a_loop(a) != stays_a_loop(b)) return stays_a_loop(a);
    int64_t members = root_of(a.family)->members, others = root_of(b.family)->members;
    return members != others ? members > others : a.along.stride > b.along.stride;
}

/* Puts the loops first. The family with more members goes outside, so that those which lack the
 * inner loop need not repeat their work. */
static void order_axes(ag_vertex_form *form) {
    form->loops = 0;
    for (int a = 0; a < form->axes; a++) {
        ag_result_axis next = form->axis[a];
        int place = a;
        for (; place && goes_outside(next, form->axis[place - 1]); place--)
            form->axis[place] = form->axis[place - 1];
        form->axis[place] = next;
        form->loops += stays_a_loop(next);
    }
}

/* In one turn of the first `loops` axes. A result that is mostly zeros counts as its elements. */
static int64_t terms_in_turn(const ag_vertex *v, const ag_vertex_form *form, int loops) {
    double terms = 0;
    ag_domain d;
    for (int k = 0; k < form->domains; k++)
        if (ag_domain_of(v, k, &d)) terms += (double)ag_domain_count(&d);
    if (terms < (double)v->out->count) terms = (double)v->out->count;
    for (int a = 0; a < loops; a++) terms /= (double)form->axis[a].along.size;
    return terms < INT32_MAX ? (int64_t)terms : INT32_MAX;
}

static int64_t most_terms(const ag_vertex_form *form) {
    return MOST_TERMS + (int64_t)TERMS_PER_DOMAIN * (form->domains - 1);
}

/* Whether the vertex is too long even with all its loops. A long sum needs a wide total. */
static bool must_run_alone(const ag_vertex *v, const ag_vertex_form *form) {
    if (v->kind == AG_REDUCE && !ag_can_fold(v->op->rule)) return true;
    if (v->op->family == AG_SCATTER &&
        v->in[1]->type.shape[v->out->type.rank + v->attr.at[0]] > AG_SHORT_SUM)
        return true;
    return terms_in_turn(v, form, form->axes) >
           (v->kind == AG_REDUCE ? AG_SHORT_SUM : most_terms(form));
}

static void ask_for_loops(const ag_vertex *v, ag_vertex_form *form) {
    for (order_axes(form); terms_in_turn(v, form, form->loops) > most_terms(form);
         order_axes(form)) {
        const ag_result_axis *longest = &form->axis[form->loops];
        for (const ag_result_axis *axis = longest; axis < form->axis + form->axes; axis++)
            if (axis->along.size > longest->along.size) longest = axis;
        root_of(longest->family)->is_needed = true;
    }
}

bool ag_choose_loops(ag_schedule *s) {
    for (const ag_vertex *v = s->graph->first; v; v = v->next) {
        ag_vertex_form *form = ag_form_of(s, v->out);
        form->domains = ag_domains_of(v);
        if (form->domains && !find_axes(s, v, form)) return false;
        if (form->domains && !must_run_alone(v, form)) continue;
        bool indexes = v->op->family == AG_GATHER || v->op->family == AG_SCATTER;
        form->kind = form->domains && !indexes ? AG_EXPORT_ALONE : AG_EXPORT_CALL;
        form->axes = 0;
    }
    for (const ag_vertex *v = s->graph->first; v; v = v->next)
        if (ag_form_of(s, v->out)->kind == AG_EXPORT_FUSED) ask_for_loops(v, ag_form_of(s, v->out));
    for (const ag_vertex *v = s->graph->first; v; v = v->next) {
        ag_vertex_form *form = ag_form_of(s, v->out);
        order_axes(form);
        form->terms = terms_in_turn(v, form, form->loops);
    }
    return true;
}

bool ag_domain_in_loops(const ag_schedule *s, const ag_vertex *v, int k, ag_domain *d) {
    const ag_vertex_form *form = ag_form_of(s, v->out);
    if (!ag_domain_of(v, k, d)) return false;
    for (int a = 0; a < form->loops; a++) ag_take_loop(d, AG_DOMAIN_RESULT, form->axis[a].along);
    assert(d->loops == form->loops);
    return true;
}
