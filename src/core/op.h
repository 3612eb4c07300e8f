/* Primitive ops. An op says how it is evaluated, differentiated and batched; the levels know only
 * these hooks. Rules are written in ordinary ops, and may pass NULL on after an error. */
#ifndef AG_CORE_OP_H
#define AG_CORE_OP_H

#include "core/error.h"
#include "ir/program.h"

typedef struct ag_op ag_op;
typedef struct ag_c_call ag_c_call;
typedef struct ag_dependence ag_dependence;
typedef struct ag_steep_rules ag_steep_rules;

/* One use of an op. The public op has checked the arguments, and found the types of the results.
 * Only a run can tell what a user's body in ops gives, so a checkpoint, a custom function or a loop
 * has no types until it has expanded. A level that keeps such a step takes them from its results.
 */
typedef struct {
    const ag_op *op;
    ag_ctx *ctx;
    ag_list in;
    const ag_type *type; /* of each result, or NULL as said above */
    int outputs;
    ag_ints attr;  /* compared and copied word by word */
    void *payload; /* a block, such as a function, that lives as long as a record of this step */
} ag_step;

/* What a kernel is given. In `prepare`, the arrays have no data yet. */
typedef struct {
    ag_ctx *ctx;      /* for errors */
    ag_list operands; /* for errors; a plan keeps only types and names, if the op has effects */
    const ag_op *op;
    const ag_array *in;  /* any strides */
    const ag_array *out; /* row-major, uninitialised, apart from the inputs; not all empty */
    int inputs, outputs;
    ag_ints attr;
    void *payload;
    const void *state; /* from `prepare` */
    void *scratch;     /* aligned to 64 */
} ag_frame;

/* A plan that a step of another plan runs. */
typedef struct {
    const char *name; /* its role there, such as "step" */
    const struct ag_plan *plan;
} ag_child_plan;

/* What a pullback is given. */
typedef struct {
    ag_step step;                /* an input is NULL unless `reads` asked for it */
    const ag_type *in_type;      /* of every input */
    const bool *wanted;          /* which inputs need a gradient */
    ag_tensor *const *out;       /* the results, if `reads` asked for them */
    ag_tensor *const *cotangent; /* NULL means zero, but not all are NULL */
    ag_tensor *residual;         /* from `linearize`, if that ran */
    const ag_watched_run *first; /* the run that was taped, if the op calls back */
} ag_pull;

/* The cotangent of one use of an op that reads only a part of its first input. */
typedef struct ag_sparse_cotangent {
    struct ag_sparse_cotangent *next;
    const ag_op *op;
    ag_ints attr;
    ag_tensor *index; /* the second input, if there is one */
    ag_tensor *cotangent;
} ag_sparse_cotangent;

/* Masks of inputs and results. All inputs from number 30 on share a bit. */
#define AG_INPUT_BIT(k) (1U << ((k) < 30 ? (k) : 30))
#define AG_INPUT_BITS 0x7fffffffU
#define AG_RESULTS_BIT 0x80000000U

/* What a plan must know of an op to fuse it. */
typedef enum {
    AG_OPAQUE,
    AG_UNARY,       /* `rule` is an ag_unary_rule, and `order` the derivative */
    AG_BINARY,      /* `rule` is an ag_binary_rule */
    AG_ELEMENTWISE, /* any other op with a `kernel` */
    AG_REDUCTION,   /* `rule` is an ag_reduction; attr: a mask of axes, bit 0 for the last */
    AG_ASSEMBLY,    /* see core/view.h */
    /* [..., m, k] times [..., k, n], of one rank; batch sizes of 1 broadcast. With an attribute,
     * which only a plan gives, it adds to what its result holds. */
    AG_PRODUCT,
    AG_COPY,          /* its input's elements, in row-major memory */
    AG_GATHER,        /* see ops/indexing.h */
    AG_SCATTER,       /* likewise */
    AG_CUMSUM,        /* attr: the axis from the end, and whether the sum runs backwards */
    AG_FACTORISATION, /* or a solve with one; `rule` is an ag_factor_task */
} ag_family;

/* The largest state that `prepare` may have unless the op has `discard`. */
#define AG_STATE_BYTES 1024

struct ag_op {
    const char *name; /* without "ag_" */
    ag_family family;
    int rule, order;
    /* What an op of the family AG_ELEMENTWISE is in a program; with none, a call of its kernel. */
    ag_opcode opcode;
    bool mirrored;   /* the opcode takes the two operands the other way round */
    bool heavy;      /* calls a transcendental function for each element */
    bool effects;    /* can fail or is not pure, so a plan keeps it even if its result is unused */
    bool iterates;   /* its results and derivatives hold only to the tolerance of a solver */
    bool ordered;    /* a plan runs such ops in the order in which they were recorded */
    bool sets_type;  /* its caller names the type of the result, which is thus never weak */
    bool impure;     /* reads C state when it runs, so it is never constant-folded or shared */
    bool calls_back; /* its rules run a user's code later than the call; see core/rerun.h */
    bool skips_unread;     /* a plan gives no data to a result that it does not read */
    bool like_first_input; /* a higher-order op whose one result has that type */
    bool inlinable;        /* what it expands into has the same derivatives */
    /* A bit for each input, and then each result, that lacks the axes of `batch_axes`. Such a
     * result is a sum over the batch. */
    uint8_t unbatched;
    /* Optional: the name that the user gave to what a step carries, or NULL. */
    const char *(*label)(const ag_step *step);

    /* Evaluation, by one of `kernel`, `view`, `expand` and `run`. Beside a kernel, `expand` serves
     * only plain inputs. */

    /* An elementwise loop, over inputs that broadcast. `from` is the last input's dtype. */
    ag_kernel *(*kernel)(const ag_op *op, ag_dtype from, ag_dtype to);
    /* Gives the result's strides, and its offset in elements from the input. Returns false if
     * there are none; it is then asked again about a row-major copy. */
    bool (*view)(const ag_step *step, const int64_t *in_stride, int64_t *stride, int64_t *offset);
    /* Computes the results by other ops, on plain or recorded inputs. */
    void (*expand)(const ag_step *step, ag_tensor **out);
    /* Allocates nothing, and leaves the state as it is, since threads share it. It returns false
     * after ag_error. */
    bool (*run)(const ag_frame *frame);
    /* Optional for `run`: fills the zeroed state for these shapes, strides and attributes. Returns
     * the bytes of scratch memory that `run` needs, or -1 after ag_error. */
    int64_t (*prepare)(const ag_frame *frame, void *state);
    /* Frees what a state holds, also after a failed `prepare`. If an op has this, eager calls look
     * its state up in a cache (about 50 ns); if not, they prepare each time. */
    void (*discard)(void *state);
    /* Optional with `discard`: the size of what it would free, if that can be large. */
    int64_t (*held_bytes)(const void *state);
    size_t state_bytes;
    /* Optional for `run`: inner plan number `k` of a prepared call, for a printer or a back end to
     * enter. Past the last, its plan is NULL. */
    ag_child_plan (*child)(const ag_frame *frame, int k);
    /* Optional for `run`: how many first axes of operands of this rank are a batch, whose members
     * it computes apart. A plan can then cut the call into slabs. */
    int (*batch_axes)(int rank, ag_ints attr);
    /* Optional for `run`: writes its loops as plain C; see backend/c/call.h. Without it,
     * ag_export_c refuses the op by name. */
    void (*write_c)(ag_c_call *call);

    /* Derivatives. An op has both `push` and a pullback, or neither, and is then a constant. */

    /* Sets the results and their tangents. A NULL tangent means zero, but not all given are. */
    void (*push)(const ag_step *step, ag_tensor *const *tangent, ag_tensor **out,
                 ag_tensor **out_tangent);
    /* Optional: `push` for Taylor mode, for an op whose `push` makes a larger op. Both lists have
     * the first derivatives, then the second, up to `order`. A tensor has all of them, or none. */
    void (*push_series)(const ag_step *step, int order, ag_tensor *const *tangent, ag_tensor **out,
                        ag_tensor **out_tangent);
    /* Sets the wanted gradients, each with its input's type; one left NULL means zero. */
    void (*pull)(const ag_pull *pull, ag_tensor **gradient);
    /* Instead of `pull`: the sum of a list of sparse cotangents and of `base`, which may be NULL,
     * as a tensor of the first input's type. This keeps a loop over a tensor's elements linear. */
    ag_tensor *(*pull_sparse)(ag_ctx *ctx, ag_type type, ag_tensor *base,
                              const ag_sparse_cotangent *sparse);
    /* The mask of what the pullback reads for the wanted inputs. If NULL, it reads nothing. */
    unsigned (*reads)(const ag_step *step, unsigned wanted);
    /* Optional: sets the results, and returns a tensor that the tape keeps for `pull` instead of
     * what `reads` names. It declines by returning NULL, and the op is then dispatched as usual.
     * Otherwise its pullback must not call back. */
    ag_tensor *(*linearize)(const ag_step *step, ag_tensor **out);
    /* For an op that calls back: runs the user's code on which the derivative depends, and gives
     * its digest. `out` has the results, or NULLs if `reads` leaves them out. Without this hook,
     * that code is the step itself. */
    uint64_t (*digest)(const ag_step *step, ag_tensor *const *out);
    /* Optional: its rules at and after an infinite slope; see ops/steep.h. Linear and bilinear ops
     * need none. */
    const ag_steep_rules *steep;
    /* Optional: states the sparsity pattern; see core/pattern.h. Without it, the pattern follows
     * from the op's family or from the ops that `push` uses, or else is dense. */
    void (*pattern)(ag_dependence *trace);
    /* Optional: sees the step first, with the tape's wrappers, and may set the results by other ops
     * that suit a backward pass better. If it returns false, the step is taped as it is. */
    bool (*retape)(ag_level *tape, const ag_step *step, ag_tensor **out);

    /* Batching. The inputs marked `batched` have a first axis of `size` that the step's types and
     * attributes know nothing of; every result must get one. */
    void (*batch)(const ag_step *step, const bool *batched, int64_t size, ag_tensor **out);
};

/* Hands a step to the highest level among its inputs, or evaluates it. The results belong to the
 * context. Returns false, with all results NULL, if there is an error or an input is NULL. */
bool ag_dispatch(const ag_step *step, ag_tensor **out);

/* ag_dispatch for an op with at least one input, one result and no payload. */
static inline ag_tensor *ag_apply(const ag_op *op, ag_list in, ag_type type, ag_ints attr) {
    if (!in.at[0]) return NULL;
    ag_tensor *out;
    ag_dispatch(&(ag_step){op, in.at[0]->ctx, in, &type, 1, attr, NULL}, &out);
    return out;
}

#define AG_NO_ATTR ((ag_ints){NULL, 0})

static inline bool ag_is_elementwise(const ag_op *op) {
    return op->family == AG_UNARY || op->family == AG_BINARY || op->family == AG_ELEMENTWISE;
}

/* Whether an op expands into a user's function, as a checkpoint does, and is no call of C code. */
static inline bool ag_is_higher_order(const ag_op *op) { return op->calls_back && !op->impure; }

/* What reports call a step: the user's name for it, or else its op's. */
static inline const char *ag_step_name(const ag_step *step) {
    const char *label = step->op->label ? step->op->label(step) : NULL;
    return label ? label : step->op->name;
}

/* ag_error for a step, with its label before the reason. Returns false. */
__attribute__((format(printf, 4, 5), cold)) bool
ag_step_error(const ag_step *step, ag_code code, ag_list operands, const char *format, ...);

/* The same step on other inputs. */
static inline ag_step ag_step_on(const ag_step *step, ag_tensor *const *in) {
    ag_step other = *step;
    other.in.at = in;
    return other;
}

/* A double as an attribute, and back. */
typedef union {
    double number;
    int64_t word;
} ag_attribute;
static inline int64_t ag_word_of(double number) { return (ag_attribute){.number = number}.word; }
static inline double ag_number_of(int64_t word) { return (ag_attribute){.word = word}.number; }

#endif
