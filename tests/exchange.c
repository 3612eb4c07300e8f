/* What DLPack means for tapes and plans. numpy_exchange.py tests the formats. */
#include "interop/dlpack.h"
#include "support/fixture.h"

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

static void count_versioned_deletion(ag_versioned_dlpack *managed) {
    ++*(int *)managed->manager_ctx;
}

static ag_versioned_dlpack read_only_pair(const double *data, int *deletions) {
    static int64_t shape[] = {2};
    return (ag_versioned_dlpack){
        .version = {1, 7},
        .manager_ctx = deletions,
        .deleter = count_versioned_deletion,
        .flags = DLPACK_FLAG_BITMASK_READ_ONLY,
        .dl_tensor = {(void *)data, {kDLCPU, 0}, 1, {kDLFloat, 64, 1}, .shape = shape}};
}

Test(exchange, read_only_memory_is_never_written) {
    static const double data[] = {3, 4}; /* a write would crash */
    int deletions = 0;
    ag_versioned_dlpack managed = read_only_pair(data, &deletions);
    ag_mark mark = ag_mark_now(ctx);
    ag_tensor *x = ag_from_dlpack_versioned(ctx, &managed), *ones = REALS(1, 1);
    cr_expect_eq(ag_data(x), data);
    ag_tensor *targets[] = {x, ag_flip(x, 0), ag_share(ctx, x)};
    ag_fn *f = ag_function(ctx, times_captured, x);
    ag_fn *routes[] = {f, ag_compile(f)};
    for (int k = 0; k < 3; k++) {
        EXPECT_ERROR(ag_write(targets[k], ones), AG_ERROR_STATE, "read-only");
        for (int call = 0; call < 4; call++) {
            ag_tensor *good[] = {ag_copy(x)}, *bad[] = {targets[k]};
            cr_expect_eq(ag_call(routes[call % 2], AG_LIST(ones), AG_OUT(good)), AG_OK);
            EXPECT_ERROR(ag_call(routes[call % 2], AG_LIST(ones), AG_OUT(bad)), AG_ERROR_STATE,
                         "read-only");
        }
    }

    DLManagedTensor *copy = ag_to_dlpack(x);
    cr_expect_neq(copy->dl_tensor.data, data);
    EXPECT_SAME(ag_from_dlpack(ctx, copy), x);
    ag_versioned_dlpack *passed_on = ag_to_dlpack_versioned(x, false);
    cr_expect(passed_on->dl_tensor.data == data &&
              passed_on->flags == DLPACK_FLAG_BITMASK_READ_ONLY);
    ag_collect(mark, AG_EMPTY);
    cr_expect_eq(deletions, 0);
    passed_on->deleter(passed_on);
    cr_expect_eq(deletions, 1);
}

Test(exchange, the_owner_may_change_read_only_memory) {
    static double data[] = {3, 4};
    static int deletions;
    static ag_versioned_dlpack managed;
    managed = read_only_pair(data, &deletions);
    ag_tensor *w = ag_from_dlpack_versioned(ctx, &managed);
    ag_fn *plan = ag_compile(ag_function(ctx, times_captured, w));
    EXPECT_SAME(ag_eval(plan, AG_LIST(REALS(1, 1))), ag_exp(REALS(3, 4)));
    ag_tape *tape = ag_tape_begin(ctx);
    ag_tensor *x = ag_watch(tape, REALS(1, 1)), *y = ag_mul(x, w);
    data[0] = 9;
    ag_backward(tape, y, NULL);
    EXPECT_SAME(ag_gradient(tape, x), REALS(3, 4));
    EXPECT_SAME(ag_eval(plan, AG_LIST(REALS(1, 1))), ag_exp(REALS(9, 4)));
}

Test(exchange, a_read_only_loan_is_no_write) {
    for (int read_only = 0; read_only < 2; read_only++) {
        ag_tensor *w = REALS(3, 4);
        ag_tape *tape = ag_tape_begin(ctx);
        ag_tensor *x = ag_watch(tape, REALS(1, 1)), *y = ag_mul(x, w);
        EXPECT_ERROR(ag_to_dlpack_versioned(y, read_only), AG_ERROR_STATE, "tracked");
        ag_versioned_dlpack *lent = ag_to_dlpack_versioned(w, read_only);
        cr_expect(lent->version.major == 1 && lent->dl_tensor.data == ag_data(w));
        cr_expect_eq(lent->flags, read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0);
        cr_expect_eq(ag_backward(tape, y, NULL), read_only ? AG_OK : AG_ERROR_STATE);
        ag_clear_error(ctx);
        cr_expect_eq(ag_write(w, REALS(5, 6)), AG_OK);
        EXPECT_SAME(ag_from_dlpack_versioned(ctx, lent), REALS(5, 6));
    }
    ag_versioned_dlpack *number = ag_to_dlpack_versioned(ag_number(ctx, 2), false);
    cr_expect_eq(number->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    number->deleter(number);
}

Test(exchange, another_major_version_stays_the_callers) {
    int deletions = 0;
    ag_versioned_dlpack managed = read_only_pair(NULL, &deletions);
    managed.version.major = 2;
    EXPECT_ERROR(ag_from_dlpack_versioned(ctx, &managed), AG_ERROR_ARGUMENT, "DLPack 2.7");
    EXPECT_ERROR(ag_from_dlpack_versioned(ctx, NULL), AG_ERROR_ARGUMENT, "NULL");
    cr_expect_eq(deletions, 0);
}
