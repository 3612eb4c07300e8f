#include "math_rows.h"

#include "support/timing.h"
#include "support/workloads.h"

#include <math.h>
#include <string.h>

static const char *const size_names[SIZE_COUNT] = {"small", "large", "batched"};

static ag_tensor *make_operand(const program *p, const math_operand *o, int size, ag_dtype real) {
    json_object *json = json_tokener_parse(o->shapes[size]);
    int_list sizes;
    bool has_shape = read_int_list(json, &sizes);
    json_object_put(json);
    if (!has_shape) return ag_fail(p->ctx, "an operand's shape is no list");
    ag_ints shape = {sizes.at, sizes.count};
    if (o->kind == INDICES)
        return stream_tensor(p->ctx, p->input_count, AG_I64, shape, 0,
                             (double)ag_size(p->inputs[0], (int)o->low));

    ag_dtype dtype = o->kind != COMPLEXES ? real : real == AG_F32 ? AG_C64 : AG_C128;
    ag_tensor *x = stream_tensor(p->ctx, p->input_count, dtype, shape, o->low, o->high);
    if (o->kind == ASCENDING) {
        x = ag_sub(ag_cumsum(x, 0), ag_at(x, 0));
        return ag_div(x, ag_at(x, -1));
    }
    if (o->kind == ROTATIONS) return ag_so3_exp(x);
    if (o->kind == DEFINITE) {
        int64_t n = ag_size(x, -1);
        ag_tensor *diagonal = ag_mul(2.0 * n * fmax(-o->low, o->high), ag_eye(p->ctx, dtype, n));
        return ag_copy(ag_add(ag_add(x, ag_transpose(x, -1, -2)), diagonal));
    }
    return x;
}

static phrase step_text(const math_row *row, int operands) {
    const char *op = strchr(row->name, '.') + 1;
    ag_ints registers = {(int64_t[MOST_MATH_OPERANDS]){0, 1, 2, 3}, operands};
    phrase text = say("{'op': '%.*s', 'args': %s%s%s}", (int)strcspn(op, ":"), op,
                      ints_text(registers).text, row->attributes[0] ? ", " : "", row->attributes);
    for (char *c = text.text; (c = strchr(c, '\''));) *c = '"';
    return text;
}

/* Gives the program its inputs, and saves them as STEM-0.npy and so on. */
static void add_inputs(program *p, const math_row *row, int size, const settings *how,
                       const char *stem) {
    for (int k = 0; k < MOST_MATH_OPERANDS && row->operands[k].shapes[0]; k++) {
        const math_operand *o = &row->operands[k];
        p->inputs[k] = make_operand(p, o, size, how->dtype);
        p->input_count++;
        if (o->kind != CONSTANTS && o->kind != INDICES) p->wrt[p->wrt_count++] = k;
        if (how->operand_folder)
            ag_save_npy(say("%s/%s-%d.npy", how->operand_folder, stem, k).text, p->inputs[k]);
    }
}

static void print_times(const program *p, int result, call_mode mode, double budget) {
    measurement eager = time_eagerly(p, result, mode, budget);
    measurement compiled = time_compiled(p, result, mode, budget);
    if (!fingerprints_agree(eager.results, compiled.results, 1e-4))
        ag_fail(p->ctx, "the eager and the compiled results differ");
    if (ag_status(p->ctx)) return;
    printf(", \"seconds\": %.6g, \"eager\": %.6g, \"compiled\": %.6g, ",
           fmin(eager.seconds, compiled.seconds), eager.seconds, compiled.seconds);
    print_fingerprint(eager.results);
}

static void time_row(const math_row *row, int size, const settings *how, int *rows, int *failures) {
    phrase names[MODES];
    bool wanted[MODES];
    for (call_mode mode = VALUE; mode < MODES; mode++) {
        names[mode] = say("%s/%s/%s", row->name, mode_names[mode], size_names[size]);
        wanted[mode] = mode != JVP && matches(&how->rows, names[mode].text);
    }
    if (!wanted[VALUE] && !wanted[VJP]) return;

    program_step step;
    program p = {.ctx = ag_ctx_new(NULL), .steps = &step, .step_count = 1};
    phrase stem = say("%s-%s", row->name, size_names[size]);
    add_inputs(&p, row, size, how, stem.text);
    phrase text = step_text(row, p.input_count), problem = step_parse(&step, text.text);
    ag_tensor *y =
        problem.text[0] ? ag_fail(p.ctx, problem.text) : run_step(&p, p.inputs, row->result);
    wanted[VJP] &= !y || is_floating(ag_dtype_of(y));
    for (call_mode mode = VALUE; mode < MODES; mode++) {
        if (!wanted[mode]) continue;
        printf("{\"row\": \"%s\", \"peer\": \"ambigrad\", \"family\": \"math\", \"step\": %s, "
               "\"stem\": \"%s\", \"wrt\": %s",
               names[mode].text, text.text, stem.text, ints_text(program_wrt(&p)).text);
        if (y) print_times(&p, row->result, mode, how->budget);
        if (ag_status(p.ctx)) print_error_field(ag_message(p.ctx)), ++*failures;
        printf("}\n");
        fflush(stdout);
        ++*rows;
    }
    ag_ctx_free(p.ctx);
}

void time_math_rows(const settings *how, int *rows, int *failures) {
    const math_row *const tables[] = {function_rows, matrix_rows};
    for (size_t k = 0; k < sizeof tables / sizeof *tables; k++)
        for (const math_row *row = tables[k]; row->name; row++)
            for (int size = 0; size < SIZE_COUNT; size++) time_row(row, size, how, rows, failures);
}
