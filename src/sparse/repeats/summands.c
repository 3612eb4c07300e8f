/* Implements summands.h. Where each repeat has its entries in the same order, as the stages of a
 * controller do, a line of a source goes to evenly spaced places: a run. Runs are assembled, so a
 * plan writes them straight from the loop that computes them, without any index. Otherwise each
 * place gathers one of its summands. What is left over after either is scattered. */
#include "sparse/repeats/summands.h"

#include "ops/view_ops.h"

#define SHORTEST_RUN 8
/* More would not share a loop, and each loop would pass over the whole result. */
#define MOST_RUNS 512
#define NONE (-1)

typedef struct {
    ag_summands *of;
    const int32_t *summand_at; /* for each element of the source, one that picks it, or NONE */
    int64_t first, stride, length;
    int64_t first_place, step;
} run;

typedef struct {
    run at[MOST_RUNS];
    int count;
    int64_t elements;
} run_list;

ag_tensor *ag_flat(ag_tensor *x) {
    return x ? ag_reshaped(x, (ag_type){x->dtype, 1, &x->count}) : NULL;
}

static ag_tensor *new_index(ag_ctx *ctx, int64_t count) {
    return ag_tensor_new(ctx, (ag_type){AG_I64, 1, &count});
}

ag_tensor *ag_index_vector(ag_ctx *ctx, const int32_t *position, int64_t count) {
    ag_tensor *index = new_index(ctx, count);
    for (int64_t k = 0; index && k < count; k++) ((int64_t *)index->data)[k] = position[k];
    return index;
}

static int64_t place_at(const run *line, int64_t i) {
    int32_t k = line->summand_at[line->first + i * line->stride];
    return k == NONE ? NONE : line->of->place[k];
}

/* The part around the middle of a line that is a run; the first and last repeats often differ. */
static run run_within(run line) {
    int64_t begin = line.length / 2, end = begin + 1, place = place_at(&line, begin);
    int64_t step = place_at(&line, end) - place;
    if (place == NONE || step <= 0) return (run){0};
    while (end < line.length && place_at(&line, end) == place + (end - begin) * step) end++;
    for (; begin > 0 && place >= step && place_at(&line, begin - 1) == place - step; begin--)
        place -= step;
    return (run){line.of,     line.summand_at, line.first + begin * line.stride,
                 line.stride, end - begin,     place,
                 step};
}

/* False if there are too many, or after an error. */
static bool find_runs(ag_ctx *ctx, ag_summands *s, run_list *runs) {
    const ag_tensor *x = s->source;
    if (s->axis < 0 || x->shape[s->axis] < SHORTEST_RUN) return true;
    int32_t *summand_at = ag_scratch(ctx, sizeof *summand_at * (size_t)x->count);
    if (!summand_at) return false;
    for (int64_t i = 0; i < x->count; i++) summand_at[i] = NONE;
    for (int32_t k = 0; k < s->count; k++)
        if (s->place[k] >= 0) summand_at[s->pick[k]] = k;
    int64_t length = x->shape[s->axis], stride = ag_elements(ag_inner_type(x->type, s->axis + 1));
    for (int64_t outer = 0; outer < x->count; outer += length * stride)
        for (int64_t first = outer; first < outer + stride; first++) {
            run found = run_within((run){s, summand_at, first, stride, .length = length});
            if (found.length < ag_max64(SHORTEST_RUN, length / 2)) continue;
            if (runs->count == MOST_RUNS) return false;
            runs->at[runs->count++] = found;
            runs->elements += found.length;
        }
    return true;
}

static ag_tensor *view_of(const run *r) {
    ag_view view = {r->of->source, {r->of->source->dtype, 1, view.shape}, .shape = {r->length}};
    int64_t rest = r->first;
    for (int d = view.x->rank - 1; d >= 0; rest /= view.x->shape[d--]) {
        int64_t start = rest % view.x->shape[d];
        view.map[d] = d == r->of->axis ? (ag_axis_map){0, start, 1} : (ag_axis_map){-1, start, 0};
    }
    return ag_view_part(&view);
}

static ag_tensor *assemble_runs(ag_ctx *ctx, const run_list *runs, ag_type type) {
    ag_tensor **part = ag_extended_list(ctx, AG_EMPTY, runs->count);
    int64_t *attr = ag_assembly_attr(ctx, 1, runs->count, runs->elements == ag_elements(type));
    bool *filled = ag_scratch(ctx, (size_t)ag_elements(type));
    if (!part || !attr || !filled) return NULL;
    for (int k = 0; k < runs->count; k++) {
        const run *r = &runs->at[k];
        part[k] = view_of(r);
        *ag_assembly_slot(attr, 1, k) = (ag_axis_map){0, r->first_place, r->step};
        for (int64_t i = 0; i < r->length; i++) {
            int32_t *place = &r->of->place[r->summand_at[r->first + i * r->stride]];
            if (filled[*place]) attr[0] = false;
            filled[*place] = true;
            *place = NONE;
        }
    }
    return ag_assemble((ag_list){part, runs->count}, type, attr);
}

/* The summands that are still to be added, with their sources joined in one vector. */
typedef struct {
    ag_tensor **source;
    int sources;
    int64_t elements, count;
    int64_t *pick, *place;
} leftover;

static leftover leftover_of(ag_ctx *ctx, const ag_summands *summands, int count) {
    int64_t left = 0;
    for (const ag_summands *s = summands; s < summands + count; s++)
        for (int64_t k = 0; k < s->count; k++) left += s->place[k] >= 0;
    leftover r = {ag_extended_list(ctx, AG_EMPTY, count + 1),
                  .pick = ag_scratch(ctx, sizeof *r.pick * (size_t)left),
                  .place = ag_scratch(ctx, sizeof *r.place * (size_t)left)};
    for (const ag_summands *s = summands; left && !ctx->status && s < summands + count; s++) {
        int64_t before = r.count;
        for (int64_t k = 0; k < s->count; k++)
            if (s->place[k] >= 0)
                r.pick[r.count] = r.elements + s->pick[k], r.place[r.count++] = s->place[k];
        if (r.count == before) continue;
        r.source[r.sources++] = ag_flat(s->source);
        r.elements += s->source->count;
    }
    return r;
}

/* An index with the first summand of each place, which it takes out of the leftover. A place that
 * has none gets a zero, which is a source more. */
static ag_tensor *take_first_summands(ag_ctx *ctx, leftover *r, ag_type type) {
    int64_t places = ag_elements(type), left = 0;
    ag_tensor *index = new_index(ctx, places);
    if (!index) return NULL;
    int64_t *first = (int64_t *)index->data;
    for (int64_t i = 0; i < places; i++) first[i] = r->elements;
    for (int64_t k = 0; k < r->count; k++) {
        if (first[r->place[k]] == r->elements)
            first[r->place[k]] = r->pick[k];
        else
            r->pick[left] = r->pick[k], r->place[left++] = r->place[k];
    }
    if (r->count - left < places)
        r->source[r->sources++] = ag_constant(ctx, (ag_type){type.dtype, 1, (int64_t[]){1}}, 0);
    r->count = left;
    return index;
}

static ag_tensor *add_up(ag_ctx *ctx, ag_summands *summands, int count, ag_type type) {
    run_list *runs = ag_scratch(ctx, sizeof *runs);
    bool few_runs = runs;
    for (int k = 0; few_runs && k < count; k++) few_runs = find_runs(ctx, &summands[k], runs);
    bool by_runs = few_runs && 4 * runs->elements >= 3 * ag_elements(type);
    ag_tensor *sum = by_runs ? assemble_runs(ctx, runs, type) : NULL;
    leftover r = leftover_of(ctx, summands, count);
    ag_tensor *first = by_runs || ctx->status ? NULL : take_first_summands(ctx, &r, type);
    if (ctx->status || !r.sources) return sum;
    ag_tensor *all = r.sources == 1 ? r.source[0] : ag_joined((ag_list){r.source, r.sources}, 0);
    if (first) sum = ag_index_select(all, first, 0);
    if (!r.count) return sum;
    ag_tensor *rest = ag_index_select(all, ag_from(ctx, AG_I64, AG_SHAPE(r.count), r.pick), 0);
    return ag_index_add(sum, ag_from(ctx, AG_I64, AG_SHAPE(r.count), r.place), rest, 0);
}

ag_tensor *ag_add_up_summands(ag_ctx *ctx, ag_summands *summands, int count, ag_type type) {
    if (!count) return ag_constant(ctx, type, 0);
    size_t height = ctx->height;
    return ag_unwind_to(ctx, height, add_up(ctx, summands, count, type));
}
