/* The library's text is the same in any locale of the caller's: numbers have a point. */
#ifndef AG_CORE_PLAIN_LOCALE_H
#define AG_CORE_PLAIN_LOCALE_H

#include <locale.h>
#ifdef __APPLE__
#include <xlocale.h> /* for locale_t */
#endif

static inline void ag_restore_locale(const locale_t *callers) {
    if (*callers) freelocale(uselocale(*callers));
}

static inline locale_t ag_use_plain_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : plain;
}

/* Puts this thread in the C locale, until the end of the block. */
#define AG_IN_PLAIN_LOCALE                                                                         \
    __attribute__((cleanup(ag_restore_locale), unused)) locale_t callers_locale =                  \
        ag_use_plain_locale()

#endif
