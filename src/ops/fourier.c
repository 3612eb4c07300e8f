/* Fourier transforms along one axis, as one linear op. Its transpose has the other sign, and goes
 * the other way between reals and half a spectrum. kernels/fourier/fft.h explains the attributes.
 */
#include "backend/c/call.h"
#include "kernels/fourier/fft.h"
#include "ops/in_c/in_c.h"
#include "ops/patterns.h"
#include "ops/reduce_ops.h"
#include "ops/steep.h"
#include "ops/view_ops.h"
#include "ops/windows.h"

#include <inttypes.h>

/* The axis counts from the end, and the last two are doubles. */
enum { AXIS, KIND, LENGTH, SIGN, SCALE, END_WEIGHT };

/* Fewer adjacent lines than this are first made contiguous. */
#define FEWEST_ADJACENT_LINES 4

static ag_fourier transform_of(ag_type type, const int64_t *attr) {
    int axis = type.rank + (int)attr[AXIS];
    return (ag_fourier){attr[KIND],
                        ag_real_dtype(type.dtype),
                        ag_product(type.shape, axis),
                        attr[LENGTH],
                        ag_product(type.shape + axis + 1, type.rank - axis - 1),
                        (int)attr[SIGN],
                        ag_number_of(attr[SCALE]),
                        ag_number_of(attr[END_WEIGHT])};
}

static int64_t prepare(const ag_frame *frame, void *state) {
    ag_fourier transform = transform_of(frame->in->type, frame->attr.at);
    int64_t bytes = ag_fourier_prepare(state, &transform);
    if (bytes >= 0) return ag_scratch_with_inputs(frame, bytes);
    ag_error(frame->ctx, AG_ERROR_MEMORY, frame->op->name, frame->operands,
             "no memory for the tables of the transform");
    return -1;
}

static void discard(void *state) { ag_fourier_discard(state); }

static int64_t held_bytes(const void *state) {
    return ((const ag_fourier_plan *)state)->table_bytes;
}

static bool run(const ag_frame *frame) {
    char *x, *scratch = ag_row_major_inputs(frame, &x);
    ag_fourier_run(frame->state, x, frame->out->data, scratch);
    return true;
}

static void write_c(ag_c_call *call) {
    ag_fourier transform = transform_of(call->in->type, call->attr.at);
    ag_fourier_in_c(call, &transform, call->attr.at[AXIS]);
}

static void pull(const ag_pull *p, ag_tensor **gradient) {
    static const ag_fourier_kind transposed[] = {AG_COMPLEX_TO_COMPLEX, AG_HALF_TO_REAL,
                                                 AG_REAL_TO_HALF};
    const int64_t *attr = p->step.attr.at;
    *gradient = ag_apply(p->step.op, AG_LIST(p->cotangent[0]), p->in_type[0],
                         AG_INTS(attr[AXIS], transposed[attr[KIND]], attr[LENGTH], -attr[SIGN],
                                 attr[SCALE], attr[END_WEIGHT]));
}

/* The pullback of a reach would cancel. */
static void reach_lines(const ag_pull *p, const ag_steepness *steepness, ag_tensor **reach) {
    ag_tensor *any = ag_reduce(AG_SUM, p->cotangent[0], 1U << (-1 - p->step.attr.at[AXIS]), true);
    (void)steepness;
    *reach = ag_broadcast(ag_in_every_part(any, p->in_type->dtype), p->in_type[0]);
}

static const ag_op fourier_op = {.name = "fourier",
                                 .run = run,
                                 .write_c = write_c,
                                 .prepare = prepare,
                                 .discard = discard,
                                 .held_bytes = held_bytes,
                                 .state_bytes = sizeof(ag_fourier_plan),
                                 .push = ag_linear_push,
                                 .pull = pull,
                                 .steep = &(const ag_steep_rules){.reach = reach_lines},
                                 .pattern = ag_lines_pattern,
                                 .batch = ag_batch_leading};

/* An inverse takes a half for a whole spectrum, in which all but its ends stand twice. */
static ag_tensor *transformed(ag_fourier_kind kind, int sign, ag_tensor *x, int axis, int64_t n) {
    if (!x) return NULL;
    int last = x->rank - 1;
    int64_t inner = ag_product(x->shape + axis + 1, last - axis);
    if (inner > 1 && inner < FEWEST_ADJACENT_LINES)
        return ag_move_axis(transformed(kind, sign, ag_move_axis(x, axis, last), last, n), last,
                            axis);
    ag_view y;
    ag_view_begin(&y, x);
    y.shape[axis] = kind == AG_REAL_TO_HALF ? n / 2 + 1 : n;
    if (kind == AG_REAL_TO_HALF) y.type.dtype = x->dtype == AG_F32 ? AG_C64 : AG_C128;
    if (kind == AG_HALF_TO_REAL) y.type.dtype = ag_real_dtype(x->dtype);
    double copies = kind == AG_HALF_TO_REAL ? 2 : 1, scale = sign < 0 ? 1 : copies / (double)n;
    return ag_apply(
        &fourier_op, AG_LIST(x), y.type,
        AG_INTS(axis - x->rank, kind, n, sign, ag_word_of(scale), ag_word_of(1 / copies)));
}

static ag_tensor *cut_or_padded(ag_tensor *x, int axis, int64_t length) {
    return x->shape[axis] < length ? ag_pad(x, axis, 0, length - x->shape[axis])
                                   : ag_narrowed(x, axis, 0, length);
}

static ag_tensor *checked(const char *op, ag_fourier_kind kind, int sign, ag_tensor *x,
                          int64_t axis, int64_t n) {
    AG_HOLD_FOR_OP(x);
    ag_list operands = AG_LIST(x);
    if (!ag_enter(op, operands) || !ag_check_axis(op, operands, x->rank, &axis) ||
        (kind == AG_REAL_TO_HALF && !ag_check_real(op, operands)))
        return NULL;
    if (kind != AG_HALF_TO_REAL) n = x->shape[axis];
    if (n < 1 || n > AG_LONGEST_TRANSFORM)
        return ag_error(x->ctx, n < 1 ? AG_ERROR_SHAPE : AG_ERROR_LIMIT, op, operands,
                        "the length is %" PRId64 ", but must be from 1 to 2^30", n);
    ag_dtype dtype = ag_floating(x->dtype);
    if (kind != AG_REAL_TO_HALF) dtype = ag_real_dtype(dtype) == AG_F32 ? AG_C64 : AG_C128;
    if (kind == AG_HALF_TO_REAL) x = cut_or_padded(x, (int)axis, n / 2 + 1);
    return ag_blame(op, operands, transformed(kind, sign, ag_convert(x, dtype), (int)axis, n));
}

ag_tensor *ag_fft(ag_tensor *x, int axis) {
    return checked("fft", AG_COMPLEX_TO_COMPLEX, -1, x, axis, 0);
}

ag_tensor *ag_ifft(ag_tensor *x, int axis) {
    return checked("ifft", AG_COMPLEX_TO_COMPLEX, 1, x, axis, 0);
}

ag_tensor *ag_rfft(ag_tensor *x, int axis) {
    return checked("rfft", AG_REAL_TO_HALF, -1, x, axis, 0);
}

ag_tensor *ag_irfft(ag_tensor *x, int axis, int64_t n) {
    return checked("irfft", AG_HALF_TO_REAL, 1, x, axis, n);
}
