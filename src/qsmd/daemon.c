#include "qsmd/daemon.h"

#include <signal.h>
#include <sys/random.h>

#include "api/control_socket.h"
#include "api/offers.h"
#include "base/clock.h"
#include "ha/log/folder.h"
#include "peer/peers.h"
#include "qsmd/background.h"
#include "qsmd/files.h"
#include "qsmd/hazards.h"
#include "qsmd/logging.h"
#include "qsmd/port_keeper.h"
#include "qsmd/restart.h"
#include "qsmd/runner.h"
#include "qsmd/supervisor.h"
#include "qsmd/watch.h"

#define CLIENT_ONCE UINT64_MAX /* The daemon itself, waiting for the subnet. */

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGCONT, SIGUSR1};

typedef struct {
    const Options *options;
    const Pb__Restart *legacy; /* NULL but after a restart in place. */
    ClusterKey key;
    char key_id[KEY_ID_BYTES];
    LogFolder *folder;
    Runner runners[STRANDS];
    Peers *peers;
    ControlSocket *control;
    Watch *watch;
    PortKeeper keeper;
    Supervisor supervisor;
    uv_signal_t signals[G_N_ELEMENTS(handled_signals)];
    Member *member;
    Heritage heritage;
    uint64_t applier; /* The last client that applied files. */
} Daemon;

#define MEMBER(daemon) (((Daemon *)(daemon))->member)

static void on_peer_message(void *daemon, unsigned peer, uint8_t channel, GBytes *message)
{
    member_receive(MEMBER(daemon), peer, channel, message);
}

static void on_peer_link(void *daemon, unsigned peer, bool is_up)
{
    member_link_changed(MEMBER(daemon), peer, is_up);
}

static void on_other_list(void *daemon, const Cluster *list)
{
    member_hear_list(MEMBER(daemon), list);
}

static void members_changed(void *daemon, const Cluster *cluster)
{
    peers_set_cluster(((Daemon *)daemon)->peers, cluster);
}

static void offer_files(Daemon *daemon, bool only_records)
{
    g_auto(PolicyFiles) files = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(Options) fresh = files_reread(daemon->options, &files, &error);

    if (fresh)
        member_offer_files(daemon->member, &files, only_records);
    if (only_records)
        return;
    if (!fresh) {
        g_warning("files not adopted reason=\"%s\"", error->message);
        return;
    }
    files_log_warnings(fresh);
    files_log_local_changes(daemon->options, fresh);
}

static void submit_with_own_files(Daemon *daemon, uint64_t client, Pb__Request *request)
{
    const char *name = cluster_own_name(&daemon->options->cluster);
    g_auto(PolicyFiles) files = {0};
    g_autoptr(GError) error = NULL;
    g_autoptr(Options) fresh = files_reread(daemon->options, &files, &error);

    if (!fresh) {
        g_autoptr(GBytes) refusal = reply_new(EXIT_REFUSED, NULL, "%s", error->message);

        control_socket_reply(daemon->control, client, refusal);
        return;
    }
    offers_attach(request, &files, name);
    request_add(request, OFFERED_BY, name, NULL);
    g_autoptr(GBytes) packed = message_pack(&request->base);

    member_request(daemon->member, client, packed);
}

static void name_key_file(Daemon *daemon, uint64_t client)
{
    const char *file = daemon->options->key_file;
    g_autofree char *path = file ? g_canonicalize_filename(file, NULL) : NULL;
    g_autoptr(GBytes) answer = path ? reply_new(EXIT_DONE, NULL, "%s", path)
                                    : reply_new(EXIT_REFUSED, NULL, "This member has no key_file; name the file.");

    control_socket_reply(daemon->control, client, answer);
}

static void on_request(void *daemon, uint64_t client, GBytes *bytes)
{
    scoped_message Pb__Request *request = message_unpack(&pb__request__descriptor, bytes);

    if (request && g_str_equal(request->verb, "key file")) {
        name_key_file(daemon, client);
        return;
    }
    if (request && watch_take_request(((Daemon *)daemon)->watch, client, request, bytes))
        return;
    if (request && request_text(request, OWN_FILES)) {
        submit_with_own_files(daemon, client, request);
        return;
    }
    if (request && g_str_has_suffix(request->verb, " apply") && !request_text(request, "dry-run"))
        ((Daemon *)daemon)->applier = client;
    member_request(MEMBER(daemon), client, bytes);
}

static void await_subnet(Daemon *daemon)
{
    scoped_message Pb__Request *request = request_new("wait-up");

    request->timeout_ms = UINT32_MAX;
    g_autoptr(GBytes) packed = message_pack(&request->base);

    member_request(daemon->member, CLIENT_ONCE, packed);
}

static void on_client_gone(void *daemon, uint64_t client)
{
    member_client_gone(MEMBER(daemon), client);
}

static void wake(void *daemon, Strand strand)
{
    runner_wake(&((Daemon *)daemon)->runners[strand]);
}

static void send_to_peer(void *daemon, unsigned peer, uint8_t channel, GBytes *message)
{
    peers_send(((Daemon *)daemon)->peers, peer, channel, message);
}

static void reply(void *user, uint64_t client, GBytes *bytes)
{
    Daemon *daemon = user;

    if (watch_take_reply(daemon->watch, client, bytes))
        return;
    if (client == CLIENT_ONCE) {
        g_message("stopping reason=\"--once\"");
        member_stop(daemon->member);
        return;
    }
    /* What was applied is often this member's own file, whose next change should then count. The client may make that
     * change as soon as it has the reply, so the file is read first. */
    if (client == daemon->applier)
        offer_files(daemon, true);
    control_socket_reply(daemon->control, client, bytes);
}

static void reopen_issm(void *daemon)
{
    port_keeper_reopen_issm(&((Daemon *)daemon)->keeper);
}

static void stopped(void *daemon)
{
    runner_end(&((Daemon *)daemon)->runners[STRAND_CONTROL]);
}

static void on_checked(void *daemon, const char *refusal)
{
    member_program_checked(MEMBER(daemon), refusal);
}

static void check_program(void *user, unsigned format)
{
    Daemon *daemon = user;

    restart_check(&daemon->runners[STRAND_CONTROL].loop, daemon->options, format, on_checked, daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
    Daemon *daemon = handle->data;

    if (number == SIGHUP)
        offer_files(daemon, false);
    if (number == SIGUSR1)
        logging_reopen();
    if (number == SIGHUP || number == SIGCONT)
        member_request_sweep(daemon->member);
    if (number == SIGTERM || number == SIGINT) {
        g_message("stopping signal=%s", number == SIGTERM ? "TERM" : "INT");
        member_stop(daemon->member);
    }
}

static void handle_signals(Daemon *daemon)
{
    uv_loop_t *loop = &daemon->runners[STRAND_CONTROL].loop;

    for (unsigned i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
        uv_signal_init(loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
    }
}

static bool has_same_names(const Cluster *a, const Cluster *b)
{
    FOR_EACH_MEMBER (seat, a)
        if (cluster_find(b, a->members[seat].name) < 0)
            return false;
    return cluster_size(a) == cluster_size(b);
}

static bool open_files_and_sockets(Daemon *daemon, GError **error)
{
    const Options *options = daemon->options;
    uv_loop_t *loop = &daemon->runners[STRAND_CONTROL].loop;

    if (options->key_file && !cluster_key_read(options->key_file, &daemon->key, error))
        return false;
    if (!(daemon->folder = log_folder_open(options->data_dir, &options->cluster, error)))
        return false;
    const Cluster *cluster = log_folder_cluster(daemon->folder);

    if (options->member_list && !has_same_names(cluster, &options->cluster))
        g_message("the cluster option is out of date, and the stored members stand remedy=\"see qsmctl member list\"");
    daemon->peers = peers_new(loop, cluster, &daemon->key,
                              &(PeersHooks){on_peer_message, on_peer_link, on_other_list, daemon}, error);
    if (!daemon->peers)
        return false;
    daemon->control =
        control_socket_new(loop, options->socket, &(ControlHooks){on_request, on_client_gone, daemon}, error);
    daemon->watch = daemon->control ? watch_new(loop, options, daemon->control, daemon->legacy != NULL, error) : NULL;
    return daemon->watch != NULL;
}

static bool is_empty_folder(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

    return !folder || !g_dir_read_name(folder);
}

/* Lets the thread that receives a strand's MADs take its turn. */
static void invite_receiver(Daemon *daemon, Strand strand)
{
    mad_queue_offer_errand(member_mads(daemon->member, strand), (MadErrand){runner_visit, &daemon->runners[strand]});
}

static bool start(Daemon *daemon, GError **error)
{
    const Options *options = daemon->options;
    g_autoptr(GError) file_error = NULL;
    g_auto(PolicyFiles) files = {0};
    bool is_new = is_empty_folder(options->data_dir), has_files = policy_files_read(&files, options, &file_error);
    MemberSetup setup = {.options = options,
                         .key = daemon->key.bytes,
                         .key_id = daemon->key_id,
                         .heritage = &daemon->heritage,
                         .unix_offset_ms = g_get_real_time() / G_TIME_SPAN_MILLISECOND - clock_now_ms()};

    /* A member with a database has a policy to go on with. One without has nothing that is safe to use. */
    if (!has_files && is_new) {
        g_propagate_error(error, g_steal_pointer(&file_error));
        return false;
    }
    if (!open_files_and_sockets(daemon, error))
        return false;
    if (options->key_file)
        cluster_key_id(&daemon->key, daemon->key_id);
    setup.other_key = daemon->key.stage == KEY_ALONE ? NULL : daemon->key.other;
    files_log_warnings(options);
    if (has_files) {
        setup.partitions = files_first_partitions(&files);
        daemon->heritage = files_heritage(&files, options);
    }
    if (!files_read_backup(options, &daemon->heritage, error))
        return false;
    if (daemon->heritage.backup && !setup.partitions) /* Without any it would found nothing. */
        setup.partitions = partitions_new();
    if (getrandom(&setup.incarnation, sizeof setup.incarnation, 0) != sizeof setup.incarnation)
        g_error("the kernel gives no random numbers");
    port_keeper_init(&daemon->keeper, &daemon->runners[STRAND_CONTROL].loop, options);
    if (daemon->legacy) {
        setup.last_run = daemon->legacy->role;
        umad_port_inherit(daemon->keeper.port, daemon->legacy->port);
    }
    setup.cluster = log_folder_cluster(daemon->folder);
    setup.device = umad_port_device(daemon->keeper.port);
    setup.store = log_folder_store(daemon->folder, &daemon->runners[STRAND_LOG].loop);
    daemon->member = member_new(
        clock_now_ms(), &setup,
        &(MemberHooks){wake, send_to_peer, reply, reopen_issm, stopped, check_program, members_changed, daemon});
    invite_receiver(daemon, STRAND_SWEEP);
    invite_receiver(daemon, STRAND_SA);
    if (!port_keeper_start(&daemon->keeper, daemon->member, setup.cluster->count > 1, error))
        return false;
    if (has_files)
        member_offer_files(daemon->member, &files, false);
    else
        g_warning("files not adopted reason=\"%s\"", file_error->message);
    if (options->runs_once)
        await_subnet(daemon);
    handle_signals(daemon);
    return watch_start(daemon->watch, daemon->member, error) && background_announce(options, error);
}

static void serve(Daemon *daemon)
{
    static const char *const thread_names[] = {[STRAND_LOG] = "raft", [STRAND_SWEEP] = "sweep", [STRAND_SA] = "sa"};
    uv_loop_t *loop = &daemon->runners[STRAND_CONTROL].loop;

    for (Strand strand = 0; strand < STRANDS; strand++) {
        daemon->runners[strand].member = daemon->member;
        if (strand != STRAND_CONTROL)
            runner_spawn(&daemon->runners[strand], thread_names[strand]);
    }
    hazards_warn(daemon->options, log_folder_cluster(daemon->folder));
    supervisor_start(&daemon->supervisor, loop);
    uv_run(loop, UV_RUN_DEFAULT);
    supervisor_stop(&daemon->supervisor);
    for (Strand strand = 0; strand < STRANDS; strand++)
        runner_end(&daemon->runners[strand]);
    member_flush(daemon->member);
}

/* The log is closed, and the exec frees all else. It returns only if it fails. */
static void restart(Daemon *daemon, Pb__Restart__Role *role, GError **error)
{
    Pb__Restart legacy = PB__RESTART__INIT;
    Pb__Restart__Port port;

    signal(SIGTERM, SIG_DFL); /* No loop would hear of it any more. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    legacy.role = role;
    legacy.port = umad_port_bequeath(daemon->keeper.port, &port) ? &port : NULL;
    g_message("restarting in place");
    logging_stop();
    restart_execute(daemon->options, legacy, error);
}

static void shut_down(Daemon *daemon)
{
    port_keeper_stop(&daemon->keeper);
    watch_close(daemon->watch);
    control_socket_close(daemon->control);
    peers_close(daemon->peers);
    for (unsigned i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
        signal(handled_signals[i], SIG_IGN);
    }
    for (Strand strand = 0; strand < STRANDS; strand++)
        runner_clear(&daemon->runners[strand]);
    member_free(daemon->member);
    umad_port_free(daemon->keeper.port);
    log_folder_free(daemon->folder);
    heritage_clear(&daemon->heritage);
    background_finish(daemon->options);
}

bool daemon_run(const Options *options, const Pb__Restart *legacy, GError **error)
{
    static Daemon daemon; /* After a failed start, what it holds is left to the exit. */

    daemon.options = options;
    daemon.legacy = legacy;
    signal(SIGPIPE, SIG_IGN);
    for (Strand strand = 0; strand < STRANDS; strand++)
        runner_init(&daemon.runners[strand], strand);
    if (!start(&daemon, error)) {
        g_clear_pointer(&daemon.control, control_socket_close);
        return false;
    }
    serve(&daemon);

    Pb__Restart__Role role;

    if (member_bequeath(daemon.member, &role)) {
        restart(&daemon, &role, error);
        return false;
    }
    shut_down(&daemon);
    g_message("stopped");
    return true;
}
