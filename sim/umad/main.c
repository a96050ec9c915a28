/* qsm-fabric: serves a model of a fabric to programs that preload libqsm-umad.so, with a console on standard input. */
#include "base/error.h"
#include "base/text.h"
#include "preload/protocol.h"
#include "umad/console.h"
#include "umad/server.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_LINE_BYTES = 4096 };

typedef struct {
    Fab *fab;
    Writers *writers;
    Server *server; /* NULL once it is stopping. */
    GString *input;
    bool ignores_end_of_input;
    uv_poll_t console;
    uv_signal_t signals[2];
} Program;

static void close_handle(uv_handle_t *handle, void *program)
{
    if (handle->data == program)
        uv_close(handle, NULL);
}

static void stop(Program *program)
{
    if (program->server)
        uv_walk(uv_default_loop(), close_handle, program);
    g_clear_pointer(&program->server, server_close);
}

static void on_signal(uv_signal_t *handle, G_GNUC_UNUSED int number)
{
    stop(handle->data);
}

/* Each command's output ends with a line that is "ok" or starts with "error:". */
static void answer(const char *output, const GError *error)
{
    g_autofree char *cause = text_printable(error ? error->message : "");

    printf("%s%s%s\n", output, error ? "error: " : "ok", cause);
    fflush(stdout);
}

static void run_command(const Program *program, const char *line)
{
    g_autoptr(GString) output = g_string_new(NULL);
    g_autoptr(GError) error = NULL;

    console_run(program->fab, program->writers, line, output, &error);
    answer(output->str, error);
}

/* Looking at a large fabric takes seconds, in which programs would get no answer. */
static void run_on_a_copy(const Program *program, const char *line)
{
    g_autoptr(GError) error = NULL;
    pid_t child = fork();

    if (child == 0) {
        closefrom(STDERR_FILENO + 1);
        run_command(program, line);
        _exit(EXIT_SUCCESS);
    }
    if (child < 0) {
        error_set(&error, "cannot copy the model: %s; leave out Aside", g_strerror(errno));
        answer("", error);
    }
}

static void run_line(Program *program, const char *line)
{
    static const char aside[] = "Aside ";

    if (*line == '\0' || *line == '#')
        return;
    server_catch_up(program->server);
    if (g_ascii_strcasecmp(line, "Quit") == 0) {
        stop(program);
        answer("", NULL);
    } else if (g_ascii_strncasecmp(line, aside, strlen(aside)) == 0) {
        run_on_a_copy(program, line + strlen(aside));
    } else {
        run_command(program, line);
    }
}

/* False at the end of the input. */
static bool read_console(Program *program)
{
    char bytes[MAX_LINE_BYTES];
    ssize_t length = read(STDIN_FILENO, bytes, sizeof bytes);

    if (length < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    for (ssize_t i = 0; program->server && i < MAX(length, 1); i++) {
        if (length > 0 && bytes[i] != '\n') {
            if (program->input->len < MAX_LINE_BYTES)
                g_string_append_c(program->input, bytes[i]);
            continue;
        }
        run_line(program, g_strstrip(program->input->str));
        g_string_truncate(program->input, 0);
    }
    return length > 0;
}

static void on_console(uv_poll_t *watch, G_GNUC_UNUSED int status, G_GNUC_UNUSED int events)
{
    Program *program = watch->data;

    if (read_console(program) || !program->server)
        return;
    uv_poll_stop(watch);
    if (!program->ignores_end_of_input)
        stop(program);
}

static void start_console(Program *program)
{
    int flags = fcntl(STDIN_FILENO, F_GETFL);

    if (uv_poll_init(uv_default_loop(), &program->console, STDIN_FILENO) == 0) {
        fcntl(STDIN_FILENO, F_SETFL, flags); /* A terminal shares them with standard output and the shell. */
        program->console.data = program;
        uv_poll_start(&program->console, UV_READABLE, on_console);
        return;
    }
    /* A file, which cannot be watched. */
    while (program->server && read_console(program))
        continue;
    if (!program->ignores_end_of_input)
        stop(program);
}

static Fab *load(const char *what, uint32_t seed, GError **error)
{
    g_autofree char *text = NULL;

    if (strchr(what, ' ') && !g_file_test(what, G_FILE_TEST_EXISTS))
        return fab_new_from_shape(what, seed, error);
    return g_file_get_contents(what, &text, NULL, error) ? fab_new_from_text(text, what, seed, error) : NULL;
}

static bool set_up(Program *program, int argc, char **argv, GError **error)
{
    g_auto(GStrv) commands = NULL;
    gboolean stays = false;
    int seed = 1;
    const GOptionEntry options[] = {
        {"seed", 's', 0, G_OPTION_ARG_INT, &seed, "Seed of the faults and the junk (default 1)", "N"},
        {"command", 'c', 0, G_OPTION_ARG_FILENAME_ARRAY, &commands, "Run a console command before serving", "LINE"},
        {"stay", 0, 0, G_OPTION_ARG_NONE, &stays, "Go on serving after the end of standard input", NULL},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("FILE | SHAPE");
    g_autoptr(GString) output = g_string_new(NULL);
    const char *socket_path = getenv(FABRIC_SOCKET_VARIABLE);

    g_option_context_set_summary(context, "Serves a simulated InfiniBand fabric on the socket $" FABRIC_SOCKET_VARIABLE
                                          ".\nFILE is ibnetdiscover's output. SHAPE is one word, such as \"ft2 8\".");
    g_option_context_add_main_entries(context, options, NULL);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    if (argc != 2)
        return error_set(error, "one fabric is needed; give a topology file, or a shape such as \"ft2 8\" in quotes");
    if (!socket_path || !*socket_path)
        return error_set(error, FABRIC_SOCKET_VARIABLE " is not set; set it to the path of the socket to make");
    program->ignores_end_of_input = stays;
    program->fab = load(argv[1], (uint32_t)seed, error);
    if (!program->fab)
        return false;
    program->writers = writers_new(program->fab);
    for (char **line = commands; line && *line; line++)
        if (!console_run(program->fab, program->writers, *line, output, error))
            return false;
    fputs(output->str, stdout);
    program->server = server_new(uv_default_loop(), program->fab, socket_path, error);
    return program->server != NULL;
}

static void serve(Program *program)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(program->signals); i++) {
        uv_signal_init(uv_default_loop(), &program->signals[i]);
        program->signals[i].data = program;
        uv_signal_start(&program->signals[i], on_signal, i == 0 ? SIGINT : SIGTERM);
    }
    puts("ready");
    fflush(stdout);
    start_console(program);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    uv_loop_close(uv_default_loop());
}

int main(int argc, char **argv)
{
    g_autoptr(GString) input = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    Program program = {.input = input};

    if (set_up(&program, argc, argv, &error))
        serve(&program);
    else
        fprintf(stderr, "qsm-fabric: %s\n", error->message);
    g_clear_pointer(&program.fab, fab_free);
    g_clear_pointer(&program.writers, writers_free);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
