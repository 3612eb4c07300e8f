/* Undefines what each_type.inc has defined for one type. */
#undef NUMBER
#undef REAL
#undef DTYPE
#undef IS_COMPLEX
#undef TYPED
#undef LETTERED
