#include "qsmctl/client.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "command/request.h"
#include "qsmctl/progress.h"

enum {
    GRACE_MS = 1000, /* The daemon's own word on a timeout says more than ours could. */
    RETRY_MS = 20,
    STATUS_MS = 200,
    REPLY_MAX_BYTES = 64 << 20,
    EXIT_STATUS_MAX = 255,
};

/* Functions here return 0 or an errno. */
static int limit_waiting(int fd, int64_t deadline_ms)
{
    int64_t left_ms = deadline_ms - clock_now_ms();
    struct timeval limit = {.tv_sec = left_ms / 1000, .tv_usec = left_ms % 1000 * 1000};

    if (left_ms <= 0)
        return EAGAIN;
    return setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
                   setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0
               ? 0
               : errno;
}

static int connect_to(int fd, const char *path, int64_t deadline_ms)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int failure = limit_waiting(fd, deadline_ms);

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return ENAMETOOLONG;
    return failure || connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? failure : errno;
}

/* Sends from `out`, or receives into `in`. */
static int transfer(int fd, const void *out, void *in, size_t size, int64_t deadline_ms)
{
    for (size_t done = 0; done < size;) {
        int failure = limit_waiting(fd, deadline_ms);

        if (failure)
            return failure;

        ssize_t moved = out ? send(fd, (const char *)out + done, size - done, MSG_NOSIGNAL)
                            : recv(fd, (char *)in + done, size - done, 0);

        if (moved > 0)
            done += (size_t)moved;
        else if (moved == 0 || errno == EPIPE)
            return ECONNRESET;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

static int send_request(int fd, const Pb__Request *request, int64_t deadline_ms)
{
    g_autoptr(GBytes) packed = message_pack(&request->base);
    size_t size = 0;
    const void *data = g_bytes_get_data(packed, &size);
    uint32_t length = htonl((uint32_t)size);
    int failure = transfer(fd, &length, NULL, sizeof length, deadline_ms);

    return failure ? failure : transfer(fd, data, NULL, size, deadline_ms);
}

static int read_reply(GBytes *packed, Result *result)
{
    scoped_message Pb__Reply *reply = message_unpack(&pb__reply__descriptor, packed);
    json_auto_t *details = reply ? json_loads(*reply->json ? reply->json : "{}", 0, NULL) : NULL;

    if (!reply || !json_is_object(details))
        return EBADMSG;
    *result = result_new((int)MIN(reply->exit_status, EXIT_STATUS_MAX), "%s", reply->message);
    result->details = json_incref(details);
    return 0;
}

static int receive_reply(int fd, Result *result, int64_t deadline_ms)
{
    uint32_t length = 0;
    int failure = transfer(fd, NULL, &length, sizeof length, deadline_ms);
    size_t size = ntohl(length);

    if (failure || size > REPLY_MAX_BYTES)
        return failure ? failure : EBADMSG;

    void *data = g_malloc(size + 1);
    g_autoptr(GBytes) packed = g_bytes_new_take(data, size);

    failure = transfer(fd, NULL, data, size, deadline_ms);
    return failure ? failure : read_reply(packed, result);
}

static void sign(Pb__Request *request)
{
    if (request_text(request, "author"))
        return;
    const char *user = g_getenv("SUDO_USER");
    g_autofree char *author = g_strdup_printf("%s@%s", user ? user : g_get_user_name(), g_get_host_name());

    request_add(request, "author", author, NULL);
}

static int exchange(const char *path, Pb__Request *request, int64_t timeout_ms, Progress *progress, Result *result);

static void show_progress(const char *path, Progress *progress)
{
    if (!progress_is_due(progress))
        return;
    scoped_message Pb__Request *request = request_new("status");
    g_auto(Result) status = {0};

    progress_show(progress,
                  exchange(path, request, STATUS_MS, NULL, &status) ? "qsmd does not answer." : status.message);
}

/* `progress` may be NULL. */
static int exchange(const char *path, Pb__Request *request, int64_t timeout_ms, Progress *progress, Result *result)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms + GRACE_MS;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return errno;
    request->timeout_ms = (uint32_t)timeout_ms;
    sign(request);

    int failure = connect_to(fd, path, deadline_ms);

    if (!failure)
        failure = send_request(fd, request, deadline_ms);
    while (!failure && progress && clock_now_ms() + PROGRESS_MS < deadline_ms &&
           poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PROGRESS_MS) == 0)
        show_progress(path, progress);
    if (!failure)
        failure = receive_reply(fd, result, deadline_ms);
    close(fd);
    return failure;
}

static Result explain(const char *path, int failure, int64_t timeout_ms)
{
    switch (failure) {
    case ENOENT:
    case ECONNREFUSED:
        return result_new(EXIT_NO_ANSWER, "no qsmd listens on %s; start it, or name its socket with --socket", path);
    case EACCES:
    case EPERM:
        return result_new(EXIT_FAILURE, "no permission to use %s; run as root or as qsmd's user", path);
    case ENAMETOOLONG:
        return result_new(EXIT_NO_ANSWER, "%s is too long for a socket's path; use a shorter or relative one", path);
    case EAGAIN:
        return result_new(EXIT_NO_ANSWER, "qsmd on %s did not answer within %g s; see its log, or raise --timeout",
                          path, (double)timeout_ms / 1000);
    case ECONNRESET:
        return result_new(EXIT_NO_ANSWER,
                          "qsmd on %s hung up without an answer, perhaps after acting; see its log and qsmctl status",
                          path);
    case EBADMSG:
        return result_new(EXIT_NO_ANSWER, "the answer from %s makes no sense; check that it is qsmd's socket", path);
    default:
        return result_new(EXIT_NO_ANSWER, "cannot talk to qsmd on %s: %s; check --socket", path, g_strerror(failure));
    }
}

Result client_ask(const char *socket_path, Pb__Request *request, int64_t timeout_ms)
{
    Result result = {0};
    g_auto(Progress) progress = progress_begin(request->verb);
    int failure = exchange(socket_path, request, timeout_ms, &progress, &result);

    return failure ? explain(socket_path, failure, timeout_ms) : result;
}

Result client_keep_asking(const char *socket_path, Pb__Request *request, int64_t timeout_ms)
{
    int64_t deadline_ms = clock_now_ms() + timeout_ms, left_ms = timeout_ms;
    Result result = {0};
    g_auto(Progress) progress = progress_begin(request->verb);
    int failure = 0;

    do {
        failure = exchange(socket_path, request, left_ms, &progress, &result);
        if (failure != ENOENT && failure != ECONNREFUSED && failure != ECONNRESET)
            break;
        show_progress(socket_path, &progress);
        g_usleep(RETRY_MS * G_TIME_SPAN_MILLISECOND);
        left_ms = deadline_ms - clock_now_ms();
    } while (left_ms > 0);
    return failure ? explain(socket_path, failure, timeout_ms) : result;
}
