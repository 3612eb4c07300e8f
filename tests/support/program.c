#include "program.h"

#include <stdlib.h>

ag_tensor *program_result(const program *p, ag_list in) {
    ag_tensor *registers[MAX_REGISTERS];
    int count = p->input_count;
    if (count < 1 || in.count < count) return ag_fail(p->ctx, "the program lacks inputs");
    for (int k = 0; k < count; k++) registers[k] = in.at[k];
    for (int k = 0; k < p->step_count; k++) {
        step_run(&p->steps[k], ag_context_of(in.at[0]), registers, &registers[count]);
        count += step_results(&p->steps[k]);
        if (p->after_step) registers[count - 1] = p->after_step(k, registers[count - 1], p->user);
    }
    return registers[count - 1];
}

static ag_tensor *interpret(ag_list in, void *p) { return program_result(p, in); }

ag_fn *program_function(program *p) { return ag_function(p->ctx, interpret, p); }

static void print_indented(FILE *stream, const program *p, int indent) {
    int count = p->input_count;
    for (int k = 0; k < count; k++)
        fprintf(stream, "%*sr%d: %s\n", indent, "", k, tensor_type(p->inputs[k]).text);
    for (const program_step *s = p->steps; s < p->steps + p->step_count; s++) {
        count += step_results(s);
        fprintf(stream, "%*sr%d = %s", indent, "", count - 1, s->op);
        for (int k = 0; k < s->operand_count; k++) {
            if (s->operands[k] == NUMBER_OPERAND)
                fprintf(stream, " %g", s->numbers[k]);
            else
                fprintf(stream, " r%d", s->operands[k]);
        }
        fprintf(stream, "%s\n", s->attribute_text);
        for (int k = 0; k < s->bodies; k++) print_indented(stream, &s->body[k], indent + 4);
    }
}

void program_print(FILE *stream, const program *p) { print_indented(stream, p, 2); }

void program_free(program *p) {
    for (int i = 0; i < p->step_count; i++) {
        program_step *s = &p->steps[i];
        for (int k = 0; k < s->bodies; k++) program_free(&s->body[k]);
        free(s->body);
    }
    free(p->steps);
    p->steps = NULL;
    p->step_count = 0;
}
