/* Looks a graph over before it is unrolled. The times are those of one Zen 5 core; they only have
 * to tell which of two ways is several times slower. */
#include "plan/unroll/survey.h"

#include "backend/native/unrolled.h"
#include "ops/guard.h"
#include "plan/rewrite/rewrite.h"

/* The sizes of axes that are counted, out of all that a graph has. */
#define MOST_SIZES 24
#define SAMPLED_ELEMENTS 64

/* Past so many vertices and lanes, the ordinary steps are many loops whose values have left the
 * cache when the next one reads them. Then each vector takes so much longer. */
#define LONG_GRAPH 512
#define WIDE_GRAPH 512
#define THROUGH_MEMORY_NS 1.0

ag_vertex_unroller *ag_unroller_of(const ag_vertex *v) {
    bool real = ag_is_real_float(v->out->type.dtype);
    if (v->kind == AG_MAP)
        return v->op->family != AG_ELEMENTWISE || v->op->opcode != AG_NO_OPCODE ? ag_unroll_map
                                                                                : NULL;
    if (v->op == &ag_guard_op) return ag_unroll_guard;
    switch (v->op->family) {
    case AG_REDUCTION: return real && v->op->rule != AG_PROD ? ag_unroll_reduction : NULL;
    case AG_ASSEMBLY: return ag_unroll_assembly;
    case AG_PRODUCT: return real ? ag_unroll_product : NULL;
    case AG_GATHER: return real ? ag_unroll_gather : NULL;
    case AG_SCATTER: return real ? ag_unroll_scatter : NULL;
    case AG_CUMSUM: return real ? ag_unroll_cumsum : NULL;
    case AG_FACTORISATION: return ag_unroll_factorisation;
    default: return NULL;
    }
}

/* A program has one real type, in which all that comes from memory or goes there must be. */
static bool admits(ag_unroll_survey *s, ag_dtype dtype, bool in_memory) {
    if (ag_is_real_float(dtype) && s->dtype == AG_BOOL) s->dtype = dtype;
    return ag_is_floating(dtype) || in_memory ? ag_is_real_float(dtype) && dtype == s->dtype : true;
}

static bool admits_types(ag_unroll_survey *s, const ag_vertex *v) {
    bool fine = admits(s, v->out->type.dtype, false);
    for (int k = 0; fine && k < v->inputs; k++)
        fine = admits(s, v->in[k]->type.dtype, v->in[k]->buffer->origin == AG_FROM_INPUT);
    return fine;
}

static int64_t last_size(ag_type type) { return type.rank ? type.shape[type.rank - 1] : 1; }

/* A computed index selects among all positions, by two instructions for each. */
static double choices_of(const ag_vertex *v) {
    ag_type indexed = v->in[0]->type;
    bool known = v->in[1]->buffer->origin == AG_FROM_CONSTANT;
    return known ? 1 : 2.0 * (double)indexed.shape[indexed.rank + v->attr.at[0]];
}

/* About how many instructions the vertex is without lanes. */
static double work_of(const ag_vertex *v) {
    double count = (double)v->out->count;
    if (v->kind == AG_MAP || v->kind == AG_REDUCE) return (double)v->count;
    if (v->op->family == AG_GATHER) return count * choices_of(v);
    if (v->op->family == AG_SCATTER)
        return count + (double)ag_elements(v->in[1]->type) * choices_of(v);
    if (v->op->family == AG_PRODUCT || v->op->family == AG_FACTORISATION)
        return count * (double)last_size(v->in[0]->type);
    return count;
}

/* Whether a loop must move a view an element at a time, or in short runs. */
static bool is_scattered(const ag_ref *x) {
    int64_t run = 1, run_stride = -1;
    for (int d = x->type.rank - 1; d >= 0 && run < 32; d--) {
        if (x->type.shape[d] == 1) continue;
        if (run_stride < 0) run_stride = x->stride[d];
        if (run_stride > 1 || run_stride < 0 || x->stride[d] != run_stride * run) return true;
        run *= x->type.shape[d];
    }
    return false;
}

static double ordinary_ns(const ag_vertex *v, int lanes) {
    double work = work_of(v), scattered = 0;
    double per_vector = v->op->heavy ? 8 : ag_divides(v->op) ? AG_DIVISION_NS : AG_INSTRUCTION_NS;
    if (ag_has_short_rows(v)) return 10 + 2 * work / lanes * per_vector;
    for (int k = 0; k < v->inputs; k++)
        if (is_scattered(v->in[k])) scattered += 10 + 0.2 * (double)ag_elements(v->in[k]->type);
    if (v->kind == AG_MAP) return 2 + scattered + work / lanes * per_vector;
    if (v->kind == AG_ASSEMBLE) return 15 * v->inputs + scattered + work * 0.1;
    if (v->kind == AG_REDUCE)
        return 20 + scattered + work / lanes * 0.3 + (double)v->out->count * 0.5;
    if (v->op->family == AG_GATHER || v->op->family == AG_SCATTER) work /= choices_of(v);
    if (v->op->family != AG_PRODUCT && v->op->family != AG_FACTORISATION) return 30 + work * 0.4;
    double matrices = (double)ag_product(v->in[0]->type.shape, v->in[0]->type.rank - 2);
    return 40 + 20 * matrices + work * (v->op->family == AG_PRODUCT ? 0.2 / lanes : 0.5);
}

static bool is_half_zeros(const ag_ref *x) {
    if (!x->buffer->memory || !ag_is_real_float(x->type.dtype)) return false;
    ag_array array = {.type = x->type, .stride = x->stride};
    int64_t count = ag_min64(ag_elements(x->type), SAMPLED_ELEMENTS), zeros = 0;
    for (int64_t k = 0; k < count; k++) {
        int64_t at = x->offset + ag_item_offset(&array, array.rank, k);
        zeros += x->type.dtype == AG_F32 ? ((const float *)x->buffer->data)[at] == 0
                                         : ((const double *)x->buffer->data)[at] == 0;
    }
    return count && 2 * zeros >= count;
}

/* For each size of an axis, the work of the vertices that have one. */
typedef struct {
    int64_t size[MOST_SIZES];
    double work[MOST_SIZES];
    int count;
} size_table;

static void note_sizes(size_table *sizes, const ag_vertex *v) {
    uint32_t found = 0;
    ag_type both[] = {v->out->type, v->kind == AG_ASSEMBLE ? v->out->type : v->in[0]->type};
    for (const ag_type *type = both; type < both + 2; type++)
        for (int d = 0; d < type->rank; d++) {
            int k = 0;
            while (k < sizes->count && sizes->size[k] != type->shape[d]) k++;
            if (type->shape[d] < 2 || k == MOST_SIZES) continue;
            if (k == sizes->count) sizes->size[sizes->count++] = type->shape[d];
            found |= 1U << k;
        }
    for (int k = 0; k < sizes->count; k++)
        if (found >> k & 1) sizes->work[k] += work_of(v);
}

static void choose_candidates(ag_unroll_survey *s, const size_table *sizes, int lanes) {
    for (int k = 0; k < sizes->count; k++) {
        double uniform = s->elements - sizes->work[k],
               varying = sizes->work[k] / (double)sizes->size[k];
        ag_lane_candidate next = {sizes->size[k], uniform + varying,
                                  uniform + varying * (double)ag_ceil_div(sizes->size[k], lanes)};
        for (int place = 0; place < AG_LANE_CANDIDATES && next.lanes; place++) {
            ag_lane_candidate there = s->candidate[place];
            if (!there.lanes || next.vectors < there.vectors)
                s->candidate[place] = next, next = there;
        }
    }
}

bool ag_survey_graph(ag_graph *graph, int vector_bytes, ag_unroll_survey *s) {
    *s = (ag_unroll_survey){.dtype = AG_BOOL};
    for (int k = 0; k < graph->results; k++) {
        const ag_ref *result = graph->result[k];
        if (!result || ag_elements(result->type) == 0) continue;
        if (!admits(s, result->type.dtype, true)) return false;
        s->elements += (double)ag_elements(result->type);
        s->ordinary_ns += 20;
    }
    if (s->dtype == AG_BOOL) return false;
    int lanes = vector_bytes / (int)ag_dtype_size(s->dtype);
    size_table sizes = {.count = 0};
    for (const ag_vertex *v = graph->first; v; v = v->next) {
        /* A fence keeps a checkpoint's two runs apart to save memory, which unrolling would spend.
         */
        if (!ag_unroller_of(v) || !admits_types(s, v) || v->recorded.fence) return false;
        s->vertices++;
        s->elements += work_of(v);
        s->ordinary_ns += ordinary_ns(v, lanes);
        for (int k = 0; k < v->inputs; k++) s->has_seeds = s->has_seeds || is_half_zeros(v->in[k]);
        note_sizes(&sizes, v);
    }
    choose_candidates(s, &sizes, lanes);
    s->is_long_and_wide = s->vertices > LONG_GRAPH && s->candidate[0].lanes > WIDE_GRAPH;
    if (s->is_long_and_wide) s->ordinary_ns += s->elements / lanes * THROUGH_MEMORY_NS;
    return true;
}
