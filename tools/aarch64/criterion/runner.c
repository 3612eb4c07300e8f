/* Runs each test in a fork. An argument keeps only the tests whose name contains it. */
#include "criterion.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    const char *name;
    void (*run)(void);
} tests[256];
static int count, failures;

void add_test(const char *name, void (*run)(void)) {
    if (count == sizeof tests / sizeof *tests) abort();
    tests[count].name = name;
    tests[count++].run = run;
}

bool holds(bool property, const char *file, int line) {
    if (!property) failures++, printf("%s:%d:", file, line);
    return property;
}

int main(int argc, char **argv) {
    int passed = 0, failed = 0;
    for (int k = 0; k < count; k++) {
        if (argc > 1 && !strstr(tests[k].name, argv[1])) continue;
        fflush(stdout);
        pid_t child = fork();
        if (child == 0) tests[k].run(), exit(failures > 0);
        int status, code = EXIT_FAILURE;
        if (child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status))
            code = WEXITSTATUS(status);
        printf("%s %s\n",
               !code                  ? "passed"
               : code == TEST_SKIPPED ? "skipped"
                                      : "FAILED",
               tests[k].name);
        passed += !code;
        failed += code && code != TEST_SKIPPED;
    }
    return failed || !passed;
}
