/* base/error.h: errors for people. A message is one line that names the cause and then the remedy. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define QSM_ERROR (qsm_error_quark())
GQuark qsm_error_quark(void);

typedef enum {
    QSM_ERROR_FAILED,
    QSM_ERROR_ABSENT, /* What was asked for does not exist, and may appear later. */
} QsmError;

/* Sets a QSM_ERROR_FAILED and returns false. */
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
