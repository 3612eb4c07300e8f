/* Grafting: copying plain vertices from one graph into another. A vertex of a loop's step can be
 * copied for all steps at once, which gives each of its tensors a new first axis. */
#ifndef AG_PLAN_FLOW_GRAFT_H
#define AG_PLAN_FLOW_GRAFT_H

#include "plan/graph.h"

typedef struct {
    ag_graph *to;
    bool is_body; /* `to` is a new graph, in which the vertices keep their fences */
    /* For each buffer of the source, by number: where its elements are in `to`. */
    struct ag_graft_place {
        ag_buffer *buffer;
        int64_t offset, step; /* in elements: of the first, and from one step to the next */
    } * place;
} ag_graft;

/* Every function here gives NULL or false after an error. */

bool ag_graft_begin(ag_graft *g, const ag_graph *from, ag_graph *to, bool is_body);

/* Says that a buffer of the source lies at `at`, or if `sliced`, at each slice of that in turn. */
void ag_graft_bind(ag_graft *g, const ag_buffer *buffer, const ag_ref *at, bool sliced);

/* Says that it is a constant, of any graph. */
void ag_graft_bind_constant(ag_graft *g, const ag_buffer *buffer, const ag_buffer *constant);

/* What a view of the source has become: for one step if `steps` is 0, and else for so many. */
const ag_ref *ag_grafted(ag_graft *g, const ag_ref *x, int64_t steps);

/* Copies a vertex whose inputs are bound or copied. For many steps, it must count its axes from the
 * end. */
bool ag_graft_vertex(ag_graft *g, const ag_vertex *v, int64_t steps);

/* A vertex of another graph as a model for `to`, with these inputs. */
ag_vertex ag_model_for(ag_graph *to, const ag_vertex *v, const ag_ref **in);

/* A graph that the context owns, with room for its inputs and results. */
ag_graph *ag_body_new(ag_ctx *ctx, int inputs, int results);

/* Makes the next input of a new body, before anything else is added to it. */
const ag_ref *ag_add_body_input(ag_graph *body, ag_type type, const int64_t *stride);

#endif
