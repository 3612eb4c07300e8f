/* ag_map: a user's kernel on whole tensors, fused into one loop as the built-in composites are. */
#include "ops/rules.h"
#include "plan/compile.h"

#include <ambigrad/scalar.h>

typedef struct {
    ag_fn fn;
    ag_map_kernel *kernel;
} formula;

/* The inner function is the formula. */
typedef struct {
    ag_fn fn;
    int operands;
} map;

/* The type of every result; `shape` is room for AG_RANK_CAPACITY sizes. */
static bool find_type(ag_ctx *ctx, ag_list in, ag_type *type, int64_t *shape) {
    *type = (ag_type){ag_floating(ag_promoted(in)), 0, shape};
    for (int k = 0; k < in.count; k++)
        if (!ag_broadcast_shape(&type->rank, shape, ag_shape_of(in.at[k])))
            return ag_error(ctx, AG_ERROR_SHAPE, "map", in, "the shapes do not broadcast");
    return ag_check_count(ctx, *type);
}

static void invoke_formula(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type;
    AG_TEMPORARY(ctx, ag_mapped, x, in.count);
    AG_TEMPORARY(ctx, ag_mapped, y, f->results);
    if (!x || !y || !find_type(ctx, in, &type, shape)) return;
    for (int k = 0; k < in.count; k++) x[k] = ag_mapped_lift(ag_convert(in.at[k], type.dtype));
    AG_CALL_BACK(((formula *)f)->kernel(x, y));
    for (int k = 0; k < f->results; k++)
        out[k] = ag_broadcast(ag_convert(ag_mapped_tensor_(y[k], x[0]), type.dtype), type);
}

static void invoke_map(ag_fn *f, ag_ctx *ctx, ag_list in, ag_tensor **out) {
    int operands = ((map *)f)->operands;
    if (in.count != operands) {
        ag_error(ctx, AG_ERROR_ARGUMENT, "map", in, "the kernel takes %d operands, not %d",
                 operands, in.count);
        return;
    }
    int64_t shape[AG_RANK_CAPACITY];
    AG_TEMPORARY(ctx, ag_type, type, f->results);
    if (!type || !find_type(ctx, in, type, shape)) return;
    for (int k = 1; k < f->results; k++) type[k] = type[0];
    ag_fuse_as_it_is_now(ctx, f->inner, in, type, out);
}

ag_fn *ag_map(ag_ctx *ctx, ag_map_kernel *kernel, int operands, int results) {
    static const ag_fn_kind formula_kind = {.name = "map", .invoke = invoke_formula};
    static const ag_fn_kind map_kind = {.name = "map", .invoke = invoke_map};
    if (!ag_usable(ctx)) return NULL;
    if (!kernel || operands < 1)
        return ag_error(ctx, AG_ERROR_ARGUMENT, "map", AG_EMPTY, "%s",
                        kernel ? "a kernel needs at least one operand" : "the kernel is NULL");
    formula *body = ag_fn_new(ctx, &formula_kind, sizeof *body, results, NULL, AG_NO_ATTR);
    if (!body) return NULL;
    body->kernel = kernel;
    map *self = ag_fn_new(ctx, &map_kind, sizeof *self, results, &body->fn, AG_NO_ATTR);
    if (self) self->operands = operands;
    return (ag_fn *)self;
}
