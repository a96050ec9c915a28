#include "preload/request.h"

#include "preload/posting.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* A device's socket has an abstract name that starts so. That marks it through any dup, fork or exec. */
static const char device_mark[] = "\0qsm-umad-";
static const char device_folder[] = "/dev/infiniband";

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool path_is_modelled(const char *path)
{
    return path && (starts_with(path, "/sys/class/infiniband") || starts_with(path, device_folder));
}

uint64_t device_of(int fd)
{
    struct sockaddr_un name = {0};
    socklen_t length = sizeof name - 1;
    int saved = errno;
    bool is_device = getsockname(fd, (struct sockaddr *)&name, &length) == 0 && name.sun_family == AF_UNIX &&
                     memcmp(name.sun_path, device_mark, sizeof device_mark - 1) == 0;
    uint64_t device = is_device ? strtoull(name.sun_path + sizeof device_mark - 1, NULL, 10) : 0;

    errno = saved;
    return device;
}

static int fail(int error)
{
    errno = error;
    return -1;
}

static void close_quietly(const int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    errno = saved;
}
#define scoped_fd __attribute__((cleanup(close_quietly)))

static int steal(int *fd)
{
    int stolen = *fd;

    *fd = -1;
    return stolen;
}

static int send_request(int fd, const RequestHeader *header, const void *data, int reply_fd)
{
    scoped_fd int whole = header->length > INLINE_BYTES ? memfd_create("umad", MFD_CLOEXEC) : -1;
    struct iovec parts[] = {{(void *)header, sizeof *header}, {(void *)data, MIN(header->length, INLINE_BYTES)}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    Attachments space;

    if (header->length > INLINE_BYTES && pwrite(whole, data, header->length, 0) != (ssize_t)header->length)
        return fail(ENOMEM);
    if (reply_fd >= 0)
        attach(&message, &space, (int[]){reply_fd, whole}, whole < 0 ? 1 : 2);
    while (sendmsg(fd, &message, MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN && errno != EINTR)
            return fail(EIO);
        poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
    }
    return 0;
}

/* Returns the pipe, with whatever follows the reply still in it. */
static int exchange(int fd, const RequestHeader *header, const void *data, Reply *reply)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    scoped_fd int reader = ends[0];
    int result = send_request(fd, header, data, ends[1]);
    close_quietly(&ends[1]);
    if (result < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(read(reader, reply, sizeof *reply)) != sizeof *reply)
        return fail(EIO);
    return reply->error ? fail(reply->error) : steal(&reader);
}

int request_call(int fd, RequestKind kind, uint32_t value, const void *data, size_t length)
{
    Reply reply = {0};
    scoped_fd int rest = exchange(fd, &(RequestHeader){kind, value, length}, data, &reply);

    return rest < 0 ? -1 : (int)reply.value;
}

ssize_t request_write(int fd, uint64_t device, const void *buffer, size_t count)
{
    int result = posting_begin(device, buffer, count)
                     ? send_request(fd, &(RequestHeader){REQUEST_WRITE, 0, count}, buffer, -1)
                     : request_call(fd, REQUEST_WRITE, 0, buffer, count);

    posting_end(device, buffer, count, result == 0);
    return result < 0 ? -1 : (ssize_t)count;
}

/* With no server there is no device, as on a machine without the driver. */
static int ask_about_path(int fd, RequestKind kind, int flags, const char *path)
{
    const char *socket_path = getenv(FABRIC_SOCKET_VARIABLE), *host = getenv("SIM_HOST");
    struct sockaddr_un server = {.sun_family = AF_UNIX};
    char data[2 * PATH_MAX];
    int length = snprintf(data, sizeof data, "%s%c%s", host ? host : "", 0, path) + 1;

    if (fd < 0)
        return -1;
    if (!socket_path || strlen(socket_path) >= sizeof server.sun_path || length > (int)sizeof data)
        return fail(ENOENT);
    memcpy(server.sun_path, socket_path, strlen(socket_path));
    if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&server, sizeof server)) < 0)
        return fail(ENOENT);
    return exchange(fd, &(RequestHeader){kind, (uint32_t)flags, (uint64_t)length}, data, &(Reply){0});
}

static int ask_once(RequestKind kind, const char *path)
{
    scoped_fd int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    return ask_about_path(fd, kind, 0, path);
}

static int mark_as_device(int fd)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -1;
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "%s%ju", device_mark + 1, (uintmax_t)status.st_ino);
    return bind(fd, (struct sockaddr *)&name, sizeof name);
}

int request_open(const char *path, int flags)
{
    if (!starts_with(path, device_folder))
        return ask_once(REQUEST_OPEN, path);

    scoped_fd int fd = socket(AF_UNIX, SOCK_SEQPACKET | (flags & O_CLOEXEC ? SOCK_CLOEXEC : 0), 0);
    if (fd < 0 || mark_as_device(fd) < 0)
        return -1;
    scoped_fd int rest = ask_about_path(fd, REQUEST_OPEN, flags, path);
    return rest < 0 || fcntl(fd, F_SETFL, flags & O_NONBLOCK) < 0 ? -1 : steal(&fd);
}

int request_access(const char *path)
{
    scoped_fd int rest = ask_once(REQUEST_ACCESS, path);

    return rest < 0 ? -1 : 0;
}

int request_list(const char *path, char *real_path, size_t size)
{
    scoped_fd int rest = ask_once(REQUEST_LIST, path);
    ssize_t length = rest < 0 ? -1 : read(rest, real_path, size - 1);

    if (length < 0)
        return -1;
    real_path[length] = '\0';
    return 0;
}

/* A MAD that does not fit stays at the head of the queue, and the caller gets its first segment and its length. */
static ssize_t take_mad(int fd, void *buffer, size_t count)
{
    enum { AT_LENGTH = 16 };
    char first[UMAD_BYTES];
    ssize_t peeked = recv(fd, first, sizeof first, MSG_PEEK | MSG_DONTWAIT);
    uint32_t length = 0;

    if (peeked < UMAD_HEADER_BYTES)
        return fail(peeked < 0 && errno == EAGAIN ? EAGAIN : EIO);
    memcpy(&length, first + AT_LENGTH, sizeof length);
    if (count < (size_t)peeked)
        return fail(EINVAL);
    if (count < length) {
        memcpy(buffer, first, (size_t)peeked);
        return fail(ENOSPC);
    }
    Attachments space;
    struct iovec part = {buffer, length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
    if (recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return -1;
    scoped_fd int whole = attachment(&message, 0);
    return length > INLINE_BYTES && pread(whole, buffer, length, 0) != length ? fail(EIO) : (ssize_t)length;
}

ssize_t request_read(int fd, void *buffer, size_t count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* From the peek to the read. */

    if (count == UMAD_BYTES - 8)
        request_call(fd, REQUEST_SHORT_READ, 0, NULL, 0);
    for (;;) {
        int cancel_state = 0;

        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        pthread_mutex_lock(&lock);
        ssize_t result = take_mad(fd, buffer, count);
        pthread_mutex_unlock(&lock);
        pthread_setcancelstate(cancel_state, NULL);
        if (result >= 0)
            posting_note_read(buffer, (size_t)result);
        if (result >= 0 || errno != EAGAIN || (fcntl(fd, F_GETFL) & O_NONBLOCK))
            return result;
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1) < 0)
            return -1;
    }
}
