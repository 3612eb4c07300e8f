/* Dictionaries of tensors. A name is found by bisection. */
#include "interop/dictionary.h"

#include "core/function.h"
#include "plan/graph.h"

#include <stdarg.h>
#include <string.h>

static void finalize(ag_ctx *ctx, void *block) {
    ag_dict *dict = block;
    for (int k = 0; k < dict->count; k++) {
        ag_release(ctx, dict->tensor[k]);
        ag_release(ctx, dict->name[k]);
    }
    ag_release(ctx, dict->tensor);
    ag_release(ctx, dict->name);
    ag_release(ctx, dict->sorted);
    ag_release(ctx, dict->stamp);
}

ag_dict *ag_dict_new(ag_ctx *ctx) {
    AG_HOLD_OR_RETURN(ctx, NULL);
    ag_dict *dict =
        ag_usable(ctx) ? ag_own(ctx, ag_block_zeroed(ctx, sizeof *dict, finalize)) : NULL;
    if (!dict) return NULL;
    dict->ctx = ctx;
    return (dict->stamp = ag_block_new(ctx, 0, NULL)) ? dict : NULL;
}

static bool is_usable(const char *op, const ag_dict *dict) {
    return dict && ag_usable(dict->ctx) && ag_check_alive(dict->ctx, op, "the dictionary", dict);
}

bool ag_enter_dict(const char *op, const ag_dict *dict) {
    if (!is_usable(op, dict)) return false;
    if (dict->ctx->recorder)
        ag_record_dependencies(dict->ctx, &(ag_capture){.memory = dict->stamp}, NULL);
    return ag_usable(dict->ctx);
}

/* The place in `sorted` where a name is, or else belongs. */
static int place_of(const ag_dict *dict, const char *name, bool *found) {
    int low = 0, high = dict->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (strcmp(dict->name[dict->sorted[middle]], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *found = low < dict->count && strcmp(dict->name[dict->sorted[low]], name) == 0;
    return low;
}

/* A block with one reference. */
__attribute__((format(printf, 3, 0))) static char *
formatted(ag_ctx *ctx, const char *op, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = format ? vsnprintf(NULL, 0, format, arguments) : -1;
    char *name = length >= 0 ? ag_block_new(ctx, (size_t)length + 1, NULL)
                             : ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY,
                                        "the name's format is NULL or invalid");
    if (name && format) vsnprintf(name, (size_t)length + 1, format, again);
    va_end(again);
    return name;
}

static bool make_room(const char *op, ag_dict *dict) {
    size_t count = (size_t)dict->count + 1;
    if (count > AG_MAX_ENTRIES)
        return ag_error(dict->ctx, AG_ERROR_LIMIT, op, AG_EMPTY,
                        "a dictionary holds at most %d tensors", AG_MAX_ENTRIES);
    return ag_block_grow(dict->ctx, (void **)&dict->tensor, count * sizeof(ag_tensor *)) &&
           ag_block_grow(dict->ctx, (void **)&dict->name, count * sizeof *dict->name) &&
           ag_block_grow(dict->ctx, (void **)&dict->sorted, count * sizeof *dict->sorted);
}

static bool put(const char *op, ag_dict *dict, ag_tensor *x, char *name) {
    ag_ctx *ctx = dict->ctx;
    if (!x) return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "\"%.100s\" is NULL", name);
    if (x->ctx != ctx)
        return ag_error(ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "\"%.100s\" is of another context",
                        name);
    bool found;
    int place = place_of(dict, name, &found);
    if (!ag_enter(op, AG_LIST(x)) || !(found ? ag_reserve_owned(ctx, 1) : make_room(op, dict)))
        return false;
    int *entry = dict->sorted + place;
    if (found) {
        ag_own(ctx, dict->tensor[*entry]);
    } else {
        memmove(entry + 1, entry, sizeof *entry * (size_t)(dict->count - place));
        dict->name[ *entry = dict->count++] = ag_retain(name);
    }
    dict->tensor[*entry] = ag_retain(x);
    ag_header_of(dict->stamp)->version++;
    return true;
}

ag_tensor *ag_put(ag_dict *dict, ag_tensor *x, const char *format, ...) {
    AG_HOLD_FOR_DICT(dict, NULL);
    if (!is_usable("put", dict)) return NULL;
    va_list arguments;
    va_start(arguments, format);
    char *name = formatted(dict->ctx, "put", format, arguments);
    va_end(arguments);
    bool done = name && put("put", dict, x, name);
    ag_release(dict->ctx, name);
    return done ? x : NULL;
}

ag_tensor *ag_get(ag_dict *dict, const char *format, ...) {
    AG_HOLD_FOR_DICT(dict, NULL);
    if (!ag_enter_dict("get", dict)) return NULL;
    va_list arguments;
    va_start(arguments, format);
    char *name = formatted(dict->ctx, "get", format, arguments);
    va_end(arguments);
    bool found = false;
    int place = name ? place_of(dict, name, &found) : 0;
    if (name && !found)
        ag_error(dict->ctx, AG_ERROR_ARGUMENT, "get", AG_EMPTY,
                 "none of the %d tensors is named \"%.200s\"", dict->count, name);
    ag_release(dict->ctx, name);
    return found ? dict->tensor[dict->sorted[place]] : NULL;
}

const char *ag_dict_name(ag_dict *dict, int k) {
    AG_HOLD_FOR_DICT(dict, "");
    if (!ag_enter_dict("dict_name", dict)) return "";
    if (k >= 0 && k < dict->count) return dict->name[k];
    ag_error(dict->ctx, AG_ERROR_INDEX, "dict_name", AG_EMPTY, "there is no entry %d among %d", k,
             dict->count);
    return "";
}

ag_slots ag_dict_slots(ag_dict *dict) {
    ag_slots none = {NULL, 0};
    AG_HOLD_FOR_DICT(dict, none);
    return ag_enter_dict("dict_list", dict) ? (ag_slots){dict->tensor, dict->count} : none;
}

ag_list ag_dict_list(ag_dict *dict) {
    ag_slots all = ag_dict_slots(dict);
    return (ag_list){all.at, all.count};
}

static ag_ints positions_of(const char *op, const ag_dict *dict, const char *prefix) {
    if (!ag_enter_dict(op, dict)) return AG_SCALAR;
    int64_t *position =
        prefix ? ag_scratch(dict->ctx, sizeof *position * (size_t)dict->count)
               : ag_error(dict->ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY, "the prefix is NULL");
    if (!position || !prefix) return AG_SCALAR;
    int count = 0;
    for (int k = 0; k < dict->count; k++)
        if (strncmp(dict->name[k], prefix, strlen(prefix)) == 0) position[count++] = k;
    if (!count)
        ag_error(dict->ctx, AG_ERROR_ARGUMENT, op, AG_EMPTY,
                 "none of the %d names begins with \"%.200s\"", dict->count, prefix);
    return (ag_ints){position, count};
}

ag_ints ag_dict_wrt(ag_dict *dict, const char *prefix) {
    AG_HOLD_FOR_DICT(dict, AG_SCALAR);
    return positions_of("dict_wrt", dict, prefix);
}

ag_dict *ag_dict_part(ag_dict *dict, const char *prefix) {
    AG_HOLD_FOR_DICT(dict, NULL);
    ag_ints chosen = positions_of("dict_part", dict, prefix);
    ag_dict *part = chosen.count ? ag_dict_new(dict->ctx) : NULL;
    for (const int64_t *k = chosen.at; part && k < chosen.at + chosen.count; k++)
        if (!ag_put(part, dict->tensor[*k], "%s", dict->name[*k] + strlen(prefix))) return NULL;
    return part;
}

ag_dict *ag_dict_like(ag_dict *names, ag_list tensors) {
    AG_HOLD_FOR_DICT(names, NULL);
    if (!ag_enter_dict("dict_like", names)) return NULL;
    if (names->count && (tensors.count < names->count || !tensors.at))
        return ag_error(names->ctx, AG_ERROR_ARGUMENT, "dict_like", AG_EMPTY,
                        "there are %d names, but only %d tensors", names->count,
                        tensors.at ? tensors.count : 0);
    ag_dict *dict = ag_dict_new(names->ctx);
    for (int k = 0; dict && k < names->count; k++)
        if (!put("dict_like", dict, tensors.at[k], names->name[k])) return NULL;
    return dict;
}

ag_code ag_dict_return(ag_dict *dict, ag_tensor **out, int results) {
    AG_HOLD_FOR_DICT(dict, AG_ERROR_STATE);
    if (!ag_enter_dict("dict_return", dict)) return ag_status_of_dict(dict);
    if (!out || results != dict->count)
        ag_error(dict->ctx, AG_ERROR_ARGUMENT, "dict_return", AG_EMPTY,
                 "there are %d tensors for %d results", dict->count, out ? results : 0);
    else
        for (int k = 0; k < results; k++) out[k] = dict->tensor[k];
    return ag_status_of_dict(dict);
}

ag_dict *ag_dict_call(ag_fn *f, ag_list in, ag_slots first, ag_dict *names) {
    AG_HOLD_FOR_DICT(names, NULL);
    if (!ag_enter_dict("dict_call", names)) return NULL;
    if (first.count < 0 || (first.count && !first.at))
        return ag_error(names->ctx, AG_ERROR_ARGUMENT, "dict_call", AG_EMPTY,
                        "the slots are invalid");
    int count = names->count; /* the body may add names */
    ag_tensor **out = ag_extended_list(names->ctx, (ag_list){first.at, first.count}, count);
    if (!out || ag_call(f, in, (ag_slots){out, first.count + count})) return NULL;
    for (int k = 0; k < first.count; k++) first.at[k] = out[k];
    return ag_dict_like(names, (ag_list){out + first.count, count});
}
