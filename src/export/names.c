/* The user's names for an exported function and its arrays. They become symbols and file names, so
 * each must be an identifier that neither C, C++ nor the included headers have taken. */
#include "export/interface.h"

#include <stdlib.h>
#include <strings.h>

#define LONGEST_NAME 100

static const char keywords[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t"
    " char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof union unsigned using virtual"
    " void volatile wchar_t while xor xor_eq ";

/* Each may also end in f or l. */
static const char of_math_h[] =
    " acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp10 "
    "exp2"
    " expm1 fabs fdim finite floor fma fmax fmin fmod fpclassify frexp gamma hypot ilogb isfinite"
    " isgreater isgreaterequal isinf isless islessequal islessgreater isnan isnormal isunordered j0"
    " j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint"
    " nextafter nexttoward pow remainder remquo rint round scalb scalbln scalbn signbit signgam"
    " significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn ";

/* What compilers call or define unasked, and the beginnings of the parameters' names. */
static const char taken[] =
    " INFINITY NAN abs casadi_int in linux main memcmp memcpy memmove memset"
    " out unix work ";

static bool is_listed(const char *list, const char *name, size_t length) {
    char word[LONGEST_NAME + 3];
    snprintf(word, sizeof word, " %.*s ", (int)length, name);
    return strstr(list, word);
}

static bool is_identifier(const char *name) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    return *name && !name[strspn(name, allowed)] && (*name < '0' || *name > '9');
}

/* Why a name cannot be used, or NULL. */
static const char *fault_of(const char *name, bool is_function) {
    size_t length = strlen(name);
    if (length > LONGEST_NAME) return "is longer than 100 characters";
    if (!is_identifier(name)) return "is no C identifier";
    if (is_listed(keywords, name, length)) return "is a keyword of C or C++";
    if (!is_function) return NULL;
    bool has_suffix = name[length - 1] == 'f' || name[length - 1] == 'l';
    bool is_reserved = *name == '_' || (length > 2 && strcmp(name + length - 2, "_t") == 0) ||
                       is_listed(taken, name, length) || is_listed(of_math_h, name, length) ||
                       (has_suffix && is_listed(of_math_h, name, length - 1));
    return is_reserved ? "is reserved by C, its library or the exported code" : NULL;
}

static bool check_name(ag_ctx *ctx, const char *what, const char *name, bool is_function) {
    if (!name) return ag_error(ctx, AG_ERROR_ARGUMENT, AG_EXPORT, AG_EMPTY, "%s is NULL", what);
    const char *fault = fault_of(name, is_function);
    return !fault || ag_error(ctx, AG_ERROR_ARGUMENT, AG_EXPORT, AG_EMPTY, "%s, \"%.100s\", %s",
                              what, name, fault);
}

static bool check_list(ag_ctx *ctx, const char *what, const char *one, ag_names names, int count) {
    if (names.count && (names.count != count || !names.at))
        return ag_error(ctx, AG_ERROR_ARGUMENT, AG_EXPORT, AG_EMPTY,
                        "there are %d %s, but %d names for them", count, what,
                        names.at ? names.count : 0);
    for (int k = 0; k < names.count && check_name(ctx, one, names.at[k], false);) k++;
    return !ctx->status;
}

bool ag_check_names(ag_ctx *ctx, const char *name, const ag_export_options *options, int inputs,
                    int results) {
    if (!check_name(ctx, "the function's name", name, true) ||
        !check_list(ctx, "inputs", "the name of an input", options->inputs, inputs) ||
        !check_list(ctx, "results", "the name of a result", options->results, results))
        return false;
    if (!options->casadi) return true;
    return check_name(ctx, "the name for CasADi", options->casadi, true) &&
           (strcmp(name, options->casadi) != 0 ||
            ag_error(ctx, AG_ERROR_ARGUMENT, AG_EXPORT, AG_EMPTY,
                     "both entry points are named \"%s\"; the one for CasADi needs another name",
                     name));
}

static int by_capitals(const void *a, const void *b) {
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

bool ag_check_names_differ(ag_ctx *ctx, const ag_interface *x) {
    const char **names = ag_allocate(x->unit->memory, x->arrays, sizeof *names);
    if (!names || ctx->status) return false;
    for (int k = 0; k < x->arrays; k++) names[k] = x->array[k].name;
    qsort(names, (size_t)x->arrays, sizeof *names, by_capitals);
    for (int k = 1; k < x->arrays; k++)
        if (by_capitals(&names[k - 1], &names[k]) == 0)
            return ag_error(ctx, AG_ERROR_ARGUMENT, AG_EXPORT, AG_EMPTY,
                            "two arrays are named \"%s\", in capitals at least", names[k]);
    return true;
}

const char *ag_in_capitals(ag_c_unit *u, const char *name) {
    char *capitals = (char *)ag_c_string(u, "%s", name);
    for (char *c = capitals; *c; c++)
        if (*c >= 'a' && *c <= 'z') *c = (char)(*c - 'a' + 'A');
    return capitals;
}
