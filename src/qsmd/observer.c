#include "qsmd/observer.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <uv.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "qsmd/files.h"
#include "sm/sm.h"
#include "transport/umad_port.h"

/* A look reads every table of the fabric, which the real manager should not have to compete with often. */
enum { LOOK_INTERVAL_MS = 5 * 60 * 1000, TAG = 1 };

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1};

typedef struct {
    const Options *options;
    Options *fresh; /* As of the last look. */
    uv_loop_t loop;
    uv_async_t bell;
    uv_timer_t timer;
    uv_signal_t signals[G_N_ELEMENTS(handled_signals)];
    UmadPort *port;
    MadDispatch *dispatch;
    MadQueue *answers;
    Vl15 *vl15;
    Sm *sm;
    char *last_report;
    int64_t look_at_ms; /* NEVER during a look. */
    _Atomic bool has_lost_port;
    bool is_complete;
} Observer;

static void append_line(GString *text, const char *sentence)
{
    g_autofree char *line = text_printable(sentence);

    g_string_append_printf(text, "  %s\n", line);
}

static void append_lines(GString *text, const GPtrArray *sentences)
{
    for (unsigned i = 0; i < sentences->len; i++)
        append_line(text, sentences->pdata[i]);
}

static char *format_report(const FabricReport *report, const Options *options)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "What a takeover of these %u switches and %u end ports would change:\n", report->switches,
                    report->end_ports);
    for (FindingKind kind = 0; kind < FINDING_KINDS; kind++) {
        const Findings *findings = &report->findings[kind];

        g_string_append_printf(text, "%s: %" PRIu64 "\n", finding_kind_name(kind), findings->count);
        append_lines(text, findings->examples);
    }
    g_string_append_printf(text, "options not followed: %u\n", options->warnings->len);
    append_lines(text, options->warnings);
    g_string_append_printf(text, "faults: %u\n", report->faults->len);
    for (unsigned i = 0; i < report->faults->len; i++)
        append_line(text, ((const Fault *)report->faults->pdata[i])->text);
    return g_string_free(text, FALSE);
}

static void take_report(void *user, FabricReport *report)
{
    Observer *observer = user;

    if (!report->is_observation || observer->look_at_ms != NEVER)
        return;
    char *text = format_report(report, observer->fresh);

    if (g_strcmp0(text, observer->last_report) != 0) {
        fputs(text, stdout);
        fflush(stdout);
    }
    if (!observer->last_report && !observer->options->runs_once)
        g_message(
            "observing interval_s=%d hint=\"SIGHUP reads the files and looks again; --once exits after the report\"",
            LOOK_INTERVAL_MS / 1000);
    g_free(observer->last_report);
    observer->last_report = text;
    observer->look_at_ms = clock_now_ms() + LOOK_INTERVAL_MS;
    observer->is_complete = !report->faults->len;
    if (observer->options->runs_once)
        uv_stop(&observer->loop);
}

/* OpenSM's cache changes as it runs, so each look starts from the files. */
static bool look(Observer *observer, GError **error)
{
    g_auto(PolicyFiles) files = {0};
    g_autoptr(Options) fresh = files_reread(observer->options->arguments, &files, error);

    observer->look_at_ms = clock_now_ms() + LOOK_INTERVAL_MS;
    if (!fresh)
        return false;
    g_autoptr(GPtrArray) partitions = files_first_partitions(&files);
    g_auto(Heritage) heritage = {0};
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(DbBatch) batch = db_batch_new(empty);

    if (!files_read_heritage(&files, fresh, &heritage, error) ||
        !editor_found(batch, &fresh->fabric, partitions, &heritage, error))
        return false;
    g_clear_pointer(&observer->fresh, options_free);
    observer->fresh = g_steal_pointer(&fresh);
    observer->look_at_ms = NEVER;
    vl15_cancel_all(observer->vl15);
    g_clear_pointer(&observer->sm, sm_free);
    observer->sm = sm_new(observer->vl15, &(SmHooks){.report = take_report, .user = observer});
    sm_set_hints(observer->sm, &observer->fresh->hints);
    sm_set_port(observer->sm, umad_port_guid(observer->port));
    sm_follow(observer->sm, batch->view);
    sm_assign(observer->sm, SM_OBSERVE, 0);
    return true;
}

static void ring(void *observer)
{
    uv_async_send(&((Observer *)observer)->bell);
}

static void on_timer(uv_timer_t *timer)
{
    ring(timer->data);
}

static void on_lost(void *observer)
{
    ((Observer *)observer)->has_lost_port = true;
    ring(observer);
}

static void take_turn(uv_async_t *bell)
{
    Observer *observer = bell->data;
    g_autoptr(GError) error = NULL;
    int64_t now_ms = clock_now_ms();

    if (observer->has_lost_port)
        uv_stop(&observer->loop);
    if (now_ms >= observer->look_at_ms && !look(observer, &error))
        g_warning("files not read reason=\"%s\"", error->message);
    for (MadBuffer *mad; (mad = mad_queue_pop(observer->answers));)
        vl15_receive(observer->vl15, now_ms, mad);

    int64_t due_ms = sm_run(observer->sm, now_ms);

    due_ms = MIN(due_ms, observer->look_at_ms);
    uv_timer_start(&observer->timer, on_timer, (uint64_t)CLAMP(due_ms - now_ms, 0, LOOK_INTERVAL_MS), 0);
}

static void on_signal(uv_signal_t *handle, int number)
{
    Observer *observer = handle->data;

    if (number == SIGTERM || number == SIGINT)
        uv_stop(&observer->loop);
    if (number == SIGHUP && observer->look_at_ms != NEVER) {
        observer->look_at_ms = 0;
        observer->last_report[0] = '\0';
        ring(observer);
    }
}

static void observer_init(Observer *observer, const Options *options)
{
    MadDevice *device = umad_port_device(observer->port = umad_port_new_observer());

    observer->options = options;
    observer->dispatch = mad_dispatch_new(device);
    observer->answers = mad_queue_new(observer->dispatch, ring, observer);
    mad_subscribe_answers(observer->answers, TAG);
    observer->vl15 = vl15_new(device, &(Vl15Options){.tag = TAG,
                                                     .max_on_wire = options->max_wire_smps,
                                                     .max_per_target = options->max_switch_smps,
                                                     .timeout_ms = options->transaction_timeout,
                                                     .retries = options->transaction_retries,
                                                     .paces_directed = true});
    if (uv_loop_init(&observer->loop) || uv_async_init(&observer->loop, &observer->bell, take_turn))
        g_error("cannot create an event loop; raise the limit on open files");
    uv_timer_init(&observer->loop, &observer->timer);
    observer->bell.data = observer->timer.data = observer;
    for (unsigned i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
        uv_signal_init(&observer->loop, &observer->signals[i]);
        observer->signals[i].data = observer;
        uv_signal_start(&observer->signals[i], on_signal, handled_signals[i]);
    }
}

bool observer_run(const Options *options, GError **error)
{
    static Observer observer; /* What it holds is left to the exit. */

    observer_init(&observer, options);
    if (!umad_port_open(observer.port, &(PortChoice){options->ca_name, options->ca_port, options->guid},
                        observer.dispatch, on_lost, &observer, error))
        return false;
    bool has_looked = look(&observer, error);

    ring(&observer);
    if (has_looked)
        uv_run(&observer.loop, UV_RUN_DEFAULT);
    umad_port_close(observer.port);
    if (observer.has_lost_port && has_looked)
        return error_set(error, "the InfiniBand device was removed; observe again once it is back");
    return has_looked && (!options->runs_once || observer.is_complete ||
                          error_set(error, "the report is incomplete; see its faults"));
}
