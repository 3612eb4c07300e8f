/* Implements exported.h. The file all.c includes each function, and gives all of them one type. */
#include "exported.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

exported_library exported_begin(void) {
    exported_library l = {say("%s/exported-XXXXXX", BUILD_FOLDER), .count = 0};
    if (!mkdtemp(l.folder.text)) abort();
    return l;
}

void exported_end(exported_library *l) {
    if (l->library) dlclose(l->library);
    if (!getenv("AG_KEEP_EXPORTS") && system(say("rm -r '%s'", l->folder.text).text)) abort();
}

int exported_add(exported_library *l, ag_fn *f, ag_list like, ag_export_options options) {
    int k = l->count;
    options.folder = l->folder.text;
    if (ag_export_c(f, like, say("f%d", k).text, options)) return -1;
    FILE *all = fopen(say("%s/all.c", l->folder.text).text, "a");
    if (!all) abort();
    fprintf(all, "#include \"f%d.c\"\nconst long bytes%d = sizeof(f%d_work);\n", k, k, k);
    fprintf(all, "int call%d(void *const *array, void *work) { return f%d(", k, k);
    for (int j = 0; j < like.count + ag_result_count(f); j++) fprintf(all, "array[%d], ", j);
    fputs("work); }\n", all);
    fclose(all);
    return l->count++;
}

bool exported_build(exported_library *l, const char *compiler) {
    if (l->library) dlclose(l->library);
    phrase command =
        say("cd '%s' && %s -shared -fPIC all.c -o all.so -lm", l->folder.text, compiler);
    l->library =
        system(command.text) ? NULL : dlopen(say("%s/all.so", l->folder.text).text, RTLD_NOW);
    return l->library;
}

exported_function exported_find(const exported_library *l, int number) {
    const long *bytes = dlsym(l->library, say("bytes%d", number).text);
    return (exported_function){dlsym(l->library, say("call%d", number).text), (size_t)*bytes};
}

int exported_call(const exported_library *l, int number, ag_list in, ag_list out) {
    exported_function f = exported_find(l, number);
    void **array = malloc(sizeof *array * (size_t)(in.count + out.count)),
         *work = malloc(f.work_bytes);
    if (!array || !work) abort();
    for (int k = 0; k < in.count + out.count; k++)
        array[k] = (void *)ag_data(k < in.count ? in.at[k] : out.at[k - in.count]);
    int status = f.call(array, memset(work, 0xFF, f.work_bytes));
    free(array), free(work);
    return status;
}

char *exported_text(const exported_library *l, const char *file) {
    FILE *stream = fopen(say("%s/%s", l->folder.text, file).text, "r");
    char *text = NULL;
    size_t room = 0;
    if (stream && getdelim(&text, &room, 0, stream) < 0) abort();
    if (stream) fclose(stream);
    return text;
}
