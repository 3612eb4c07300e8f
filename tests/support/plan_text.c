#include "plan_text.h"

#include <stdlib.h>
#include <string.h>

char *plan_text(ag_fn *compiled, ag_list in, ag_plan_format format) {
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    ag_print_plan(stream, compiled, in, format);
    fclose(stream);
    return text;
}

int occurrences_in_plan(ag_fn *compiled, ag_list in, const char *words) {
    char *text = plan_text(compiled, in, AG_PLAN_TEXT);
    int count = 0;
    for (const char *at = text; (at = strstr(at, words)); at++) count++;
    free(text);
    return count;
}
