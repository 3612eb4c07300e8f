/* on_instruction_set PROGRAM ARGUMENT...: runs a test on the instruction set that AG_ISA names.
 * Where the machine lacks it the library would take a lower one, so this reports a skip instead. */
#include <ambigrad/context.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SKIPPED = 77 };

int main(int argc, char **argv) {
    const char *asked = getenv("AG_ISA");
    if (asked && strcmp(asked, ag_instruction_set()) != 0) {
        printf("skipped: this machine lacks %s, and runs %s\n", asked, ag_instruction_set());
        return SKIPPED;
    }
    if (argc > 1) execvp(argv[1], argv + 1);
    perror("on_instruction_set: cannot run the test");
    return EXIT_FAILURE;
}
