/* Cuts a plain graph into the steps of the exported code, and chooses their loops.
 *
 * A plan wants long loops over memory. Code for a small processor wants short text and few arrays,
 * so here small tensors become scalars, inside loops over the axes that many ops keep whole. In the
 * Jacobian of 50 stages, the values [50, 3] and the tangents [17, 50, 3] are three scalars each, in
 * a loop over the stages and one over the directions within it.
 *
 * axes.c chooses the axes that stay loops, and schedule.c puts the vertices into steps. */
#ifndef AG_EXPORT_SCHEDULE_H
#define AG_EXPORT_SCHEDULE_H

#include "export/domain.h"

typedef enum {
    AG_EXPORT_FUSED, /* vertices that share loops, and are scalars within them */
    AG_EXPORT_ALONE, /* one vertex, in loops over all axes of each of its domains */
    AG_EXPORT_CALL,  /* one vertex that writes its own loops */
} ag_export_kind;

typedef struct ag_export_step {
    struct ag_export_step *next;
    int64_t position; /* grows along the list */
    ag_export_kind kind;
    AG_VECTOR_OF(const ag_vertex *) vertices;
    int loops; /* of a fused step, from the outermost */
    int64_t size[AG_RANK_CAPACITY];
    int64_t terms; /* that it computes in one turn of all loops */
} ag_export_step;

typedef struct ag_axis_family ag_axis_family;

typedef struct {
    ag_buffer_axis along;
    ag_axis_family *family;
} ag_result_axis;

/* How a vertex is exported. */
typedef struct {
    ag_export_kind kind;
    int domains;
    /* The axes of its results that could be loops. The first `loops` are, from the outermost; they
     * are the first of its step's. */
    ag_result_axis *axis;
    int axes, loops;
    int64_t terms; /* that it computes in one turn of those */
    ag_export_step *step;
} ag_vertex_form;

typedef struct {
    ag_graph *graph;
    ag_bump_allocator memory;
    ag_vertex_form *form; /* by the number of a vertex's first result */
    ag_export_step *first, *last;
} ag_schedule;

/* NULL unless the buffer is computed. */
static inline ag_vertex_form *ag_form_of(const ag_schedule *s, const ag_buffer *buffer) {
    return buffer->writer ? &s->form[buffer->writer->out->number] : NULL;
}

/* Domain k of a fused vertex, with its loops taken. False if that is empty. */
bool ag_domain_in_loops(const ag_schedule *s, const ag_vertex *v, int k, ag_domain *d);

/* Each gives false if there is no memory. The second calls the first. */
bool ag_choose_loops(ag_schedule *s);
bool ag_schedule_graph(ag_schedule *s, ag_graph *graph, ag_bump_allocator memory);

#endif
