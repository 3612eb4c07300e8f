/* CasADi's calling convention, as its user guide gives it under "API of the generated code". There
 * all numbers are doubles, matrices are stored by columns, a NULL input is zeros and a NULL result
 * is not wanted. So the entry point moves each array through `w`, which also holds the work arrays.
 */
#include "backend/c/expression.h"
#include "export/interface.h"

#include <inttypes.h>

/* A matrix stays one, and all else is a column. */
static ag_pattern matrix_of(const ag_exported_array *array) {
    if (array->pattern.row_start) return array->pattern;
    int64_t count = ag_elements(array->type);
    if (array->type.rank != 2) return (ag_pattern){count, 1, .count = count};
    return (ag_pattern){array->type.shape[0], array->type.shape[1], .count = count};
}

/* Writes the sparsity: the numbers of rows and columns, where each column starts, and the row of
 * each entry. Gives the text for the place, in our order, of CasADi's entry k. */
static const char *write_sparsity(ag_c_unit *u, const char *name, ag_pattern m) {
    int64_t length = 3 + m.columns + m.count;
    int64_t *list = ag_allocate_zeroed(u->memory, length + m.columns + m.count, sizeof *list);
    u->failed = u->failed || !list;
    if (u->failed) return "";
    int64_t *start = list + 2, *row = start + m.columns + 1, *filled = list + length;
    int64_t *ours = filled + m.columns;
    list[0] = m.rows, list[1] = m.columns;
    for (int64_t k = 0; k < m.count; k++) start[1 + (m.column ? m.column[k] : k % m.columns)]++;
    for (int64_t column = 0; column < m.columns; column++) start[column + 1] += start[column];
    for (int64_t k = 0; k < m.count; k++) {
        int64_t column = m.column ? m.column[k] : k % m.columns;
        int64_t theirs = start[column] + filled[column]++;
        row[theirs] = m.column ? m.row[k] : k / m.columns;
        ours[theirs] = k;
    }
    ag_c_write(u, "static const casadi_int @_%s_sparsity[%" PRId64 "] = {", name, length);
    ag_c_write_items(u, AG_I64, list, length);
    ag_c_write(u, "};\n");
    if (m.rows <= 1 || m.columns <= 1 || !m.count) return "k";
    if (m.column) return ag_c_element(u, ag_c_table(u, AG_I64, ours, m.count, false), AG_I64, "k");
    return ag_c_string(u, "k %% %" PRId64 " * %" PRId64 " + k / %" PRId64, m.rows, m.columns,
                       m.rows);
}

static const char *entry_prototype(const ag_interface *x) {
    return ag_c_string(
        x->unit, "int %s(const double **arg, double **res, casadi_int *iw, double *w, int mem)",
        x->options.casadi);
}

static const char *work_prototype(const ag_interface *x) {
    return ag_c_string(x->unit,
                       "int %s_work(casadi_int *sz_arg, casadi_int *sz_res, casadi_int *sz_iw, "
                       "casadi_int *sz_w)",
                       x->options.casadi);
}

void ag_declare_for_casadi(const ag_interface *x) {
    const char *name = x->options.casadi;
    ag_c_write(x->unit,
               "/* The same function in CasADi's calling convention. For acados, define casadi_int "
               "as int. */\n#ifndef casadi_int\n#define casadi_int long long int\n#endif\n%s;\n%s;",
               entry_prototype(x), work_prototype(x));
    for (int is_result = 0; is_result < 2; is_result++) {
        const char *side = is_result ? "out" : "in";
        ag_c_write(x->unit,
                   "casadi_int %s_n_%s(void);\nconst char *%s_name_%s(casadi_int i);\n"
                   "const casadi_int *%s_sparsity_%s(casadi_int i);",
                   name, side, name, side, name, side);
    }
    ag_c_write(x->unit, "%s", "");
}

static void define_queries(const ag_interface *x, const char *side, int first, int count) {
    ag_c_unit *u = x->unit;
    const char *name = x->options.casadi;
    ag_c_write(u, "\ncasadi_int %s_n_%s(void) { return %d; }", name, side, count);
    ag_c_write(u, "\nconst char *%s_name_%s(casadi_int i) {\nswitch (i) {", name, side);
    for (int k = 0; k < count; k++)
        ag_c_write(u, "case %d: return \"%s\";", k, x->array[first + k].name);
    ag_c_write(u, "default: return 0;\n}\n}");
    ag_c_write(u, "\nconst casadi_int *%s_sparsity_%s(casadi_int i) {\nswitch (i) {", name, side);
    for (int k = 0; k < count; k++)
        ag_c_write(u, "case %d: return @_%s_sparsity;", k, x->array[first + k].name);
    ag_c_write(u, "default: return 0;\n}\n}");
}

static void define_entry(const ag_interface *x, const char *const *place) {
    ag_c_unit *u = x->unit;
    ag_c_text arguments = {0};
    ag_c_write(u,
               "%s {\n@_casadi_arrays *const all = (@_casadi_arrays *)(void *)w;\n"
               "(void)arg, (void)res, (void)iw, (void)mem;",
               entry_prototype(x));
    for (int k = 0; k < x->arrays; k++) {
        ag_type type = x->array[k].type;
        const char *name = ag_c_string(u, "all->%s", x->parameter[k].name);
        ag_c_add_item(u, &arguments, name);
        if (k >= x->inputs || !ag_elements(type)) continue;
        ag_c_term given = ag_c_atom(ag_c_string(u, "arg[%d][k]", k));
        ag_c_write(u, "for (long k = 0; k < %" PRId64 "; k++) %s[%s] = arg[%d] ? %s : 0;",
                   ag_elements(type), name, place[k], k,
                   ag_c_cast(u, AG_F64, type.dtype, given).text);
    }
    ag_c_add_item(u, &arguments, "&all->work");
    ag_c_write(u, "const int status = @(%s);", ag_c_finished(u, &arguments));
    for (int k = x->inputs; k < x->arrays; k++)
        if (ag_elements(x->array[k].type))
            ag_c_write(u,
                       "for (long k = 0; res[%d] && k < %" PRId64
                       "; k++) res[%d][k] = (double)all->%s[%s];",
                       k - x->inputs, ag_elements(x->array[k].type), k - x->inputs,
                       x->parameter[k].name, place[k]);
    ag_c_write(u, "return status;\n}");
}

void ag_define_for_casadi(const ag_interface *x) {
    ag_c_unit *u = x->unit;
    const char **place = ag_allocate(u->memory, x->arrays, sizeof *place);
    u->failed = u->failed || !place;
    if (u->failed) return;
    ag_c_write(u, "\n/* For CasADi. */\n");
    for (int k = 0; k < x->arrays; k++)
        place[k] = write_sparsity(u, x->array[k].name, matrix_of(&x->array[k]));
    ag_c_write(u, "typedef struct {\n@_work work;");
    for (int k = 0; k < x->arrays; k++)
        ag_c_write(u, "%s %s[%" PRId64 "];", ag_c_type(x->array[k].type.dtype),
                   x->parameter[k].name, ag_max64(ag_elements(x->array[k].type), 1));
    ag_c_write(u, "} @_casadi_arrays;\n");
    define_entry(x, place);
    ag_c_write(
        u,
        "\n%s {\nif (sz_arg) *sz_arg = %d;\nif (sz_res) *sz_res = %d;\nif (sz_iw) *sz_iw = 0;\n"
        "if (sz_w) *sz_w = (casadi_int)(sizeof(@_casadi_arrays) / sizeof(double) + 1);\n"
        "return 0;\n}",
        work_prototype(x), x->inputs, x->arrays - x->inputs);
    define_queries(x, "in", 0, x->inputs);
    define_queries(x, "out", x->inputs, x->arrays - x->inputs);
}
