/* Picks a mutant at run time. A mutant is a site, and for a hook also an op and an operand.
 *   AG_MUTANT      names the mutant
 *   AG_NEGATIONS   is 1 to flip its sign, or 2 to do as much work and leave the sign alone
 *   AG_REACHED     names a file, to which the name of each mutant is added when it is first met */
#include "ops/rules.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Later operands of an op that takes any number share a mutant. */
enum { LAST_OPERAND = 3, TABLE_SIZE = 1 << 14 };

static const char *mutant, *log_path;
static unsigned mutant_site;
static int negations;

__attribute__((constructor)) static void read_environment(void) {
    log_path = getenv("AG_REACHED");
    mutant = getenv("AG_MUTANT");
    if (!mutant) return;
    mutant_site = (unsigned)strtoul(mutant, NULL, 10);
    negations = atoi(getenv("AG_NEGATIONS"));
}

static bool is_new(uint64_t key) {
    static _Atomic uint64_t met[TABLE_SIZE];
    for (uint64_t k = key % (TABLE_SIZE - 1);; k = (k + 1) % TABLE_SIZE) {
        uint64_t held = met[k];
        if (!held && atomic_compare_exchange_strong(&met[k], &held, key)) return true;
        if (held == key) return false;
    }
}

static int negations_of(unsigned site, const ag_op *op, int operand) {
    bool logs = log_path && is_new(site ^ ((uintptr_t)op + (uint64_t)operand) << 32);
    if (!logs && site != mutant_site) return 0;
    if (!logs && !op) return negations;
    char name[128];
    if (op)
        snprintf(name, sizeof name, "%u %s/%d operand %d", site, op->name, op->rule, operand);
    else
        snprintf(name, sizeof name, "%u", site);
    if (!logs) return strcmp(name, mutant) ? 0 : negations;
    FILE *log = fopen(log_path, "a");
    if (!log || fprintf(log, "%s\n", name) < 0 || fclose(log)) abort();
    return 0;
}

int ag_negations(unsigned site) { return negations_of(site, NULL, 0); }

ag_tensor *ag_flipped(unsigned site, const ag_op *op, int operand, ag_tensor *x) {
    /* Each elementwise rule is a site of its own, so their common hooks need not tell them apart.
     */
    static const ag_op elementwise = {.name = "any"};
    if (!x) return NULL;
    if (op->family == AG_UNARY || op->family == AG_BINARY) op = &elementwise;
    int count = negations_of(site, op, operand < LAST_OPERAND ? operand : LAST_OPERAND);
    while (count-- > 0) x = (ag_neg)(x);
    return x;
}
