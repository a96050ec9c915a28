#include "qsmd/background.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

static int parent = -1; /* A pipe to it. */

static int await_child(pid_t child, int pipe)
{
    char byte = 0;
    int status = 0;

    if (read(pipe, &byte, 1) == 1)
        return EXIT_SUCCESS;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

void background_settle(Options *options)
{
    options->is_daemon &= !g_getenv("NOTIFY_SOCKET");
}

bool background_fork(GError **error)
{
    int ends[2];
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;

    if (child < 0)
        return error_set(error, "cannot go into the background: %s; leave out --daemon", g_strerror(errno));
    close(ends[child ? 1 : 0]);
    if (child)
        _exit(await_child(child, ends[0]));
    parent = ends[1];
    setsid();
    return true;
}

bool background_announce(const Options *options, GError **error)
{
    g_autofree char *pid = g_strdup_printf("%d\n", (int)getpid());
    g_autoptr(GError) cause = NULL;

    if (options->pid_file && !g_file_set_contents(options->pid_file, pid, -1, &cause)) {
        if (cause->code != G_FILE_ERROR_ROFS && cause->code != G_FILE_ERROR_NOSPC && cause->code != G_FILE_ERROR_IO)
            return error_set(error, "cannot write the pid file: %s; check --pidfile", cause->message);
        g_warning("pid file not written reason=\"%s\"", cause->message);
    }
    if (parent < 0)
        return true;
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int stream = STDIN_FILENO; nothing >= 0 && stream <= STDERR_FILENO; stream++)
        dup2(nothing, stream);
    if (nothing > STDERR_FILENO)
        close(nothing);
    if (write(parent, "", 1) != 1)
        g_debug("the process that started qsmd has gone");
    close(parent);
    parent = -1;
    return true;
}

void background_finish(const Options *options)
{
    if (options->pid_file)
        unlink(options->pid_file);
}
