#include "rig.h"
#include "unit/faults.h"

#include "config/options.h"
#include "config/partitions.h"
#include "db/policy.h"
#include "fabric/breach.h"

enum { PATIENCE_MS = 120000 };

static int send_mad(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    Rig *rig = (Rig *)device;
    struct ib_user_mad *umad = (struct ib_user_mad *)buffer->header;

    umad->agent_id = rig->agent;
    umad->timeout_ms = (uint32_t)timeout_ms;
    return fab_client_send(rig->client, umad, buffer->size);
}

static int64_t now_ms(MadDevice *device)
{
    return fab_now(((Rig *)device)->fab) / FAB_MS;
}

static void receive(void *user, const struct ib_user_mad *umad, size_t length)
{
    Rig *rig = user;
    MadBuffer *buffer = mad_buffer_new(MAD_BYTES);

    memcpy(buffer->header, umad, sizeof *umad);
    memcpy(buffer->mad, umad->data, length);
    buffer->size = length;
    vl15_receive(rig->vl15, now_ms(&rig->device), buffer);
}

static void note_set(void *user, const FabSet *set)
{
    SetRecord record = {.entry = set->port, .attribute = set->attribute, .modifier = set->modifier};

    memcpy(record.data.bytes, set->data, sizeof record.data.bytes);
    g_array_append_val(((Rig *)user)->sets, record);
}

static void note_line(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED, const char *line, void *log)
{
    g_string_append_printf(log, "%s\n", line);
}

static void apply_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *view)
{
    db_view_set(view, key, after);
}

static void apply(Rig *rig, DbBatch *batch)
{
    DbView *next = db_view_new(rig->view);

    db_tree_compare(batch->base->records, batch->view->records, DB_KEY(0, 0), DB_KEY(UINT32_MAX, 0), apply_record,
                    next);
    db_batch_free(batch);
    db_view_unref(rig->view);
    rig->view = next;
}

static void commit(void *user, uint64_t fence_token G_GNUC_UNUSED, DbBatch *batch)
{
    Rig *rig = user;

    apply(rig, batch);
    rig->commits++;
    rig->has_commit = true;
}

static void take_report(void *user, FabricReport *report)
{
    Rig *rig = user;

    fabric_report_unref(rig->report);
    rig->report = fabric_report_ref(report);
}

static void kill_master(Rig *rig)
{
    if (!rig->sm)
        return;
    fab_process_kill(rig->process);
    g_clear_pointer(&rig->sm, sm_free);
    g_clear_pointer(&rig->vl15, vl15_free);
    rig->has_commit = false;
}

void rig_use_shape(Rig *rig, const char *shape)
{
    g_clear_pointer(&rig->fab, fab_free);
    rig->fab = fab_new_from_shape(shape, 1, NULL);
    fab_settings(rig->fab)->train_us = 0;
    fab_observe(rig->fab, &(FabObserver){.set_applied = note_set, .user = rig});
}

int rig_setup(void **state)
{
    Rig *rig = *state = g_new0(Rig, 1);

    rig->device.send = send_mad;
    rig->device.now_ms = now_ms;
    rig->view = db_view_new(NULL);
    rig->options = fabric_options_default();
    rig->sets = g_array_new(FALSE, FALSE, sizeof(SetRecord));
    rig->report = fabric_report_new();
    rig->log = g_string_new(NULL);
    g_log_set_default_handler(note_line, rig->log);
    rig_use_shape(rig, "ft2 4");
    return 0;
}

int rig_teardown(void **state)
{
    Rig *rig = *state;
    unsigned breaches = fab_breach_count(rig->fab);

    for (unsigned i = 0; i < breaches; i++)
        print_error("%s\n", fab_breach_at(rig->fab, i)->why);
    kill_master(rig);
    g_log_set_default_handler(g_log_default_handler, NULL);
    fab_free(rig->fab);
    db_view_unref(rig->view);
    g_array_unref(rig->sets);
    fabric_report_unref(rig->report);
    g_string_free(rig->log, TRUE);
    g_free(rig);
    return breaches ? -1 : 0;
}

void rig_limit(Rig *rig, const char *node, const char *assignment)
{
    FabLimits limits = fab_node_limits(fab_node(rig->fab, node));

    assert_true(fab_limits_assign(&limits, assignment, NULL));
    assert_true(fab_node_set_limits(fab_node(rig->fab, node), &limits, NULL));
}

void rig_set_policy(Rig *rig, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    g_autoptr(GPtrArray) partitions = partitions_parse("partitions.conf", bytes, NULL);

    assert_non_null(partitions);
    DbBatch *batch = db_batch_new(rig->view);

    db_options_put(batch, ++rig->revision, &rig->options);
    db_partitions_put(batch, partitions);
    apply(rig, batch);
    if (rig->sm)
        sm_follow(rig->sm, rig->view);
    g_array_set_size(rig->sets, 0);
}

void rig_forget_all(Rig *rig)
{
    kill_master(rig);
    db_view_unref(rig->view);
    rig->view = db_view_new(NULL);
    rig->commits = 0;
}

void rig_start(Rig *rig, const char *host, SmDuty duty)
{
    g_autoptr(FabricReport) empty = fabric_report_new();

    kill_master(rig);
    fab_advance(rig->fab, fab_now(rig->fab) + FAB_SECOND);
    take_report(rig, empty);
    g_array_set_size(rig->sets, 0);
    rig->process = fab_process_new(rig->fab, host);
    assert_int_equal(
        fab_client_open(rig->process, rig_port(rig, host), &(FabClientCalls){receive, NULL, rig}, &rig->client), 0);
    assert_int_equal(
        fab_client_register(rig->client, &(FabAgentSpec){UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, {0}}, &rig->agent), 0);
    rig->vl15 =
        vl15_new(&rig->device,
                 &(Vl15Options){.tag = 1, .max_on_wire = 16, .max_per_target = 4, .timeout_ms = 200, .retries = 1});
    rig->sm = sm_new(rig->vl15, &(SmHooks){.commit = commit, .report = take_report, .user = rig});
    fence_move(&rig->device.fence, ++rig->fence_token, INT64_MAX);
    sm_set_port(rig->sm, rig_guid(rig, host));
    sm_follow(rig->sm, rig->view);
    sm_assign(rig->sm, duty, rig->fence_token);
}

static void turn(Rig *rig, int64_t end_ms)
{
    if (rig->has_commit) {
        rig->has_commit = false;
        sm_follow(rig->sm, rig->view);
        sm_committed(rig->sm, true);
    }
    int64_t next_ms = sm_run(rig->sm, now_ms(&rig->device));

    if (!rig->has_commit)
        fab_advance(rig->fab, MAX(fab_now(rig->fab), MIN(MIN(next_ms, end_ms) * FAB_MS, fab_next_event(rig->fab))));
}

void rig_run_ms(Rig *rig, int64_t ms)
{
    for (int64_t end_ms = now_ms(&rig->device) + ms; now_ms(&rig->device) < end_ms;)
        turn(rig, end_ms);
}

void rig_run_sets(Rig *rig, unsigned count)
{
    for (int64_t end_ms = now_ms(&rig->device) + PATIENCE_MS; rig->sets->len < count; turn(rig, end_ms))
        assert_true(now_ms(&rig->device) < end_ms);
}

void rig_await_policy(Rig *rig)
{
    int64_t end_ms = now_ms(&rig->device) + PATIENCE_MS;

    while (!rig->report->is_up || rig->report->revision != rig->revision) {
        assert_true(now_ms(&rig->device) < end_ms);
        turn(rig, now_ms(&rig->device) + 1);
    }
}

FabPort *rig_port(const Rig *rig, const char *node)
{
    return fab_end_port(rig->fab, node);
}

uint64_t rig_guid(const Rig *rig, const char *node)
{
    return fab_port_view(rig_port(rig, node)).guid;
}

unsigned rig_count_sets(const Rig *rig, uint16_t attribute)
{
    unsigned count = 0;

    for (unsigned i = 0; i < rig->sets->len; i++)
        count += g_array_index(rig->sets, SetRecord, i).attribute == attribute;
    return count;
}

bool rig_has_fault(const Rig *rig, const char *node, const char *words)
{
    g_autofree char *name = g_strdup_printf("\"%s\"", fab_node_description(fab_node(rig->fab, node)));

    for (unsigned i = 0; i < rig->report->faults->len; i++)
        if (strstr(fault_in(rig->report, i)->text, name) && strstr(fault_in(rig->report, i)->text, words))
            return true;
    return false;
}

void assert_keys(const FabPort *port, const char *expected)
{
    FabPortView view = fab_port_view(port);
    g_autoptr(GString) keys = g_string_new(NULL);

    for (unsigned i = 0; i < view.pkey_count; i++)
        if (view.pkeys[i])
            g_string_append_printf(keys, "%s%u:%04x", keys->len ? " " : "", i, view.pkeys[i]);
    assert_string_equal(keys->str, expected);
}
