/* Saves a tensor in NumPy's .npy format. */
#include "core/level.h"
#include "interop/npy_header.h"

#include <ambigrad/exchange.h>

ag_code ag_save_npy(const char *path, ag_tensor *x) {
    AG_HOLD_OR_RETURN(ag_context_of(x), AG_ERROR_STATE);
    if (!ag_plain_value("save_npy", x)) return ag_failure(AG_LIST(x));
    ag_ctx *ctx = x->ctx;
    size_t height = ctx->height;
    char header[AG_NPY_WRITTEN_BYTES];
    ag_file_part part[] = {{header, ag_npy_format(x->type, header)},
                           {ag_data(x), (size_t)ag_bytes_of(x->type)}};
    if (!ctx->status) ag_save_file(ctx, "save_npy", path, part, 2);
    ag_unwind(ctx, height, AG_EMPTY);
    return ctx->status;
}
