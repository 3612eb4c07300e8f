/* In C++ as in C, the list of a macro such as AG_LIST lasts to the end of its block. */
#include <ambigrad/ambigrad.h>

#include <criterion/criterion.h>

#include <malloc.h>
#include <thread>

namespace {

ag_tensor *times_square(ag_list in, void *) { return ag_mul(in.at[0], ag_square(in.at[1])); }

/* Each level keeps its list while the deeper ones make theirs. */
int64_t digits(int64_t depth) {
    ag_ints own = AG_INTS(depth, -depth);
    int64_t deeper = depth ? digits(depth - 1) : 0;
    return 10 * deeper + (own.at[0] - own.at[1]) / 2;
}

} // namespace

Test(cxx_lists, kept_in_variables) {
    ag_ctx *ctx = ag_ctx_new(nullptr);
    ag_tensor *a = ag_number(ctx, 2), *b = ag_number(ctx, 5);
    ag_fn *f = ag_function(ctx, times_square, nullptr);
    double x = 3, y = 2, result = 0;
    ag_list in = AG_LIST(a, b), assigned;
    assigned = x > y ? AG_LIST(b, b) : AG_LIST(a, a);
    ag_axes axes = AG_AXES(static_cast<int64_t>(x - y));
    ag_inputs inputs = AG_INPUTS(AG_0D(&x), AG_0D(&y));
    ag_outputs outputs = AG_OUTPUTS(AG_0D(&result));
    for (int k = 0; k < 10000; k++) cr_assert_eq(ag_item(ag_eval(f, AG_LIST(b, a))), 20);
    cr_expect_eq(ag_item(ag_eval(f, in)), 50);
    cr_expect_eq(ag_item(ag_eval(f, assigned)), 125);
    cr_expect_eq(ag_count(ag_sum(ag_ones(ctx, AG_F64, AG_SHAPE(2, 3)), axes)), 2);
    cr_expect(!ag_call_arrays(f, inputs, outputs) && result == 12);
    ag_ctx_free(ctx);
}

Test(cxx_lists, recursion_and_threads_have_their_own) {
    int64_t theirs = 0;
    std::thread other([&] { theirs = digits(7); });
    cr_expect_eq(digits(9), 123456789);
    other.join();
    cr_expect_eq(theirs, 1234567);
}

Test(cxx_lists, a_loop_takes_no_more_memory) {
    size_t before = mallinfo2().uordblks;
    int64_t sum = 0;
    for (int k = 0; k < 100000; k++) sum += digits(2);
    cr_expect_eq(sum, 1200000);
    cr_expect_lt(mallinfo2().uordblks - before, 100000U);
}
