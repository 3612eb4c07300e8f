/** @file
 * Tensors in and out: NumPy's .npy files, and DLPack.
 */
#ifndef AMBIGRAD_EXCHANGE_H
#define AMBIGRAD_EXCHANGE_H

#include "types.h"

/** Loads a .npy file of version 1, 2 or 3, in either byte order and either axis order. Integers
 * become i64, and f16 becomes f32. The tensor belongs to `ctx`. Fails if the file cannot be read,
 * is cut off or malformed, holds anything but numbers of at most double precision, or holds an
 * unsigned integer past INT64_MAX. */
AG_API ag_tensor *ag_load_npy(ag_ctx *ctx, const char *path);

/** Saves `x` as a .npy file. A file at `path` is replaced in one step, and is left as it was if the
 * call fails: as ag_data() does, or because the file or its folder cannot be written. */
AG_API ag_code ag_save_npy(const char *path, ag_tensor *x);

/* From <dlpack/dlpack.h>; the second came with DLPack 1.0. */
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/** Views a DLPack tensor without a copy, and takes it over: its deleter runs when the last view is
 * freed. Fails as ag_wrap() does, if it is not in main memory, or if its element type is no
 * ag_dtype; then it is still the caller's. */
AG_API ag_tensor *ag_from_dlpack(ag_ctx *ctx, struct DLManagedTensor *managed);

/** Lends the memory of `x`, with its strides. The receiver calls the deleter once, from any thread,
 * before or after the context is freed. Since it may write, this counts as a write into `x`, whose
 * memory is from now on treated as wrapped; constant or read-only memory is copied instead.
 * Fails with NULL if `x` is tracked, or while a plan is recorded. */
AG_API struct DLManagedTensor *ag_to_dlpack(ag_tensor *x);

/** As ag_from_dlpack(), for the versioned form. If that is flagged as read-only, a write into the
 * result or a view of it fails. Also fails if its major version is not 1. */
AG_API ag_tensor *ag_from_dlpack_versioned(ag_ctx *ctx, struct DLManagedTensorVersioned *managed);

/** As ag_to_dlpack(), for the versioned form, and never with a copy. It is flagged as read-only if
 * you ask for that, or if the memory is constant or read-only. Such a loan is no write into `x`,
 * whose memory is treated as before. */
AG_API struct DLManagedTensorVersioned *ag_to_dlpack_versioned(ag_tensor *x, bool read_only);

#endif
