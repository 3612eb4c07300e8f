/* Prints a program as text, one instruction to a line. */
#include "ir/rules.h"

#include <inttypes.h>

#define NAME(name, ...) [AG_RULE_##name] = #name,
static const char *const unary_names[] = {AG_UNARY_RULES(NAME)};
static const char *const binary_names[] = {AG_BINARY_RULES(NAME)};
static const char *const reduction_names[] = {
    [AG_SUM] = "sum", [AG_PROD] = "prod",     [AG_MAX] = "max",
    [AG_MIN] = "min", [AG_ARGMAX] = "argmax", [AG_ARGMIN] = "argmin"};

const char *ag_rule_name(const ag_instruction *in) {
    return (in->opcode == AG_OP_UNARY ? unary_names : binary_names)[in->rule];
}

static void print_ints(FILE *stream, const int64_t *ints, int count) {
    fputc('[', stream);
    for (int k = 0; k < count; k++) fprintf(stream, "%s%" PRId64, k ? ", " : "", ints[k]);
    fputc(']', stream);
}

static void print_walk(FILE *stream, const ag_walk *walk, int rank) {
    if (walk->at.base == AG_BASE_POOL)
        fprintf(stream, " array%d", walk->array);
    else if (walk->at.base == AG_BASE_SLAB)
        fputs(" slab", stream);
    else
        fprintf(stream, " base%d", walk->at.base);
    if (walk->at.offset) fprintf(stream, "%+" PRId64, walk->at.offset);
    if (!walk->stride) return;
    fputs(" by ", stream);
    print_ints(stream, walk->stride, rank);
}

static void print_pieces(FILE *stream, const ag_pieces *pieces) {
    for (const ag_piece *piece = pieces->piece; piece < pieces->piece + pieces->count; piece++) {
        if (piece > pieces->piece) fputc(',', stream);
        print_walk(stream, &piece->memory, pieces->rank);
        if (pieces->period) break;
        fputs(" from ", stream);
        print_ints(stream, piece->start, pieces->rank);
        fputs(" to ", stream);
        print_ints(stream, piece->end, pieces->rank);
    }
    if (pieces->period) fprintf(stream, ", period %" PRId64, pieces->period);
}

static void print_access(FILE *stream, const ag_program *p, const ag_instruction *in) {
    const ag_access *access = &p->access.at[in->access];
    if (in->opcode == AG_OP_LOAD_PIECES)
        print_pieces(stream, access->pieces);
    else
        print_walk(stream, &access->memory, p->rank);
    if (in->opcode == AG_OP_LOAD_ROWS) {
        fprintf(stream, ", rows %" PRId64 " apart at", access->lookup.row_stride);
        print_walk(stream, &access->lookup.positions, p->rank);
    } else if (in->opcode == AG_OP_MATVEC || in->opcode == AG_OP_FOLD_MATVEC) {
        fprintf(stream, ", %" PRId64 " columns, vector", access->matrix.columns);
        print_walk(stream, &access->matrix.vector, p->rank);
    } else if (in->opcode == AG_OP_CLEAR) {
        fprintf(stream, ", %" PRId64 " elements", access->cleared);
    }
    if (access->shared) fputs(", shared", stream);
    if (access->in_place) fputs(", in place", stream);
}

static void print_number(FILE *stream, ag_dtype dtype, ag_number_entry number) {
    double parts[2] = {number.real};
    if (ag_is_complex(dtype))
        ag_cast_kernel(dtype, AG_C128)(1, (char *[]){number.bytes, (char *)parts}, 0);
    fprintf(stream, ag_is_complex(dtype) ? " %.9g%+.9gi" : " %.9g", parts[0], parts[1]);
}

static void print_name(FILE *stream, const ag_instruction *in) {
    const char *dtype = ag_dtype_name(in->dtype);
    if (in->opcode == AG_OP_UNARY)
        fprintf(stream, "%s%.*s.%s", unary_names[in->rule], in->order, "'''", dtype);
    else if (in->opcode == AG_OP_BINARY || in->opcode == AG_OP_PARTIAL)
        fprintf(stream, "%s%s.%s", binary_names[in->rule], in->opcode == AG_OP_PARTIAL ? "'" : "",
                dtype);
    else
        fprintf(stream, "%s.%s", ag_info_of(in)->text, dtype);
    if (in->opcode == AG_OP_FOLD || in->opcode == AG_OP_REDUCE_ROWS)
        fprintf(stream, " %s", reduction_names[in->rule]);
}

static void print_instruction(FILE *stream, const ag_program *p, ag_value v) {
    const ag_instruction *in = &p->code.at[v];
    const ag_opcode_info *info = ag_info_of(in);
    if (info->kind != AG_KIND_SINK) fprintf(stream, "v%d = ", v);
    print_name(stream, in);
    ag_operands x = ag_operands_of(p, v);
    for (int k = 0; k < x.count; k++) fprintf(stream, "%s v%d", k ? "," : "", x.at[k]);
    if (x.count && (info->has == AG_HAS_ACCESS || info->has == AG_HAS_LANE)) fputc(',', stream);
    if (info->has == AG_HAS_ACCESS) print_access(stream, p, in);
    if (info->has == AG_HAS_LANE) fprintf(stream, " %d", in->lane);
    if (in->opcode == AG_OP_SHIFT_LEFT || in->opcode == AG_OP_SHIFT_RIGHT)
        fprintf(stream, ", %d", in->rule);
    if (info->has == AG_HAS_NUMBER) print_number(stream, in->dtype, p->number.at[in->number]);
    if (in->extent == AG_PER_ROW) fputs(", per row", stream);
    fputs(in->guarded ? ", guarded\n" : "\n", stream);
}

void ag_print_program(FILE *stream, const ag_program *p, int indent) {
    fprintf(stream, "%*sloop over ", indent, "");
    print_ints(stream, p->shape, p->rank);
    fputs(p->speculative ? ", speculative\n" : "\n", stream);
    for (ag_value v = 0; v < p->code.count; v++) {
        fprintf(stream, "%*s", indent + 2, "");
        print_instruction(stream, p, v);
    }
}
