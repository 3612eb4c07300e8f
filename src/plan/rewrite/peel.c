/* The gradient of slices of one axis, with no memory to add into.
 *
 * A function of x[:-1] and x[1:] has the gradient g[:-1] += a, g[1:] += b. Peeling off the first
 * and the last index leaves g[1:-1] = a[1:] + b[:-1], and if a and b are cheap, they are computed
 * at just those indices, from shifted reads of x. Then one loop reads x and writes g, once each.
 * Sums of the same values are cut at the same indices, so that they stay in that loop. */
#include "plan/rewrite/mosaic.h"
#include "plan/rewrite/rules.h"

/* The loops over the ends must cost little beside the one over the middle. */
#define FEWEST_ELEMENTS 16384
#define SHORTEST_AXIS 128
#define MOST_CUTS 10
/* On an inner axis, the middle is cut into runs. With shorter ones, the masks of mosaic.h win. */
#define SHORTEST_RUN 2048

/* A value is cheap if so many light ops compute it, and they are all that an assembly repeats. */
#define LARGEST_CONE 32

/* The note of an assembly that is to be cut, or of a value that it computes again. */
typedef struct {
    int axis, count;
    int64_t at[MOST_CUTS]; /* ascending, with both ends of the axis */
} cuts;

/* The elementwise ops that compute a value from stored ones, each after its inputs. */
typedef struct {
    ag_vertex *vertex[LARGEST_CONE];
    int count, budget;
} cone;

static int position_in(const cone *c, const ag_vertex *v) {
    for (int k = 0; k < c->count; k++)
        if (c->vertex[k] == v) return k;
    return -1;
}

/* A second copy may round differently, as where only one gets a fused multiply-add. So no
 * comparison is repeated, and no maximum: its gradient looks for the element that equals it. */
static bool may_repeat(const ag_vertex *v) {
    return !v->op->heavy && v->outputs == 1 && ag_is_floating(v->out->type.dtype);
}

static bool extend_cone(cone *c, const ag_ref *x) {
    ag_vertex *v = ag_map_behind(x);
    if (!v || position_in(c, v) >= 0) return true;
    if (!may_repeat(v) || --c->budget < 0) return false;
    for (int k = 0; k < v->inputs; k++)
        if (!extend_cone(c, v->in[k])) return false;
    c->vertex[c->count++] = v;
    return true;
}

/* False if `x` is not cheap. */
static bool find_cone(cone *c, const ag_ref *x) {
    c->count = 0;
    c->budget = LARGEST_CONE;
    return extend_cone(c, x);
}

static const ag_ref *value_in(ag_graph *graph, const cone *c, const ag_ref *const *again,
                              const ag_ref *x, const ag_box *box) {
    int position = position_in(c, ag_map_behind(x));
    return position < 0 ? ag_graph_window(graph, x, box) : again[position];
}

/* A box of `x`, computed again if `x` is cheap. */
static const ag_ref *recomputed(ag_graph *graph, const ag_ref *x, const ag_box *box) {
    cone c;
    if (!find_cone(&c, x)) c.count = 0;
    const ag_ref *again[LARGEST_CONE] = {0};
    for (int i = 0; i < c.count; i++) {
        const ag_ref *in[AG_MOST_MAP_INPUTS] = {0};
        for (int k = 0; k < c.vertex[i]->inputs; k++)
            in[k] = value_in(graph, &c, again, c.vertex[i]->in[k], box);
        const ag_vertex *v = ag_graph_map_again(graph, c.vertex[i], in);
        if (!v) return NULL;
        again[i] = v->out->whole;
    }
    return value_in(graph, &c, again, x, box);
}

static bool add_cut(cuts *c, int64_t at) {
    int place = 0;
    while (place < c->count && c->at[place] < at) place++;
    if (place < c->count && c->at[place] == at) return true;
    if (c->count == MOST_CUTS) return false;
    for (int k = c->count++; k > place; k--) c->at[k] = c->at[k - 1];
    c->at[place] = at;
    return true;
}

/* False unless the blocks fall short of the whole on one axis only, and there by little. */
static bool find_cuts(cuts *c, const ag_block *block, int count, ag_type whole) {
    c->axis = -1;
    for (int k = 0; k < count; k++)
        for (int d = 0; d < whole.rank; d++) {
            int64_t start = block[k].box.start[d], end = block[k].box.end[d], size = whole.shape[d];
            if (end - start == size) continue;
            if ((c->axis >= 0 && c->axis != d) || size < SHORTEST_AXIS ||
                ag_product(whole.shape + d, whole.rank - d) < SHORTEST_RUN)
                return false;
            c->axis = d;
            if (!add_cut(c, 0) || !add_cut(c, start) || !add_cut(c, end) || !add_cut(c, size) ||
                end - start < size - size / 16)
                return false;
        }
    return c->axis >= 0;
}

/* Notes the assembly's cuts on the ops of one block, in that block's indices. */
static void note_cone(ag_graph *graph, const cone *c, const cuts *all, const ag_box *block) {
    cuts *own = ag_graph_take(graph, sizeof *own);
    if (!own) return;
    int64_t start = block->start[all->axis], end = block->end[all->axis];
    own->axis = all->axis;
    for (int k = 0; k < all->count; k++)
        if (start <= all->at[k] && all->at[k] <= end) add_cut(own, all->at[k] - start);
    for (int k = 0; k < c->count; k++) c->vertex[k]->out->note = own;
}

/* Whether mosaics can read all the blocks from what is in memory anyway. */
static bool needs_no_stores(const ag_graph *graph, const ag_block *block, int count, ag_type type) {
    for (int k = 0; k < count; k++)
        if (ag_map_behind(block[k].value) && !ag_is_repeated_at_shifts(graph, &block[k], type))
            return false;
    return true;
}

static void survey(ag_graph *graph, ag_vertex *v) {
    ag_block block[AG_MOST_BLOCKS];
    int count = ag_blocks_of(graph, v, block), ops = 0, largest = 0;
    cuts found = {0};
    if (count < 2 || ag_is_exact(v) || v->out->count < FEWEST_ELEMENTS ||
        !find_cuts(&found, block, count, v->out->type))
        return;
    if (needs_no_stores(graph, block, count, v->out->type)) return;
    cone ops_of[AG_MOST_BLOCKS];
    for (int k = 0; k < count; k++) {
        if (!find_cone(&ops_of[k], block[k].value) || (ops += ops_of[k].count) > LARGEST_CONE)
            return;
        if (ops_of[k].count > ops_of[largest].count) largest = k;
    }
    cuts *own = v->out->note = ag_graph_take(graph, sizeof *own);
    if (own) *own = found;
    /* The largest cone is noted last, since a sum shares the most with it. */
    for (int j = 1; j <= count; j++) {
        int k = (largest + j) % count;
        note_cone(graph, &ops_of[k], &found, &block[k].box);
    }
}

static ag_box slab_of(ag_type type, const cuts *c, int slab) {
    ag_box box = ag_box_of(type);
    box.start[c->axis] = c->at[slab];
    box.end[c->axis] = c->at[slab + 1];
    return box;
}

/* The sum of the blocks in a box that each of them either fills or misses. */
static const ag_ref *sum_in(ag_graph *graph, const ag_block *block, int count, ag_box box, int axis,
                            ag_type whole) {
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type = ag_box_type(&box, whole, shape);
    const ag_ref *sum = NULL;
    for (int k = 0; k < count; k++) {
        ag_box own = box;
        own.start[axis] -= block[k].box.start[axis];
        own.end[axis] -= block[k].box.start[axis];
        if (own.start[axis] < 0 || box.end[axis] > block[k].box.end[axis]) continue;
        const ag_ref *term = recomputed(graph, block[k].value, &own);
        sum = sum ? ag_graph_binary(graph, AG_RULE_add, sum, term, type) : term;
    }
    return sum ? sum : ag_graph_number(graph, type, 0);
}

static bool peel_assembly(ag_graph *graph, ag_vertex *v) {
    const cuts *c = v->out->note;
    ag_block block[AG_MOST_BLOCKS], slab[MOST_CUTS];
    int count = ag_blocks_of(graph, v, block);
    for (int k = 0; k < c->count - 1; k++) {
        slab[k].box = slab_of(v->out->type, c, k);
        slab[k].value = sum_in(graph, block, count, slab[k].box, c->axis, v->out->type);
    }
    return ag_replace(v->out, ag_graph_assemble(graph, slab, c->count - 1, true, v->out->type));
}

static bool peel_sum(ag_graph *graph, ag_vertex *v) {
    cone ops;
    const cuts *c = NULL;
    if (v->count < FEWEST_ELEMENTS / 2 || !find_cone(&ops, v->in[0])) return false;
    for (int k = 0; k < ops.count && !c; k++) c = ops.vertex[k]->out->note;
    uint32_t mask = ag_reduced_axes(v);
    if (!c || !ag_reduces(mask, v->domain.rank, c->axis)) return false;
    const ag_ref *total = NULL;
    for (int k = 0; k < c->count - 1; k++) {
        ag_box box = slab_of(v->domain, c, k);
        const ag_ref *part =
            ag_graph_reduce_keeping(graph, AG_SUM, recomputed(graph, v->in[0], &box), mask);
        total = k ? ag_graph_combine(graph, AG_SUM, total, part) : part;
    }
    return ag_replace(v->out, total);
}

static bool peel(ag_graph *graph, ag_vertex *v) {
    if (v->kind == AG_ASSEMBLE) return v->out->note && peel_assembly(graph, v);
    return v->kind == AG_REDUCE && v->op->rule == AG_SUM && peel_sum(graph, v);
}

bool ag_peel_ends(ag_graph *graph) { return ag_survey_and_rewrite(graph, survey, peel); }
