/* Implements call.h: the loops around an op's text, and the elements that its $ signs stand for. */
#include "backend/c/call.h"

#include <stdlib.h>

/* In `axis_of_loop`, for the two parts of a complex number. */
#define PARTS (-1)

static void open_loop(ag_c_call *call, int axis) {
    long size = axis == PARTS ? 2 : (long)call->out->type.shape[axis];
    int d = call->loops++;
    call->axis_of_loop[d] = axis;
    if (size != 1) ag_c_write(call->unit, "for (long i%d = 0; i%d < %ld; i%d++) {", d, d, size, d);
}

static void open_loops(ag_c_call *call, int axes, int64_t except) {
    for (int axis = 0; axis < axes; axis++)
        if (axis != except) open_loop(call, axis);
    if (call->loops_over_parts && ag_is_complex(call->out->type.dtype)) open_loop(call, PARTS);
}

void ag_c_over_lines(ag_c_call *call, int64_t axis) {
    open_loops(call, call->out->type.rank, call->out->type.rank + axis);
}

void ag_c_over_batch(ag_c_call *call, int axes) { open_loops(call, axes, axes); }

void ag_c_over_elements(ag_c_call *call) {
    ag_type whole = call->out->type;
    for (ag_c_operand *x = call->in; x < call->in + call->inputs; x++) {
        int64_t *stride = ag_allocate_zeroed(call->unit->memory, whole.rank + 1, sizeof *stride);
        if (!stride) return;
        memcpy(stride + whole.rank - x->type.rank, x->stride,
               sizeof *stride * (size_t)x->type.rank);
        x->type = (ag_type){x->type.dtype, whole.rank, whole.shape};
        x->stride = stride;
    }
    ag_c_over_batch(call, whole.rank);
}

/* In real numbers. */
static int64_t stride_of(const ag_c_operand *x, int axis) {
    bool complex = ag_is_complex(x->type.dtype);
    if (axis == PARTS) return complex;
    return axis >= x->type.rank || x->type.shape[axis] == 1 ? 0 : x->stride[axis] * (1 + complex);
}

static bool has_loop(const ag_c_call *call, int axis) {
    for (int d = 0; d < call->loops; d++)
        if (call->axis_of_loop[d] == axis) return true;
    return false;
}

static const char *expanded(const ag_c_call *call, const char **text);

/* Reads the subscript at `*text`, and adds it to an index. One whose stride is 0 stays in the text
 * if it is a variable, which would otherwise be unused. */
static const char *plus_subscript(const ag_c_call *call, const char *index, int64_t stride,
                                  const char **text) {
    ag_c_unit *u = call->unit;
    if (**text != '[') return index;
    ++*text;
    const char *term = expanded(call, text);
    *text += **text == ']';
    if (strcmp(term, "0") == 0) return index;
    if (strchr(term, ' ')) term = ag_c_string(u, "(%s)", term);
    return stride ? ag_c_index_plus(u, index, stride, term)
                  : ag_c_string(u, "%s + 0 * %s", index, term);
}

static const char *element(const ag_c_call *call, const ag_c_operand *x, const char **text) {
    ag_c_unit *u = call->unit;
    int64_t stride[AG_RANK_CAPACITY + 1];
    for (int d = 0; d < call->loops; d++) stride[d] = stride_of(x, call->axis_of_loop[d]);
    const char *index = ag_c_index(u, ag_c_offset(x->at, x->type.dtype), call->loops, stride);
    for (int axis = 0; axis < x->type.rank; axis++)
        if (!has_loop(call, axis)) index = plus_subscript(call, index, stride_of(x, axis), text);
    index = plus_subscript(call, index, 1, text);
    return ag_c_element(u, x->at.base, ag_real_dtype(x->type.dtype), index);
}

/* The text up to its end, or to a bracket that it has not opened. */
static const char *expanded(const ag_c_call *call, const char **text) {
    const char *done = "";
    for (int open = 0;;) {
        int plain = (int)strcspn(*text, "$[]");
        done = ag_c_string(call->unit, "%s%.*s", done, plain, *text);
        char next = *(*text += plain);
        if (!next || (next == ']' && !open)) return done;
        if (next == '$') {
            const ag_c_operand *operands = (*text)[1] == 'x' ? call->in : call->out;
            char *end;
            long number = strtol(*text + 2, &end, 10);
            *text = end;
            done = ag_c_string(call->unit, "%s%s", done, element(call, &operands[number], text));
        } else {
            open += next == '[' ? 1 : -1;
            done = ag_c_string(call->unit, "%s%c", done, *(*text)++);
        }
    }
}

void ag_c_code(ag_c_call *call, const char *format, ...) {
    va_list values;
    va_start(values, format);
    const char *text = ag_c_formatted(call->unit, format, values);
    va_end(values);
    text = ag_c_typed(call->unit, call->out->type.dtype, text);
    ag_c_write(call->unit, "%s", expanded(call, &text));
}

void ag_c_scratch(ag_c_call *call, ag_dtype dtype, const char *name, int64_t count) {
    ag_address at = ag_c_occupy(call->unit, dtype, count);
    call->scratch[call->scratches].dtype = dtype;
    call->scratch[call->scratches].at = at;
    call->scratch[call->scratches++].count = count;
    ag_c_write(call->unit, "%s *const %s = %s;", ag_c_type(dtype), name,
               ag_c_pointer(call->unit, at, dtype));
}

void ag_c_write_op(ag_c_call *call, const char *name, void (*write_c)(ag_c_call *call)) {
    ag_c_unit *u = call->unit;
    int depth = u->out->depth;
    ag_c_write(u, "{ /* %s */", name);
    write_c(call);
    for (int open = u->out->depth - depth; open > 0; open--) ag_c_write(u, "}");
    for (int k = 0; k < call->scratches; k++)
        ag_c_vacate(u, call->scratch[k].dtype, call->scratch[k].at, call->scratch[k].count);
}
