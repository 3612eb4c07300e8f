/* Gathers and scatters as C text. Attribute 0 is the axis, and operand 1 the index. */
#include "ops/indexing.h"
#include "backend/c/call.h"
#include "ops/in_c/in_c.h"

static bool are_known_positions(const ag_c_operand *index, long range) {
    for (int64_t k = 0; k < index->constants; k++)
        if (((const uint64_t *)index->constant)[k] >= (uint64_t)range) return false;
    return index->constant;
}

/* Opens a loop of k over the index, in which `at` is the position that it stands for. */
static void over_positions(ag_c_call *call, bool counts_from_end) {
    long range = ag_c_size(&call->in[0], call->attr.at[0]);
    ag_c_code(call, "for (long k = 0; k < %ld; k++) {", ag_c_size(&call->in[1], call->attr.at[0]));
    if (are_known_positions(&call->in[1], range)) {
        ag_c_code(call, "const long at = (long)$x1[k];");
        return;
    }
    ag_c_code(call,
              "const int64_t index = $x1[k];\n"
              "if (index < %ld || index >= %ld) %s\n"
              "const long at = (long)(index < 0 ? index + %ld : index);",
              counts_from_end ? -range : 0, range, ag_c_fail(call->unit, AG_C_INDEX_OUT_OF_RANGE),
              range);
}

void ag_gather_in_c(ag_c_call *call) {
    call->loops_over_parts = true;
    ag_c_over_lines(call, call->attr.at[0]);
    over_positions(call, !ag_are_labels(call->attr));
    ag_c_code(call, "$y0[k] = $x0[at];");
}

void ag_scatter_add_in_c(ag_c_call *call) {
    int64_t axis = call->attr.at[0];
    long range = ag_c_size(call->out, axis);
    ag_dtype dtype = ag_real_dtype(call->out->type.dtype);
    bool widens = dtype == AG_F32 && ag_c_size(&call->in[1], axis) > AG_SHORT_SUM;
    if (widens) ag_c_scratch(call, AG_F64, "total", range);
    const char *total = widens ? "total" : "$y0";
    call->loops_over_parts = true;
    ag_c_over_lines(call, axis);
    ag_c_code(call, "for (long k = 0; k < %ld; k++) %s[k] = $x0[k];", range, total);
    if (!ag_elements(call->in[1].type)) return;
    over_positions(call, true);
    if (dtype == AG_I64)
        ag_c_code(call, "$y0[at] = (int64_t)((uint64_t)$y0[at] + (uint64_t)$x2[k]);\n}");
    else
        ag_c_code(call, "%s[at] %s $x2[k];\n}", total, dtype == AG_BOOL ? "|=" : "+=");
    if (widens) ag_c_code(call, "for (long k = 0; k < %ld; k++) $y0[k] = (float)total[k];", range);
}

static void place(ag_c_call *call, const char *statement) {
    call->loops_over_parts = true;
    ag_c_over_lines(call, call->attr.at[0]);
    ag_c_code(call, "for (long k = 0; k < %ld; k++) $y0[k] = $x0[k];",
              ag_c_size(call->out, call->attr.at[0]));
    over_positions(call, true);
    ag_c_code(call, "%s", statement);
}

void ag_scatter_in_c(ag_c_call *call) { place(call, "$y0[at] = $x2[k];"); }

void ag_scatter_max_in_c(ag_c_call *call) {
    const char *beats = ag_c_beats(call->unit, call->out->type.dtype, "$x2[k]", "$y0[at]", false);
    place(call, ag_c_string(call->unit, "if (%s) $y0[at] = $x2[k];", beats));
}
