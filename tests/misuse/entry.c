/* Each call gives a result or an error. Afterwards the context works, and nothing has leaked. */
#include "session.h"
#include "support/compare.h"

#include <string.h>

long acts_done, acts_failed;

bool has_failed(const session *s) {
    return ag_status(s->ctx) || ag_status(ag_context_of(s->stranger));
}

void require_same(session *s, ag_tensor *got, ag_tensor *expected, const char *what) {
    if (has_failed(s) || ag_is_tracked(got) || ag_is_tracked(expected) || s->depth) return;
    phrase why = difference(got, expected, 1e-4, 1e-4);
    REQUIRE(!why.text[0] || ag_status(ag_context_of(got)) == AG_ERROR_MEMORY, "%s: %s", what,
            why.text);
}

static void mark_or_collect(session *s) {
    /* That would free a function while it runs. */
    if (s->foreign_depth) return;
    if (s->mark_count == 0 || (s->mark_count < ROOM && chance(s, 0.7))) {
        s->mark_born[s->mark_count] = ++s->now;
        s->marks[s->mark_count++] = ag_mark_now(s->ctx);
        return;
    }
    int k = between(s, 0, s->mark_count - 1);
    ag_tensor *kept = tensor(s);
    if (ag_collect(s->marks[k], AG_LIST(kept))) return;
    forget_since(s, s->mark_born[k]);
    keep(s, kept);
}

static void fail_an_allocation(session *s) {
    if (chance(s, 0.3)) s->fail_in = between(s, 1, 255);
}

/* The first error stays, whatever follows. */
static void act_after_an_error(session *s) {
    static void (*const kinds[])(session *) = {make_tensor, read_tensor,   apply_op,
                                               use_modes,   make_function, use_scalar_tape};
    int before = s->now;
    ag_clear_error(s->ctx);
    ag_fail(s->ctx, "the first");
    ONE_OF(s, kinds)(s);
    /* Unless a body has run in the other context, and cleared it. */
    REQUIRE(s->now > before || strstr(ag_message(s->ctx), "the first"), "%s", ag_message(s->ctx));
}

static void clear_error(ag_ctx *ctx) {
    if (ag_status(ctx)) REQUIRE(strncmp(ag_message(ctx), "ag_", 3) == 0, "%s", ag_message(ctx));
    ag_clear_error(ctx);
}

void act(session *s) {
    static void (*const kinds[])(session *) = {
        make_tensor,        make_tensor,     read_tensor,      apply_op,        apply_op,
        apply_op,           apply_op,        write_over_input, use_modes,       use_modes,
        write_into_saved,   use_scalar_tape, make_function,    make_function,   call_function,
        call_function,      call_function,   call_over_inputs, mark_or_collect, fail_an_allocation,
        act_after_an_error, use_dictionary};
    ONE_OF(s, kinds)(s);
    acts_done++;
    acts_failed += has_failed(s);
    clear_error(s->ctx);
    clear_error(ag_context_of(s->stranger));
}

static void *allocate(size_t bytes, void *user) {
    session *s = user;
    if (bytes > 1 << 20 || (s->fail_in && --s->fail_in == 0)) return NULL;
    s->blocks++;
    return aligned_alloc(64, bytes);
}

static void release(void *memory, size_t bytes, void *user) {
    (void)bytes;
    ((session *)user)->blocks--;
    free(memory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char printed[256];
    session s = {data, data + size, .sink = fmemopen(printed, sizeof printed, "w")};
    /* A pool would hide a use after free as soon as it hands the block out again. */
    ag_options options = {{allocate, release, &s}, .pool_bytes = chance(&s, 0.2) ? 0 : 1};
    ag_ctx *other = ag_ctx_new(&options);
    s.ctx = ag_ctx_new(&options);
    s.stranger = ag_ones(other, AG_F64, AG_SHAPE(2, 2));
    bool other_first = chance(&s, 0.5);
    keep(&s, ag_linspace(s.ctx, AG_F64, 0.25, 1, 4));
    while (s.next < s.end) act(&s);

    s.fail_in = 0;
    REQUIRE(ag_item(ag_add(ag_number(s.ctx, 1), 2)) == 3, "%s", ag_message(s.ctx));
    ag_ctx_free(other_first ? other : s.ctx);
    ag_ctx_free(other_first ? s.ctx : other);
    REQUIRE(!s.blocks && !s.arrays, "%ld blocks and %ld arrays leak", s.blocks, s.arrays);
    fclose(s.sink);
    return 0;
}
