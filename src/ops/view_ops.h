/* The primitives behind views and copies; core/view.h has their attributes. They pass NULL on. */
#ifndef AG_OPS_VIEW_OPS_H
#define AG_OPS_VIEW_OPS_H

#include "core/view.h"
#include "ops/rules.h"

/* A view under construction, which starts as all of `x`. */
typedef struct {
    ag_tensor *x;
    ag_type type;
    int64_t shape[AG_RANK_CAPACITY];
    ag_axis_map map[AG_RANK_CAPACITY];
} ag_view;

void ag_view_begin(ag_view *view, ag_tensor *x);
void ag_view_drop_axis(ag_view *view, int axis, int64_t index);

/* For a view that reads every element of its source, and for one that reads none twice. */
ag_tensor *ag_view_all(const ag_view *view);
ag_tensor *ag_view_part(const ag_view *view);

ag_tensor *ag_narrowed(ag_tensor *x, int axis, int64_t start, int64_t length);

/* Room for the attribute of an assembly of `count` inputs, each with the identity map. */
int64_t *ag_assembly_attr(ag_ctx *ctx, int rank, int count, bool exact);

static inline ag_axis_map *ag_assembly_slot(int64_t *attr, int rank, int input) {
    return (ag_axis_map *)ag_assembly_map((ag_ints){attr, 0}, rank, input);
}

ag_tensor *ag_assemble(ag_list parts, ag_type type, const int64_t *attr);

/* The `pull_sparse` hook of a view that reads a part. */
ag_tensor *ag_assemble_sparse(ag_ctx *ctx, ag_type type, ag_tensor *base,
                              const ag_sparse_cotangent *sparse);

/* ag_cat of checked tensors of one dtype. */
ag_tensor *ag_joined(ag_list parts, int axis);

/* The map of a view with a batch axis put before both its source and its result. */
void ag_batched_map(const ag_axis_map *map, int source_rank, ag_axis_map *batched);

/* 0, 1, ... along the first of 1 + `trailing` axes, as i64. */
ag_tensor *ag_iota(ag_ctx *ctx, int64_t count, int trailing);

#endif
