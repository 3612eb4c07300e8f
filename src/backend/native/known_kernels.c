/* A hash table of a module's kernels, by their sources. */
#include "backend/native/known_kernels.h"

#include "ir/hash.h"

#define FIRST_TABLE_SIZE 16
#define HEADER_WORDS 2
#define WORDS_PER_INSTRUCTION 3

static uint64_t pair(int32_t high, int32_t low) {
    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

static void write_key(const ag_kernel_source *source, uint64_t *word) {
    const ag_program *p = source->program;
    *word++ = pair((int32_t)source->dtype | source->overlaps << 8,
                   (int32_t)source->length << 1 | p->speculative);
    *word++ = pair(source->spills.base, (int32_t)source->spills.offset);
    for (const ag_instruction *in = p->code.at; in < p->code.at + p->code.count; in++) {
        int32_t kind = in->opcode | in->dtype << 8 | in->guarded << 16 | in->rule << 19;
        uint64_t own = in->opcode == AG_OP_CONSTANT ? ag_lane_bits(p, in) : 0;
        if (ag_info_of(in)->has == AG_HAS_ACCESS) {
            const ag_access *access = &p->access.at[in->access];
            kind |= access->shared << 17 | (access->memory.stride != NULL) << 18;
            own = pair(access->memory.at.base, (int32_t)access->memory.at.offset);
        }
        *word++ = pair(kind, in->operand[0]);
        *word++ = pair(in->operand[1], in->operand[2]);
        *word++ = own;
    }
}

/* The entry with this key, or the free one where it belongs. */
static ag_known_kernel *place_of(const ag_module *module, const ag_known_kernel *wanted) {
    for (uint64_t k = wanted->hash;; k++) {
        ag_known_kernel *entry = &module->known[k & (module->known_size - 1)];
        if (!entry->key || (entry->hash == wanted->hash && entry->words == wanted->words &&
                            !memcmp(entry->key, wanted->key, sizeof k * (size_t)entry->words)))
            return entry;
    }
}

static bool grow(ag_module *module) {
    const ag_known_kernel *old = module->known;
    size_t old_size = module->known_size, size = old ? 4 * old_size : FIRST_TABLE_SIZE;
    ag_known_kernel *table =
        ag_allocate_zeroed(module->assembler.memory, (int64_t)size, sizeof *table);
    if (!table) return false;
    module->known = table;
    module->known_size = size;
    for (size_t k = 0; old && k < old_size; k++)
        if (old[k].key) *place_of(module, &old[k]) = old[k];
    return true;
}

ag_known_kernel *ag_entry_of_kernel(ag_module *module, const ag_kernel_source *source) {
    int32_t words = HEADER_WORDS + WORDS_PER_INSTRUCTION * source->program->code.count;
    uint64_t *key = ag_allocate(module->assembler.scratch, words, sizeof *key);
    if (!key || (2 * module->known_count >= module->known_size && !grow(module))) return NULL;
    write_key(source, key);
    ag_known_kernel wanted = {.key = key, .words = words};
    for (int32_t k = 0; k < words; k++) wanted.hash = ag_hash_word(wanted.hash, key[k]);
    ag_known_kernel *entry = place_of(module, &wanted);
    if (entry->key) return entry;
    wanted.key = ag_allocate_copy(module->assembler.memory, key, sizeof *key * (size_t)words);
    module->known_count++;
    *entry = wanted;
    return entry->key ? entry : NULL;
}
