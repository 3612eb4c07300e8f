/* libraries: cholmod */
/* The Laplace approximation of the examples, on a map of 1,921 regions. tmb/ has the same model. */
#include "../../examples/support/laplace.h"
#include "../../examples/support/spatial_counts.h"
#include "rows.h"

struct spatial_marginal {
    spatial_counts counts;
    laplace solver;
};

ag_fn *spatial_marginal_new(row_data *data, struct spatial_marginal **memory) {
    struct spatial_marginal *m = *memory = calloc(1, sizeof *m);
    if (!m) return (ag_fn *)ag_fail(data->ctx, "out of memory");
    m->counts = (spatial_counts){field(data, "y"), ag_log(field(data, "E")), field(data, "node1"),
                                 field(data, "node2"), ag_item(field(data, "scaling_factor"))};
    ag_tensor *effects = ag_zeros(data->ctx, AG_F64, AG_SHAPE(2 * ag_count(m->counts.y)));
    return laplace_marginal(&m->solver, ag_function(data->ctx, spatial_joint, &m->counts), effects,
                            ag_at(field(data, "q"), 0));
}

void spatial_marginal_free(struct spatial_marginal *memory) {
    if (memory) laplace_free(&memory->solver);
    free(memory);
}
