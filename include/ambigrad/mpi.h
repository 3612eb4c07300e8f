/** @file
 * Sums over ranks by MPI. ambigrad.h does not include this file.
 *
 * MPI's implementations differ in their handles and constants. So all that touches MPI is defined
 * here, and is compiled with your program against the MPI that it uses.
 */
#ifndef AMBIGRAD_MPI_H
#define AMBIGRAD_MPI_H

#include "ambigrad.h"

#include <limits.h>
#include <mpi.h>

/** ag_call_on_ranks() on the ranks of `comm`, which is borrowed. It also fails if MPI is not
 * running or forbids this thread to call it, if `comm` is null or an intercommunicator, and on a
 * message of 2^31 elements or more. An error inside MPI goes to the error handler of `comm`: by
 * default MPI ends the job, and with MPI_ERRORS_RETURN this call fails. */
static inline ag_code ag_mpi_call(ag_ctx *ctx, MPI_Comm comm, ag_fn *f, ag_list in, ag_slots out);

/** @cond */
typedef struct {
    MPI_Comm comm;
    char reason[MPI_MAX_ERROR_STRING];
} ag_mpi_connection_;

static inline const char *ag_mpi_reason_(ag_mpi_connection_ *c, int code) {
    int length;
    if (code == MPI_SUCCESS) return NULL;
    MPI_Error_string(code, c->reason, &length);
    return c->reason;
}

static inline const char *ag_mpi_combine_(void *connection, void *data, int count,
                                          MPI_Datatype type, MPI_Op op) {
    ag_mpi_connection_ *c = (ag_mpi_connection_ *)connection;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_IN_PLACE is such a cast
    return ag_mpi_reason_(c, MPI_Allreduce(MPI_IN_PLACE, data, count, type, op, c->comm));
}

static inline const char *ag_mpi_sum_(void *data, int64_t count, ag_dtype dtype, void *connection) {
    MPI_Datatype type[] = {MPI_C_BOOL, MPI_INT64_T,         MPI_FLOAT,
                           MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
    if (count > INT_MAX) return "the message is past MPI's limit of 2^31 - 1 elements";
    return ag_mpi_combine_(connection, data, (int)count, type[dtype], MPI_SUM);
}

static inline const char *ag_mpi_largest_(int64_t *data, int count, void *connection) {
    return ag_mpi_combine_(connection, data, count, MPI_INT64_T, MPI_MAX);
}

/* NULL if this thread may reduce in place over `c`. Otherwise MPI would abort. */
static inline const char *ag_mpi_open_(ag_mpi_connection_ *c, int *rank) {
    int started, finished, level, is_main, is_between_groups;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (!started) return "MPI is not running; call MPI_Init first";
    if (finished) return "MPI_Finalize has been called";
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    if (!is_main && level < MPI_THREAD_SERIALIZED)
        return "only the main thread may call MPI, unless MPI_Init_thread grants more";
    if (c->comm == MPI_COMM_NULL) return "the communicator is MPI_COMM_NULL";
    int code = MPI_Comm_test_inter(c->comm, &is_between_groups);
    if (code == MPI_SUCCESS && is_between_groups) return "the communicator is an intercommunicator";
    return ag_mpi_reason_(c, code == MPI_SUCCESS ? MPI_Comm_rank(c->comm, rank) : code);
}

static inline ag_code ag_mpi_call(ag_ctx *ctx, MPI_Comm comm, ag_fn *f, ag_list in, ag_slots out) {
    ag_mpi_connection_ c = {comm, ""};
    ag_ranks ranks = {0, ag_mpi_sum_, ag_mpi_largest_, &c};
    const char *why = ag_mpi_open_(&c, &ranks.rank);
    if (!why) return ag_call_on_ranks(ctx, ranks, f, in, out);
    ag_fail(ctx, why);
    ag_call(f, in, out); /* which now only marks the slots as failed */
    return ag_status(ctx);
}
/** @endcond */

#endif
