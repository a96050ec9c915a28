/* base/error.h: errors for people. A message is one line that names the cause and then the remedy. */
#pragma once
#include <glib.h>
#include <stdbool.h>

#define QSM_ERROR (qsm_error_quark())
GQuark qsm_error_quark(void);

typedef enum {
    QSM_ERROR_FAILED,
    QSM_ERROR_ABSENT, /* What was asked for does not exist, and may appear later. */
    QSM_ERROR_DISK,   /* See error_is_of_disk(). */
} QsmError;

/* Of an errno: the file system takes no writes now, whatever the path or the user. */
bool error_is_of_disk(int number);
/* Sets a QSM_ERROR_FAILED and returns false. */
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
