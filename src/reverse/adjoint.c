/* Sums the terms of one gradient, as the sweep of a tape finds them. */
#include "backend/interpret/map.h"
#include "ops/steep.h"
#include "reverse/tape.h"

/* Sparse cotangents wait until they hold a few times the whole, so that placing them costs O(1) an
 * element. Each counts for at least this many elements. */
#define SPARSE_OVERHEAD 64

static void replace(ag_ctx *ctx, ag_tensor **place, ag_tensor *x) {
    ag_retain(x);
    ag_release(ctx, *place);
    *place = x;
}

static bool is_single(const ag_adjoint *adjoint) {
    return ag_real_dtype(adjoint->type.dtype) == AG_F32;
}

static bool can_add_in_place(const ag_ctx *ctx, ag_tensor *sum, ag_tensor *term) {
    return ag_all_plain(ctx, AG_LIST(sum, term)) && ag_is_exclusive(sum);
}

static void count_terms(ag_ctx *ctx, ag_adjoint *adjoint, int terms) {
    if (!is_single(adjoint) || (adjoint->terms += terms) < AG_SHORT_SUM) return;
    ag_tensor *wide = ag_convert(adjoint->sum, ag_wide_dtype(adjoint->type.dtype));
    replace(ctx, &adjoint->wide_sum, ag_accumulate(adjoint->wide_sum, wide));
    replace(ctx, &adjoint->sum, NULL);
    adjoint->terms = 0;
}

void ag_adjoint_add(ag_ctx *ctx, ag_adjoint *adjoint, ag_tensor *term) {
    ag_tensor *sum = adjoint->sum;
    if (sum && can_add_in_place(ctx, sum, term))
        ag_map_arrays(ag_binary_kernel(AG_RULE_add, sum->dtype), false,
                      (const ag_array *[]){&sum->array, &term->array, &sum->array}, 2, 3);
    else
        replace(ctx, &adjoint->sum, ag_accumulate(sum, term));
    count_terms(ctx, adjoint, 1);
}

/* A reach that is known to be 0 nowhere takes the place of all other terms, so that a plan without
 * masks has no ops for it. */
void ag_adjoint_add_reach(ag_ctx *ctx, ag_adjoint *adjoint, ag_tensor *term) {
    ag_adjoint *reach = adjoint->reach;
    if (!reach || !term || ag_reaches_all(reach->sum)) return;
    if (ag_reaches_all(term)) ag_adjoint_reset(ctx, reach);
    ag_adjoint_add(ctx, reach, term);
}

static void free_sparse(ag_ctx *ctx, ag_sparse_cotangent *term) {
    while (term) {
        ag_sparse_cotangent *next = term->next;
        ag_release(ctx, term->index);
        ag_release(ctx, term->cotangent);
        ag_release(ctx, term);
        term = next;
    }
}

/* Places the sparse cotangents, one op's at a time. */
static void place_sparse(ag_ctx *ctx, ag_adjoint *adjoint) {
    while (adjoint->sparse) {
        const ag_op *op = adjoint->sparse->op;
        ag_sparse_cotangent *batch = NULL;
        int count = 0;
        for (ag_sparse_cotangent **link = &adjoint->sparse, *term; (term = *link);) {
            if (term->op != op) {
                link = &term->next;
                continue;
            }
            *link = term->next;
            term->next = batch;
            batch = term;
            count++;
        }
        bool wide = is_single(adjoint) && count > AG_SHORT_SUM;
        ag_tensor **sum = wide ? &adjoint->wide_sum : &adjoint->sum;
        ag_type type =
            wide ? ag_retyped(adjoint->type, ag_wide_dtype(adjoint->type.dtype)) : adjoint->type;
        replace(ctx, sum, op->pull_sparse(ctx, type, *sum, batch));
        count_terms(ctx, adjoint, wide ? 0 : count);
        free_sparse(ctx, batch);
    }
    adjoint->sparse_cost = 0;
}

void ag_adjoint_add_sparse(ag_ctx *ctx, ag_adjoint *adjoint, ag_sparse_cotangent term) {
    ag_sparse_cotangent *kept =
        ag_block_new(ctx, sizeof *kept + sizeof(int64_t) * (size_t)term.attr.count, NULL);
    if (!kept) return;
    *kept = term;
    kept->attr.at =
        __builtin_memcpy(kept + 1, term.attr.at, sizeof(int64_t) * (size_t)term.attr.count);
    kept->next = adjoint->sparse;
    adjoint->sparse = kept;
    ag_retain(term.index);
    ag_retain(term.cotangent);
    adjoint->sparse_cost += term.cotangent->count + SPARSE_OVERHEAD;
    if (adjoint->sparse_cost > 8 * (ag_elements(adjoint->type) + 8L * SPARSE_OVERHEAD))
        place_sparse(ctx, adjoint);
}

ag_tensor *ag_adjoint_total(ag_ctx *ctx, ag_adjoint *adjoint) {
    place_sparse(ctx, adjoint);
    if (adjoint->wide_sum) {
        ag_tensor *total = ag_accumulate(adjoint->wide_sum, adjoint->sum);
        replace(ctx, &adjoint->sum, ag_convert(total, adjoint->type.dtype));
        replace(ctx, &adjoint->wide_sum, NULL);
    }
    return adjoint->sum;
}

void ag_adjoint_reset(ag_ctx *ctx, ag_adjoint *adjoint) {
    free_sparse(ctx, adjoint->sparse);
    ag_release(ctx, adjoint->sum);
    ag_release(ctx, adjoint->wide_sum);
    if (adjoint->reach) ag_adjoint_reset(ctx, adjoint->reach);
    *adjoint = (ag_adjoint){.type = adjoint->type, .reach = adjoint->reach, .held = adjoint->held};
}
