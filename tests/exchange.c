/* What DLPack means for tapes and plans. numpy_exchange.py tests the formats. */
#include "support/fixture.h"

#include <dlpack/dlpack.h>

SUITE_WITH_CONTEXT(exchange);

static ag_tensor *times_captured(ag_list in, void *captured) {
    return ag_mul(in.at[0], ag_exp((ag_tensor *)captured));
}

Test(exchange, a_plan_does_not_freeze_lent_memory) {
    ag_tensor *w = REALS(0, 0);
    ag_fn *f = ag_compile(ag_function(ctx, times_captured, w));
    EXPECT_SAME(ag_eval(f, AG_LIST(REALS(1, 2))), REALS(1, 2));
    DLManagedTensor *lent = ag_to_dlpack(w);
    for (int k = 0; k < 2; k++) {
        ((double *)lent->dl_tensor.data)[1] = k;
        EXPECT_SAME(ag_eval(f, AG_LIST(REALS(1, 2))), ag_mul(REALS(1, 2), ag_exp(REALS(0, k))));
    }
    lent->deleter(lent);
}

Test(exchange, a_tape_does_not_see_the_receivers_writes) {
    ag_tensor *w = REALS(3, 4);
    DLManagedTensor *lent = ag_to_dlpack(w);
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, REALS(1, 1)), *y = ag_mul(x, w);
    EXPECT_ERROR(ag_to_dlpack(y), AG_ERROR_STATE, "tracked");
    *(double *)lent->dl_tensor.data = 9;
    ag_backward(tape, y, NULL);
    EXPECT_SAME(ag_gradient(tape, x), REALS(3, 4));
    EXPECT_SAME(w, REALS(9, 4));
    lent->deleter(lent);
}

Test(exchange, constant_memory_is_not_lent) {
    ag_tensor *two = ag_number(ctx, 2);
    DLManagedTensor *lent = ag_to_dlpack(two);
    *(double *)lent->dl_tensor.data = 9;
    cr_expect_eq(ag_item(two), 2);
    cr_expect_eq(ag_item(ag_from_dlpack(ctx, lent)), 9);
}

static void count_deletion(DLManagedTensor *managed) { ++*(int *)managed->manager_ctx; }

Test(exchange, a_refused_tensor_stays_the_callers) {
    double data[4] = {0};
    int deleted = 0;
    const DLManagedTensor fine = {
        {data, {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, (int64_t[]){2}, NULL, 0},
        &deleted,
        count_deletion};
    DLManagedTensor bad[] = {fine, fine, fine, fine, fine};
    bad[0].dl_tensor.dtype.lanes = 2;
    EXPECT_ERROR(ag_from_dlpack(ctx, &bad[0]), AG_ERROR_TYPE, "2 lanes");
    bad[1].dl_tensor.byte_offset = 4;
    EXPECT_ERROR(ag_from_dlpack(ctx, &bad[1]), AG_ERROR_ARGUMENT, "not aligned");
    bad[2].dl_tensor.data = NULL;
    EXPECT_ERROR(ag_from_dlpack(ctx, &bad[2]), AG_ERROR_ARGUMENT, "NULL");
    bad[3].dl_tensor.strides = (int64_t[]){INT64_MIN};
    EXPECT_ERROR(ag_from_dlpack(ctx, &bad[3]), AG_ERROR_LIMIT, "strides");
    bad[4].dl_tensor.ndim = -1;
    EXPECT_ERROR(ag_from_dlpack(ctx, &bad[4]), AG_ERROR_ARGUMENT, "malformed");
    cr_expect_eq(deleted, 0);

    ag_mark mark = ag_mark_now(ctx);
    bad[2].dl_tensor.shape = (int64_t[]){0}; /* an empty tensor needs no data */
    cr_expect(ag_from_dlpack(ctx, &bad[2]));
    ag_collect(mark, AG_EMPTY);
    cr_expect_eq(deleted, 1);
}

Test(exchange, offsets_bools_and_devices) {
    bool flags[] = {false, true, false};
    DLManagedTensor managed = {
        .dl_tensor = {flags, {kDLCPU, 0}, 1, {6, 8, 1}, (int64_t[]){2}, NULL, 1}};
    ag_mark mark = ag_mark_now(ctx);
    EXPECT_SAME(ag_cast(ag_from_dlpack(ctx, &managed), AG_F64), REALS(1, 0));
    ag_collect(mark, AG_EMPTY);
    const DLDeviceType readable[] = {kDLCUDAHost, kDLROCMHost, kDLCUDAManaged};
    for (int k = 0; k < 3; k++) {
        managed.dl_tensor.device.device_type = readable[k];
        cr_expect_eq(ag_data(ag_from_dlpack(ctx, &managed)), flags + 1);
    }
    ag_collect(mark, AG_EMPTY);
    managed.dl_tensor.device.device_type = kDLCUDA;
    EXPECT_ERROR(ag_from_dlpack(ctx, &managed), AG_ERROR_ARGUMENT, "main memory");
}
