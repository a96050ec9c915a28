#include "base/error.h"

G_DEFINE_QUARK(qsm - error, qsm_error)

bool error_set(GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(QSM_ERROR, QSM_ERROR_FAILED, format, arguments));
    va_end(arguments);
    return false;
}
