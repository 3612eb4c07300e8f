/* A dictionary's fields. */
#ifndef AG_INTEROP_DICTIONARY_H
#define AG_INTEROP_DICTIONARY_H

#include "core/error.h"

#include <ambigrad/dictionary.h>

/* A block, as is each array and each name. It has a reference to all of them, and to its tensors.
 */
struct ag_dict {
    ag_ctx *ctx;
    int count;
    ag_tensor **tensor;
    char **name;
    int *sorted; /* the entries in the order of their names */
    void *stamp; /* an empty block whose version counts the changes, for plans to watch */
};

/* Begins a public function that reads a dictionary. False if it is NULL or collected, or if its
 * context has an error. */
bool ag_enter_dict(const char *op, const ag_dict *dict);

static inline ag_code ag_status_of_dict(const ag_dict *dict) {
    return dict ? ag_status(dict->ctx) : AG_ERROR_ARGUMENT;
}

#define AG_HOLD_FOR_DICT(dict, refusal) AG_HOLD_OR_RETURN((dict) ? (dict)->ctx : NULL, refusal)

#endif
