/* The rules that the stages of stages.c are made of. Each is for the vertices named beside it. */
#ifndef AG_PLAN_REWRITE_RULES_H
#define AG_PLAN_REWRITE_RULES_H

#include "plan/rewrite/pass.h"

ag_rewrite_rule ag_assemble_in_place;  /* an assembly: its parts are written straight into it */
ag_rewrite_rule ag_gather_in_loop;     /* a gather: one of rows becomes a lookup */
ag_rewrite_rule ag_scatter_from_table; /* a scatter: one of picked rows reads their table */
ag_rewrite_rule ag_scatter_in_place;   /* a scatter: one of few elements does not copy its base */
ag_rewrite_rule ag_accumulate_product; /* any: the products in a sum add to one buffer */
ag_rewrite_rule ag_product_in_loop;    /* any: a tall matrix times a vector becomes a loop */

ag_rewrite_rule ag_convolve_by_shifts; /* any: a convolution that is a stencil becomes one */
ag_rewrite_rule ag_flatten_assembly; /* any: an assembly takes over the parts of those within it */

/* Whole passes over the large tensors of a plain graph, which stays plain. False after an error. */
bool ag_split_into_components(ag_graph *graph); /* see plan/components/ */
bool ag_crop_to_reads(ag_graph *graph);
bool ag_peel_ends(ag_graph *graph);
bool ag_grow_to_frames(ag_graph *graph);

/* The last of those passes, after which the graph may also have AG_PIECES. */
bool ag_dissolve_shifts(ag_graph *graph);

/* Gives each result a buffer of its own, which can then be the caller's memory. */
void ag_separate_results(ag_graph *graph);

#endif
