/* Implements guard.h. */
#include "ops/guard.h"

#include "backend/c/call.h"
#include "ops/rules.h"

#include <string.h>

static AG_THREAD_LOCAL_ bool path_is_doubted;

bool ag_doubt_path(bool doubted) {
    bool before = path_is_doubted;
    path_is_doubted = doubted;
    return before;
}

static bool holds_at(const ag_array *mask, int64_t k) {
    return mask->data[ag_item_offset(mask, mask->rank, k)];
}

static bool run(const ag_frame *frame) {
    const ag_array *mask = frame->in;
    int64_t count = ag_elements(mask->type), lanes = ag_elements(frame->out->type);
    memset(frame->out->data, true, (size_t)lanes);
    if (ag_is_row_major(mask) && !memchr(mask->data, false, (size_t)count)) return true;
    for (int64_t k = 0; k < count; k++) {
        if (path_is_doubted && !holds_at(mask, k))
            return ag_error(frame->ctx, AG_ERROR_STATE, "traced_function", AG_EMPTY,
                            "a branch went another way");
        if (holds_at(mask, k) != holds_at(mask, k % (count / lanes)))
            return ag_error(frame->ctx, AG_ERROR_STATE, "traced_function", AG_EMPTY,
                            "the lanes of a vmap disagree on a branch; choose by ag_where, with "
                            "the comparison itself as its condition");
    }
    return true;
}

/* Exported code has only this path, so it always doubts it. Nothing reads the result. */
static void write_c(ag_c_call *call) {
    call->out = call->in;
    ag_c_over_elements(call);
    ag_c_code(call, "if (!$x0) %s", ag_c_fail(call->unit, AG_C_OTHER_BRANCH));
}

const ag_op ag_guard_op = {
    .name = "guard", .effects = true, .run = run, .write_c = write_c, .batch = ag_batch_leading};

void ag_guard_branch(ag_tensor *mask, uint64_t path) {
    ag_apply(&ag_guard_op, AG_LIST(ag_convert(mask, AG_BOOL)), (ag_type){.dtype = AG_BOOL},
             AG_INTS((int64_t)path));
}
