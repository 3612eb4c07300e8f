/* ambigrad-mpi. It uses only the public interface, so the main library needs no MPI. */
#include <ambigrad/mpi.h>

#include <limits.h>

typedef struct {
    MPI_Comm comm;
    char reason[MPI_MAX_ERROR_STRING];
} connection;

static const char *reason_for(connection *c, int code) {
    int length;
    if (code == MPI_SUCCESS) return NULL;
    MPI_Error_string(code, c->reason, &length);
    return c->reason;
}

static const char *combine(connection *c, void *data, int count, MPI_Datatype type, MPI_Op op) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_IN_PLACE is such a cast
    return reason_for(c, MPI_Allreduce(MPI_IN_PLACE, data, count, type, op, c->comm));
}

static const char *sum(void *data, int64_t count, ag_dtype dtype, void *user) {
    const MPI_Datatype type[] = {MPI_C_BOOL, MPI_INT64_T,         MPI_FLOAT,
                                 MPI_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX};
    if (count > INT_MAX) return "the message is past MPI's limit of 2^31 - 1 elements";
    return combine(user, data, (int)count, type[dtype], MPI_SUM);
}

static const char *largest(int64_t *data, int count, void *user) {
    return combine(user, data, count, MPI_INT64_T, MPI_MAX);
}

/* NULL if this thread may reduce in place over `c`. Otherwise MPI would abort. */
static const char *open_connection(connection *c, int *rank) {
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
    return reason_for(c, code == MPI_SUCCESS ? MPI_Comm_rank(c->comm, rank) : code);
}

ag_code ag_mpi_call(ag_ctx *ctx, MPI_Comm comm, ag_fn *f, ag_list in, ag_slots out) {
    connection c = {.comm = comm};
    int rank = 0;
    const char *why = open_connection(&c, &rank);
    if (!why) return ag_call_on_ranks(ctx, (ag_ranks){rank, sum, largest, &c}, f, in, out);
    ag_fail(ctx, why);
    ag_call(f, in, out); /* which now only marks the slots as failed */
    return ag_status(ctx);
}
