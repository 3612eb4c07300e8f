#include "program.h"

#include <stdlib.h>

static ag_tensor *interpret(ag_list in, void *user) {
    const program *p = user;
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

ag_fn *program_function(program *p) { return ag_function(p->ctx, interpret, p); }

void program_print(FILE *stream, const program *p) {
    int count = p->input_count;
    for (int k = 0; k < count; k++)
        fprintf(stream, "  r%d: %s\n", k, tensor_type(p->inputs[k]).text);
    for (const program_step *s = p->steps; s < p->steps + p->step_count; s++) {
        count += step_results(s);
        fprintf(stream, "  r%d = %s", count - 1, s->op);
        for (int k = 0; k < s->operand_count; k++) {
            if (s->operands[k] == NUMBER_OPERAND)
                fprintf(stream, " %g", s->numbers[k]);
            else
                fprintf(stream, " r%d", s->operands[k]);
        }
        fprintf(stream, "%s\n", s->attribute_text);
    }
}

void program_free(program *p) {
    free(p->steps);
    p->steps = NULL;
    p->step_count = 0;
}
