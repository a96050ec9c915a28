/* The partitions that operators have asked for. The checks go by these, and never by the product's reading of them. */
#include <inttypes.h>

#include "cluster/state.h"
#include "command/request.h"
#include "config/partitions.h"

GPtrArray *operator_first_partitions(const Process *process)
{
    g_autoptr(GBytes) text = process->files ? g_bytes_new_static(process->files, strlen(process->files)) : NULL;

    return text ? partitions_parse("partitions.conf", text, NULL) : partitions_default();
}

void sim_set_files(Sim *sim, const char *name, const char *partitions)
{
    sim_note(sim, "%s's partitions.conf becomes: %s", name, partitions ? partitions : "the built-in one");
    process_find(sim, name)->files = partitions;
}

void sim_expect_first_policy(Sim *sim)
{
    sim_note(sim, "the operator wants the first policy again");
    g_array_unref(sim->policies);
    tenants_begin(sim);
    indexes_follow_policy(sim);
}

void tenants_begin(Sim *sim)
{
    Tenants first;

    for (unsigned number = 0; number < SIM_PARTITIONS; number++)
        first.partitions[number] = (SimPartition){.mtu = 4, .rate = 3, .scope = 2, .qkey = 0xb1b};
    first.partitions[SIM_DEFAULT].hosts = UINT64_MAX;
    first.partitions[SIM_DEFAULT].has_ipoib = true;
    sim->policies = g_array_new(FALSE, TRUE, sizeof(Tenants));
    g_array_append_val(sim->policies, first);
}

uint16_t tenant_pkey(unsigned number)
{
    return number == SIM_DEFAULT ? PKEY_FULL | PKEY_DEFAULT : (uint16_t)(0x8010 + number);
}

uint16_t tenants_key(const Tenants *tenants, unsigned host, unsigned number)
{
    const SimPartition *partition = &tenants->partitions[number];

    if (!(partition->hosts >> host & 1))
        return 0;
    return partition->limited >> host & 1 ? tenant_pkey(number) & PKEY_BASE : tenant_pkey(number);
}

unsigned tenants_for_index0(const Tenants *tenants, unsigned host)
{
    unsigned bits = 0;

    for (unsigned number = 0; number < SIM_TENANTS; number++)
        bits |= (unsigned)(tenants->partitions[number].wants_index0 && tenants_key(tenants, host, number)) << number;
    return bits ? bits : 1U << SIM_DEFAULT;
}

static void write_rule(GString *text, const Sim *sim, const SimPartition *partition, unsigned number)
{
    const char *separator = number == SIM_DEFAULT ? ", " : "";

    if (number == SIM_DEFAULT)
        g_string_append(text, "Default=0x7fff");
    else
        g_string_append_printf(text, "t%u=0x%x", number, tenant_pkey(number) & PKEY_BASE);
    g_string_append_printf(text, "%s%s, mtu=%u, rate=%u, sl=%u, scope=%u, Q_Key=%u, TClass=%u, FlowLabel=%u :\n",
                           partition->has_ipoib ? ", ipoib" : "", partition->wants_index0 ? ", indx0" : "",
                           partition->mtu, partition->rate, partition->sl, partition->scope, partition->qkey,
                           partition->traffic_class, partition->flow_label);
    if (partition->names_all_hosts_group) /* It inherits the other flags. */
        g_string_append_printf(text, "mgid=ff12:401b::1, TClass=%u, scope=2\n", partition->traffic_class);
    if (number == SIM_DEFAULT)
        g_string_append(text, "ALL=full");
    for (unsigned host = 0; host < sim->hosts->len; host++) {
        bool is_limited = partition->limited >> host & 1;

        if (partition->hosts >> host & 1 && (number != SIM_DEFAULT || is_limited)) {
            g_string_append_printf(text, "%s0x%" PRIx64 "=%s", separator, fab_port_view(sim_host(sim, host)).guid,
                                   is_limited ? "limited" : "full");
            separator = ", ";
        }
    }
    g_string_append(text, " ;\n");
}

static GBytes *partitions_text(const Sim *sim, const Tenants *tenants)
{
    GString *text = g_string_new(NULL);

    for (unsigned number = 0; number < SIM_PARTITIONS; number++)
        if (tenants->partitions[number].hosts)
            write_rule(text, sim, &tenants->partitions[number], number);
    return g_string_free_to_bytes(text);
}

SimPartition sim_partition(const Sim *sim, unsigned number)
{
    return g_array_index(sim->policies, Tenants, sim->policies->len - 1).partitions[number];
}

void sim_change_partition(Sim *sim, const char *name, unsigned number, const SimPartition *partition)
{
    Tenants tenants = g_array_index(sim->policies, Tenants, sim->policies->len - 1);
    scoped_message Pb__Request *request = request_new("partition apply");

    if (sim->tenants_process) /* Two at once could land in either order. */
        return;
    tenants.partitions[number] = *partition;
    g_array_append_val(sim->policies, tenants);
    indexes_follow_policy(sim);

    g_autoptr(GBytes) text = partitions_text(sim, &tenants);

    sim_note(sim,
             "%s is asked to give partition 0x%04x hosts=0x%" PRIx64 " limited=0x%" PRIx64
             " ipoib=%d indx0=%d mgid=%d mtu=%u rate=%u sl=%u scope=%u qkey=0x%x tclass=%u flow=%u",
             name, tenant_pkey(number), partition->hosts, partition->limited, partition->has_ipoib,
             partition->wants_index0, partition->names_all_hosts_group, partition->mtu, partition->rate, partition->sl,
             partition->scope, partition->qkey, partition->traffic_class, partition->flow_label);
    request_add(request, "partitions", "tenants.conf", text);
    sim->tenants_status = -1;
    sim->tenants_process = process_find(sim, name);
    sim->tenants_client = operator_submit(sim->tenants_process, request);
}

void sim_change_tenant(Sim *sim, const char *name, unsigned tenant, uint64_t hosts)
{
    SimPartition partition = sim_partition(sim, tenant);

    partition.hosts = hosts;
    sim_change_partition(sim, name, tenant, &partition);
}

int sim_key_index(const Sim *sim, unsigned host, unsigned number)
{
    FabPortView view = fab_port_view(sim_host(sim, host));

    for (unsigned i = 0; i < view.pkey_count; i++)
        if ((view.pkeys[i] | PKEY_FULL) == tenant_pkey(number))
            return (int)i;
    return -1;
}

bool sim_holds_tenant(Sim *sim, unsigned host, unsigned tenant)
{
    return sim_key_index(sim, host, tenant) >= 0;
}

bool tenants_allow(const Sim *sim, const FabPort *port, uint16_t pkey)
{
    int host = host_number(sim, port);

    if (pkey == PKEY_DEFAULT || !(pkey & PKEY_BASE))
        return true;
    for (unsigned i = 0; pkey == (PKEY_DEFAULT | PKEY_FULL) && i < sim->setup.members; i++)
        if (sim->processes[i].port == port) /* It answers as the SA. */
            return true;
    for (unsigned i = 0; host >= 0 && i < sim->policies->len; i++)
        for (unsigned tenant = 0; tenant < SIM_PARTITIONS; tenant++)
            if ((pkey | PKEY_FULL) == tenant_pkey(tenant) &&
                pkey <= tenants_key(&g_array_index(sim->policies, Tenants, i), (unsigned)host, tenant))
                return true;
    return false;
}

static bool isolates(const Sim *sim, const Tenants *policy)
{
    for (unsigned tenant = 0; tenant < SIM_TENANTS; tenant++)
        if (policy->partitions[tenant].hosts)
            return true;
    return policy->partitions[SIM_DEFAULT].limited & UINT64_MAX >> (SIM_MAX_HOSTS - sim->hosts->len);
}

bool tenants_surely_isolate(const Sim *sim)
{
    for (unsigned i = 0; i < sim->policies->len; i++)
        if (!isolates(sim, &g_array_index(sim->policies, Tenants, i)))
            return false;
    return true;
}
