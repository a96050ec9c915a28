/* The C library's calls that libibumad makes on the kernel's devices and sysfs. All others pass through. */
#include "preload/next.h"
#include "preload/posting.h"
#include "preload/request.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <rdma/ib_user_mad.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* AddressSanitizer otherwise refuses to start behind a preloaded library. */
EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

EXPORT int open(const char *path, int flags, ...)
{
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return path_is_modelled(path) ? request_open(path, flags) : NEXT(open64)(path, flags, mode);
}
EXPORT int open64(const char *path, int flags, ...) __attribute__((alias("open")));

EXPORT int __open_2(const char *path, int flags)
{
    return open(path, flags, 0);
}
EXPORT int __open64_2(const char *path, int flags) __attribute__((alias("__open_2")));

EXPORT int access(const char *path, int mode)
{
    return path_is_modelled(path) ? request_access(path) : NEXT(access)(path, mode);
}

/* NULL if the model has no such folder. */
static const char *real_folder(const char *path, char buffer[PATH_MAX])
{
    if (!path_is_modelled(path))
        return path;
    return request_list(path, buffer, PATH_MAX) == 0 ? buffer : NULL;
}

EXPORT DIR *opendir(const char *path)
{
    char buffer[PATH_MAX];
    const char *folder = real_folder(path, buffer);

    return folder ? NEXT(opendir)(folder) : NULL;
}

EXPORT int scandir(const char *path, struct dirent ***entries, int (*filter)(const struct dirent *),
                   int (*compare)(const struct dirent **, const struct dirent **))
{
    char buffer[PATH_MAX];
    const char *folder = real_folder(path, buffer);

    return folder ? NEXT(scandir)(folder, entries, filter, compare) : -1;
}

EXPORT ssize_t read(int fd, void *buffer, size_t count)
{
    return device_of(fd) ? request_read(fd, buffer, count) : NEXT(read)(fd, buffer, count);
}

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t count, size_t room)
{
    return count <= room ? read(fd, buffer, count) : NEXT(__read_chk)(fd, buffer, count, room);
}

EXPORT ssize_t write(int fd, const void *buffer, size_t count)
{
    uint64_t device = device_of(fd);

    return device ? request_write(fd, device, buffer, count) : NEXT(write)(fd, buffer, count);
}

/* The server hangs up on a device that is removed, where the kernel reports an error. */
EXPORT int poll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
    int ready = NEXT(poll)(fds, count, timeout_ms);

    for (nfds_t i = 0; ready > 0 && i < count; i++)
        if ((fds[i].revents & POLLHUP) && device_of(fds[i].fd))
            fds[i].revents = POLLERR;
    return ready;
}

EXPORT int __poll_chk(struct pollfd *fds, nfds_t count, int timeout_ms, size_t room)
{
    return count <= room / sizeof *fds ? poll(fds, count, timeout_ms) : NEXT(__poll_chk)(fds, count, timeout_ms, room);
}

static int register_agent(int fd, Registration registration, const void *methods, __u32 *id)
{
    memcpy(registration.methods, methods, sizeof registration.methods);
    int result = request_call(fd, REQUEST_REGISTER, 0, &registration, sizeof registration);
    if (result < 0)
        return -1;
    *id = (__u32)result;
    return 0;
}

static int device_ioctl(int fd, unsigned long command, void *argument)
{
    struct ib_user_mad_reg_req *first = argument;
    struct ib_user_mad_reg_req2 *second = argument;

    switch (command) {
    case IB_USER_MAD_ENABLE_PKEY:
        return 0;
    case IB_USER_MAD_REGISTER_AGENT:
        return register_agent(
            fd, (Registration){{0}, first->mgmt_class, first->mgmt_class_version, first->rmpp_version, {0}},
            first->method_mask, &first->id);
    case IB_USER_MAD_REGISTER_AGENT2:
        return register_agent(fd,
                              (Registration){{0},
                                             second->mgmt_class,
                                             second->mgmt_class_version,
                                             second->flags & IB_USER_MAD_USER_RMPP ? 0 : second->rmpp_version,
                                             {0}},
                              second->method_mask, &second->id);
    case IB_USER_MAD_UNREGISTER_AGENT:
        posting_forget();
        return request_call(fd, REQUEST_UNREGISTER, *(uint32_t *)argument, NULL, 0);
    default:
        errno = ENOTTY;
        return -1;
    }
}

EXPORT int ioctl(int fd, unsigned long command, ...)
{
    va_list arguments;

    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(command) == RDMA_IOCTL_MAGIC && device_of(fd))
        return device_ioctl(fd, command, argument);
    return NEXT(ioctl)(fd, command, argument);
}
