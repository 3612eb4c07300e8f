/* Implements repeats.h. A call records the tangent program, splits it into terms, looks up the
 * entry to which each summand belongs, computes the terms that have one, and adds them up. */
#include "sparse/repeats/repeats.h"

#include "ops/rules.h"
#include "plan/graph.h"
#include "sparse/compression.h"
#include "sparse/repeats/summands.h"
#include "sparse/repeats/term_values.h"

/* Terms may cost this much more than colours, whose seeds differ from repeat to repeat and so have
 * to be read from memory. */
#define ALLOWANCE 1.25
/* A plan of up to this cost is likely to be unrolled. */
#define UNROLLED_COST 6e6

static double colouring_cost(const ag_tangent_program *p, double products, int64_t entries) {
    double cost = AG_INDEXING_COST * (double)entries;
    for (int32_t i = 0; i < p->steps.count; i++)
        if (p->steps.at[i]->live)
            cost += AG_STEP_COST + products * ag_linear_step_cost(p->steps.at[i]);
    return cost;
}

/* The cost of terms, or else a negative number. */
static double cost_of(const ag_tangent_program *p, ag_term_options options) {
    ag_arena arena = {0};
    ag_arena_user user = {p->level.ctx, &arena};
    ag_terms terms;
    bool found = ag_find_terms(p, options, ag_arena_allocator(&user), &terms);
    ag_arena_clear(user.ctx, &arena);
    return found && (!options.in_blocks || terms.has_repeated_blocks) ? terms.cost : -1;
}

/* A function that is recorded only to look at the tangents of its inner one. */
typedef struct {
    ag_fn fn;
    double products;
    int64_t entries;
    ag_sparse_method best;
} trial;

static void try_methods(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    trial *self = (trial *)f;
    out[0] = ag_number(ctx, 0);
    const ag_tangent_program *p = ag_record_tangents(ctx, f->inner, f->ints, in);
    if (!p) return;
    double colours = colouring_cost(p, self->products, self->entries);
    ag_term_options options = {true, colours < UNROLLED_COST, ALLOWANCE * colours};
    double cost = cost_of(p, options);
    if (cost >= 0) self->best = (ag_sparse_method){true, .terms = options};
    if (cost >= 0) options.budget = cost;
    options.in_blocks = false;
    if (cost_of(p, options) >= 0) self->best = (ag_sparse_method){true, .terms = options};
}

ag_sparse_method ag_choose_sparse_method(ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_list like,
                                         double products, int64_t entries) {
    static const ag_fn_kind kind = {.name = "sparse_jacobian", .invoke = try_methods};
    ag_sparse_method best = {.by_repeats = false};
    size_t height = ctx->height;
    trial *self = ag_fn_new(ctx, &kind, sizeof *self, 1, f, wrt);
    if (self) self->products = products, self->entries = entries;
    if (self && ag_record_guarded(ctx, &self->fn, like, NULL)) best = self->best;
    ag_unwind(ctx, height, AG_EMPTY);
    /* What cannot be recorded can still be coloured. */
    ag_forgive(ctx);
    /* Eagerly the rules see values, and may take other steps. */
    best.terms.budget *= 2;
    return best;
}

/* The position of an entry among all items, or AG_NO_POSITION. */
static int32_t place_in(const ag_lists *rows, int64_t row, int32_t column) {
    int32_t first = rows->start[row], count = rows->start[row + 1] - first;
    for (; count > 1; count -= count / 2)
        first += rows->item[first + count / 2] <= column ? count / 2 : 0;
    return count && rows->item[first] == column ? first : AG_NO_POSITION;
}

typedef struct {
    ag_bump_allocator memory;
    const ag_lists *pattern, *wanted;
    AG_VECTOR_OF(const ag_loose_term *) loose; /* those with a wanted summand */
    AG_VECTOR_OF(ag_summands) summands;        /* of each */
    bool within;
} placer;

static void find_places(placer *p, const ag_loose_term *l, int64_t first_row) {
    int32_t *place = ag_allocate(p->memory, l->count, sizeof *place);
    bool any = false;
    for (int64_t k = 0; place && k < l->count; k++) {
        int64_t row = first_row + l->row[k];
        place[k] = place_in(p->wanted, row, l->column[k]);
        any |= place[k] != AG_NO_POSITION;
        if (p->within && place[k] == AG_NO_POSITION)
            p->within = place_in(p->pattern, row, l->column[k]) != AG_NO_POSITION;
    }
    if (!any || !AG_APPEND(p->memory, p->loose, l)) return;
    ag_type type = l->term->step->type;
    int axis = l->term->kind == AG_SCALED_TERM ? 0
               : type.rank                     ? ag_repeat_axis(type) + (l->term->block->lanes > 1)
                                               : -1;
    if (AG_APPEND(p->memory, p->summands, (ag_summands){NULL, axis, l->count, l->pick, place}))
        l->term->users++;
}

static bool has_rows(ag_list results, int64_t rows) {
    for (int k = 0; k < results.count; rows -= results.at[k++]->count)
        if (!ag_is_real_float(results.at[k]->dtype)) return false;
    return rows == 0;
}

static ag_tensor *entries_of(const ag_tangent_program *program, ag_sparse_method method,
                             placer *p) {
    ag_ctx *ctx = program->level.ctx;
    ag_list results = {program->tangent, program->results};
    ag_terms terms;
    if (!has_rows(results, p->wanted->count) ||
        !ag_find_terms(program, method.terms, p->memory, &terms))
        return NULL;
    int64_t first_row = 0;
    for (int k = 0; k < results.count; first_row += results.at[k++]->count)
        for (const ag_loose_term *l = terms.of_result[k]; l; l = l->next)
            find_places(p, l, first_row);
    ag_evaluate_terms(ctx, &terms, method.has_poles);
    ag_type type = {ag_widest_dtype(results), 1, &p->wanted->size};
    for (int32_t k = 0; k < p->summands.count && !ctx->status; k++)
        p->summands.at[k].source = ag_convert(ag_source_of(p->loose.at[k]), type.dtype);
    ag_tensor *entries =
        ctx->status ? NULL : ag_add_up_summands(ctx, p->summands.at, p->summands.count, type);
    for (int32_t i = 0; i < terms.terms.count; i++) ag_release(ctx, terms.terms.at[i]->tangent);
    return entries;
}

ag_tensor *ag_entries_by_repeats(ag_ctx *ctx, ag_fn *f, ag_ints wrt, ag_list in,
                                 ag_sparse_method method, const ag_lists *pattern,
                                 const ag_lists *wanted, bool *within) {
    size_t height = ctx->height;
    ag_arena arena = {0};
    ag_arena_user user = {ctx, &arena};
    placer p = {ag_arena_allocator(&user), pattern, wanted, .within = true};
    const ag_tangent_program *program = ag_record_tangents(ctx, f, wrt, in);
    ag_tensor *entries = program ? entries_of(program, method, &p) : NULL;
    *within = entries && p.within;
    ag_arena_clear(ctx, &arena);
    return ag_unwind_to(ctx, height, entries);
}
