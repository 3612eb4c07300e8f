/* What makes code fast, seen through a target that counts what it is asked for. */
#include "pages.h"

static struct {
    bool in_loop;
    int loads_in_loop, copies, vectors;
} asked;

static void enter(ag_assembler *a, ag_registers_used used) {
    asked.vectors = used.vectors;
    ag_neon_target.enter(a, used);
}

static int32_t begin_loop(ag_assembler *a, int lanes) {
    asked.in_loop = true;
    return ag_neon_target.begin_loop(a, lanes);
}

static void move(ag_assembler *a, int vector, ag_machine_operand from) {
    asked.loads_in_loop += asked.in_loop && ag_in_memory(from);
    asked.copies += !ag_in_memory(from);
    ag_neon_target.move(a, vector, from);
}

/* A polynomial with this many constants, by Horner's rule. */
static void compile_polynomial(int constants, ag_kernel_length length) {
    ag_target counting = ag_neon_target;
    counting.enter = enter, counting.begin_loop = begin_loop, counting.move = move;
    ag_builder b = builder_over(1);
    ag_value x = emit_load(&b, AG_F64, 2), y = x;
    for (int k = 1; k <= constants; k++)
        y = ag_emit2(&b, AG_OP_ADD, ag_emit2(&b, AG_OP_MUL, x, y), ag_emit_number(&b, AG_F64, k));
    emit_store(&b, y, 3);
    emit_store(&b, x, 4);
    ag_module module = module_for(&counting);
    ag_kernel_source source = {&b.program, AG_F64, length, {AG_BASE_WORKSPACE, 0}, .entry = NULL};
    cr_expect(ag_compile_kernel(&module, &source) == 0, "it spills");
    drop_compiler_memory();
}

Test(quality, a_loop_keeps_its_constants_in_registers_that_need_no_saving) {
    compile_polynomial(20, AG_WHOLE_VECTORS);
    cr_expect(asked.loads_in_loop == 1 && asked.vectors <= 24, "%d loads, %d registers",
              asked.loads_in_loop, asked.vectors);
}

Test(quality, constants_that_do_not_fit_are_loaded_as_they_are_needed) {
    compile_polynomial(40, AG_WHOLE_VECTORS);
    cr_expect(asked.loads_in_loop <= 15, "%d loads", asked.loads_in_loop);
}

Test(quality, scalar_multiply_adds_copy_nothing) {
    compile_polynomial(40, AG_ONE_ELEMENT);
    cr_expect(asked.copies == 0 && asked.vectors <= 4, "%d copies, %d registers", asked.copies,
              asked.vectors);
}
