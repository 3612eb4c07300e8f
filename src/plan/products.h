#ifndef AG_PLAN_PRODUCTS_H
#define AG_PLAN_PRODUCTS_H

#include "plan/graph.h"

/* Records a matrix product as cheaper ops, or returns NULL. `in` are the views of its inputs. */
ag_tensor *ag_simpler_product(const ag_step *step, const ag_ref *const *in);

/* Whether a product is of one matrix and one vector, on either side. */
bool ag_is_matrix_times_vector(const ag_vertex *product);

/* Lets the products in a sum of products add to one buffer, one after the other. */
void ag_accumulate_products(ag_graph *graph);

#endif
