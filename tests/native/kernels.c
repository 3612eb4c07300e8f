/* Kernels give the interpreter's bits, and touch nothing but their own elements. */
#include "random_kernel.h"

#include <math.h>

/* So many bytes of each run are watched: more than five of the widest vectors. */
enum { WATCHED = 384 };

typedef struct {
    rng r;
    kernel_options options;
    ag_kernel_length length;
    int64_t longest;
    random_kernel kernel;
    fenced runs;
    char *bases[LAST_BASE];
    _Alignas(8) char before[RUNS][WATCHED], after[RUNS][WATCHED];
} trial;

static struct { int64_t finite, other, spilled, code_bytes, verdicts[2]; } seen;

static const ag_target *target(void) {
    if (!has_back_end()) cr_skip_test("this instruction set has no native back end");
    cr_assert(ag_native_target());
    return ag_native_target();
}

/* Half of the elements meet no special value. The rest meet a few, or many. One spoils a whole
 * speculative run, so there they are rarer. */
static void draw_data(trial *t) {
    double share = t->options.speculative ? 0.1 : 0.5;
    for (int64_t k = 0; k < WATCHED / ag_dtype_size(t->options.dtype); k++) {
        double rate = !random_chance(&t->r, k ? share : 0.2) ? 0
                      : random_chance(&t->r, 0.5)            ? 0.05
                                                             : 0.5;
        for (int run = 0; run < RUNS; run++) {
            double x = random_real(&t->r, -4, 4);
            if (run < POWER_RUNS) x = copysign(exp2(floor(fabs(x)) - 2), x);
            if (run >= POWER_RUNS && random_chance(&t->r, 0.1)) x = floor(x) + 0.5;
            if (random_chance(&t->r, rate)) x = special_value(&t->r);
            set_real(t->options.dtype, t->before[run], k, x);
        }
    }
}

/* Puts the first n elements of each run against a guard, and fills what is watched beside them. */
static char *lay_out(trial *t, int64_t n, bool at_end) {
    int64_t bytes = ag_max64(n, 1) * ag_dtype_size(t->options.dtype);
    for (int run = 0; run < t->kernel.runs; run++) {
        memset(against_guard(t->runs, run, WATCHED, at_end), 0xA5, WATCHED);
        memcpy(against_guard(t->runs, run, bytes, at_end), t->before[run], (size_t)bytes);
    }
    char *first = against_guard(t->runs, 0, bytes, at_end);
    for (int k = 0; k < t->options.bases; k++)
        t->bases[t->kernel.base[k]] = ag_resolve(&first, (ag_address){0, -t->kernel.bias[k]});
    return first;
}

static phrase compare_runs(trial *t, const char *first, int64_t n, bool at_end) {
    ag_dtype dtype = t->options.dtype;
    int64_t laid = ag_max64(n, 1), bytes = laid * ag_dtype_size(dtype);
    for (int run = 0; run < t->kernel.runs; run++) {
        const char *got = first + run * t->runs.pitch;
        for (int64_t k = 0; k < laid; k++) {
            double x = real_at(dtype, got, k);
            double expected = real_at(dtype, n ? t->after[run] : t->before[run], k);
            if (!is_same_real(x, expected))
                return say("run %d has %a at %d, not %a", run, x, (int)k, expected);
            if (run >= INPUT_RUNS) ++*(isfinite(x) ? &seen.finite : &seen.other);
        }
        const char *beside = at_end ? got + bytes - WATCHED : got + bytes;
        if (*beside != (char)0xA5 || memcmp(beside, beside + 1, (size_t)(WATCHED - bytes - 1)) != 0)
            return say("run %d is written outside", run);
    }
    return (phrase){""};
}

/* The compiler keeps these numbers in the registers that a function must save. */
__attribute__((noinline)) static int call_among_live_registers(ag_native_function *f, int64_t n,
                                                               char *const *bases) {
#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)
#define HOLD(k)                                                                                    \
    double real##k = reals[k];                                                                     \
    int64_t integer##k = integers[k];
#define IS_KEPT(k) &&real##k == reals[k] && integer##k == integers[k]
    static volatile double reals[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    static volatile int64_t integers[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    EACH(HOLD)
    int verdict = f(n, bases);
    return true EACH(IS_KEPT) ? verdict : -1;
}

static phrase run_each_length(trial *t, ag_native_function *f, int lanes) {
    bool loops = t->length == AG_ANY_LENGTH || t->length == AG_WHOLE_VECTORS;
    int step = t->length == AG_ANY_LENGTH || t->length == AG_ONE_ELEMENT ? 1 : lanes;
    for (int64_t n = loops ? 0 : step; n <= (loops ? t->longest : step); n += step)
        for (int at_end = 0; at_end < 2; at_end++) {
            const char *first = lay_out(t, n, at_end);
            int verdict = call_among_live_registers(f, n, t->bases);
            if (verdict < 0) return say("a register is not restored");
            if (verdict > t->options.speculative) return say("it gives %d", verdict);
            seen.verdicts[verdict] += n > 0;
            phrase why = verdict ? (phrase){""} : compare_runs(t, first, n, at_end);
            if (why.text[0]) return say("n = %d: %s", (int)n, why.text);
        }
    return (phrase){""};
}

typedef struct {
    ag_native_function *function;
    ag_mapping_of_code code;
    fenced spills;
    char *first_spill; /* for AG_BASE_WORKSPACE */
} loaded_kernel;

static loaded_kernel load_kernel(ag_program *p, ag_dtype dtype, ag_kernel_length length,
                                 bool spills_at_end, int overlaps) {
    loaded_kernel kernel;
    ag_module module = module_for(target());
    ag_kernel_source source = {
        p, dtype, length, {AG_BASE_WORKSPACE, 0}, &kernel.function, .overlaps = overlaps};
    seen.spilled = ag_compile_kernel(&module, &source);
    cr_assert(seen.spilled >= 0 && ag_load_module(&module, &kernel.code));
    seen.code_bytes = (int64_t)kernel.code.bytes;
    kernel.spills = map_fenced(1, seen.spilled);
    kernel.first_spill =
        against_guard(kernel.spills, 0, ag_round_up(seen.spilled, 64), spills_at_end);
    return kernel;
}

static void unload_kernel(loaded_kernel kernel) {
    unmap_fenced(kernel.spills);
    ag_unload_code(kernel.code);
    drop_compiler_memory();
}

static void check_kernel(uint64_t seed, kernel_options options, ag_kernel_length length) {
    static trial t;
    if (!t.runs.first) t.runs = map_fenced(RUNS, WATCHED);
    int lanes = ag_lanes_of(target(), options.dtype);
    options.pitch = t.runs.pitch;
    t.r = (rng){seed}, t.options = options, t.length = length, t.longest = 5L * lanes + 1;
    t.kernel = draw_kernel(&t.r, options, &t.longest);
    draw_data(&t);
    const char *first = lay_out(&t, t.longest, false);
    run_as_loop(&t.kernel.program, NULL, t.bases);
    for (int run = 0; run < RUNS; run++) memcpy(t.after[run], first + run * t.runs.pitch, WATCHED);

    loaded_kernel kernel =
        load_kernel(&t.kernel.program, options.dtype, length, seed / 8 % 2, (int)(seed % 5));
    t.bases[AG_BASE_WORKSPACE] = kernel.first_spill;
    phrase why = run_each_length(&t, kernel.function, lanes);
    if (why.text[0] && options.steps < 100) ag_print_program(stderr, &t.kernel.program, 0);
    cr_assert(!why.text[0], "seed %d: %s", (int)seed, why.text);
    unload_kernel(kernel);
}

static ag_dtype either_type(int seed) { return seed % 2 ? AG_F32 : AG_F64; }
static ag_kernel_length any_kind(int seed) { return (ag_kernel_length)(seed / 2 % 4); }

static void expect_varied_results(void) {
    cr_expect(seen.finite > seen.other && seen.other > seen.finite / 50, "%d finite, %d not",
              (int)seen.finite, (int)seen.other);
}

Test(kernels, small_ones) {
    for (int seed = 0; seed < 800; seed++)
        check_kernel(seed,
                     (kernel_options){either_type(seed), .steps = 1 + seed % 23,
                                      .live = 1 + seed % 5, .bases = 1 + seed % 7},
                     any_kind(seed));
    expect_varied_results();
}

Test(kernels, more_values_than_registers_and_more_bases_than_pointers) {
    int spilling = 0;
    for (int seed = 0; seed < 200; seed++) {
        check_kernel(seed,
                     (kernel_options){either_type(seed), .steps = 40 + 3 * seed,
                                      .live = 8 + seed % 61, .bases = MOST_BASES - seed % 37},
                     any_kind(seed));
        spilling += seen.spilled > 0;
    }
    cr_expect(spilling > 150, "%d spill", spilling);
    expect_varied_results();
}

Test(kernels, speculative_ones_are_right_or_say_so) {
    static const ag_kernel_length lengths[] = {AG_ONE_ELEMENT, AG_ONE_VECTOR, AG_WHOLE_VECTORS};
    for (int seed = 0; seed < 600; seed++)
        check_kernel(seed,
                     (kernel_options){either_type(seed), .steps = 1 + seed % 97,
                                      .live = 1 + seed % 43, .bases = 1 + seed % 29,
                                      .speculative = true},
                     lengths[seed % 3]);
    cr_expect(seen.verdicts[0] > 400 && seen.verdicts[1] > 400, "%d succeed, and %d fail",
              (int)seen.verdicts[0], (int)seen.verdicts[1]);
}

/* Its branches and its spills are past the reach of AArch64's short forms. */
Test(kernels, one_of_megabytes) {
    check_kernel(1, (kernel_options){AG_F64, .steps = 70000, .live = 9000, .bases = MOST_BASES},
                 AG_ANY_LENGTH);
    cr_expect(seen.code_bytes > 5 << 20 && seen.spilled > 100000, "%d bytes spill %d",
              (int)seen.code_bytes, (int)seen.spilled);
}

/* (1 + e)(1 - e) - 1 is 0 if the product is rounded first. */
Test(kernels, a_product_and_a_sum_round_once) {
    enum { COUNT = 19 };
    for (int k = 0; k < 6; k++) {
        ag_dtype dtype = either_type(k);
        double e = dtype == AG_F32 ? 0x1p-20 : 0x1p-40, x[COUNT], y[COUNT];
        for (int j = 0; j < COUNT; j++) set_real(dtype, x, j, 1 + e);
        ag_builder b = builder_over(COUNT);
        ag_value factor = emit_load(&b, dtype, 2), one = ag_emit_number(&b, dtype, k % 3 ? 1 : -1);
        ag_value product = ag_emit2(&b, AG_OP_MUL, factor, ag_emit_number(&b, dtype, 1 - e));
        ag_value sum = k % 3 == 2 ? ag_emit2(&b, AG_OP_SUB, one, product)
                                  : ag_emit2(&b, k % 3 ? AG_OP_SUB : AG_OP_ADD, product, one);
        emit_store(&b, sum, 3);
        run_as_loop(&b.program, target(), (char *[]){NULL, NULL, (char *)x, (char *)y});
        for (int j = 0; j < COUNT; j++)
            cr_expect(real_at(dtype, y, j) == (k % 3 == 2 ? e * e : -e * e), "form %d at %d", k, j);
    }
    drop_compiler_memory();
}

/* Total t sums (t + 1) chain(x, y) and all of x + 1 to x + `live`. The odd ones add to memory. */
static ag_program program_of_totals(ag_dtype dtype, int totals, int live) {
    ag_builder b = builder_over(1);
    ag_value x = emit_load(&b, dtype, 2),
             chain = ag_emit2(&b, AG_OP_CHAIN, x, emit_load(&b, dtype, 3));
    for (int t = 0; t < totals; t++) {
        ag_value sum = ag_emit2(&b, AG_OP_MUL, chain, ag_emit_number(&b, dtype, t + 1));
        for (int k = 1; k <= live; k++)
            sum = ag_emit2(&b, AG_OP_ADD, sum,
                           ag_emit2(&b, AG_OP_ADD, x, ag_emit_number(&b, dtype, k)));
        ag_access to = {ag_run_at(4, t * ag_dtype_size(dtype), false), .shared = t % 2};
        ag_emit_access(
            &b,
            (ag_instruction){AG_OP_FOLD, dtype, AG_PER_ELEMENT, .rule = AG_SUM, .operand = {sum}},
            &to);
    }
    return b.program;
}

/* Whole numbers make every order of summing exact. Some chains are of zero and infinity. */
Test(kernels, totals_of_every_length) {
    fenced memory = map_fenced(3, 1);
    for (int seed = 0; seed < 8 * AG_MOST_TOTALS; seed++) {
        ag_dtype dtype = either_type(seed);
        int totals = 1 + seed / 8, live = seed / 2 % 4 * 12;
        int64_t size = ag_dtype_size(dtype);
        ag_program p = program_of_totals(dtype, totals, live);
        loaded_kernel kernel = load_kernel(&p, dtype, AG_ANY_LENGTH, true, 2);
        for (int n = 0; n <= 3 * ag_lanes_of(target(), dtype) + 1; n++) {
            char *x = against_guard(memory, 0, n * size, true),
                 *y = against_guard(memory, 1, n * size, true);
            char *sums = against_guard(memory, 2, totals * size, true);
            int chains = 0, others = 0;
            for (int k = 0; k < n; k++) {
                set_real(dtype, x, k, k % 5);
                set_real(dtype, y, k, k % 20 ? (double)k : INFINITY);
                chains += k % 5 * k, others += live * (k % 5) + live * (live + 1) / 2;
            }
            for (int t = 0; t < totals; t++) set_real(dtype, sums, t, 100);
            char *bases[] = {NULL, kernel.first_spill, x, y, sums};
            cr_assert(call_among_live_registers(kernel.function, n, bases) == 0, "seed %d", seed);
            for (int t = 0; t < totals; t++)
                cr_assert(real_at(dtype, sums, t) == t % 2 * 100 + (t + 1) * chains + others,
                          "seed %d, n = %d: total %d is %g", seed, n, t, real_at(dtype, sums, t));
        }
        unload_kernel(kernel);
    }
    unmap_fenced(memory);
}
