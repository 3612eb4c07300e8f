/* Implements moments.h; start at ag_moments_of. Each line is cut into parts by the shape alone, so
 * the results do not depend on the threads. */
#include "kernels/moments.h"

#include "kernels/parallel.h"
#include "kernels/reduce.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* Shorter runs are not summed one by one, but as columns. */
#define SHORTEST_RUN 16
/* The elements of a part; for columns also its fewest rows, and the most that are read at once. */
#define PART 16384
#define FEWEST_ROWS 256
#define MOST_COLUMNS 1024
/* So many narrow rows are read as one, which makes whole vectors of them. */
#define JOINED_ROWS 16
#define NARROW_ROW 64

/* The second shift is the mean to within rounding, and the third the number nearest to it. */
#define MOST_PASSES 3
/* An extreme line is copied and scaled so many elements at a time. */
#define STRETCH 512

/* How the work is cut. A slot has one shift, and two totals for each part. It is a line if the runs
 * are long, and else a column of the joined rows. */
typedef struct {
    bool by_runs;
    int64_t joined, slots; /* the slots of one matrix */
    int64_t rows_in_part, pieces_of_run, parts;
    int64_t slots_in_item; /* an item of work is one part of some neighbouring slots */
} division;

typedef struct {
    ag_line_layout layout;
    division cut;
    ag_dtype dtype;
    bool centred;
    const char *x;
    char *const *result;
    double *shift, *sum, *squares;
    atomic_bool *cancelled;
} job;

/* Of a line times `scale`: its mean is shift + offset, and `squares` is about that mean. */
typedef struct {
    double scale, shift, offset, squares;
} moments;

bool ag_lay_out_lines(ag_type type, uint32_t mask, ag_line_layout *layout) {
    int64_t size[] = {1, 1, 1, 1};
    for (int d = type.rank - 1, group = 3; d >= 0; d--) {
        if (type.shape[d] == 1) continue;
        if (ag_reduces(mask, type.rank, d) != group % 2 && --group < 0) return false;
        size[group] *= type.shape[d];
    }
    *layout = (ag_line_layout){size[0], size[1], size[2], size[3]};
    return true;
}

static division divided(ag_line_layout layout) {
    int64_t width = layout.lines * layout.run;
    division cut = {layout.run >= SHORTEST_RUN, .joined = 1, .pieces_of_run = 1};
    if (cut.by_runs) {
        cut.slots = layout.lines;
        cut.rows_in_part = ag_max64(PART / layout.run, 1);
        cut.pieces_of_run = ag_ceil_div(layout.run, PART);
        cut.slots_in_item = ag_max64(cut.rows_in_part / layout.rows, 1);
    } else {
        if (width < NARROW_ROW && layout.rows >= FEWEST_ROWS) cut.joined = JOINED_ROWS;
        cut.slots = width * cut.joined;
        cut.rows_in_part = ag_max64(PART / cut.slots, FEWEST_ROWS) * cut.joined;
        cut.slots_in_item = MOST_COLUMNS;
    }
    cut.parts = ag_ceil_div(layout.rows, cut.rows_in_part) * cut.pieces_of_run;
    return cut;
}

int64_t ag_moments_scratch(ag_line_layout layout) {
    division cut = divided(layout);
    return (1 + 2 * cut.parts) * layout.matrices * cut.slots * (int64_t)sizeof(double);
}

static int64_t items_in_part(const job *j) {
    return ag_ceil_div(j->cut.slots, j->cut.slots_in_item);
}

static void add_up_item(const job *j, int64_t matrix, int64_t part, int64_t slot) {
    const ag_line_layout *layout = &j->layout;
    const division *cut = &j->cut;
    const int64_t width = layout->lines * layout->run, size = ag_dtype_size(j->dtype);
    const ag_moment_loop_table *table = ag_moment_loops();
    const __typeof__(table->f32) *loops = j->dtype == AG_F32 ? &table->f32 : &table->f64;

    int64_t row = part / cut->pieces_of_run * cut->rows_in_part;
    int64_t rows = ag_min64(cut->rows_in_part, layout->rows - row);
    int64_t at = (matrix * cut->parts + part) * cut->slots + slot;
    const char *x = j->x + (matrix * layout->rows + row) * width * size;
    const double *shift = j->centred ? j->shift + matrix * cut->slots + slot : NULL;
    double *sum = j->sum + at, *squares = j->squares + at;
    int64_t count = ag_min64(j->cut.slots_in_item, cut->slots - slot);
    for (int64_t k = 0; k < count; k++) sum[k] = squares[k] = 0;
    if (cut->by_runs) {
        int64_t first = part % cut->pieces_of_run * PART;
        for (int64_t k = 0; k < count; k++)
            loops->whole(x + ((slot + k) * layout->run + first) * size, rows,
                         ag_min64(PART, layout->run - first), width, shift ? shift + k : NULL,
                         sum + k, squares + k);
        return;
    }
    int64_t whole_rows = rows / cut->joined, left_over = rows % cut->joined * width;
    loops->columns(x + slot * size, whole_rows, count, cut->slots, shift, sum, squares);
    if (left_over)
        loops->columns(x + whole_rows * cut->slots * size, 1, left_over, 0, shift, sum, squares);
}

static void add_up_items(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job *j = opaque;
    (void)thread;
    for (int64_t item = begin, items = items_in_part(j); item < end; item++)
        add_up_item(j, item / items / j->cut.parts, item / items % j->cut.parts,
                    item % items * j->cut.slots_in_item);
}

static int64_t line_length(const job *j) { return j->layout.rows * j->layout.run; }

/* Copies up to STRETCH elements of a line, from number `first` on. Returns how many. */
static int64_t read_stretch(const job *j, int64_t line, int64_t first, double *to) {
    const int64_t run = j->layout.run, width = j->layout.lines * run;
    int64_t row = line / j->layout.lines * j->layout.rows + first / run, place = first % run;
    int64_t start = row * width + line % j->layout.lines * run;
    int64_t count = ag_min64(STRETCH, line_length(j) - first);
    for (int64_t k = 0; k < count; k++) {
        to[k] = j->dtype == AG_F32 ? ((const float *)j->x)[start + place]
                                   : ((const double *)j->x)[start + place];
        if (++place == run) place = 0, start += width;
    }
    return count;
}

static double least_normal(const job *j) { return j->dtype == AG_F32 ? FLT_MIN : DBL_MIN; }

static double within_normals(const job *j, double scale) {
    double least = least_normal(j);
    return scale < least ? least : scale > 1 / least ? 1 / least : scale;
}

/* A power of two whose square brings a positive normal number into [1, 4). */
static double root_scale(double squares) {
    uint64_t bits;
    memcpy(&bits, &squares, sizeof bits);
    bits = (1023 + 512 - ((bits >> 52) + 1) / 2) << 52;
    memcpy(&squares, &bits, sizeof bits);
    return squares;
}

static void store(const job *j, int which, int64_t line, double value) {
    if (!j->result[which]) return;
    if (j->dtype == AG_F32)
        ((float *)j->result[which])[line] = (float)value;
    else
        ((double *)j->result[which])[line] = value;
}

static inline __attribute__((always_inline)) void store_moments(const job *j, int64_t line,
                                                                moments m) {
    double scale = m.squares > 0 ? within_normals(j, m.scale * root_scale(m.squares)) : 1;
    double ratio = scale / m.scale;
    if (j->centred) {
        double mean = (m.shift + m.offset) / m.scale;
        if (j->dtype == AG_F32) mean = (float)mean;
        store(j, AG_MEAN, line, mean);
        store(j, AG_MEAN_RESIDUAL, line, (m.shift - mean * m.scale + m.offset) / m.scale);
    }
    store(j, AG_SCALE, line, scale);
    store(j, AG_SCALED_SQUARES, line, m.squares * ratio * ratio);
}

static moments from_totals(const job *j, double scale, double shift, double sum, double squares) {
    double offset = j->centred ? sum / (double)line_length(j) : 0;
    return (moments){scale, shift, offset, squares - sum * offset};
}

static moments scaled_moments(const job *j, int64_t line, double scale) {
    moments m = {.scale = scale};
    for (int pass = 0; pass < (j->centred ? MOST_PASSES : 1); pass++) {
        double x[STRETCH], shift = m.shift + m.offset, sum = 0, squares = 0;
        for (int64_t first = 0; first < line_length(j); first += STRETCH) {
            int64_t count = read_stretch(j, line, first, x);
            for (int64_t k = 0; k < count; k++) x[k] *= scale;
            ag_moment_loops()->f64.whole(x, 1, count, 0, j->centred ? &shift : NULL, &sum,
                                         &squares);
        }
        m = from_totals(j, scale, shift, sum, squares);
    }
    return m;
}

/* `total` is the sum of the elements that are not finite, or of their sizes if not centred. */
static void store_not_finite(const job *j, int64_t line, double total, double count) {
    bool is_number = !j->centred && !isnan(total);
    double each = ag_scaled_infinity(j->dtype);
    store(j, AG_MEAN, line, total);
    store(j, AG_MEAN_RESIDUAL, line, NAN);
    store(j, AG_SCALE, line, is_number ? least_normal(j) : NAN);
    store(j, AG_SCALED_SQUARES, line, is_number ? count * each * each : NAN);
}

/* For a line with infinities, or whose squares may have left the range. */
static void finish_extreme_line(const job *j, int64_t line) {
    double x[STRETCH], peak = 0, not_finite = 0, infinities = 0;
    for (int64_t first = 0; first < line_length(j); first += STRETCH)
        for (int64_t k = 0, count = read_stretch(j, line, first, x); k < count; k++) {
            if (fabs(x[k]) <= peak) continue;
            if (isfinite(x[k]))
                peak = fabs(x[k]);
            else
                not_finite += j->centred ? x[k] : fabs(x[k]), infinities++;
        }
    if (infinities > 0)
        store_not_finite(j, line, not_finite, infinities);
    else if (peak == 0)
        store_moments(j, line, (moments){.scale = 1});
    else
        store_moments(j, line, scaled_moments(j, line, within_normals(j, exp2(-logb(peak)))));
}

static void finish_line(const job *j, int64_t matrix, int64_t within) {
    const division *cut = &j->cut;
    /* The line has `group` neighbouring slots, once in each of the joined rows. */
    const int64_t group = cut->by_runs ? 1 : j->layout.run, period = group * j->layout.lines;
    const int64_t line = matrix * j->layout.lines + within, slot = within * group;
    double *shift = j->shift + matrix * cut->slots + slot, sum = 0, squares = 0;
    int64_t at = matrix * cut->parts * cut->slots + slot;
    for (int64_t k = 0; k < cut->parts * cut->joined; k++, at += period)
        for (int64_t i = at; i < at + group; i++) sum += j->sum[i], squares += j->squares[i];

    /* Only a NaN among the elements makes one of their squares. */
    if (isnan(squares)) {
        store_not_finite(j, line, NAN, 0);
        return;
    }
    bool single = j->dtype == AG_F32;
    bool only_mean = !j->result[AG_MEAN_RESIDUAL] && !j->result[AG_SCALED_SQUARES];
    /* What differs at all from such a shift does so by enough for its square to be normal. */
    bool no_underflow = single || squares > 0x1p-900 || fabs(*shift) > 0x1p-400;
    bool moderate = squares < 0x1p900 && no_underflow;
    if (only_mean ? !isfinite(sum) : !moderate) {
        finish_extreme_line(j, line);
        return;
    }
    moments m = from_totals(j, 1, *shift, sum, squares);
    store_moments(j, line, m);
    /* Sums of f32 have 29 bits to spare, and those of f64 none. */
    if (only_mean || m.squares >= squares * (single ? 0x1p-16 : 0.5)) return;
    for (int64_t k = 0; k < cut->joined; k++)
        for (int64_t i = 0; i < group; i++) shift[k * period + i] = m.shift + m.offset;
    atomic_store_explicit(j->cancelled, true, memory_order_relaxed);
}

static void finish_lines(const void *opaque, int64_t begin, int64_t end, int thread) {
    const job j = *(const job *)opaque;
    int64_t matrix = begin / j.layout.lines, within = begin % j.layout.lines;
    (void)thread;
    for (int64_t line = begin; line < end; line++) {
        finish_line(&j, matrix, within);
        if (++within == j.layout.lines) within = 0, matrix++;
    }
}

void ag_moments_of(ag_dtype dtype, const char *x, ag_line_layout layout, bool centred,
                   char *const *result, void *scratch) {
    atomic_bool cancelled = true;
    job j = {layout, divided(layout), dtype, centred, x, result, scratch, .cancelled = &cancelled};
    const int64_t slots = layout.matrices * j.cut.slots, lines = layout.matrices * layout.lines;
    j.sum = j.shift + slots, j.squares = j.sum + j.cut.parts * slots;
    memset(j.shift, 0, sizeof(double) * (size_t)slots);
    for (int pass = 0; pass < MOST_PASSES && atomic_exchange(&cancelled, false); pass++) {
        ag_parallel_for(layout.matrices * j.cut.parts * items_in_part(&j),
                        ag_threads_for(lines * line_length(&j)), add_up_items, &j);
        ag_parallel_for(lines, ag_threads_for(16 * lines), finish_lines, &j);
    }
}
