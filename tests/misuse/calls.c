/* Every way to call a function. */
#include "session.h"
#include "support/subjects.h"

enum { SLOTS = 4 };

static const char *sum_alone(void *data, int64_t count, ag_dtype type, void *user) {
    (void)data, (void)count, (void)type;
    return chance(user, 0.05) ? "the link is down" : NULL;
}

static const char *largest_alone(int64_t *data, int count, void *user) {
    return sum_alone(data, count, AG_I64, user);
}

static void call_into_slots(session *s, ag_fn *f, ag_list in) {
    ag_tensor *slot[SLOTS] = {0};
    int count = ag_result_count(f);
    if (count > SLOTS || chance(s, 0.05)) count = between(s, -1, SLOTS);
    for (int k = 0; k < count; k++)
        if (chance(s, 0.2)) slot[k] = chance(s, 0.3) ? AG_SKIP : tensor(s);
    bool was_empty = !slot[0];
    ag_slots out = {slot, count};
    bool on_ranks = chance(s, 0.2);
    ag_code failed =
        on_ranks ? ag_call_on_ranks(s->ctx, (ag_ranks){0, sum_alone, largest_alone, s}, f, in, out)
                 : ag_call(f, in, out);
    if (!was_empty || (failed && on_ranks)) return;
    REQUIRE(!failed == !!slot[0], "code %d, and the slot is %p", failed, (void *)slot[0]);
    keep(s, slot[0]);
}

static void call_on_arrays(session *s, ag_fn *f) {
    double x[] = {0.5, 1, 2, 0.25}, y[4] = {0};
    ag_input in[] = {AG_1D(x, 4), AG_2D(x, 2, 2), AG_0D(x), AG_1D(NULL, 1), AG_1D(x, -1)};
    ag_output out[] = {AG_0D(y), AG_1D(y, 4), AG_1D(x, 4), AG_2D(y, 2, 2), AG_0D(NULL)};
    ag_call_arrays(f, (ag_inputs){in + between(s, 0, 3), between(s, 0, 2)},
                   (ag_outputs){out + between(s, 0, 3), between(s, 1, 2)});
}

static void check(session *s, ag_fn *f, ag_list in) {
    ag_report report;
    /* Its passes multiply the calls of a body, which may check in turn. */
    if (s->depth) return;
    ag_code failed = ag_check(f, chance(s, 0.1) ? ints(s, -1, 2) : AG_WRT(0), in, &report);
    REQUIRE(!failed || report.verdict == AG_UNDECIDED, "verdict %d", report.verdict);
    ag_print_report(s->sink, &report);
}

static void export_c(session *s, ag_fn *f, ag_list in) {
    static const char *const names[] = {"misused", "misused", "misused", "sin", "", "a b", NULL};
    const char *inputs[] = {ONE_OF(s, names), "y"};
    ag_export_options options = {chance(s, 0.05) ? BUILD_FOLDER "/absent" : BUILD_FOLDER,
                                 {inputs, chance(s, 0.1) ? between(s, -1, 2) : 0},
                                 .comment = chance(s, 0.5) ? "*/ \\" : NULL,
                                 .casadi = chance(s, 0.3) ? "other" : NULL,
                                 .finite_only = chance(s, 0.5)};
    ag_export_c(f, in, chance(s, 0.1) ? ONE_OF(s, names) : "misused", options);
}

void call_function(session *s) {
    ag_fn *f = chance(s, 0.5) ? pick(s, FUNCTIONS) : put(s, FUNCTIONS, any_function(s));
    ag_tensor *x = tensor(s), *given[] = {x, chance(s, 0.3) ? tensor(s) : x, x};
    ag_list in = {given, chance(s, 0.1) ? between(s, -1, 3) : between(s, 1, 2)};
    rewind(s->sink);
    switch (between(s, 0, 15)) {
    case 1: call_on_arrays(s, f); break;
    case 2: check(s, f, in); break;
    case 3: ag_print_plan(s->sink, f, in, (ag_plan_format)between(s, 0, 3)); break;
    case 4: ag_pattern_of(f); break;
    case 5: keep(s, ag_eval(f, in)); break;
    case 6: export_c(s, f, in); break;
    default: call_into_slots(s, f, in);
    }
}

/* A function that does behave gives the same result in a slot that overlaps its inputs. */
void call_over_inputs(session *s) {
    if (s->depth) return;
    ag_mark mark = ag_mark_now(s->ctx);
    ag_tensor *x = subject_point(s->ctx), *slot[] = {AG_SKIP, AG_SKIP, AG_SKIP, AG_SKIP};
    ag_fn *f = subjects[between(s, 0, subject_count - 1)].make(s->ctx);
    driven d = drivers[between(s, 0, 2)].apply(f, x);
    if (chance(s, 0.5)) d.f = ag_compile(d.f);
    ag_list in = {(ag_tensor *[]){x, x}, d.inputs};
    ag_tensor *expected = ag_copy(ag_eval(d.f, in));
    if (expected) {
        int last = ag_result_count(d.f) - 1;
        slot[last] = chance(s, 0.5) ? ag_flip(x, 0) : x;
        ag_call(d.f, in, (ag_slots){slot, last + 1});
        require_same(s, slot[last], expected, "a slot over its input");
    }
    ag_collect(mark, AG_EMPTY);
}
