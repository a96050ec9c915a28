#include "cluster/greed.h"

#include "cluster/asker.h"
#include "cluster/state.h"
#include "db/groups.h"
#include "mad/sa_records.h"

/* As docs/sa.md promises. */
enum { SURE_MLIDS = 16, SURE_MEMBERSHIPS = 64, SURE_SERVICES = 4, MOST_MEMBERSHIPS = 16000, MOST_SERVICES = 4096 };

enum { MLIDS = 256, PORT_GUIDS = 128, SHARED_TENANT = 2, VICTIMS_TENANT = 1, TRIES = 10, CLEANUP_MS = 15000 };
enum { GREEDY_SIGNATURE = 0x4002, VICTIMS_SIGNATURE = 0x4003 }; /* In an MGID. */

void greed_shrink_tables(Sim *sim)
{
    for (unsigned i = 0; i < fab_node_count(sim->fab); i++) {
        FabNode *node = fab_node_at(sim->fab, i);
        FabLimits limits = fab_node_limits(node);

        if (fab_node_type(node) == FAB_SWITCH)
            limits.mft_cap = MLIDS;
        else
            limits.guid_cap = PORT_GUIDS;
        fab_node_set_limits(node, &limits, NULL);
    }
}

static unsigned draw_host(Sim *sim, unsigned taken)
{
    for (;;) {
        unsigned host = (unsigned)sim_random(sim, 0, (int)sim->hosts->len - 1);

        if (host != taken && !process_on(sim, fab_port_node(sim_host(sim, host))))
            return host;
    }
}

Greed greed_draw(Sim *sim)
{
    Greed greed = {.host = draw_host(sim, UINT_MAX)};

    greed.victim = draw_host(sim, greed.host);
    greed.partition = sim_random(sim, 0, 1) ? SHARED_TENANT : SIM_DEFAULT;
    greed.takes_memberships = !sim_random(sim, 0, 11);
    greed.takes_services = !sim_random(sim, 0, 3);
    return greed;
}

static bool seat(Sim *sim, unsigned tenant, uint64_t hosts)
{
    SimPartition partition = sim_partition(sim, tenant);

    partition.hosts |= hosts;
    partition.limited &= ~hosts;
    sim_await_tenants(sim);
    if (!sim_master(sim))
        return false;
    sim_change_partition(sim, sim_master(sim), tenant, &partition);
    return sim_await_tenants(sim) == 0;
}

bool greed_seat_hosts(Sim *sim, const Greed *greed)
{
    uint64_t victim = UINT64_C(1) << greed->victim;

    return seat(sim, SHARED_TENANT, UINT64_C(1) << greed->host | victim) && seat(sim, VICTIMS_TENANT, victim);
}

/* Number 0 is the port's own. */
static SaGid gid_of(const Sim *sim, unsigned host, unsigned alias)
{
    FabPortView view = fab_port_view(sim_host(sim, host));

    return (SaGid){view.gid_prefix, alias ? UINT64_C(0x02) << 56 | host << 8 | alias : view.guid};
}

static void ask_for_aliases(Sim *sim, Asker *asker, unsigned host, unsigned count)
{
    for (unsigned block = 0; block * GUID_BLOCK_GUIDS < count; block++) {
        GuidRecord record = {.lid = fab_port_view(sim_host(sim, host)).lid, .block = (uint8_t)block};
        uint64_t mask = GUID_LID | GUID_BLOCK;

        for (unsigned i = block == 0; i < GUID_BLOCK_GUIDS; i++) {
            record.guids[i] = gid_of(sim, host, block * GUID_BLOCK_GUIDS + i).id;
            mask |= (uint64_t)GUID_FIRST_ENTRY << i;
        }
        asker_send(asker,
                   &(Question){UMAD_METHOD_SET, UMAD_SA_ATTR_GUID_INFO_REC, mask, 0, &guid_record_layout, &record});
    }
}

static void ask_to_join(Asker *asker, uint64_t signature, unsigned partition, unsigned group, SaGid port)
{
    uint16_t pkey = tenant_pkey(partition);
    MemberRecord record = {.mgid = {UINT64_C(0xff12) << 48 | signature << 32 | (uint64_t)pkey << 16, group},
                           .port_gid = port,
                           .qkey = 1,
                           .pkey = pkey,
                           .join_state = JOIN_FULL};

    asker_send(asker, &(Question){UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, MEMBER_TO_JOIN | MEMBER_TO_CREATE, 0,
                                  &member_record_layout, &record});
}

static void ask_for_service(Asker *asker, uint64_t id, SaGid port)
{
    enum { SERVICE_PKEY = 1 << 2 };
    ServiceRecord record = {.id = id, .gid = port, .pkey = tenant_pkey(SHARED_TENANT)};

    asker_send(asker, &(Question){UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, SERVICE_ID | SERVICE_GID | SERVICE_PKEY, 0,
                                  &service_record_layout, &record});
}

/* The ports that the host names, in turn: itself, the victim, and its aliases. */
static SaGid named_port(const Sim *sim, const Greed *greed, unsigned turn)
{
    return turn == 1 ? gid_of(sim, greed->victim, 0) : gid_of(sim, greed->host, turn);
}

static void ask_for_all(Sim *sim, const Greed *greed, Asker *asker, unsigned thousandths)
{
    unsigned ports = greed->takes_memberships ? PORT_GUIDS : 3;
    unsigned services = greed->takes_services ? MOST_SERVICES + SURE_SERVICES : 0;

    sim_note(sim, "%s asks for %u/1000 of %u groups with %u members each, and of %u services",
             fab_node_name(fab_port_node(sim_host(sim, greed->host))), thousandths, MLIDS, ports, services);
    ask_for_aliases(sim, asker, greed->host, ports);
    asker_await(asker);
    for (unsigned i = 0; i < services * thousandths / 1000; i++)
        ask_for_service(asker, SURE_SERVICES + i, named_port(sim, greed, i % ports));
    for (unsigned i = 0; i < ports * MLIDS * thousandths / 1000; i++)
        ask_to_join(asker, GREEDY_SIGNATURE, greed->partition, i % MLIDS,
                    named_port(sim, greed, (i / MLIDS + i % MLIDS) % ports));
}

void greed_begin_taking(Sim *sim, const Greed *greed, unsigned thousandths)
{
    g_autoptr(Asker) asker = asker_new(sim, greed->host);

    ask_for_all(sim, greed, asker, thousandths);
}

unsigned greed_take(Sim *sim, const Greed *greed)
{
    g_autoptr(Asker) asker = asker_new(sim, greed->host);

    ask_for_all(sim, greed, asker, 1000);
    return asker_await(asker).refused;
}

typedef struct {
    const DbView *view;
    unsigned memberships, services;         /* The greedy host's. */
    unsigned others_groups[SIM_PARTITIONS]; /* That ordinary hosts have made. */
} Holdings;

static void count_group(const Group *group, void *user)
{
    Holdings *holdings = user;
    uint16_t signature = (uint16_t)(group->parameters.mgid.prefix >> 32);

    if (signature == GREEDY_SIGNATURE) {
        g_autoptr(GArray) members = db_members_get(holdings->view, group);

        holdings->memberships += members->len;
        return;
    }
    for (unsigned number = 0; number < SIM_PARTITIONS; number++)
        holdings->others_groups[number] +=
            !group->is_configured && (group->parameters.pkey | PKEY_FULL) == tenant_pkey(number);
}

static void count_service(const DbKey *key G_GNUC_UNUSED, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED,
                          void *holdings)
{
    ((Holdings *)holdings)->services++;
}

static bool read_holdings(Sim *sim, Holdings *holdings)
{
    if (!sim_master(sim))
        return false;
    *holdings = (Holdings){.view = journal_committed(process_find(sim, sim_master(sim))->member->journal)};
    db_group_scan(holdings->view, count_group, holdings);
    db_scan(holdings->view, DB_KEY(DB_SERVICE, 0), 0, count_service, holdings);
    return true;
}

static void ask_for_sure_groups(Sim *sim, const Greed *greed, const Holdings *holdings, Asker *asker)
{
    for (unsigned number = 0; number < SIM_PARTITIONS; number++)
        if (number != greed->partition && sim_holds_tenant(sim, greed->victim, number))
            for (unsigned group = holdings->others_groups[number]; group < SURE_MLIDS; group++)
                ask_to_join(asker, VICTIMS_SIGNATURE, number, group, gid_of(sim, greed->victim, 0));
}

/* Its aliases join the last of the groups that it has just made. */
static void ask_for_sure_memberships(Sim *sim, const Greed *greed, const Holdings *holdings, Asker *asker)
{
    if (holdings->others_groups[VICTIMS_TENANT] >= SURE_MLIDS)
        return;
    ask_for_aliases(sim, asker, greed->victim, SURE_MEMBERSHIPS);
    for (unsigned alias = 0; alias < SURE_MEMBERSHIPS; alias++)
        ask_to_join(asker, VICTIMS_SIGNATURE, VICTIMS_TENANT, SURE_MLIDS - 1, gid_of(sim, greed->victim, alias));
}

static void ask_for_sure_services(Sim *sim, const Greed *greed, const Holdings *holdings G_GNUC_UNUSED, Asker *asker)
{
    for (unsigned id = 0; id < SURE_SERVICES; id++)
        ask_for_service(asker, id, gid_of(sim, greed->victim, 0));
}

void greed_check(Sim *sim, const Greed *greed)
{
    static const struct {
        void (*ask)(Sim *sim, const Greed *greed, const Holdings *holdings, Asker *asker);
        const char *what;
    } reserves[] = {{ask_for_sure_groups, "groups"},
                    {ask_for_sure_memberships, "memberships"},
                    {ask_for_sure_services, "services"}};
    g_autoptr(Asker) asker = asker_new(sim, greed->victim);
    Holdings holdings;

    sim_await_master(sim, NULL, CLEANUP_MS);
    if (!read_holdings(sim, &holdings))
        return;
    if (holdings.memberships > MOST_MEMBERSHIPS || holdings.services > MOST_SERVICES)
        sim_fail(sim, "one port has taken %u memberships and %u services", holdings.memberships, holdings.services);
    for (size_t i = 0; i < G_N_ELEMENTS(reserves); i++) {
        Answers answers = {.unanswered = 1};

        /* The role may be moving back to a better member. */
        for (int tries = 0; answers.unanswered && tries < TRIES; tries++) {
            reserves[i].ask(sim, greed, &holdings, asker);
            answers = asker_await(asker);
        }
        if (answers.refused || answers.unanswered)
            sim_fail(sim, "a greedy host leaves another without %u of the %s that it is sure of",
                     answers.refused + answers.unanswered, reserves[i].what);
    }
}

void greed_end(Sim *sim, const Greed *greed)
{
    enum { POLL_MS = 100 };
    FabNode *nodes[] = {fab_port_node(sim_host(sim, greed->host)), fab_port_node(sim_host(sim, greed->victim))};
    Holdings holdings;

    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        sim_switch_off(sim, nodes[i]);
    for (int waited_ms = 0; !sim_failure(sim) && (!read_holdings(sim, &holdings) || holdings.memberships);
         waited_ms += POLL_MS) {
        if (waited_ms > CLEANUP_MS)
            sim_fail(sim, "the groups of a greedy host outlast it");
        sim_run_ms(sim, POLL_MS);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        sim_switch_on(sim, nodes[i]);
}
