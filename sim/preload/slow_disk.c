/* Makes each sync take $QSM_SYNC_MS longer, on the thread that waits for it. libraft appends through the kernel's AIO,
 * with RWF_DSYNC. Told that AIO would block, as on many file systems, it does that on a worker. */
#include "preload/next.h"

#include <errno.h>
#include <linux/aio_abi.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void delay(void)
{
    const char *ms = getenv("QSM_SYNC_MS");

    usleep(ms ? (useconds_t)strtoul(ms, NULL, 10) * 1000 : 0);
}

EXPORT int fsync(int fd)
{
    delay();
    return NEXT(fsync)(fd);
}

EXPORT int fdatasync(int fd)
{
    delay();
    return NEXT(fdatasync)(fd);
}

EXPORT long syscall(long number, ...)
{
    void *words[6];
    va_list arguments;

    va_start(arguments, number);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        words[i] = va_arg(arguments, void *);
    va_end(arguments);
    int flags = number == SYS_io_submit && words[1] ? (*(struct iocb **)words[2])->aio_rw_flags : 0;

    if (flags & RWF_NOWAIT) {
        errno = EOPNOTSUPP;
        return -1;
    }
    if (flags & (RWF_DSYNC | RWF_SYNC))
        delay();
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
