/* A plain graph as a function of a C unit: start at ag_export_graph.
 *
 * constants.c packs its constants, schedule.h cuts it into steps, graph.c gives its buffers their
 * places and writes the steps in order, lower.c makes their programs, and flow.c writes loops and
 * branches, whose bodies are further graphs. */
#ifndef AG_EXPORT_GRAPH_H
#define AG_EXPORT_GRAPH_H

#include "backend/c/call.h"
#include "export/schedule.h"
#include "plan/flow/flow.h"

#define AG_EXPORT "export_c"

/* Where a buffer is. */
typedef struct {
    bool is_stored; /* in memory, and not only in the variables of its step */
    bool is_placed;
    ag_address at;
    const ag_export_step *last_use;
    ag_value *value; /* while its step is lowered: its elements in one turn of its loops */
} ag_export_buffer;

typedef struct {
    ag_c_unit *unit;
    ag_schedule schedule;
    ag_export_buffer *buffer; /* by number */
    const bool *keeps_signs;  /* likewise */
} ag_graph_export;

/* A function that has been written. It takes the inputs, the results, and `work`. */
typedef struct {
    const char *name;
    bool can_fail;
} ag_exported_graph;

/* An input or a result of a function, which has no parameter for it if the name is NULL. */
typedef struct {
    const char *name;
    ag_dtype dtype;
    bool is_input;
} ag_export_parameter;

/* Rewrites a simplified graph, which must outlive the unit. Its context gets any error. */
ag_exported_graph ag_export_graph(ag_c_unit *u, ag_graph *graph, const char *role,
                                  const char *comment, const ag_export_parameter *parameter);

/* The parameters with their types, and then `work`. */
ag_c_signature ag_export_signature(ag_c_unit *u, const ag_export_parameter *parameter, int count,
                                   bool restricted);

/* Fails if an array is too long for a `long` of 32 bits. */
bool ag_check_exported_size(ag_ctx *ctx, ag_type type);

/* constants.c: gives each constant operand a buffer that has just its distinct elements, whose note
 * is the base of a table. False after an error. */
bool ag_pack_constants(ag_c_unit *u, ag_graph *graph);

static inline ag_address ag_export_place(const ag_graph_export *e, const ag_buffer *buffer) {
    if (buffer->origin == AG_FROM_CONSTANT) return (ag_address){*(const int *)buffer->note, 0};
    return e->buffer[buffer->number].at;
}

/* Sets to 0 the stride of each axis along which the elements of a constant stay the same. */
void ag_drop_constant_axes(ag_type type, const char *data, int64_t *stride);

/* lower.c */
void ag_export_program_step(ag_graph_export *e, const ag_export_step *step);

/* parts.c: writes those parts of an assembly that have others like them, and says for each domain
 * of the vertex whether it has. NULL if there is no memory. */
const bool *ag_export_like_parts(ag_graph_export *e, const ag_vertex *v);

/* flow.c */
void ag_export_flow(ag_ctx *ctx, const ag_c_call *call, const ag_flow *flow);

#endif
