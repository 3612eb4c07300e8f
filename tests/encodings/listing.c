/* Runs the decoder, and compares its text with what is expected. */
#include "listing.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *expected;

void expect(const char *format, ...) {
    va_list values;
    va_start(values, format);
    vfprintf(expected, format, values);
    va_end(values);
    fputc(';', expected);
}

void pad(ag_assembler *a, int bytes) {
    void *zeros = calloc((size_t)bytes, 1);
    cr_assert(zeros);
    ag_put_bytes(a, zeros, bytes);
    free(zeros);
}

static void replace(char *text, const char *old, const char *shorter) {
    for (char *found; (found = strstr(text, old));) {
        phrase rest = say("%s%s", shorter, found + strlen(old));
        memcpy(found, rest.text, strlen(rest.text) + 1);
    }
}

/* The next instruction, without comments and without what differs between versions of objdump. */
static bool decode_next(FILE *decoder, phrase *decoded) {
    for (char line[256]; fgets(line, sizeof line, decoder);) {
        const char *address_end = strstr(line, ":\t");
        if (!address_end) continue;
        *decoded = say("%s", address_end + 2);
        char *text = decoded->text;
        text[strcspn(text, "/\n")] = 0;
        replace(text, "\t", " ");
        replace(text, "  ", " ");
        replace(text, "{evex} ", "");
        replace(text, "0x0(", "(");
        size_t length = strlen(text);
        if (length && text[length - 1] == ' ') text[length - 1] = 0;
        return true;
    }
    *decoded = say("the end");
    return false;
}

static void compare(const ag_assembler *a, char *wanted) {
    char path[] = "/tmp/ambigrad-code-XXXXXX";
    int file = mkstemp(path);
    cr_assert(file >= 0 && write(file, a->code.at, (size_t)a->code.count) == a->code.count);
    close(file);
    const char *objdump = a->target == &ag_neon_target ? AARCH64_OBJDUMP " -m aarch64"
                                                       : X86_OBJDUMP " -m i386:x86-64";
    FILE *decoder = popen(say("%s -D -b binary --no-show-raw-insn %s", objdump, path).text, "r");
    cr_assert(decoder);
    phrase got;
    int count = 0;
    char *rest, *line = strtok_r(wanted, ";", &rest);
    for (; decode_next(decoder, &got) && line; line = strtok_r(NULL, ";", &rest), count++)
        if (strcmp(got.text, line + (line[0] == ' ')) != 0) break;
    cr_expect(count && !line && strcmp(got.text, "the end") == 0,
              "%d bytes, %s %s: instruction %d is \"%s\", not \"%s\"", a->target->vector_bytes,
              a->scalar ? "scalar" : "vector", dtype_name(a->dtype), count, got.text,
              line ? line : "the end");
    pclose(decoder);
    unlink(path);
}

void check_listings(const ag_target *target, void (*emit)(ag_assembler *a)) {
    for (int k = 0; k < 4; k++) {
        ag_assembler a = {target, compiler_memory, .dtype = k & 1 ? AG_F64 : AG_F32,
                          .scalar = k & 2};
        char *wanted;
        size_t length;
        expected = open_memstream(&wanted, &length);
        emit(&a);
        fclose(expected);
        cr_assert(!a.failed);
        compare(&a, wanted);
        free(wanted);
        drop_compiler_memory();
    }
}
