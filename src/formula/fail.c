/* Errors in formulas, with the line that has the fault and a caret under its place. */
#include "core/plain_locale.h"
#include "formula/formula.h"
#include "scalar/body.h"

#include <stdarg.h>
#include <string.h>

/* The most bytes of a line that are shown, and of those the most before the place. */
enum { SHOWN = 84, SHOWN_BEFORE = 64, REASON_BYTES = 120, QUOTE_BYTES = 2 * SHOWN + 80 };

static bool continues_a_character(char c) { return (c & 0xC0) == 0x80; }

static int characters(const char *from, const char *to) {
    int count = 0;
    for (; from < to; from++) count += !continues_a_character(*from);
    return count;
}

static void quote(const ag_reading *r, const char *place, char out[QUOTE_BYTES]) {
    const char *line = r->text;
    int number = 1;
    for (const char *c = r->text; c < place; c++)
        if (*c == '\n') line = c + 1, number++;
    const char *end = place + strcspn(place, "\n");
    const char *from =
        end - line > SHOWN && place - line > SHOWN_BEFORE ? place - SHOWN_BEFORE : line;
    while (from < place && continues_a_character(*from)) from++;
    const char *to = end - from > SHOWN ? from + SHOWN : end;
    while (to > place && continues_a_character(*to)) to--;

    char shown[SHOWN + 1] = {0}, which_line[24] = "";
    for (const char *c = from; c < to; c++)
        shown[c - from] = (char)((unsigned char)*c < ' ' || *c == 0x7f ? ' ' : *c);
    if (number > 1 || *end) snprintf(which_line, sizeof which_line, "line %d, ", number);
    const char *cut = from > line ? "..." : "";
    snprintf(out, QUOTE_BYTES, ", at %scolumn %d of\n    %s%s%s\n    %*s", which_line,
             characters(line, place) + 1, cut, shown, to < end ? "..." : "",
             (int)strlen(cut) + characters(from, place) + 1, "^");
}

ag_term ag_mark_error(ag_reading *r, const char *place) {
    if (!r->failed) {
        char quoted[QUOTE_BYTES], *message = r->ctx->message;
        quote(r, place, quoted);
        size_t bytes = strlen(quoted) + 1;
        memcpy(message + strnlen(message, AG_MESSAGE_BYTES - bytes), quoted, bytes);
    }
    r->failed = true;
    return ag_real_term(NAN);
}

ag_term ag_fail_at(ag_reading *r, const char *place, ag_code code, const char *format, ...) {
    if (r->failed) return ag_real_term(NAN);
    AG_IN_PLAIN_LOCALE;
    char message[REASON_BYTES + QUOTE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, REASON_BYTES, format, arguments);
    va_end(arguments);
    if (r->ctx) {
        ag_error(r->ctx, code, "math", AG_EMPTY, "%s", message);
        return ag_mark_error(r, place);
    }
    quote(r, place, message + strlen(message));
    ag_body_error(code, message);
    r->failed = true;
    return ag_real_term(NAN);
}
