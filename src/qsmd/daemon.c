#include "qsmd/daemon.h"

#include <signal.h>
#include <sys/random.h>

#include "api/policy/offers.h"
#include "api/policy/opensm_cache.h"
#include "base/clock.h"
#include "peer/peers.h"
#include "qsmd/background.h"
#include "qsmd/clients.h"
#include "qsmd/files.h"
#include "qsmd/hazards.h"
#include "qsmd/logging.h"
#include "qsmd/port_keeper.h"
#include "qsmd/restart.h"
#include "qsmd/runner.h"
#include "qsmd/supervisor.h"
#include "raft/folder.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGCONT, SIGUSR1};

typedef struct {
    const Options *options;
    const Pb__Restart *handed_over; /* NULL but after a restart in place. */
    ClusterKey key;
    char key_id[KEY_ID_BYTES];
    LogFolder *folder;
    Runner runners[THREADS];
    Peers *peers;
    Clients clients;
    PortKeeper keeper;
    Supervisor supervisor;
    uv_signal_t signals[G_N_ELEMENTS(handled_signals)];
    Member *member;
    Heritage heritage;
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

static void wake(void *daemon, MemberThread thread)
{
    runner_wake(&((Daemon *)daemon)->runners[thread]);
}

static void send_to_peer(void *daemon, unsigned peer, uint8_t channel, GBytes *message)
{
    peers_send(((Daemon *)daemon)->peers, peer, channel, message);
}

static void reply(void *daemon, uint64_t client, GBytes *bytes)
{
    clients_reply(&((Daemon *)daemon)->clients, client, bytes);
}

static void reopen_issm(void *daemon)
{
    port_keeper_reopen_issm(&((Daemon *)daemon)->keeper);
}

static void stopped(void *daemon)
{
    runner_end(&((Daemon *)daemon)->runners[THREAD_CONTROL]);
}

static void on_checked(void *daemon, const char *refusal)
{
    member_program_checked(MEMBER(daemon), refusal);
}

static void check_program(void *user, unsigned format)
{
    Daemon *daemon = user;

    restart_check(&daemon->runners[THREAD_CONTROL].loop, daemon->options,
                  daemon->keeper.is_open ? daemon->keeper.port : NULL, format, on_checked, daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
    Daemon *daemon = handle->data;

    if (number == SIGHUP)
        clients_reload(&daemon->clients);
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
    uv_loop_t *loop = &daemon->runners[THREAD_CONTROL].loop;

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
    uv_loop_t *loop = &daemon->runners[THREAD_CONTROL].loop;

    if (options->key_file && !cluster_key_read(options->key_file, &daemon->key, error))
        return false;
    if (!(daemon->folder = log_folder_open(options->data_dir, &options->cluster, error)))
        return false;
    const Cluster *cluster = log_folder_cluster(daemon->folder);

    if (options->member_list && !has_same_names(cluster, &options->cluster))
        g_message("the cluster option is out of date, and the stored members stand remedy=\"see qsmctl member list\"");
    daemon->peers = peers_new(loop, cluster, &daemon->key,
                              &(PeersHooks){on_peer_message, on_peer_link, on_other_list, daemon}, error);
    return daemon->peers && clients_open(&daemon->clients, loop, options, daemon->handed_over != NULL, error);
}

/* Lets the thread that receives a thread's MADs take its turn. */
static void invite_receiver(Daemon *daemon, MemberThread thread)
{
    mad_queue_offer_errand(member_mads(daemon->member, thread), (MadErrand){runner_visit, &daemon->runners[thread]});
}

static bool start(Daemon *daemon, GError **error)
{
    const Options *options = daemon->options;
    g_autoptr(GError) file_error = NULL;
    g_autoptr(GError) cache_error = NULL;
    g_auto(PolicyFiles) files = {0};
    bool is_new = log_folder_is_empty(options->data_dir),
         has_files = policy_files_read(&files, options, &file_error) && offers_fit(&files, &file_error);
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
    if (!opensm_cache_check(options, error) || !open_files_and_sockets(daemon, error))
        return false;
    if (options->key_file)
        cluster_key_id(&daemon->key, daemon->key_id);
    setup.other_key = daemon->key.stage == KEY_ALONE ? NULL : daemon->key.other;
    files_log_warnings(options);
    if (has_files)
        setup.partitions = files_first_partitions(&files);
    if (has_files && !files_read_heritage(&files, options, &daemon->heritage, &cache_error))
        g_warning("import incomplete reason=\"%s\"", cache_error->message);
    if (!files_read_backup(options, &daemon->heritage, error))
        return false;
    if (daemon->heritage.backup && !setup.partitions) /* Without any it would found nothing. */
        setup.partitions = partitions_new();
    if (getrandom(&setup.incarnation, sizeof setup.incarnation, 0) != sizeof setup.incarnation)
        g_error("the kernel gives no random numbers");
    port_keeper_init(&daemon->keeper, &daemon->runners[THREAD_CONTROL].loop, options);
    if (daemon->handed_over) {
        setup.last_run = daemon->handed_over->role;
        umad_port_inherit(daemon->keeper.port, daemon->handed_over->port);
    }
    setup.cluster = log_folder_cluster(daemon->folder);
    setup.device = umad_port_device(daemon->keeper.port);
    setup.store = log_folder_store(daemon->folder, &daemon->runners[THREAD_LOG].loop);
    daemon->member = daemon->clients.member = member_new(
        clock_now_ms(), &setup,
        &(MemberHooks){wake, send_to_peer, reply, reopen_issm, stopped, check_program, members_changed, daemon});
    invite_receiver(daemon, THREAD_SWEEP);
    invite_receiver(daemon, THREAD_SA);
    if (!port_keeper_start(&daemon->keeper, daemon->member, setup.cluster->count > 1, error))
        return false;
    if (has_files)
        member_offer_files(daemon->member, &files, false);
    else
        g_warning("files not adopted reason=\"%s\"", file_error->message);
    if (options->runs_once)
        clients_stop_when_up(&daemon->clients);
    handle_signals(daemon);
    supervisor_init(&daemon->supervisor);
    return watch_start(daemon->clients.watch, daemon->member, &daemon->supervisor, error) &&
           background_announce(options, error);
}

static void serve(Daemon *daemon)
{
    static const char *const thread_names[] = {[THREAD_LOG] = "raft", [THREAD_SWEEP] = "sweep", [THREAD_SA] = "sa"};
    uv_loop_t *loop = &daemon->runners[THREAD_CONTROL].loop;

    for (MemberThread thread = 0; thread < THREADS; thread++) {
        daemon->runners[thread].member = daemon->member;
        if (thread != THREAD_CONTROL)
            runner_spawn(&daemon->runners[thread], thread_names[thread]);
    }
    hazards_warn(daemon->options, log_folder_cluster(daemon->folder));
    supervisor_start(&daemon->supervisor, loop);
    uv_run(loop, UV_RUN_DEFAULT);
    supervisor_stop(&daemon->supervisor);
    for (MemberThread thread = 0; thread < THREADS; thread++)
        runner_end(&daemon->runners[thread]);
    member_flush(daemon->member);
}

/* The log is closed, and the exec frees all else. It returns only if it fails. */
static void restart(Daemon *daemon, Pb__Restart__Role *role, GError **error)
{
    Pb__Restart handed_over = PB__RESTART__INIT;
    Pb__Restart__Port port;

    signal(SIGTERM, SIG_DFL); /* No loop would hear of it any more. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, SIG_IGN);
    handed_over.role = role;
    handed_over.port = umad_port_hand_over(daemon->keeper.port, &port) ? &port : NULL;
    g_message("restarting in place");
    logging_stop();
    restart_execute(daemon->options, handed_over, error);
}

static void shut_down(Daemon *daemon)
{
    port_keeper_stop(&daemon->keeper);
    clients_close(&daemon->clients);
    peers_close(daemon->peers);
    for (unsigned i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
        signal(handled_signals[i], SIG_IGN);
    }
    for (MemberThread thread = 0; thread < THREADS; thread++)
        runner_clear(&daemon->runners[thread]);
    member_free(daemon->member);
    umad_port_free(daemon->keeper.port);
    log_folder_free(daemon->folder);
    heritage_clear(&daemon->heritage);
    supervisor_clear(&daemon->supervisor);
    background_finish(daemon->options);
}

bool daemon_run(const Options *options, const Pb__Restart *handed_over, GError **error)
{
    static Daemon daemon; /* After a failed start, what it holds is left to the exit. */

    daemon.options = options;
    daemon.handed_over = handed_over;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* A limit on the size of files is a full disk. */
    for (MemberThread thread = 0; thread < THREADS; thread++)
        runner_init(&daemon.runners[thread], thread);
    if (!start(&daemon, error)) {
        g_clear_pointer(&daemon.clients.control, control_socket_close);
        return false;
    }
    serve(&daemon);

    Pb__Restart__Role role;

    if (member_hand_over(daemon.member, &role)) {
        restart(&daemon, &role, error);
        return false;
    }
    shut_down(&daemon);
    g_message("stopped");
    return true;
}
