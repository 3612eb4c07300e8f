/* What the exported function looks like from outside, and the two files around its graph. */
#ifndef AG_EXPORT_INTERFACE_H
#define AG_EXPORT_INTERFACE_H

#include "export/graph.h"

#include <ambigrad/export.h>
#include <ambigrad/sparse.h>

/* An input or a result. */
typedef struct {
    const char *name;  /* the user's, which the parameter has after in_ or out_ */
    const char *label; /* any text: the name of the tensor that stood for it, or NULL */
    ag_type type;
    ag_pattern pattern; /* of a sparse result; otherwise zeros */
} ag_exported_array;

typedef struct {
    ag_c_unit *unit;
    const ag_fn *f;
    ag_export_options options;
    int inputs, arrays; /* the inputs come first */
    ag_exported_array *array;
    ag_export_parameter *parameter;
    ag_exported_graph graph;
} ag_interface;

/* names.c: the first fails unless all names can be symbols, the second if two arrays share one. */
bool ag_check_names(ag_ctx *ctx, const char *name, const ag_export_options *options, int inputs,
                    int results);

bool ag_check_names_differ(ag_ctx *ctx, const ag_interface *x);
const char *ag_in_capitals(ag_c_unit *u, const char *name);

/* interface.c: each writes a whole file, once the graph has been written. */
void ag_write_header(const ag_interface *x, ag_c_text *text);
void ag_write_source(const ag_interface *x, ag_c_text *text);

/* casadi.c: each appends to the file at hand. */
void ag_declare_for_casadi(const ag_interface *x);
void ag_define_for_casadi(const ag_interface *x);

#endif
