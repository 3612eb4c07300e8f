/* What a graph tells before it is unrolled: whether it can be, and what is worth trying. */
#ifndef AG_PLAN_UNROLL_SURVEY_H
#define AG_PLAN_UNROLL_SURVEY_H

#include "plan/unroll/elements.h"

#define AG_LANE_CANDIDATES 2

typedef struct {
    int64_t lanes;   /* 0 if there is no such candidate */
    double elements; /* that unrolling would go through */
    double vectors;  /* of work at run time, before constant folding */
} ag_lane_candidate;

typedef struct {
    ag_dtype dtype;
    double ordinary_ns; /* an estimate of the time of the graph's ordinary steps */
    double elements;    /* without any lanes */
    double vertices;
    bool is_long_and_wide; /* its ordinary steps would pass many lanes from loop to loop */
    bool has_seeds;        /* some constant is half zeros, as the seeds of a Jacobian are */
    ag_lane_candidate candidate[AG_LANE_CANDIDATES]; /* the most promising first */
    bool *keeps_signs; /* for each buffer: the signs of its zeros can show in a value */
} ag_unroll_survey;

typedef void ag_vertex_unroller(ag_unroller *u, const ag_vertex *v);

/* NULL if the vertex has no unrolled form. */
ag_vertex_unroller *ag_unroller_of(const ag_vertex *v);

/* False if the graph does not unroll, or after an error. */
bool ag_survey_graph(ag_graph *graph, int vector_bytes, ag_unroll_survey *survey);

#endif
