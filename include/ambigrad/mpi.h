/** @file
 * The optional library ambigrad-mpi, which ambigrad.h does not include.
 */
#ifndef AMBIGRAD_MPI_H
#define AMBIGRAD_MPI_H

#include "ambigrad.h"

#include <mpi.h>

/** ag_call_on_ranks() on the ranks of `comm`, which is borrowed. It also fails if MPI is not
 * running or forbids this thread to call it, if `comm` is null or an intercommunicator, and on a
 * message of 2^31 elements or more. An error inside MPI goes to the error handler of `comm`: by
 * default MPI ends the job, and with MPI_ERRORS_RETURN this call fails. */
AG_API ag_code ag_mpi_call(ag_ctx *ctx, MPI_Comm comm, ag_fn *f, ag_list in, ag_slots out);

#endif
