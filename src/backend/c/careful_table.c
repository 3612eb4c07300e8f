/* A program as a table, with the small interpreter that it needs. That is far slower than its
 * statements would be, but takes six bytes an instruction and next to no time to compile.
 *
 * Each instruction is the number of its case, then its operands, then an offset if it has one.
 * Value n goes to slot n of the work arrays. */
#include "backend/c/writer.h"

typedef struct {
    ag_c_unit *u;
    const ag_program *p;
    AG_VECTOR_OF(int64_t) words;
    AG_VECTOR_OF(const char *) cases;
    int numbers[AG_F64 + 1]; /* the bases of the tables of real constants */
    int32_t numbers_used[AG_F64 + 1];
} encoder;

static const char *slot(ag_c_unit *u, const char *number, ag_dtype dtype) {
    return ag_c_string(u, "slot[%s].%s", number, ag_c_field(dtype));
}

static int table_of_numbers(ag_c_unit *u, const ag_program *p, ag_dtype dtype) {
    int64_t size = ag_dtype_size(dtype), count = 0;
    char *data = ag_allocate(u->memory, p->number.count, (size_t)size);
    u->failed = u->failed || !data;
    for (const ag_instruction *in = p->code.at; data && in < p->code.at + p->code.count; in++)
        if (in->opcode == AG_OP_CONSTANT && in->dtype == dtype)
            memcpy(data + size * count++, p->number.at[in->number].bytes, (size_t)size);
    return ag_c_table(u, dtype, data, count, true);
}

/* The statement of an instruction's case. Appends what it reads from the table to `word`. */
static const char *statement_of(encoder *e, const ag_instruction *in, int64_t *word, int *words) {
    ag_c_unit *u = e->u;
    ag_c_term x[3] = {{0}};
    int operands = ag_info_of(in)->operands;
    for (int k = 0; k < operands; k++) {
        x[k] = ag_c_atom(
            slot(u, ag_c_string(u, "word[%d]", k + 1), e->p->code.at[in->operand[k]].dtype));
        word[(*words)++] = in->operand[k];
    }
    const char *to = slot(u, "n", in->dtype), *from = x[0].text;
    if (ag_info_of(in)->has == AG_HAS_ACCESS) {
        const ag_walk *walk = ag_c_walk_of(e->p, in);
        const char *index = in->opcode == AG_OP_LOAD ? "word[1]" : "word[2]";
        for (int d = 0; walk->stride && d < e->p->rank; d++)
            index = ag_c_index_plus(u, index, walk->stride[d], ag_c_string(u, "i%d", d));
        *(in->opcode == AG_OP_LOAD ? &from : &to) =
            ag_c_element(u, walk->at.base, in->dtype, index);
        word[(*words)++] = ag_c_offset(walk->at, in->dtype);
    } else if (in->opcode != AG_OP_CONSTANT) {
        from = ag_c_operation(u, e->p, in, x).text;
    } else if (ag_is_real_float(in->dtype)) {
        from = ag_c_element(u, e->numbers[in->dtype], in->dtype, "word[1]");
        word[(*words)++] = e->numbers_used[in->dtype]++;
    } else {
        from = ag_c_constant(u, e->p, in).text;
    }
    return ag_c_string(u, "%s = %s; word += %d;", to, from, *words);
}

static void encode(encoder *e, const ag_instruction *in) {
    ag_c_unit *u = e->u;
    int64_t word[4] = {0};
    int words = 1;
    const char *statement = statement_of(e, in, word, &words);
    while (word[0] < e->cases.count && strcmp(e->cases.at[word[0]], statement) != 0) word[0]++;
    if (word[0] == e->cases.count && !AG_APPEND(u->memory, e->cases, statement)) u->failed = true;
    for (int k = 0; k < words && !u->failed; k++)
        u->failed = !AG_APPEND(u->memory, e->words, word[k]);
}

void ag_c_write_as_table(ag_c_unit *u, const ag_program *p) {
    encoder e = {u, p, .words = {0}};
    e.numbers[AG_F32] = table_of_numbers(u, p, AG_F32);
    e.numbers[AG_F64] = table_of_numbers(u, p, AG_F64);
    for (ag_value v = 0; v < p->code.count && !u->failed; v++) encode(&e, &p->code.at[v]);
    int table = ag_c_table(u, AG_I64, e.words.at, e.words.count, false);
    if (u->failed) return;
    u->slots = ag_max64(u->slots, p->code.count);
    ag_c_write(u, "@_slot *const slot = work->slots;");
    for (int d = 0; d < p->rank; d++) ag_c_open_loop(u, p, d);
    ag_c_write(u, "const %s *word = %s;\nfor (long n = 0; n < %d; n++) {\nswitch (word[0]) {",
               ag_c_array_at(u, table)->stored_as, ag_c_array_name(u, table, AG_I64),
               p->code.count);
    for (int k = 0; k < e.cases.count; k++) ag_c_write(u, "case %d: %s break;", k, e.cases.at[k]);
    for (int d = 0; d < p->rank + 2; d++) ag_c_write(u, "}");
}
