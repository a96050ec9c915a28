#include "qsmd/restart.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/cluster/stored_log.h"
#include "api/policy/offers.h"
#include "base/error.h"
#include "base/message.h"
#include "config/policy_files.h"
#include "ha/restart.h"
#include "peer/key.h"
#include "qsmd/files.h"
#include "raft/folder.h"

#define HAND_OVER_VARIABLE "QSM_RESTART"
#define CHECK_VARIABLE "QSM_RESTART_CHECK" /* The cluster's format. */
#define PORT_VARIABLE "QSM_RESTART_PORT"   /* The open port, as "GUID ADAPTER/NUMBER". */
#define CHECK_PASSED "qsmd can take over\n"

enum { CHECK_SECONDS = 20 };

/* As it was named, and not where links led then: an upgrade may turn a link, or replace the file. */
static char *program;

const Pb__Restart *restart_take_handed_over(void)
{
    static Pb__Restart *handed_over;
    const char *text = g_getenv(HAND_OVER_VARIABLE);

    if (text) {
        size_t size = 0;
        g_autofree uint8_t *packed = g_base64_decode(text, &size);

        handed_over = pb__restart__unpack(NULL, size, packed);
        g_unsetenv(HAND_OVER_VARIABLE);
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the pointer as a number.
    program = g_strdup(handed_over ? handed_over->program : (const char *)getauxval(AT_EXECFN));
    return handed_over;
}

bool restart_has_new_program(void)
{
    struct stat installed, running;

    return stat(program, &installed) == 0 && stat("/proc/self/exe", &running) == 0 &&
           (installed.st_dev != running.st_dev || installed.st_ino != running.st_ino);
}

typedef struct {
    uv_work_t work;
    GStrv arguments, environment;
    char *refusal;
    RestartChecked done;
    void *user;
} Check;

static void limit_time(void *user G_GNUC_UNUSED)
{
    alarm(CHECK_SECONDS);
}

static void run_check(uv_work_t *work)
{
    Check *check = work->data;
    g_autofree char *output = NULL, *complaint = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;

    if (!g_spawn_sync(NULL, check->arguments, check->environment, G_SPAWN_FILE_AND_ARGV_ZERO, limit_time, NULL, &output,
                      &complaint, &status, &error)) {
        check->refusal = g_strdup(error->message);
    } else if (g_spawn_check_wait_status(status, &error) && g_str_has_suffix(output, CHECK_PASSED)) {
        check->refusal = g_strdup("");
    } else {
        const char *last_line = strrchr(g_strchomp(complaint), '\n');
        const char *silence = error ? error->message : "it does not answer as qsmd does";

        check->refusal = g_strdup_printf("%s failed its check: %.500s", check->arguments[0],
                                         last_line    ? last_line + 1
                                         : *complaint ? complaint
                                                      : silence);
    }
}

static void end_check(uv_work_t *work, int status G_GNUC_UNUSED)
{
    Check *check = work->data;

    if (*check->refusal)
        g_warning("restart refused reason=\"%s\"", check->refusal);
    check->done(check->user, check->refusal);
    g_strfreev(check->arguments);
    g_strfreev(check->environment);
    g_free(check->refusal);
    g_free(check);
}

void restart_check(uv_loop_t *loop, const Options *options, const UmadPort *port, unsigned format, RestartChecked done,
                   void *user)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_autofree char *number = g_strdup_printf("%u", format);
    Check *check = g_new(Check, 1);

    g_strv_builder_add(arguments, program);
    g_strv_builder_addv(arguments, (const char **)options->arguments);
    *check = (Check){.work.data = check,
                     .arguments = g_strv_builder_end(arguments),
                     .environment = g_environ_setenv(g_get_environ(), CHECK_VARIABLE, number, TRUE),
                     .done = done,
                     .user = user};
    if (port) {
        g_autofree char *held = g_strdup_printf("%" PRIu64 " %s", umad_port_guid(port), umad_port_name(port));

        check->environment = g_environ_setenv(check->environment, PORT_VARIABLE, held, TRUE);
    }
    uv_queue_work(loop, &check->work, run_check, end_check);
}

bool restart_is_check(void)
{
    return g_getenv(CHECK_VARIABLE) != NULL;
}

/* A restart in place keeps the port open, so options that name another would be ignored until the next real start. */
static bool check_port(const Options *options, GError **error)
{
    const char *held = g_getenv(PORT_VARIABLE);
    g_auto(GStrv) parts = g_strsplit_set(held ? held : "", " /", 3);

    if (g_strv_length(parts) < 3 || ((!options->guid || options->guid == g_ascii_strtoull(parts[0], NULL, 10)) &&
                                     (!options->ca_name || g_str_equal(options->ca_name, parts[1])) &&
                                     (!options->ca_port || options->ca_port == g_ascii_strtoull(parts[2], NULL, 10))))
        return true;
    return error_set(error,
                     "the options name another port than %s/%s, which a restart in place keeps; stop qsmd and "
                     "start it again, as with systemctl restart qsmd",
                     parts[1], parts[2]);
}

bool restart_answer_check(const Options *options, GError **error)
{
    uint64_t format = g_ascii_strtoull(g_getenv(CHECK_VARIABLE), NULL, 10);
    g_auto(PolicyFiles) files = {0};
    g_auto(Heritage) heritage = {0};
    ClusterKey key;

    if (format > CLUSTER_FORMAT)
        return error_set(error, "the cluster was finalized at format %u, and version %s knows only %d; install a newer",
                         (unsigned)format, QSM_VERSION, CLUSTER_FORMAT);
    if (!check_port(options, error) || !policy_files_read(&files, options, error) || !offers_fit(&files, error) ||
        (options->key_file && !cluster_key_read(options->key_file, &key, error)) ||
        !log_folder_check(options->data_dir, &options->cluster, error) ||
        !files_read_backup(options, &heritage, error) || !stored_log_check(options->data_dir, error))
        return false;
    fputs(CHECK_PASSED, stdout);
    return true;
}

/* Libraries leave descriptors open across an exec, and ibsim's would keep the next run from connecting. */
static void keep_only(const Pb__Restart__Port *port)
{
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    if (!port)
        return;
    for (size_t i = 0; i < port->n_channels; i++)
        fcntl(port->channels[i]->umad, F_SETFD, 0);
    fcntl(port->issm, F_SETFD, 0);
}

void restart_execute(const Options *options, Pb__Restart handed_over, GError **error)
{
    handed_over.program = program;

    g_autoptr(GBytes) packed = message_pack(&handed_over.base);
    g_autofree char *text = g_base64_encode(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), HAND_OVER_VARIABLE, text, TRUE);

    keep_only(handed_over.port);
    execve(program, options->arguments, environment);
    fprintf(stderr, "qsmd: cannot execute %s: %s; going on with the old program\n", program, g_strerror(errno));
    execve("/proc/self/exe", options->arguments, environment);
    error_set(error, "cannot execute the old program either: %s; start qsmd again", g_strerror(errno));
}
