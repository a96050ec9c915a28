#include "cluster/churn.h"

#include <infiniband/umad_sa.h>

#include "cluster/census.h"
#include "cluster/state.h"

enum { FIRST_MASTER_MS = 5000, TAKEOVER_MS = 60000, ANSWER_MS = 200, EVENTS_IN_A_CENSUS = 10, JOB_MARK = 0x7A };

typedef struct {
    Sim *sim;
    const ChurnSetup *setup;
    uint64_t last_name; /* Every GUID, group and service is new. */
} Churn;

static int draw(const Churn *churn, int least, int most)
{
    return sim_random(churn->sim, least, most);
}

static void wait_a_while(const Churn *churn)
{
    sim_run_ms(churn->sim, draw(churn, 1, churn->setup->pause_ms));
}

/* One that no member runs on. */
static unsigned pick_host(const Churn *churn)
{
    for (;;) {
        unsigned host = (unsigned)draw(churn, 0, (int)sim_host_count(churn->sim) - 1);

        if (!g_str_has_prefix(fab_node_name(fab_port_node(sim_host(churn->sim, host))), "sm"))
            return host;
    }
}

static void pull_for_a_while(Churn *churn, FabPort *port)
{
    enum { SMP_RETRIES_MS = 1000 };

    sim_note(churn->sim, "the cable of %s[%u] is pulled", fab_node_name(fab_port_node(port)), fab_port_number(port));
    fab_unlink(port);
    sim_fabric_changed(churn->sim);
    sim_run_ms(churn->sim, SMP_RETRIES_MS);
    wait_a_while(churn);
    fab_relink(port);
    sim_fabric_changed(churn->sim);
}

static void reseat_uplink(Churn *churn)
{
    FabNode *leaf = fab_port_node(fab_port_peer(sim_host(churn->sim, pick_host(churn))));

    pull_for_a_while(churn, fab_port(leaf, fab_node_port_count(leaf) - (unsigned)draw(churn, 0, 1)));
}

static void switch_off(Churn *churn, FabPort *port)
{
    sim_switch_off(churn->sim, fab_port_node(port));
    wait_a_while(churn);
}

static void reboot_host(Churn *churn)
{
    FabPort *port = sim_host(churn->sim, pick_host(churn));

    switch_off(churn, port);
    sim_switch_on(churn->sim, fab_port_node(port));
}

static void change_tenant(Churn *churn)
{
    uint64_t hosts = (uint64_t)draw(churn, 0, UINT16_MAX) % (UINT64_C(1) << MIN(sim_host_count(churn->sim), 16));

    sim_change_tenant(churn->sim, "sm1", (unsigned)draw(churn, 0, SIM_TENANTS - 1), hosts);
    if (sim_await_tenants(churn->sim) != 0)
        sim_fail(churn->sim, "a change of tenants failed");
}

static void replace_host(Churn *churn)
{
    FabPort *port = sim_host(churn->sim, pick_host(churn));
    uint64_t guid = UINT64_C(0x0002C90300000000) + 2 * ++churn->last_name;

    switch_off(churn, port);
    fab_node_set_guid(fab_port_node(port), guid);
    fab_port_set_guid(port, guid + 1);
    checks_forget_lid(churn->sim, port);
    sim_switch_on(churn->sim, fab_port_node(port));
    sim_run_ms(churn->sim, ANSWER_MS);
    change_tenant(churn); /* The file names the new GUID. */
}

static void leave_groups(FabHost *host)
{
    FabHostView view = fab_host_view(host);
    g_autofree FabJoin *joins = g_memdup2(view.joins, view.join_count * sizeof *joins);

    for (unsigned i = 0; i < view.join_count; i++)
        if (joins[i].mgid[3] == JOB_MARK)
            fab_host_leave(host, joins[i].mgid);
}

/* Some hosts end a job, and start one that has a group of its own. */
static void start_job(Churn *churn)
{
    uint8_t mgid[16] = {0xff, 0x12, 0x40, JOB_MARK, 0xff, 0xff};

    memcpy(mgid + 8, &(uint64_t){htobe64(++churn->last_name)}, 8);
    for (int count = draw(churn, 1, 3); count > 0; count--) {
        FabHost *host = fab_port_host(sim_host(churn->sim, pick_host(churn)));

        leave_groups(host);
        fab_host_join(host, mgid, PKEY_DEFAULT | PKEY_FULL, 1);
        sim_run_ms(churn->sim, ANSWER_MS);
    }
}

static void take_answer(void *is_granted, const struct ib_user_mad *umad, size_t length G_GNUC_UNUSED)
{
    *(bool *)is_granted = !umad->status && !((const struct umad_hdr *)umad->data)->status;
}

bool churn_ask_service(Sim *sim, unsigned host, uint8_t method, uint64_t id, uint32_t lease_s)
{
    enum { ID_GID_PKEY_LEASE = 0x17 };
    FabPortView view = fab_port_view(sim_host(sim, host));
    g_autoptr(MadBuffer) buffer = mad_buffer_new(MAD_BYTES);
    struct ib_user_mad *umad = (struct ib_user_mad *)buffer->header;
    struct umad_sa_packet packet = {.mad_hdr = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, method,
                                                .attr_id = htobe16(UMAD_SA_ATTR_SERVICE_REC)},
                                    .comp_mask = htobe64(ID_GID_PKEY_LEASE)};
    uint64_t record[] = {htobe64(id), htobe64(view.gid_prefix), htobe64(view.guid),
                         htobe64((uint64_t)(PKEY_DEFAULT | PKEY_FULL) << 48 | lease_s)};
    FabClient *client = NULL;
    bool is_granted = false;

    memcpy(packet.data, record, sizeof record);
    memcpy(buffer->mad, &packet, sizeof packet);
    umad->timeout_ms = ANSWER_MS;
    umad->addr = (ib_mad_addr_t){.qpn = htobe32(1), .qkey = htobe32(UMAD_QKEY), .lid = htobe16(view.sm_lid)};
    if (fab_client_open(fab_process_find(sim->fab, "service"), sim_host(sim, host),
                        &(FabClientCalls){take_answer, NULL, &is_granted}, &client))
        return false;
    if (!fab_client_register(client, &(FabAgentSpec){UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 0, {0}},
                             &umad->agent_id) &&
        !fab_client_send(client, umad, MAD_BYTES))
        sim_run_ms(sim, ANSWER_MS);
    fab_client_close(client);
    return is_granted;
}

/* The role may be moving back to a better member, and a request that reaches the former master gets no answer. */
static bool ask_twice(Sim *sim, unsigned host, uint8_t method, uint64_t id, uint32_t lease_s)
{
    const char *master = sim_master(sim);

    return churn_ask_service(sim, host, method, id, lease_s) ||
           (sim_master(sim) != master && churn_ask_service(sim, host, method, id, lease_s));
}

/* It ends with its lease, or is withdrawn. */
static void offer_service(Churn *churn)
{
    unsigned host = pick_host(churn);
    uint64_t id = ++churn->last_name;
    bool is_leased = draw(churn, 0, 1);
    uint32_t lease_s = is_leased ? (uint32_t)draw(churn, 1, 1 + churn->setup->pause_ms / 50) : UINT32_MAX;

    if (!ask_twice(churn->sim, host, UMAD_METHOD_SET, id, lease_s) ||
        (!is_leased && !ask_twice(churn->sim, host, UMAD_SA_METHOD_DELETE, id, 0)))
        sim_fail(churn->sim, "the SA does not grant host %u's request about a service", host);
}

static void fail_over(Churn *churn)
{
    const char *master = sim_master(churn->sim);

    if (draw(churn, 0, 1)) {
        sim_command(churn->sim, master, "failover");
        return;
    }
    sim_freeze(churn->sim, master);
    sim_await_master(churn->sim, NULL, TAKEOVER_MS);
    sim_thaw(churn->sim, master);
}

static void happen(Churn *churn)
{
    static void (*const events[])(Churn *) = {reseat_uplink, reseat_uplink, reboot_host,   reboot_host,
                                              replace_host,  replace_host,  start_job,     start_job,
                                              start_job,     start_job,     offer_service, offer_service,
                                              offer_service, change_tenant, change_tenant, fail_over};

    events[draw(churn, 0, G_N_ELEMENTS(events) - 1)](churn);
    wait_a_while(churn);
    sim_settle(churn->sim);
    if (churn->setup->after_event && !sim_failure(churn->sim))
        churn->setup->after_event(churn->sim, churn->setup->user);
}

static void start(Sim *sim, unsigned lids)
{
    for (unsigned i = 0; i < fab_node_count(sim->fab); i++) {
        FabLimits limits = fab_node_limits(fab_node_at(sim->fab, i));

        limits.lft_cap = lids;
        if (fab_node_type(fab_node_at(sim->fab, i)) == FAB_SWITCH)
            fab_node_set_limits(fab_node_at(sim->fab, i), &limits, NULL);
    }
    fab_hosts_start(sim->fab, &(FabHostOptions){.has_ipv6 = true});
    sim_start_all(sim);
    sim_await_master(sim, NULL, FIRST_MASTER_MS);
    sim_settle(sim);
}

void churn_run(Sim *sim, const ChurnSetup *setup)
{
    g_autoptr(GArray) periods = g_array_new(FALSE, FALSE, sizeof(ChurnPeriod));
    Churn churn = {sim, setup, 0};

    start(sim, setup->lids);
    while (periods->len < setup->periods) {
        ChurnPeriod period = {0};

        while (sim_now_ms(sim) < (periods->len + 1) * setup->period_ms) {
            if (sim_failure(sim))
                return;
            if (period.events++ % EVENTS_IN_A_CENSUS == 0)
                census_take(sim, &period);
            if (!sim_failure(sim))
                happen(&churn);
        }
        g_array_append_val(periods, period);
        if (setup->after_period)
            setup->after_period(&period, setup->user);
    }
    census_judge(sim, periods, setup->slack_percent);
}
