/* Seeded uniform numbers as C text, with the bits that ops/random.c gives. */
#include "backend/c/call.h"
#include "ops/in_c/in_c.h"

static const char mix[] = "/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014). */\n"
                          "static uint64_t $N(uint64_t z) {\n"
                          "z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;\n"
                          "z = (z ^ z >> 27) * 0x94D049BB133111EBU;\n"
                          "return z ^ z >> 31;\n"
                          "}";

void ag_uniform_in_c(ag_c_call *call) {
    const char *mixed = ag_c_helper(call->unit, AG_I64, "mix", mix);
    ag_c_over_batch(call, call->in->type.rank);
    ag_c_code(
        call,
        "const uint64_t key = %s(%s((uint64_t)$x0) + %ld);\n"
        "for (long k = 0; k < %ld; k++)\n"
        "    (&$y0)[k] = (double)(%s(key + (uint64_t)k * 0x9E3779B97F4A7C15U) >> 11) * 0x1p-53;",
        mixed, mixed, 1 + (long)call->attr.at[0],
        (long)(ag_elements(call->out->type) / ag_elements(call->in->type)), mixed);
}
