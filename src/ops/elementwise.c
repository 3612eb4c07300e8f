/* Implements elementwise.h: broadcasts and converts operands, checks targets, and batches. */
#include "ops/elementwise.h"

#include "backend/interpret/map.h"
#include "core/write.h"

static void refuse_target(ag_level *level, const ag_step *step, ag_tensor **out) {
    (void)out;
    ag_error(level->ctx, AG_ERROR_STATE, step->op->name, step->in,
             "only an elementwise op takes the result of ag_into");
}

/* ag_into wraps its operand in a level of this kind, which no other op can get past. */
static const ag_level_kind into = {.name = "into", .hides_value = true, .apply = refuse_target};

ag_tensor *ag_into(ag_tensor *target, ag_tensor *operand) {
    AG_HOLD_FOR_OP(target);
    ag_ctx *ctx = ag_enter("into", AG_LIST(target, operand));
    ag_level *level = ag_level_begin(ctx, &into, sizeof *level);
    return level ? ag_wrapper(level, operand->type, operand, target) : NULL;
}

bool ag_mapping_begin(ag_mapping *m, const char *name, ag_list operands) {
    m->ctx = ag_enter(name, operands);
    if (!m->ctx) return false;
    m->name = name;
    m->given = operands;
    m->target = NULL;
    m->type = (ag_type){AG_BOOL, 0, m->shape};
    for (int k = 0; k < operands.count; k++) {
        ag_tensor *x = m->in[k] = operands.at[k];
        if (x->level && x->level->kind == &into) {
            if (m->target)
                return ag_error(m->ctx, AG_ERROR_ARGUMENT, name, operands, "it has two targets");
            m->target = x->partner;
            m->in[k] = x->value;
        }
        if (!ag_broadcast_shape(&m->type.rank, m->shape, (ag_ints){x->shape, x->rank}))
            return ag_error(m->ctx, AG_ERROR_SHAPE, name, operands, "the shapes do not broadcast");
    }
    for (int k = 0; m->target && k < operands.count; k++)
        if (ag_is_tracked(m->in[k]))
            return ag_error(m->ctx, AG_ERROR_STATE, name, operands,
                            "operand %d is tracked, so the result cannot go into a target", k);
    return true;
}

void ag_mapping_convert(ag_mapping *m, int first, ag_dtype dtype) {
    for (int k = first; k < m->given.count; k++)
        if (m->in[k] && m->in[k]->dtype != dtype) m->in[k] = ag_convert(m->in[k], dtype);
}

static ag_tensor *checked_target(const ag_mapping *m, ag_type type) {
    ag_tensor *target = m->ctx->status ? NULL : ag_writable(m->name, m->target);
    if (!target || ag_same_type(target->type, type)) return target;
    return ag_error(m->ctx, ag_mismatch(target->type, type), m->name, m->given,
                    "the result is %s, but its target is %s", ag_type_text(type).text,
                    ag_type_text(target->type).text);
}

static ag_tensor *apply_into(const ag_mapping *m, const ag_op *op) {
    int inputs = m->given.count;
    ag_tensor *target = checked_target(m, m->type);
    if (!target) return NULL;
    const ag_array *array[4] = {0};
    ag_dtype from = AG_BOOL;
    for (int k = 0; k < inputs; k++) {
        ag_tensor *x = ag_apart_from(target, ag_current(m->in[k]));
        if (!x) return NULL;
        array[k] = &x->array;
        from = x->dtype;
    }
    array[inputs] = &target->array;
    ag_map_arrays(op->kernel(op, from, target->dtype), op->heavy, array, inputs, inputs + 1);
    ag_note_write(target);
    return m->target;
}

ag_tensor *ag_mapping_apply(ag_mapping *m, const ag_op *op, ag_dtype dtype) {
    m->type.dtype = dtype;
    return m->target ? apply_into(m, op)
                     : ag_apply(op, ag_mapping_operands(m), m->type, AG_NO_ATTR);
}

ag_tensor *ag_mapping_end(ag_mapping *m, ag_tensor *result) {
    if (result && m->target)
        result = checked_target(m, result->type) && !ag_write(m->target, result) ? m->target : NULL;
    return ag_blame(m->name, m->given, result);
}

void ag_batch_elementwise(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out) {
    int64_t shape[AG_RANK_CAPACITY];
    ag_type type = ag_batched_type(step->type[0], size, shape);
    ag_tensor *in[3] = {0};
    for (int k = 0; k < step->in.count; k++) {
        in[k] = step->in.at[k];
        if (batched[k]) in[k] = ag_insert_axes(in[k], 1, type.rank - in[k]->rank);
    }
    out[0] = ag_apply(step->op, (ag_list){in, step->in.count}, type, step->attr);
}
