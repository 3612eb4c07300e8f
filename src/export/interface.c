/* The header of an exported function, and what its source has besides the graph: the opening, the
 * sparse pattern and the entry point. */
#include "export/interface.h"

#include "plan/compile.h"

#include <inttypes.h>

static void write_opening(const ag_interface *x, const char *extension) {
    ag_c_unit *u = x->unit;
    const char *origin = "";
    for (const ag_fn *f = ag_uncompiled(x->f); f; f = ag_uncompiled(f->inner))
        origin = ag_c_string(u, "%s%sag_%s", origin, *origin ? " of " : "", f->kind->name);
    ag_c_write(u,
               "/* @.%s, written by ag_export_c of ambigrad " AG_VERSION ". Do not edit it.\n"
               " * The function is %s.",
               extension, origin);
    if (x->options.comment) ag_c_write(u, " *"), ag_c_write_remark(u, x->options.comment);
    ag_c_write(u, " */");
}

static void describe_array(const ag_interface *x, int k) {
    ag_c_unit *u = x->unit;
    const ag_exported_array *array = &x->array[k];
    const char *name = ag_in_capitals(u, array->name);
    const char *what =
        ag_c_string(u, "%s is %s%s", x->parameter[k].name, ag_type_text(array->type).text,
                    ag_is_complex(array->type.dtype) ? ", as pairs of real numbers" : "");
    if (array->label) {
        ag_c_write(u, "/* %s. Its tensor was named", what);
        ag_c_write_remark(u, array->label);
        ag_c_write(u, " */");
    } else {
        ag_c_write(u, "/* %s. */", what);
    }
    ag_c_write(u, "#define @@_%s_SIZE %" PRId64 "\n#define @@_%s_RANK %d", name,
               ag_elements(array->type), name, array->type.rank);
    for (int d = 0; d < array->type.rank; d++)
        ag_c_write(u, "#define @@_%s_DIM%d %" PRId64, name, d, array->type.shape[d]);
    ag_pattern pattern = array->pattern;
    if (pattern.row_start)
        ag_c_write(
            u,
            "/* These are the entries of a sparse matrix, in compressed rows: those of row i "
            "are from\n * row_start[i] up to row_start[i + 1], and each has its column. */\n"
            "#define @@_%s_ROWS %" PRId64 "\n#define @@_%s_COLUMNS %" PRId64 "\n"
            "extern const int @_%s_row_start[%" PRId64 "];\n"
            "extern const int @_%s_column[%" PRId64 "];",
            name, pattern.rows, name, pattern.columns, array->name, pattern.rows + 1, array->name,
            ag_max64(pattern.count, 1));
    ag_c_write(u, "%s", "");
}

static void declare_work(ag_c_unit *u) {
    if (u->slots)
        ag_c_write(
            u, "typedef union {\ndouble f64;\nfloat f32;\nint64_t i64;\nint truth;\n} @_slot;\n");
    ag_c_write(u,
               "/* The arrays that a call works in. They need no initial values, and keep nothing "
               "between calls.\n * Calls at the same time need one each. */\ntypedef struct {");
    bool is_empty = !u->slots;
    if (u->slots) ag_c_write(u, "@_slot slots[%" PRId64 "];", u->slots);
    for (const ag_dtype *dtype = (ag_dtype[]){AG_F64, AG_I64, AG_F32, AG_BOOL}, *end = dtype + 4;
         dtype < end; dtype++) {
        if (!u->work[*dtype].end) continue;
        ag_c_write(u, "%s %s[%" PRId64 "];", ag_c_type(*dtype), ag_c_field(*dtype),
                   u->work[*dtype].end);
        is_empty = false;
    }
    if (is_empty) ag_c_write(u, "char unused;");
    ag_c_write(u, "} @_work;\n");
}

static const char *prototype(const ag_interface *x) {
    return ag_c_string(x->unit, "int @(\n    %s)",
                       ag_export_signature(x->unit, x->parameter, x->arrays, false).parameters);
}

void ag_write_header(const ag_interface *x, ag_c_text *text) {
#define FAILURE(name, meaning) "@@_" #name ", /* " meaning " */\n"
    ag_c_unit *u = x->unit;
    u->out = text;
    write_opening(x, "h");
    ag_c_write(u, "#ifndef @@_H_INCLUDED\n#define @@_H_INCLUDED\n\n"
                  "#include <stdbool.h>\n#include <stdint.h>\n\n"
                  "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    text->depth = 0;
    for (int k = 0; k < x->arrays; k++) describe_array(x, k);
    declare_work(u);
    ag_c_write(u, "enum {\n@@_OK,\n" AG_C_FAILURES(FAILURE) "};\n");
    ag_c_write(
        u, "/* The arrays are row-major, and a result overlaps no other array.\n * %s */\n%s;\n",
        x->graph.can_fail ? "Returns a code from above; after a failure the real results are NaN."
                          : "It cannot fail, and always returns 0.",
        prototype(x));
    if (x->options.casadi) ag_declare_for_casadi(x);
    ag_c_write(u, "#ifdef __cplusplus\n}\n#endif\n\n#endif");
}

static void define_pattern(ag_c_unit *u, const ag_exported_array *array) {
    ag_pattern pattern = array->pattern;
    ag_c_write(u, "const int @_%s_row_start[%" PRId64 "] = {", array->name, pattern.rows + 1);
    ag_c_write_items(u, AG_I64, pattern.row_start, pattern.rows + 1);
    int64_t count = ag_max64(pattern.count, 1);
    ag_c_write(u, "};\n\nconst int @_%s_column[%" PRId64 "] = {", array->name, count);
    ag_c_write_items(u, AG_I64, pattern.count ? pattern.column : (int64_t[]){0}, count);
    ag_c_write(u, "};\n");
}

static void define_entry(const ag_interface *x) {
    ag_c_unit *u = x->unit;
    const char *arguments = ag_export_signature(u, x->parameter, x->arrays, false).arguments;
    ag_c_write(u, "%s {", prototype(x));
    if (!x->graph.can_fail) {
        ag_c_write(u, "return %s(%s);\n}", x->graph.name, arguments);
        return;
    }
    ag_c_write(u, "const int status = %s(%s);\nif (status) {", x->graph.name, arguments);
    for (int k = x->inputs; k < x->arrays; k++) {
        ag_type type = x->array[k].type;
        if (ag_elements(type))
            ag_c_write(u, "for (long k = 0; k < %" PRId64 "; k++) %s[k] = %s;",
                       ag_elements(type) << ag_is_complex(type.dtype), x->parameter[k].name,
                       ag_is_floating(type.dtype) ? "NAN" : "0");
    }
    ag_c_write(u, "}\nreturn status;\n}");
}

void ag_write_source(const ag_interface *x, ag_c_text *text) {
    ag_c_unit *u = x->unit;
    u->out = &u->functions;
    for (int k = x->inputs; k < x->arrays; k++)
        if (x->array[k].pattern.row_start) define_pattern(u, &x->array[k]);
    define_entry(x);
    if (x->options.casadi) ag_define_for_casadi(x);
    u->out = text;
    write_opening(x, "c");
    ag_c_write(u, "#include \"@.h\"\n\n#include <math.h>\n\n"
                  "#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__\n"
                  "#error \"this code tests for inf and NaN: compile it without -ffast-math\"\n"
                  "#endif\n");
    const ag_c_text *parts[] = {&u->helpers, &u->tables, &u->functions};
    for (int k = 0; k < 3; k++) ag_c_append(u, text, parts[k]->chars.at, parts[k]->chars.count);
}
