#include "base/error.h"

#include <errno.h>

G_DEFINE_QUARK(qsm - error, qsm_error)

bool error_set(GError **error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(QSM_ERROR, QSM_ERROR_FAILED, format, arguments));
    va_end(arguments);
    return false;
}

bool error_is_of_disk(int number)
{
    return number == EROFS || number == ENOSPC || number == EDQUOT || number == EIO;
}
