/* Times each op's value, JVP and VJP, eagerly, and prints a JSON line a row. A line also describes
 * its step and operands, from which python/torch_ops.py repeats the row. A JVP or VJP includes the
 * value, and varies every floating operand. math_rows.h has further rows, at sizes of their own. */
#include "calls.h"
#include "direct.h"
#include "math_rows.h"
#include "table.h"

#include "support/timing.h"
#include "support/workloads.h"

#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: ops [REGEX] [--f64] [--budget SECONDS] [--operands FOLDER]\n"
    "  REGEX     picks rows by their names, OP/MODE/INPUTS\n"
    "  --f64     double precision instead of single\n"
    "  --budget  the time spent on each row after warm-up (0.02)\n"
    "  --operands  saves the operands of the rows FAMILY.OP there, for the peers\n";

typedef enum { SMALL, LARGE, STRIDED, BROADCAST, INPUT_KINDS } input_kind;
static const char *const input_names[] = {"small", "large", "strided", "broadcast"};

typedef struct {
    ag_dtype dtype;
    double low, high;
    int_list shape;
    bool definite; /* made symmetric and positive definite */
} operand;

static int side(input_kind kind) { return kind == SMALL ? 8 : 1000; }

static operand operand_of(char letter, ag_dtype real, input_kind kind) {
    bool small = kind == SMALL;
    int n = side(kind), m = small ? 8 : 500, order = small ? 4 : 128;
    int channels = small ? 4 : 32, pixels = small ? 8 : 32;
    int_list square = {{n, n}, 2};
    switch (letter) {
    case 'p': return (operand){real, 1.1, 3, square, false};
    case 'u': return (operand){real, -0.9, 0.9, square, false};
    case '1': return (operand){real, 0.99, 1.01, square, false};
    case 'z': return (operand){real == AG_F32 ? AG_C64 : AG_C128, -2, 2, square, false};
    case 'm': return (operand){AG_BOOL, -1, 1, square, false};
    case 'i': return (operand){AG_I64, 0, n, square, false};
    case 'l': return (operand){AG_I64, 0, n, {{n}, 1}, false};
    case 'v': return (operand){real, -2, 2, {{n}, 1}, false};
    case 'c': return (operand){real, -2, 2, {{n, 1, n}, 3}, false};
    case 'M': return (operand){real, -1, 1, {{m, m}, 2}, false};
    case 'I': return (operand){real, -1, 1, {{small ? 2 : 16, channels, pixels, pixels}, 4}, false};
    case 'K': return (operand){real, -1, 1, {{channels, channels, 3, 3}, 4}, false};
    case 'A': return (operand){real, -1, 1, {{8, order, order}, 3}, true};
    case 'B': return (operand){real, -1, 1, {{8, order, order}, 3}, false};
    default: return (operand){real, -2, 2, square, false};
    }
}

/* Strided: the first operand takes every second element of its last axis, and later ones are
 * column-major. Broadcast: the last operand of an elementwise op lacks its first axis; any other op
 * gets a first operand that repeats along its first axis. */
static const char *view_of(const timed_op *op, int k, input_kind kind, int rank) {
    int count = (int)strlen(op->operands);
    if (kind == STRIDED) return k == 0 ? "stepped" : rank >= 2 ? "column-major" : "";
    if (kind != BROADCAST) return "";
    if (op->family == ELEMENTWISE && count > 1) return k == count - 1 ? "row" : "";
    return k == 0 ? "repeated" : "";
}

static ag_tensor *make_operand(ag_ctx *ctx, int stream, operand o, const char *view) {
    ag_ints shape = {o.shape.at, o.shape.count};
    ag_tensor *x = stream_tensor(ctx, stream, o.dtype, shape, o.low, o.high);
    if (o.definite) {
        int64_t n = ag_size(x, -1);
        x = ag_add(ag_add(x, ag_transpose(x, -1, -2)), ag_mul(2.0 * n, ag_eye(ctx, o.dtype, n)));
        x = ag_copy(x);
    }
    if (strcmp(view, "stepped") == 0) {
        ag_tensor *wide = ag_cat(AG_LIST(x, x), -1), *stepped = ag_slice(wide, -1, 0, INT64_MAX, 2);
        return ag_write(stepped, x) ? NULL : stepped;
    }
    if (strcmp(view, "column-major") == 0)
        return ag_transpose(ag_copy(ag_transpose(x, -1, -2)), -1, -2);
    if (strcmp(view, "repeated") == 0) return ag_broadcast_to(ag_narrow(x, 0, 0, 1), shape);
    return strcmp(view, "row") == 0 ? ag_at(x, 0) : x;
}

static void print_direct_time(const program *p, fingerprint ours, double budget) {
    const char *op = p->steps->op;
    if (strcmp(op, "matmul") != 0 && strcmp(op, "conv2d") != 0) return;
    ag_tensor *a = p->inputs[0], *b = p->inputs[1];
    void *result = calloc(ag_count(a), sizeof(double));
    if (!result) return;
    double seconds = (op[0] == 'm' ? time_direct_matmul : time_direct_conv2d)(a, b, result, budget);
    fingerprint direct =
        fingerprint_of(AG_LIST(ag_from(p->ctx, ag_dtype_of(a), ag_shape_of(a), result)));
    if (isfinite(seconds) && !fingerprints_agree(ours, direct, 1e-5))
        ag_fail(p->ctx, "the direct call gives another result");
    else if (isfinite(seconds))
        printf(", \"direct_seconds\": %.6g", seconds);
    free(result);
}

static void time_mode(const program *p, call_mode mode, input_kind kind, double budget) {
    measurement eager = time_eagerly(p, step_results(p->steps) - 1, mode, budget);
    if (ag_status(p->ctx)) return;
    printf(", \"seconds\": %.6g, ", eager.seconds);
    print_fingerprint(eager.results);
    if (mode == VALUE && kind == LARGE) print_direct_time(p, eager.results, budget);
}

static phrase step_text(const timed_op *op, input_kind kind) {
    ag_ints registers = {(int64_t[]){0, 1, 2}, (int)strlen(op->operands)};
    phrase text = say("{'op': '%s', 'args': %s%s", op->op, ints_text(registers).text,
                      op->attributes[0] ? ", " : "");
    for (const char *c = op->attributes; *c; c++)
        text = *c == 'N' ? say("%s%d", text.text, side(kind)) : say("%s%c", text.text, *c);
    for (char *c = text.text; (c = strchr(c, '\''));) *c = '"';
    return say("%s}", text.text);
}

static phrase row_name(const timed_op *op, int mode, input_kind kind) {
    return say("%s/%s/%s", op->op, mode_names[mode], input_names[kind]);
}

/* Adds to the counts of rows and of failures. */
static void time_op(const timed_op *op, input_kind kind, const settings *how, int *rows,
                    int *failures) {
    bool wanted[MODES], any = false;
    for (int mode = 0; mode < MODES; mode++)
        any |= wanted[mode] = matches(&how->rows, row_name(op, mode, kind).text);
    if (!any) return;

    program_step step;
    program p = {.ctx = ag_ctx_new(NULL), .steps = &step, .step_count = 1};
    phrase text = step_text(op, kind), problem = step_parse(&step, text.text), operands = {""};
    if (problem.text[0]) ag_fail(p.ctx, problem.text);
    for (int k = 0; op->operands[k]; k++) {
        operand o = operand_of(op->operands[k], how->dtype, kind);
        const char *view = view_of(op, k, kind, o.shape.count);
        p.inputs[p.input_count++] = make_operand(p.ctx, k, o, view);
        if (is_floating(o.dtype)) p.wrt[p.wrt_count++] = k;
        operands = say("%s%s[\"%s\", %s, %g, %g, %s, \"%s\"]", operands.text, k ? ", " : "",
                       dtype_name(o.dtype), ints_text((ag_ints){o.shape.at, o.shape.count}).text,
                       o.low, o.high, o.definite ? "true" : "false", view);
    }
    bool differentiable = is_floating(ag_dtype_of(run_step(&p, p.inputs, step_results(&step) - 1)));
    static const char *const families[] = {"elementwise", "view", "other"};
    for (int mode = 0; mode < (differentiable ? MODES : 1); mode++) {
        if (!wanted[mode]) continue;
        printf("{\"row\": \"%s\", \"peer\": \"ambigrad\", \"family\": \"%s\", \"step\": %s, "
               "\"operands\": [%s]",
               row_name(op, mode, kind).text, families[op->family], text.text, operands.text);
        time_mode(&p, mode, kind, how->budget);
        if (ag_status(p.ctx)) print_error_field(ag_message(p.ctx)), ++*failures;
        printf("}\n");
        fflush(stdout);
        ++*rows;
    }
    ag_ctx_free(p.ctx);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"f64", no_argument, NULL, 'd'},
                                            {"budget", required_argument, NULL, 'b'},
                                            {"operands", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {NULL, 0, NULL, 0}};
    settings how = {.dtype = AG_F32, .budget = 0.02};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'd') how.dtype = AG_F64;
        if (option == 'b') how.budget = positive_option("--budget", optarg);
        if (option == 'o') how.operand_folder = optarg;
        if (option == 'h' || option == '?') return print_usage(usage, option == 'h');
    }
    if (argc > optind + 1) return print_usage(usage, false);
    compile_pattern(&how.rows, optind < argc ? argv[optind] : "");
    int rows = 0, failures = 0;
    for (int k = 0; k < timed_op_count; k++)
        for (input_kind kind = SMALL; kind < INPUT_KINDS; kind++)
            time_op(&timed_ops[k], kind, &how, &rows, &failures);
    time_math_rows(&how, &rows, &failures);
    regfree(&how.rows);
    if (!rows) fprintf(stderr, "no row matches \"%s\"\n", argv[optind]);
    return failures || !rows;
}
