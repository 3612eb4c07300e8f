/* The text of programs. */
#include "ir/rules.h"
#include "support/compare.h"
#include "support/compiler.h"

#include <criterion/criterion.h>
#include <stdlib.h>

TestSuite(printer, .fini = drop_compiler_memory);

static void expect_text(const ag_program *p, int indent, const char *expected) {
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    ag_print_program(stream, p, indent);
    fclose(stream);
    cr_expect(strcmp(text, expected) == 0, "got:\n%s", text);
    free(text);
}

Test(printer, the_example_of_the_header_after_dead_code_is_dropped) {
    ag_builder b = builder_over(1000);
    ag_value unused = emit_load(&b, AG_F64, 5), x = emit_load(&b, AG_F64, 2);
    ag_emit2(&b, AG_OP_ADD, x, unused);
    ag_instruction fold = {AG_OP_FOLD, AG_F64, AG_PER_ELEMENT, .rule = AG_SUM,
                           .operand = {ag_emit2(&b, AG_OP_MUL, x, x)}};
    ag_emit_access(&b, fold, &(ag_access){.memory = {{3, 0}, .stride = (int64_t[]){0}}});
    ag_drop_dead_code(&b.program, compiler_memory);
    expect_text(&b.program, 4,
                "    loop over [1000]\n"
                "      v0 = load.f64 base2 by [1]\n"
                "      v1 = mul.f64 v0, v0\n"
                "      fold.f64 sum v1, base3 by [0]\n");
}

Test(printer, constants_rules_lanes_and_guards) {
    ag_builder b = builder_over(2);
    b.program.speculative = true;
    ag_value x = emit_load(&b, AG_F32, 2), tenth = ag_emit_number(&b, AG_F32, 0.1);
    ag_emit_number(&b, AG_I64, -7);
    ag_emit_element(&b, AG_C64, (float[]){1.5F, -2});
    for (uint8_t order = 0; order <= 3; order += 3)
        ag_emit_rule(&b, (ag_instruction){AG_OP_UNARY, AG_F32, .rule = AG_RULE_tanh, .order = order,
                                          .operand = {x}});
    ag_emit_rule(
        &b, (ag_instruction){AG_OP_BINARY, AG_F32, .rule = AG_RULE_pow, .operand = {x, tenth}});
    ag_guard(&b, ag_emit_rule(&b, (ag_instruction){AG_OP_PARTIAL, AG_F32, .rule = AG_RULE_hypot,
                                                   .operand = {x, tenth, x}}));
    ag_value chosen = ag_emit(&b, AG_OP_SELECT, ag_emit2(&b, AG_OP_LT, x, tenth), x, tenth);
    emit_store(&b, ag_emit_pack(&b, (ag_value[]){ag_emit_lane(&b, chosen, 1), tenth}), 3);
    expect_text(&b.program, 0,
                "loop over [2], speculative\n"
                "  v0 = constant.f64 0\n"
                "  v1 = load.f32 base2 by [1]\n"
                "  v2 = constant.f32 0.100000001\n"
                "  v3 = constant.i64 -7\n"
                "  v4 = constant.c64 1.5-2i\n"
                "  v5 = tanh.f32 v1\n"
                "  v6 = tanh'''.f32 v1\n"
                "  v7 = pow.f32 v1, v2\n"
                "  v8 = hypot'.f32 v1, v2, v1, guarded\n"
                "  v9 = lt.bool v1, v2\n"
                "  v10 = select.f32 v9, v1, v2\n"
                "  v11 = lane.f32 v10, 1\n"
                "  v12 = pack.f32 v11, v2\n"
                "  store.f32 v12, base3 by [1]\n");
}

Test(printer, each_kind_of_access_and_rows) {
    ag_builder b;
    ag_builder_begin(&b, compiler_memory, 2, (int64_t[]){5, 3});
    ag_walk dense = {{2, -16}, .stride = (int64_t[]){3, 1}}, one = {{1, 64}, .stride = NULL};
    ag_pool_array(&b, "first");
    ag_walk pooled = {{AG_BASE_POOL, 8}, ag_pool_array(&b, "second"), (int64_t[]){1, 0}};
    const ag_piece halves[] = {{dense, (int64_t[]){0, 0}, (int64_t[]){5, 2}},
                               {one, (int64_t[]){0, 2}, (int64_t[]){5, 3}}};
    const struct {
        ag_opcode opcode;
        ag_access access;
    } accesses[] = {
        {AG_OP_LOAD_ROWS, {dense, .lookup = {pooled, 3}}},
        {AG_OP_LOAD_PIECES, {.pieces = &(ag_pieces){2, 2, b.program.shape, halves, 0}}},
        {AG_OP_MATVEC, {dense, .matrix = {one, 7}}},
        {AG_OP_FOLD_MATVEC, {pooled, .matrix = {one, 7}}},
        {AG_OP_CLEAR, {one, .shared = 1, .cleared = 15}},
        {AG_OP_STORE, {dense, .in_place = true}},
    };
    for (int k = 0; k < LENGTH(accesses); k++)
        ag_emit_access(&b,
                       (ag_instruction){accesses[k].opcode, AG_F64, AG_PER_ELEMENT, .access = 0},
                       &accesses[k].access);
    ag_value largest = ag_emit_raw(&b, (ag_instruction){AG_OP_REDUCE_ROWS, AG_F64, AG_PER_ROW,
                                                        .rule = AG_MAX, .operand = {1}});
    ag_emit_raw(&b,
                (ag_instruction){AG_OP_SPREAD_ROWS, AG_F64, AG_PER_ELEMENT, .operand = {largest}});
    expect_text(&b.program, 0,
                "loop over [5, 3]\n"
                "  v0 = constant.f64 0\n"
                "  v1 = load_rows.f64 base2-16 by [3, 1], rows 3 apart at array1+8 by [1, 0]\n"
                "  v2 = load_pieces.f64 base2-16 by [3, 1] from [0, 0] to [5, 2], base1+64 "
                "from [0, 2] to [5, 3]\n"
                "  v3 = matvec.f64 base2-16 by [3, 1], 7 columns, vector base1+64\n"
                "  fold_matvec.f64 v0, array1+8 by [1, 0], 7 columns, vector base1+64\n"
                "  clear.f64 base1+64, 15 elements, shared\n"
                "  store.f64 v0, base2-16 by [3, 1], in place\n"
                "  v7 = reduce_rows.f64 max v1, per row\n"
                "  v8 = spread_rows.f64 v7\n");
}
