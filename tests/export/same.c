/* Implements same.h. Criterion gives each test a process of its own, and so a list of its own. */
#include "same.h"

#include "support/routes.h"

#include <criterion/criterion.h>
#include <math.h>

enum { MOST_CALLS = 1024 };

typedef struct {
    phrase what;
    int number, status;
    tensors in, wanted;
} call;

static exported_library library;
static ag_fn *latest;
static call calls[MOST_CALLS];
static int count;

static call *add_call(const char *what, ag_list in) {
    cr_assert_lt(count, MOST_CALLS);
    calls[count] = (call){say("%s", what), library.count - 1, .in = joined(in, AG_EMPTY)};
    return &calls[count++];
}

void expect_same_at(const char *what, ag_list in) {
    call *c = add_call(what, in);
    c->wanted = call_all(latest, in);
    cr_assert_not_null(c->wanted.at[0], "%s: %s", what, ag_message(ag_context_of(in.at[0])));
}

int expect_same_later(const char *what, ag_fn *f, ag_list in) {
    if (!library.folder.text[0]) library = exported_begin();
    int number = exported_add(&library, latest = f, in, (ag_export_options){.comment = what});
    cr_assert_geq(number, 0, "%s: %s", what, ag_message(ag_context_of(in.at[0])));
    expect_same_at(what, in);
    return number;
}

void expect_status_at(const char *what, ag_list in, int status) {
    tensors wanted = calls[count - 1].wanted;
    for (int k = 0; k < wanted.count; k++)
        wanted.at[k] = ag_full_like(wanted.at[k], is_floating(ag_dtype_of(wanted.at[k])) ? NAN : 0);
    call *c = add_call(what, in);
    c->status = status, c->wanted = wanted;
}

const exported_library *exported_so_far(void) { return &library; }

static void check(const call *c, const char *compiler) {
    tensors got = c->wanted;
    for (int k = 0; k < got.count; k++) got.at[k] = ag_copy(ag_full_like(got.at[k], 7));
    int status = exported_call(&library, c->number, list_of(&c->in), list_of(&got));
    cr_expect_eq(status, c->status, "%s: the status is %d", c->what.text, status);
    for (int k = 0; k < got.count; k++) {
        ag_dtype dtype = ag_dtype_of(got.at[k]);
        double tolerance = dtype == AG_F32 || dtype == AG_C64 ? 2e-4 : 1e-10;
        EXPECT_CLOSE(got.at[k], c->wanted.at[k], tolerance,
                     tolerance * largest_part(c->wanted.at[k]), "%s (f%d), result %d, by %.5s",
                     c->what.text, c->number, k, compiler);
    }
}

void expect_all_same(const char *const *compilers) {
    for (; *compilers; compilers++) {
        bool built = exported_build(&library, *compilers);
        cr_expect(built, "%s has failed", *compilers);
        for (int k = 0; built && k < count; k++) check(&calls[k], *compilers);
    }
    exported_end(&library);
}
