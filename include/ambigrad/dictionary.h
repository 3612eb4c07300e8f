/** @file
 * Dictionaries: many tensors by name, such as a network's parameters, which calls and transforms
 * take whole.
 *
 * A dictionary belongs to its context, as a tensor does, and keeps its tensors alive. Its entries
 * stay in the order in which they were first put. A name is given as by printf().
 */
#ifndef AMBIGRAD_DICTIONARY_H
#define AMBIGRAD_DICTIONARY_H

#include "function.h"

/** The most entries of a dictionary. */
#define AG_MAX_ENTRIES 65536

typedef struct ag_dict ag_dict; /**< Tensors by name. */

/** An empty dictionary. */
AG_API ag_dict *ag_dict_new(ag_ctx *ctx);

/** Adds `x` under a name, or replaces the tensor of that name, and returns `x`. The replaced tensor
 * lives as one made now would. A compiled function that has read `dict` records again. Fails if `x`
 * is of another context, or past AG_MAX_ENTRIES. */
AG_API ag_tensor *ag_put(ag_dict *dict, ag_tensor *x, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/** The tensor of a name, which is the dictionary's own. Fails if there is none. */
AG_API ag_tensor *ag_get(ag_dict *dict, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** The name of entry `k`, which is the dictionary's own. Fails with "" if there is none. */
AG_API const char *ag_dict_name(ag_dict *dict, int k);

/** All tensors, as the inputs of a call or as slots that it writes in place. Both are valid until
 * the next ag_put(). After an error they are empty. @{ */
AG_API ag_list ag_dict_list(ag_dict *dict);
AG_API ag_slots ag_dict_slots(ag_dict *dict);
/** @} */

/** The positions of the names that begin with `prefix`, as the `wrt` of a transform. They live as a
 * tensor made now would. Fails with an empty list if there are none. */
AG_API ag_ints ag_dict_wrt(ag_dict *dict, const char *prefix);

/** A new dictionary of the entries whose names begin with `prefix`, without that prefix. The
 * tensors are shared. Fails if there are none. */
AG_API ag_dict *ag_dict_part(ag_dict *dict, const char *prefix);

/** A new dictionary with the names of `names`, for the first tensors of a list. This is how a body
 * finds its inputs by name. Fails if the list is too short. */
AG_API ag_dict *ag_dict_like(ag_dict *names, ag_list tensors);

/** Sets the results of a body with several to the tensors of `dict`. Fails unless it has `results`
 * entries. */
AG_API ag_code ag_dict_return(ag_dict *dict, ag_tensor **out, int results);

/** ag_call() with slots for only the `first` results, which may be none. Gives the others as a new
 * dictionary with the names of `names`, such as a gradient for each parameter. Fails as ag_call()
 * does. */
AG_API ag_dict *ag_dict_call(ag_fn *f, ag_list in, ag_slots first, ag_dict *names);

/** Saves all tensors in one safetensors file. A file at `path` is replaced in one step, and is left
 * as it was if the call fails: as ag_save_npy() does, or on what the format cannot hold, which is
 * c128, the name `__metadata__` and a name that is not UTF-8. */
AG_API ag_code ag_save_safetensors(const char *path, ag_dict *dict);

/** Loads a safetensors file as a new dictionary, in the order of its header. Integers become i64,
 * and f16 and bf16 become f32. Fails if the file cannot be read, is cut off or malformed, has
 * floats of under 16 bits, or has a header of over 16 MiB. */
AG_API ag_dict *ag_load_safetensors(ag_ctx *ctx, const char *path);

#endif
