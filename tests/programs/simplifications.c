/* Each simplification fires where it should and nowhere else, and keeps the results. A case is an
 * expression of opcodes, numbers, real x, y and z, masks m and n, and the integer i. */
#include "support/compare.h"
#include "support/compiler.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

TestSuite(simplifications, .fini = drop_compiler_memory);

static const char variables[] = "xyzmni";
static const ag_dtype variable_types[] = {AG_F64, AG_F64, AG_F64, AG_BOOL, AG_BOOL, AG_I64};
enum { VARIABLES = LENGTH(variable_types), RESULT = AG_BASE_INPUTS + VARIABLES };

static bool skips(const char **text, const char *word) {
    bool found = strncmp(*text, word, strlen(word)) == 0;
    if (found) *text += strlen(word);
    return found;
}

static ag_value parse(ag_builder *b, const char **text, bool simplifies) {
    if (skips(text, "true")) return ag_emit_number(b, AG_BOOL, 1);
    if (skips(text, "false")) return ag_emit_number(b, AG_BOOL, 0);
    char *end;
    double number = strtod(*text, &end);
    if (end > *text) return *text = end, ag_emit_number(b, AG_F64, number);
    if (!isalpha((*text)[1])) {
        int k = (int)(strchr(variables, *(*text)++) - variables);
        return emit_load(b, variable_types[k], AG_BASE_INPUTS + k);
    }
    ag_instruction in = {AG_NO_OPCODE + 1, .extent = AG_PER_ELEMENT};
    while (!skips(text, say("%s(", ag_info_of(&in)->text).text)) in.opcode++;
    for (int k = 0; k == 0 || skips(text, ", "); k++) in.operand[k] = parse(b, text, simplifies);
    cr_assert(skips(text, ")"));
    in.dtype = in.opcode == AG_OP_CAST ? AG_F64
               : in.opcode == AG_OP_LT
                   ? AG_BOOL
                   : ag_instruction_of(b, in.operand[in.opcode == AG_OP_SELECT])->dtype;
    return simplifies ? ag_emit_elementwise(b, in) : ag_emit_raw(b, in);
}

static phrase expression(const ag_program *p, ag_value v) {
    const ag_instruction *in = &p->code.at[v];
    if (in->opcode == AG_OP_LOAD)
        return say("%c", variables[p->access.at[in->access].memory.at.base - AG_BASE_INPUTS]);
    if (in->opcode == AG_OP_CONSTANT && in->dtype == AG_BOOL)
        return say("%s", ag_real_constant(p, v) ? "true" : "false");
    if (in->opcode == AG_OP_CONSTANT) return say("%g", ag_real_constant(p, v));
    phrase text = say("%s(", ag_info_of(in)->text);
    for (int k = 0; k < ag_info_of(in)->operands; k++)
        text = say("%s%s%s", text.text, k ? ", " : "", expression(p, in->operand[k]).text);
    return say("%s)", text.text);
}

typedef struct {
    const char *given, *simplified; /* the second is NULL if nothing may change */
} pin;
typedef enum { EXACT, ANY_ZERO, SPECULATIVE } licence;

static const double points[] = {0, -0.0, 1, -1.5, 3, 0x1p-1074, 0x1p1023, INFINITY, -INFINITY, NAN};
enum { POINTS = LENGTH(points), GRID = POINTS * POINTS * 4 };

static void evaluate(const char *text, licence allowed, bool simplifies, double *result) {
    static double reals[3][GRID];
    static bool masks[2][GRID];
    static int64_t integers[GRID];
    for (int k = 0; k < GRID; k++) {
        reals[0][k] = points[k % POINTS], reals[1][k] = points[k / POINTS % POINTS];
        reals[2][k] = points[k % 7], integers[k] = k - 5;
        masks[0][k] = k / (GRID / 4) % 2, masks[1][k] = k / (GRID / 2);
    }
    ag_builder b = builder_over(GRID);
    b.any_zero = allowed != EXACT;
    ag_value v = parse(&b, &text, simplifies);
    emit_store(&b, ag_emit_elementwise(&b, (ag_instruction){AG_OP_CAST, AG_F64, .operand = {v}}),
               RESULT);
    ag_drop_dead_code(&b.program, compiler_memory);
    void *bases[] = {NULL,     NULL,     reals[0], reals[1], reals[2],
                     masks[0], masks[1], integers, result};
    run_as_loop(&b.program, NULL, (char **)bases);
}

static void expect_same_results(const char *text, licence allowed) {
    double given[GRID], simplified[GRID];
    evaluate(text, allowed, false, given);
    evaluate(text, allowed, true, simplified);
    int k = 0;
    while (k < GRID && (is_same_real(given[k], simplified[k]) ||
                        (allowed == ANY_ZERO && given[k] == simplified[k])))
        k++;
    cr_expect(k == GRID, "%s changes at point %d", text, k);
}

static void check_pins(licence allowed, const pin *pins, int count) {
    for (const pin *p = pins; p < pins + count; p++) {
        ag_builder b = builder_over(GRID);
        b.any_zero = allowed != EXACT;
        b.program.speculative = allowed == SPECULATIVE;
        const char *text = p->given;
        phrase got = expression(&b.program, parse(&b, &text, true));
        for (ag_value v = 0; v < b.program.code.count; v++)
            if (ag_instruction_of(&b, v)->guarded)
                got = say("%s if %s is finite", got.text, expression(&b.program, v).text);
        cr_expect(strcmp(got.text, p->simplified ? p->simplified : p->given) == 0, "%s gives %s",
                  p->given, got.text);
        if (allowed != SPECULATIVE) expect_same_results(p->given, allowed);
    }
}

#define PINS(allowed, ...) check_pins(allowed, (pin[]){__VA_ARGS__}, LENGTH(((pin[]){__VA_ARGS__})))

Test(simplifications, constants_fold) {
    PINS(EXACT, {"add(2, mul(3, 4))", "14"}, {"sqrt(abs(-16))", "4"}, {"div(1, -0)", "-inf"},
         {"chain(0, inf)", "0"}, {"neg(0)", "-0"}, {"lt(1, 2)", "true"}, {"cast(true)", "1"},
         {"select(false, 1, 2)", "2"});
}

Test(simplifications, sums_lose_only_a_zero_that_changes_no_sign) {
    PINS(EXACT, {"add(x, -0)", "x"}, {"add(-0, x)", "x"}, {"sub(x, 0)", "x"},
         {"sub(-0, x)", "neg(x)"}, {"add(x, 0)", NULL}, {"add(0, x)", NULL}, {"sub(x, -0)", NULL},
         {"sub(0, x)", NULL}, {"sub(x, x)", NULL});
    PINS(ANY_ZERO, {"add(x, 0)", "x"}, {"add(0, x)", "x"}, {"sub(x, -0)", "x"},
         {"sub(0, x)", "neg(x)"}, {"sub(x, x)", NULL});
}

Test(simplifications, negations_move_out_to_a_sum) {
    PINS(EXACT, {"neg(neg(x))", "x"}, {"add(x, neg(y))", "sub(x, y)"},
         {"add(neg(x), y)", "sub(y, x)"}, {"sub(x, neg(y))", "add(x, y)"}, {"sub(neg(x), y)", NULL},
         {"mul(x, neg(y))", "neg(mul(x, y))"}, {"chain(neg(x), y)", "neg(chain(x, y))"},
         {"mul(neg(x), neg(y))", "mul(x, y)"}, {"mul(3, neg(x))", "mul(-3, x)"},
         {"add(mul(neg(x), y), z)", "sub(z, mul(x, y))"});
    PINS(ANY_ZERO, {"sub(neg(x), y)", "neg(add(x, y))"});
}

Test(simplifications, products_with_constants) {
    PINS(EXACT, {"mul(x, 3)", "mul(3, x)"}, {"mul(x, 1)", "x"}, {"mul(-1, x)", "neg(x)"},
         {"chain(x, 1)", "x"}, {"chain(x, 3)", "mul(3, x)"}, {"chain(inf, x)", NULL},
         {"chain(x, nan)", NULL}, {"mul(0, x)", NULL}, {"chain(0, x)", NULL});
    PINS(ANY_ZERO, {"chain(x, 0)", "0"}, {"chain(0, x)", "0"}, {"mul(0, x)", NULL});
}

Test(simplifications, a_carry_is_a_product_where_no_zero_can_meet_an_infinity) {
    PINS(EXACT, {"carry(3, x)", "mul(3, x)"}, {"carry(x, 3)", "mul(3, x)"},
         {"carry(x, 0)", "mul(0, x)"}, {"carry(0, x)", NULL}, {"carry(x, y)", NULL});
    PINS(SPECULATIVE, {"select(m, carry(x, y), chain(y, x))", "chain(x, y)"});
}

Test(simplifications, a_doubling_merges_with_another_constant_factor) {
    PINS(EXACT, {"mul(2, mul(3, x))", "mul(6, x)"}, {"mul(3, mul(4, x))", "mul(12, x)"},
         {"mul(3, mul(5, x))", NULL});
}

Test(simplifications, a_speculative_zero_guards_the_factor_that_it_drops) {
    PINS(SPECULATIVE, {"mul(add(x, y), 0)", "0 if add(x, y) is finite"}, {"chain(x, 0)", "0"});
}

Test(simplifications, arithmetic_on_zeros_keeps_the_first) {
    PINS(ANY_ZERO, {"neg(0)", "0"}, {"add(-0, 0)", "-0"}, {"sub(-0, -0)", "-0"},
         {"mul(0, -0)", "0"}, {"add(0, 2)", "2"});
}

Test(simplifications, only_a_moderate_power_of_two_is_inverted) {
    PINS(EXACT, {"div(x, 4)", "mul(0.25, x)"}, {"div(x, -0.5)", "mul(-2, x)"}, {"div(x, 1)", "x"},
         {"div(x, 3)", NULL}, {"div(x, 0)", NULL}, {"div(x, inf)", NULL}, {"div(4, x)", NULL},
         {"div(x, 0x1p-130)", "div(x, 7.34684e-40)"}, {"div(x, 0x1p127)", "div(x, 1.70141e+38)"});
}

Test(simplifications, logic_and_selection) {
    PINS(EXACT, {"and(m, m)", "m"}, {"and(true, m)", "m"}, {"and(m, true)", "m"},
         {"and(false, m)", "false"}, {"and(m, false)", "false"}, {"and(m, n)", NULL},
         {"or(m, m)", "m"}, {"or(false, m)", "m"}, {"or(m, false)", "m"}, {"or(true, m)", "true"},
         {"or(m, true)", "true"}, {"or(m, n)", NULL}, {"select(true, x, y)", "x"},
         {"select(false, x, y)", "y"}, {"select(m, x, x)", "x"}, {"select(m, 0, -0)", NULL});
}

Test(simplifications, other_types) {
    PINS(EXACT, {"cast(x)", "x"}, {"cast(i)", NULL}, {"add(i, neg(i))", NULL});
}

/* A selection between two equal values shows that they are one. */
Test(simplifications, equal_instructions_are_shared) {
    PINS(EXACT, {"select(m, add(x, y), add(y, x))", "add(x, y)"},
         {"select(m, chain(x, y), chain(y, x))", "chain(x, y)"},
         {"select(m, sub(x, y), sub(y, x))", NULL}, {"select(m, div(x, y), div(y, x))", NULL});
}
