/* Implements term_values.h. A term that nobody uses is left out, and each other is freed after its
 * last use. */
#include "sparse/repeats/term_values.h"

#include "ops/rules.h"
#include "sparse/constant_zeros.h"
#include "sparse/repeats/summands.h"

static bool is_uniform_along(const int8_t *lane, ag_type type, int axis) {
    int64_t stride = ag_elements(ag_inner_type(type, axis + 1)), span = stride * type.shape[axis];
    for (int64_t first = 0, count = ag_elements(type); first < count; first += span)
        if (memcmp(lane + first, lane + first + stride, (size_t)(span - stride)) != 0) return false;
    return true;
}

/* 1 in the lane of the input that an element copies. It is broadcast along each axis on which that
 * lane stays the same, so that a plan sees the same constants in each repeat, and folds them. */
static ag_tensor *seed(ag_ctx *ctx, const ag_term *t) {
    ag_type type = t->step->type;
    const ag_input_block *block = t->block;
    int8_t lanes = block->computed, *lane = ag_scratch(ctx, (size_t)t->step->count);
    if (!lane) return NULL;
    for (int64_t i = 0; i < t->step->count; i++) {
        lane[i] = AG_NO_POSITION;
        if (t->input[i] != AG_NO_POSITION)
            lane[i] = block->number_of[t->input[i] - t->repeat[i] * block->lanes];
    }
    int64_t shape[AG_RANK_CAPACITY] = {lanes}, stride[AG_RANK_CAPACITY], whole[AG_RANK_CAPACITY];
    for (int d = 0; d < type.rank; d++)
        shape[1 + d] = is_uniform_along(lane, type, d) ? 1 : type.shape[d];
    ag_row_major_strides(type, stride);
    ag_array distinct = {.type = {AG_F64, type.rank, shape + 1}, .stride = stride};
    ag_tensor *ones =
        ag_tensor_new(ctx, block->batch ? (ag_type){AG_F64, 1 + type.rank, shape} : distinct.type);
    for (int64_t i = 0, count = ag_elements(distinct.type); ones && i < count; i++) {
        int8_t own = lane[ag_item_offset(&distinct, type.rank, i)];
        for (int32_t k = 0; k < lanes; k++) ((double *)ones->data)[k * count + i] = k == own;
    }
    ones = ag_convert(ones, type.dtype);
    if (!block->batch) return ag_broadcast(ones, type);
    return ag_batch_enter(block->batch, ag_broadcast(ones, ag_batched_type(type, lanes, whole)));
}

static ag_tensor *aligned_value(ag_ctx *ctx, const ag_term *t) {
    const ag_linear_step *s = t->step;
    ag_term *const *operand = t->aligned.operand;
    if (s->kind == AG_LINEAR_ADD && s->step.in.count == 2 && !(operand[0] && operand[1])) {
        ag_tensor *x = operand[!operand[0]]->tangent;
        return ag_broadcast(operand[1] && s->step.op->rule == AG_RULE_sub ? ag_neg(x) : x, s->type);
    }
    ag_tensor **in = ag_extended_list(ctx, s->step.in, 0);
    for (int k = 0; in && k < s->step.in.count; k++)
        if (s->source[k])
            in[k] = operand[k] ? operand[k]->tangent : ag_constant(ctx, in[k]->type, 0);
    return in ? ag_apply(s->step.op, (ag_list){in, s->step.in.count}, s->type, s->step.attr) : NULL;
}

ag_tensor *ag_source_of(const ag_loose_term *l) {
    ag_tensor *x = l->negated ? ag_neg(l->term->tangent) : l->term->tangent;
    return l->term->block->batch ? ag_batch_leave(l->term->block->batch, x) : x;
}

static ag_tensor *picked(ag_tensor *x, ag_tensor *index) {
    return x && index ? ag_index_select(ag_flat(x), index, 0) : NULL;
}

/* The step on vectors, in which each summand meets the fixed operands' elements of its row. */
static ag_tensor *scaled_value(ag_ctx *ctx, const ag_term *t) {
    const ag_linear_step *s = t->step;
    const ag_loose_term *l = &t->scaled.summands;
    ag_tensor **in = ag_extended_list(ctx, s->step.in, 0);
    ag_tensor *rows = ag_index_vector(ctx, l->row, l->count);
    for (int k = 0; in && k < s->step.in.count; k++) {
        ag_type single = {in[k]->dtype, 0, NULL};
        if (k == t->scaled.operand)
            in[k] = picked(ag_source_of(l), ag_index_vector(ctx, l->pick, l->count));
        else if (s->source[k])
            in[k] = ag_constant(ctx, single, 0);
        else if (in[k]->count == 1)
            in[k] = ag_reshaped(in[k], single);
        else
            in[k] = picked(ag_broadcast(in[k], s->type), rows);
    }
    ag_type type = {s->type.dtype, 1, &l->count};
    return in ? ag_apply(s->step.op, (ag_list){in, s->step.in.count}, type, s->step.attr) : NULL;
}

typedef struct {
    ag_term *const *at; /* some may be NULL */
    int count;
} term_list;

static term_list operands_of(const ag_term *t) {
    if (t->kind == AG_SCALED_TERM) return (term_list){&t->scaled.summands.term, 1};
    return t->kind == AG_SEED_TERM ? (term_list){0}
                                   : (term_list){t->aligned.operand, t->step->step.in.count};
}

static void evaluate(ag_ctx *ctx, ag_term *t) {
    size_t height = ctx->height;
    t->tangent = ag_retain(t->kind == AG_SEED_TERM      ? seed(ctx, t)
                           : t->kind == AG_ALIGNED_TERM ? aligned_value(ctx, t)
                                                        : scaled_value(ctx, t));
    ag_unwind(ctx, height, AG_EMPTY);
    term_list used = operands_of(t);
    for (int k = 0; k < used.count; k++)
        if (used.at[k] && --used.at[k]->users == 0)
            ag_release(ctx, used.at[k]->tangent), used.at[k]->tangent = NULL;
}

void ag_evaluate_terms(ag_ctx *ctx, ag_terms *terms, bool has_poles) {
    for (int32_t i = terms->terms.count - 1; i >= 0; i--) {
        term_list used = operands_of(terms->terms.at[i]);
        for (int k = 0; terms->terms.at[i]->users && k < used.count; k++)
            if (used.at[k]) used.at[k]->users++;
    }
    for (ag_input_block *block = terms->blocks; block; block = block->next)
        block->batch = ag_begin_seed_lanes(ctx, block->computed, has_poles);
    for (int32_t i = 0; i < terms->terms.count && !ctx->status; i++)
        if (terms->terms.at[i]->users) evaluate(ctx, terms->terms.at[i]);
}
