/* Finds the regions that gain by being split; start at ag_choose_items. It tries each number of
 * items that the short axes suggest, the fewest first, which makes the largest items.
 *
 * Splitting leaves the arithmetic as it is, so only moves are weighed. They are counted in the time
 * of one element of a strided copy, which is about a cycle. */
#include "kernels/linalg/factor.h"
#include "plan/components/components.h"
#include "plan/rewrite/rewrite.h"

#include <stdlib.h>

#define LONGEST_SHORT_AXIS 9
#define FEWEST_ITEMS 512L
/* Keeps the search linear. */
#define MOST_TRIALS 32
/* Splitting an axis of up to this length adds few vertices, and nearly always gains. */
#define SHORTEST_AXIS 4
/* The graph may grow by so many vertices, and by SHORTEST_AXIS for each that it has. Each costs
 * some microseconds and a kilobyte while the plan is made. */
#define SPARE_VERTICES 4096

/* The tile loop moves rows, in planes, unless they are long enough to be tiles of their own. */
enum { ROW_COST = 2, PLANE_COST = 24, LONG_RUN = 256 };
/* The kernel of a determinant takes one matrix at a time. */
enum { DETERMINANT_COST = 40 };

/* The note of a vertex's first result. Regions merge as in union-find. */
typedef struct member {
    ag_itemised itemised;
    struct member *merged_into;
    int64_t tried; /* the number of items at hand, if the vertex can have so many */
    /* Of the root, for its region: */
    double gain;
    int64_t vertices; /* about how many it would become; 0 once those are granted */
} member;

typedef struct {
    int64_t items, spare_vertices;
    /* For each buffer, by number: */
    struct reads {
        int64_t items;      /* of the trial that the others are for */
        int by_components;  /* how many of its readers take it so */
        const ag_ref *last; /* a loop reads a view only once */
    } * reads;
} trial;

static member *root_of(member *m) {
    for (; m->merged_into; m = m->merged_into)
        if (m->merged_into->merged_into) m->merged_into = m->merged_into->merged_into;
    return m;
}

static void merge(member *root, member *into) {
    if (root == into) return;
    into->gain += root->gain;
    into->vertices += root->vertices;
    root->merged_into = into;
}

static member *member_in(const trial *t, const ag_vertex *v) {
    member *m = v ? v->out->note : NULL;
    return m && m->tried == t->items ? m : NULL;
}

static struct reads *reads_of(const trial *t, const ag_buffer *x) {
    struct reads *reads = &t->reads[x->number];
    if (reads->items != t->items) *reads = (struct reads){t->items, 0, NULL};
    return reads;
}

/* What a loop spends on moving a view. One that is the same all along the outermost axis is laid
 * out once for all tiles. */
static double cost_of_walking(const ag_ref *x) {
    int64_t size[AG_RANK_CAPACITY], stride[AG_RANK_CAPACITY];
    int axes = ag_merged_axes(x, size, stride);
    if (!axes || !stride[axes - 1]) return 0;
    double count = (double)ag_elements(x->type),
           cost = stride[0] == 0 || stride[0] == 1 ? 0 : count;
    if (axes > 1 && size[0] < LONG_RUN) cost += ROW_COST * count / (double)size[0];
    if (axes > 2 && size[0] * size[1] < LONG_RUN)
        cost += PLANE_COST * count / (double)(size[0] * size[1]);
    return cost;
}

static double distinct_elements(const ag_ref *x) {
    double count = 1;
    for (int d = 0; d < x->type.rank; d++)
        if (x->stride[d]) count *= (double)x->type.shape[d];
    return count;
}

/* The same for all components of `x`, of which `first` is one. */
static double cost_of_components(const ag_ref *x, const ag_component *first) {
    return cost_of_walking(&first->ref) * distinct_elements(x) / distinct_elements(&first->ref);
}

/* Joins the region of an operand's writer, if that has the components that are read. */
static void weigh_operand(const trial *t, const ag_vertex *v, member *own, int k) {
    const ag_ref *x = own->itemised.operand[k];
    const ag_buffer *buffer = v->in[k]->buffer;
    struct reads *reads = reads_of(t, buffer);
    member *source = member_in(t, buffer->writer), *region = root_of(own);
    if (!x) {
        reads->by_components++;
        return;
    }
    ag_component first;
    ag_component_view(x, t->items, 0, &first);
    double whole_cost = v->kind == AG_CALL ? cost_of_components(x, &first) : cost_of_walking(x);
    int64_t width = buffer->count / t->items, j;
    if (source && width > 1 && width * t->items == buffer->count &&
        ag_within_component(&first, width, &j)) {
        reads->by_components++;
        merge(root_of(source), region);
    }
    if (!reads->last || !ag_same_ref(reads->last, x))
        region->gain += whole_cost - cost_of_components(x, &first);
    reads->last = x;
}

/* What the vertex spends on its result unless it is split. A call on small matrices moves them out
 * of the lanes of its vectors, as a stack does. */
static double cost_of_result(const ag_vertex *v, const ag_itemised *x) {
    bool is_determinant = x->job == AG_FACTORING && ag_gives_number(v->op->rule);
    if (v->kind == AG_CALL) return (double)v->out->count * (is_determinant ? DETERMINANT_COST : 1);
    double cost = 0;
    for (int k = 0; k < v->inputs; k++) cost += x->target[k] ? cost_of_walking(x->target[k]) : 0;
    return cost;
}

static int64_t vertices_of(const ag_vertex *v, const ag_itemised *x, int64_t items) {
    if (x->job == AG_ASSEMBLING) return 0;
    int64_t width = ag_elements(x->operand[v->inputs - 1]->type) / items;
    return width * (x->job == AG_FACTORING     ? 4 * AG_LONGEST_FACTORED_SIDE
                    : x->job == AG_MULTIPLYING ? 2
                                               : 1);
}

static bool is_granted(trial *t, member *region) {
    if (region->gain <= 0 || region->vertices > t->spare_vertices) return false;
    t->spare_vertices -= region->vertices;
    region->vertices = 0;
    return true;
}

static bool try_items(ag_graph *graph, trial *t) {
    for (ag_vertex *v = graph->first; v; v = v->next) {
        member *m = v->out->note;
        if (!m || m->itemised.items || !ag_has_items(v, &m->itemised, t->items)) continue;
        *m = (member){m->itemised, NULL, t->items, cost_of_result(v, &m->itemised),
                      vertices_of(v, &m->itemised, t->items)};
        for (int k = 0; k < v->inputs; k++) weigh_operand(t, v, m, k);
    }
    for (const ag_vertex *v = graph->first; v; v = v->next)
        for (const ag_buffer *out = v->out; member_in(t, v) && out < v->out + v->outputs; out++)
            if (out->count > t->items && out->readers > reads_of(t, out)->by_components)
                root_of(v->out->note)->gain -= (double)out->count;
    bool found = false;
    for (const ag_vertex *v = graph->first; v; v = v->next) {
        member *m = member_in(t, v);
        if (m && is_granted(t, root_of(m))) m->itemised.items = t->items, found = true;
    }
    return found;
}

/* Lists the numbers of items that the short last axes of a tensor would make. */
static void suggest_items(ag_type type, int64_t widest, int64_t *items, int *count) {
    int64_t elements = ag_elements(type), width = 1;
    for (int d = type.rank - 1; d > 0 && type.shape[d] <= LONGEST_SHORT_AXIS; d--) {
        width *= type.shape[d];
        if (!width || width > widest || elements / width < FEWEST_ITEMS) return;
        int k = 0;
        while (k < *count && items[k] != elements / width) k++;
        if (width > 1 && k == *count && k < MOST_TRIALS) items[(*count)++] = elements / width;
    }
}

static int ascending(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

bool ag_choose_items(ag_graph *graph) {
    int64_t items[MOST_TRIALS];
    int trials = 0;
    /* The steps of an unrolled graph run only if a guard fails, and are not worth many vertices. */
    int64_t widest = graph->unrolled ? SHORTEST_AXIS : AG_MOST_COMPONENTS;
    for (const ag_vertex *v = graph->first; v; v = v->next)
        suggest_items(v->kind == AG_REDUCE ? v->domain : v->out->type, widest, items, &trials);
    if (!trials) return false;
    qsort(items, (size_t)trials, sizeof *items, ascending);
    for (ag_vertex *v = graph->first; v; v = v->next) {
        member m = {.tried = 0};
        if (ag_max64(v->count, v->out->count) < FEWEST_ITEMS || !ag_itemise(graph, v, &m.itemised))
            continue;
        if ((v->out->note = ag_graph_take(graph, sizeof m))) *(member *)v->out->note = m;
    }
    trial t = {.spare_vertices = SPARE_VERTICES + SHORTEST_AXIS * (int64_t)graph->last->number,
               .reads = ag_graph_take(graph, sizeof *t.reads * (size_t)graph->buffers)};
    bool found = false;
    for (int k = 0; k < trials && !graph->ctx->status; k++) {
        t.items = items[k];
        found |= try_items(graph, &t);
    }
    for (ag_vertex *v = graph->first; v; v = v->next)
        if (v->out->note && !((member *)v->out->note)->itemised.items) v->out->note = NULL;
    return found;
}

bool ag_has_short_rows(const ag_vertex *v) {
    if ((v->kind != AG_MAP && !ag_reduces_in_parts(v)) || v->count < SHORTEST_AXIS * FEWEST_ITEMS)
        return false;
    int axis = v->domain.rank - 1;
    while (v->domain.shape[axis] == 1) axis--;
    return v->domain.shape[axis] <= SHORTEST_AXIS;
}
