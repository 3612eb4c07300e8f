/* Convolutions and poolings as C text. All visit each tap of each window that is no padding. */
#include "ops/windows.h"

#include "backend/c/call.h"
#include "kernels/image/conv.h"
#include "ops/in_c/in_c.h"

/* Opens loops over the windows (o, p, q), from the axis `first` on. */
static void over_windows(ag_c_call *call, const ag_window *w, int first) {
    for (int axis = first; axis < AG_WINDOW_AXES; axis++) {
        char window = "opq"[axis];
        ag_c_code(call, "for (long %c = 0; %c < %ld; %c++) {", window, window, (long)w->out[axis],
                  window);
    }
}

/* The same for the taps (d, a, b) of a window, each of which is at (layer, row, column). */
static void over_taps(ag_c_call *call, const ag_window *w, int first) {
    static const char *const places[] = {"layer", "row", "column"};
    for (int axis = first; axis < AG_WINDOW_AXES; axis++) {
        char tap = "dab"[axis], window = "opq"[axis];
        const char *place = places[axis];
        ag_c_code(call,
                  "for (long %c = 0; %c < %ld; %c++) {\n"
                  "const long %s = %ld * %c + %ld * %c - %ld;\n"
                  "if (%s < 0 || %s >= %ld) continue;",
                  tap, tap, (long)w->kernel[axis], tap, place, (long)w->stride[axis], window,
                  (long)w->dilation[axis], tap, (long)w->padding[axis], place, place,
                  (long)w->in[axis]);
    }
}

/* Sets the last `axes` axes of the first result to zero. */
static void clear(ag_c_call *call, int axes) {
    const char *subscripts = "";
    for (int d = 0; d < axes; d++) {
        ag_c_code(call, "%*sfor (long k%d = 0; k%d < %ld; k%d++)", 4 * d, "", d, d,
                  ag_c_size(call->out, d - axes), d);
        subscripts = ag_c_string(call->unit, "%s[k%d]", subscripts, d);
    }
    ag_c_code(call, "%*s$y0%s = 0;", 4 * axes, "", subscripts);
}

void ag_convolution_in_c(ag_c_call *call) {
    static const char *const channels[] = {[AG_CONV_IMAGE] = "[image][group][in]",
                                           [AG_CONV_KERNEL] = "[group][out][in]",
                                           [AG_CONV_RESULT] = "[image][group][out]"};
    static const char *const places[][AG_WINDOW_AXES] = {
        [AG_CONV_IMAGE] = {"[layer][row][column]", "[row][column]", "[column]"},
        [AG_CONV_KERNEL] = {"[d][a][b]", "[a][b]", "[b]"},
        [AG_CONV_RESULT] = {"[o][p][q]", "[p][q]", "[q]"}};
    int first = AG_WINDOW_AXES - (call->out->type.rank - 3);
    const char *subscripts[3];
    for (int role = 0; role < 3; role++)
        subscripts[role] = ag_c_string(call->unit, "%s%s", channels[role], places[role][first]);
    ag_conv_role target = call->rule;
    const int64_t *x = (target == AG_CONV_IMAGE ? call->out : &call->in[0])->type.shape;
    const int64_t *y = (target == AG_CONV_RESULT ? call->out : &call->in[1])->type.shape;
    clear(call, call->out->type.rank);
    if (!ag_elements(call->in[0].type) || !ag_elements(call->in[1].type)) return;
    ag_c_code(call,
              "for (long image = 0; image < %ld; image++) {\n"
              "for (long group = 0; group < %ld; group++) {\n"
              "for (long out = 0; out < %ld; out++) {\n"
              "for (long in = 0; in < %ld; in++) {",
              (long)x[0], (long)x[1], (long)y[2], (long)x[2]);
    over_windows(call, ag_window_in(call->attr), first);
    over_taps(call, ag_window_in(call->attr), first);
    ag_c_code(call, "$y0%s += $x0%s * $x1%s;", subscripts[target],
              subscripts[target == AG_CONV_IMAGE], subscripts[1 + (target != AG_CONV_RESULT)]);
}

void ag_pooling_in_c(ag_c_call *call) {
    static const struct {
        const char *before, *at_tap, *after;
    } text[] = {
        [AG_POOL_MAX] =
            {"$T best = 0;\nlong chosen = -1;",
             "const $T x = $x0[row][column];\n"
             "if (chosen < 0 || (!(x <= best) && best == best)) best = x, chosen = TAP;",
             "$y0[p][q] = best;\n$y1[p][q] = ($T)chosen;"},
        [AG_POOL_PICK] = {"$y0[p][q] = 0;", "if ($x1[p][q] == TAP) $y0[p][q] = $x0[row][column];",
                          NULL},
        [AG_POOL_MEAN] = {"double sum = 0, shares = 0;",
                          "sum += $x0[row][column], shares += $x0[row][column] / COUNT;",
                          "$y0[p][q] = ($T)(sum * 0 == 0 ? sum / COUNT : shares);"},
        [AG_POOL_PLACE] = {NULL, "if ($x1[p][q] == TAP) $y0[row][column] += $x0[p][q];", NULL},
        [AG_POOL_SPREAD] = {NULL, "$y0[row][column] += $x0[p][q] / COUNT;", NULL},
    };
    ag_c_unit *u = call->unit;
    const ag_window *w = ag_window_in(call->attr);
    const char *tap = ag_c_string(u, "%ld * a + b", (long)w->kernel[AG_WIDTH]);
    const char *count = ag_c_string(u, "%ld", (long)ag_taps(w));
    ag_c_over_batch(call, call->out->type.rank - 2);
    if (call->rule >= AG_POOL_PLACE) clear(call, 2);
    over_windows(call, w, AG_HEIGHT);
    if (text[call->rule].before) ag_c_code(call, "%s", text[call->rule].before);
    over_taps(call, w, AG_HEIGHT);
    const char *at_tap = ag_c_replaced(u, text[call->rule].at_tap, "TAP", tap);
    ag_c_code(call, "%s\n}\n}", ag_c_replaced(u, at_tap, "COUNT", count));
    if (text[call->rule].after)
        ag_c_code(call, "%s", ag_c_replaced(u, text[call->rule].after, "COUNT", count));
}
