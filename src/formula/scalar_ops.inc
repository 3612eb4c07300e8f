/* The ag_scalar_ops of the type AG_S, named after it. Undefines AG_S. With MASKS_ARE_SCALARS, the
 * type has ops of its own that read values; otherwise they run on doubles. */
#define OWN(name) AG_JOIN_(AG_S, _##name)

static ag_any_scalar OWN(boxed)(AG_S x) {
    _Static_assert(sizeof x <= sizeof(ag_any_scalar), "there is room for it");
    ag_any_scalar any = {0};
    memcpy(&any, &x, sizeof x);
    return any;
}

static ag_any_scalar OWN(boxed_constant)(double x) {
    static const AG_S like;
    return OWN(boxed)(OWN(constant)(like, x));
}

static AG_S OWN(by_rule)(ag_formula_rule rule, const ag_any_scalar *in) {
    AG_S a, b, c;
    memcpy(&a, &in[0], sizeof a), memcpy(&b, &in[1], sizeof b), memcpy(&c, &in[2], sizeof c);
    /* clang-format off */
    switch (rule) {
#define UNARY(name, ...) case AG_FORMULA_##name: return AG_JOIN_(AG_S, _##name)(a);
#define BINARY(name, ...) case AG_FORMULA_##name: return AG_JOIN_(AG_S, _##name)(a, b);
#define TERNARY(name, ...) case AG_FORMULA_##name: return AG_JOIN_(AG_S, _##name)(a, b, c);
    AG_UNARY_OPS(UNARY) AG_BINARY_FORMULA_OPS(BINARY) AG_PARAMETRIC_OPS(BINARY)
    AG_TERNARY_FORMULA_OPS(TERNARY)
    case AG_FORMULA_clamp: return OWN(minimum)(OWN(maximum)(a, b), c);
#ifdef MASKS_ARE_SCALARS
    AG_UNARY_READINGS(UNARY) AG_BINARY_TESTS_(BINARY)
    default: return OWN(where)(a, b, c);
#else
    case AG_FORMULA_where: return OWN(where)(in[0].value != 0, b, c);
    default: return OWN(constant)(a, read_values(rule, in[0].value, in[1].value));
#endif
    }
    /* clang-format on */
}

static ag_any_scalar OWN(boxed_by_rule)(ag_formula_rule rule, const ag_any_scalar *in) {
    return OWN(boxed)(OWN(by_rule)(rule, in));
}

static const ag_scalar_ops OWN(ops) = {sizeof(AG_S), OWN(boxed_constant), OWN(boxed_by_rule)};

#undef UNARY
#undef BINARY
#undef TERNARY
#undef OWN
#undef MASKS_ARE_SCALARS
#undef AG_S
