/* libraries: ambigrad-mpi */
/* mpiexec -n N mpi_regression: logistic regression on rows that are spread over the ranks. */
#include "support/verdict.h"

#include <ambigrad/mpi.h>

enum { ROWS = 1000 };

/* This rank's part of the mean loss, for the weights, its rows and their labels. */
static ag_tensor *own_loss(ag_list in, void *user) {
    (void)user;
    ag_tensor *z = ag_matmul(in.at[1], in.at[0]);
    return AG_MATH(sum(softplus(z) - in.at[2] * z) / ROWS, z, in.at[2], ROWS);
}

int main(int argc, char **argv) {
    int rank, size;
    int granted; /* large ops start threads, which never call MPI */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &granted);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    ag_ctx *ctx = ag_ctx_new(NULL);
    ag_tensor *all = ag_normal(ag_integer(ctx, 1), AG_F64, AG_SHAPE(ROWS, 3), 0, 1);
    ag_tensor *truth = ag_linspace(ctx, AG_F64, -1, 2, 3), *w = ag_zeros_like(truth);
    ag_tensor *x = ag_slice(all, 0, rank, ROWS, size), *y = ag_sigmoid(ag_matmul(x, truth));
    ag_fn *loss = ag_sum_over_ranks(ag_function(ctx, own_loss, NULL), AG_WRT(0));
    ag_fn *gradient = ag_compile(ag_grad(loss, AG_WRT(0)));

    ag_mark mark = ag_mark_now(ctx);
    for (int step = 0; step < 60; step++) {
        ag_tensor *out[1] = {0};
        if (ag_mpi_call(ctx, MPI_COMM_WORLD, gradient, AG_LIST(w, x, y), AG_OUT(out))) break;
        w = ag_sub(w, ag_mul(8, out[0]));
        ag_collect(mark, AG_LIST(w));
    }
    if (rank == 0) ag_print(stdout, ag_named(w, "weights"));
    MPI_Finalize();
    return verdict(ctx, ag_allclose(w, truth, 1e-6, 0));
}
