/* Tapes and duals by hand, in any order. */
#include "session.h"

static void sweep(session *s, ag_tape *tape, ag_tensor *y) {
    if (ag_backward(tape, y, chance(s, 0.2) ? tensor(s) : NULL) || !chance(s, 0.2)) return;
    REQUIRE(ag_backward(tape, y, NULL) == AG_ERROR_STATE, "a tape is swept twice");
}

static ag_tensor *by_hand(session *s, ag_tensor *x) {
    ag_tape *tape = pick(s, TAPES);
    ag_duals *duals = pick(s, DUALS);
    switch (between(s, 0, 10)) {
    case 0: return ag_watch(put(s, TAPES, ag_tape_begin(s->ctx)), x);
    case 1: return ag_make_dual(put(s, DUALS, ag_duals_begin(s->ctx)), x, x);
    case 2: return ag_watch(tape, x);
    case 3: return ag_make_dual(duals, x, tensor(s));
    case 4: return ag_tangent(duals, x);
    case 5: return ag_primal(duals, x);
    case 6: return ag_duals_end(duals), NULL;
    case 7: return ag_write(x, tensor(s)), NULL;
    case 8: return ag_gradient(tape, x);
    default: return sweep(s, tape, x), NULL;
    }
}

void use_modes(session *s) { keep(s, by_hand(s, tensor(s))); }

static ag_tensor *gradient_of_ops(session *s, ag_tensor *x, bool overwrite) {
    ag_tape *tape = ag_tape_begin(s->ctx);
    ag_tensor *watched = ag_watch(tape, x), *y = any_op(s, watched);
    if (overwrite) ag_write(x, ag_number(s->ctx, 7));
    ag_backward(tape, y, NULL);
    return ag_gradient(tape, watched);
}

/* A write into what a tape has saved gives an error, and never another gradient. */
void write_into_saved(session *s) {
    ag_tensor *x = ag_copy(tensor(s));
    const uint8_t *choices = s->next;
    ag_tensor *expected = ag_copy(gradient_of_ops(s, x, false));
    if (!expected) return;
    s->next = choices;
    require_same(s, gradient_of_ops(s, x, true), expected, "a gradient after a write");
}

void use_scalar_tape(session *s) {
    ag_scalar_tape *tape = pick(s, SCALAR_TAPES);
    ag_taped *x = &ONE_OF(s, s->scalars), other = ONE_OF(s, s->scalars);
    switch (between(s, 0, 8)) {
    case 0: ag_taped_begin(put(s, SCALAR_TAPES, ag_scalar_tape_new(s->ctx))); break;
    case 1: ag_taped_begin(tape); break;
    case 2: ag_taped_dual_begin(tape); break;
    case 3: ag_scalar_tape_end(tape); break;
    case 4: ag_taped_backward(tape, *x); break;
    case 5: ag_taped_gradient(tape, *x); break;
    case 6: *x = ag_mul(*x, other); break;
    default: *x = ag_taped_watch(tape, real(s));
    }
}
