/* Maps, reductions, products, assemblies, and gathers and scatters at known positions, in one form.
 *
 * Such a vertex is a list of domains. A domain is a box of indices, at each of which a term is
 * computed from the operands and merged into the result; all of them move by strides. A product of
 * two matrices is one domain with three axes, along one of which the result stays where it is. */
#ifndef AG_EXPORT_DOMAIN_H
#define AG_EXPORT_DOMAIN_H

#include "plan/graph.h"

/* The tensors of a domain are its result and then its operands. */
enum { AG_DOMAIN_RESULT, AG_DOMAIN_POSITIONS = 2, AG_DOMAIN_TENSORS = 4 };
#define AG_DOMAIN_AXES (2 * AG_RANK_CAPACITY + 2)

typedef struct {
    int64_t size, index;
    int64_t stride[AG_DOMAIN_TENSORS];
} ag_domain_axis;

typedef struct {
    const ag_ref *ref[AG_DOMAIN_TENSORS];
    int64_t offset[AG_DOMAIN_TENSORS];
    int tensors;
    /* The axes that are left, none of size 1, and those that have been taken out as loops. */
    int rank, loops;
    ag_domain_axis axis[AG_DOMAIN_AXES], loop[AG_RANK_CAPACITY];
    /* In a gather or a scatter, the position moves one tensor further along this axis. */
    ag_domain_axis picked;
} ag_domain;

/* How many domains a vertex has, or 0 if it is not of this form. */
int ag_domains_of(const ag_vertex *v);

/* False if domain k is empty. */
bool ag_domain_of(const ag_vertex *v, int k, ag_domain *d);

/* The number of indices on the axes that are left. */
int64_t ag_domain_count(const ag_domain *d);

/* An axis of a row-major buffer. It need not be one of its shape, which a reshape may have merged.
 */
typedef struct {
    int64_t size, stride;
} ag_buffer_axis;

/* Makes a loop of the part of the domain that walks along this axis of tensor k, if there is one on
 * which the positions stay the same. */
bool ag_take_loop(ag_domain *d, int k, ag_buffer_axis along);

/* Whether the axes that are left keep tensor k at index 0 of this axis. */
bool ag_stays_at_start(const ag_domain *d, int k, ag_buffer_axis along);

/* Goes to the next index of the axes that are left. False after the last. */
bool ag_domain_next(ag_domain *d);

/* The offset of tensor k at the index at hand, in the first turn of all loops. */
int64_t ag_domain_offset(const ag_domain *d, int k);

#endif
