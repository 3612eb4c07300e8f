/* Dictionaries, with names that are missing or odd, and tensors that have been replaced. */
#include "session.h"

static const char *name(session *s) {
    static const char *const names[] = {"a", "a.w", "a.w", "b", "", "%n", "__metadata__", "\xff"};
    return ONE_OF(s, names);
}

static ag_dict *dictionary(session *s) {
    ag_dict *dict = chance(s, 0.2) ? NULL : pick(s, DICTIONARIES);
    return dict || chance(s, 0.1) ? dict : put(s, DICTIONARIES, ag_dict_new(s->ctx));
}

/* A replaced tensor lives as one made now would, so the session keeps only copies. */
static void read_entry(session *s, ag_dict *dict) {
    keep(s, ag_copy(ag_get(dict, "%s", name(s))));
    REQUIRE(ag_dict_name(dict, between(s, -1, 2)), "a name is NULL");
}

static void call_with(session *s, ag_dict *dict) {
    ag_fn *f = pick(s, FUNCTIONS);
    if (chance(s, 0.5)) f = ag_grad(f, ag_dict_wrt(dict, name(s)));
    ag_tensor *x = tensor(s), *first = NULL;
    ag_dict *results = ag_dict_call(f, AG_LIST(x, x), (ag_slots){&first, between(s, -1, 1)}, dict);
    /* Those of the stranger's context would outlive the session's marks. */
    if (ag_context_of(x) == s->ctx) put(s, DICTIONARIES, results);
}

static void save_and_load(session *s, ag_dict *dict) {
    const char *path = chance(s, 0.05) ? NULL : BUILD_FOLDER "/misused.safetensors";
    if (!ag_save_safetensors(path, dict)) put(s, DICTIONARIES, ag_load_safetensors(s->ctx, path));
}

void use_dictionary(session *s) {
    ag_dict *dict = dictionary(s);
    ag_tensor *two[2] = {tensor(s), tensor(s)};
    switch (between(s, 0, 11)) {
    case 1: read_entry(s, dict); break;
    case 2: put(s, DICTIONARIES, ag_dict_part(dict, chance(s, 0.05) ? NULL : name(s))); break;
    case 3: ag_dict_like(dict, (ag_list){two, between(s, -1, 2)}); break;
    case 4: ag_dict_return(dict, chance(s, 0.05) ? NULL : two, between(s, -1, 2)); break;
    case 5: call_with(s, dict); break;
    case 6: save_and_load(s, dict); break;
    case 7: {
        int count = ag_dict_list(dict).count;
        REQUIRE(ag_dict_slots(dict).count == count, "%d tensors", count);
        break;
    }
    default: ag_put(dict, two[0], "%s", name(s));
    }
}
