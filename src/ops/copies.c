/* The public ops that copy elements to new places. */
#include "core/evaluate.h"
#include "ops/elementwise.h"
#include "ops/view_ops.h"

static void expand_copy(const ag_step *step, ag_tensor **out) {
    out[0] = ag_dense_copy(step->in.at[0]);
}

static void pull_copy(const ag_pull *p, ag_tensor **gradient) { gradient[0] = p->cotangent[0]; }

const ag_op ag_copy_op = {.name = "copy",
                          .family = AG_COPY,
                          .expand = expand_copy,
                          .push = ag_linear_push,
                          .pull = pull_copy,
                          .batch = ag_batch_leading};

ag_tensor *ag_copy(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    return ag_enter("copy", AG_LIST(x)) ? ag_apply(&ag_copy_op, AG_LIST(x), x->type, AG_NO_ATTR)
                                        : NULL;
}

/* Checks a list of tensors, and converts them to one dtype. */
static ag_tensor **begin_join(const char *op, ag_list parts) {
    ag_ctx *ctx = parts.count > 0 && parts.at ? ag_enter(op, parts) : NULL;
    ag_tensor **converted = ctx ? ag_scratch(ctx, sizeof *converted * (size_t)parts.count) : NULL;
    if (!converted) return NULL;
    ag_dtype dtype = ag_promoted(parts);
    for (int k = 0; k < parts.count; k++) converted[k] = ag_convert(parts.at[k], dtype);
    return ctx->status ? NULL : converted;
}

/* Checks that the shapes agree, except on `axis`. */
static bool shapes_agree(const char *op, ag_list parts, int64_t axis) {
    ag_tensor *first = parts.at[0];
    for (int k = 1; k < parts.count; k++) {
        bool same = parts.at[k]->rank == first->rank;
        for (int d = 0; same && d < first->rank; d++)
            same = d == axis || parts.at[k]->shape[d] == first->shape[d];
        if (!same)
            return ag_error(first->ctx, AG_ERROR_SHAPE, op, parts,
                            "the shapes of operands 0 and %d differ%s", k,
                            axis < 0 ? "" : " on another axis than the one that is joined");
    }
    return true;
}

ag_tensor *ag_cat(ag_list parts, int axis) {
    AG_HOLD_OR_RETURN(ag_context_of_first(parts), NULL);
    int64_t along = axis;
    ag_tensor **converted = begin_join("cat", parts);
    if (!converted || !ag_check_axis("cat", parts, parts.at[0]->rank, &along) ||
        !shapes_agree("cat", parts, along))
        return NULL;
    return ag_joined((ag_list){converted, parts.count}, (int)along);
}

ag_tensor *ag_stack(ag_list parts, int axis) {
    AG_HOLD_OR_RETURN(ag_context_of_first(parts), NULL);
    int64_t along = axis, shape[AG_RANK_CAPACITY];
    ag_tensor **converted = begin_join("stack", parts);
    if (!converted) return NULL;
    ag_tensor *first = converted[0];
    int rank = first->rank + 1;
    if (!ag_check_rank("stack", parts, rank) || !ag_check_axis("stack", parts, rank, &along) ||
        !shapes_agree("stack", parts, -1))
        return NULL;
    int64_t *attr = ag_assembly_attr(first->ctx, rank, parts.count, true);
    for (int d = 0; d < rank; d++)
        shape[d] = d == along ? parts.count : first->shape[d - (d > along)];
    for (int k = 0; attr && k < parts.count; k++) {
        ag_axis_map *map = ag_assembly_slot(attr, rank, k);
        map[along] = (ag_axis_map){-1, k, 0};
        for (int64_t d = along + 1; d < rank; d++) map[d].axis--;
    }
    return ag_assemble((ag_list){converted, parts.count}, (ag_type){first->dtype, rank, shape},
                       attr);
}

ag_tensor *ag_roll(ag_tensor *x, int64_t shift, int axis) {
    AG_HOLD_FOR_OP(x);
    int64_t along = axis;
    if (!ag_enter("roll", AG_LIST(x)) || !ag_check_axis("roll", AG_LIST(x), x->rank, &along))
        return NULL;
    int64_t size = x->shape[along], wrapped = size ? (shift % size + size) % size : 0;
    return ag_joined(AG_LIST(ag_narrowed(x, (int)along, size - wrapped, wrapped),
                             ag_narrowed(x, (int)along, 0, size - wrapped)),
                     (int)along);
}

static ag_tensor *triangle(const char *op, ag_tensor *x, int64_t k, bool lower) {
    AG_HOLD_FOR_OP(x);
    int64_t axis = -2;
    ag_ctx *ctx = ag_enter(op, AG_LIST(x));
    if (!ctx || !ag_check_axis(op, AG_LIST(x), x->rank, &axis)) return NULL;
    if (!x->count) return ag_copy(x);
    /* The mask has one flag for each diagonal, and every row is a window on those. */
    int64_t rows = x->shape[axis], diagonals = rows + x->shape[axis + 1] - 1;
    ag_tensor *flags = ag_tensor_new(ctx, (ag_type){AG_BOOL, 1, &diagonals});
    if (!flags) return ag_blame(op, AG_LIST(x), NULL);
    for (int64_t j = 0; j < diagonals; j++)
        ((bool *)flags->data)[j] = lower ? j - (rows - 1) <= k : j - (rows - 1) >= k;
    ag_tensor *inside = ag_tensor_on(ctx, (ag_type){AG_BOOL, 2, x->shape + axis},
                                     (int64_t[]){-1, 1}, flags->data + rows - 1, flags);
    return ag_blame(op, AG_LIST(x), ag_where(inside, x, ag_scalar_like(x, 0)));
}

ag_tensor *ag_tril(ag_tensor *x, int64_t k) { return triangle("tril", x, k, true); }
ag_tensor *ag_triu(ag_tensor *x, int64_t k) { return triangle("triu", x, k, false); }

ag_tensor *ag_diag_embed(ag_tensor *x) {
    AG_HOLD_FOR_OP(x);
    int64_t last = -1;
    if (!ag_enter("diag_embed", AG_LIST(x)) ||
        !ag_check_axis("diag_embed", AG_LIST(x), x->rank, &last) ||
        !ag_check_rank("diag_embed", AG_LIST(x), x->rank + 1))
        return NULL;
    ag_view matrices;
    ag_view_begin(&matrices, x);
    matrices.shape[matrices.type.rank++] = x->shape[last];
    int64_t *attr = ag_assembly_attr(x->ctx, x->rank + 1, 1, false);
    if (attr) ag_assembly_slot(attr, x->rank + 1, 0)[x->rank].axis = last;
    return ag_assemble(AG_LIST(x), matrices.type, attr);
}
