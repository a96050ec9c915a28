/* testing.h: cmocka with the headers that it needs, and seeds for property tests. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>

#ifdef __clang_analyzer__
/* A failed assertion leaves by longjmp, which the analyzer cannot see. */
#undef assert_non_null
#undef assert_true
#undef fail
#define assert_non_null(pointer) ((pointer) ? (void)0 : __builtin_trap())
#define assert_true(condition) ((condition) ? (void)0 : __builtin_trap())
#define fail() __builtin_trap()
#endif

/* The first seed of a property test: 1, or QSM_SEED. It is printed so that a failure can be repeated. */
static inline uint32_t test_seed(void)
{
    const char *text = g_getenv("QSM_SEED");
    uint32_t seed = text ? (uint32_t)g_ascii_strtoull(text, NULL, 0) : 1;

    print_message("QSM_SEED=%u\n", seed);
    return seed;
}
