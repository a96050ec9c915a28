/* mad/describe.h: a MAD as text, for the trace. No state; for any thread. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* One line of key=value fields. It never shows an M_Key, SM_Key or ServiceKey. The caller frees it. */
char *mad_describe(const uint8_t *mad, size_t size);
