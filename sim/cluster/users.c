/* What operators and hosts ask for, and what they have been promised. */
#include "cluster/state.h"
#include "command/request.h"

enum { COMMAND_MS = 20000, POLL_MS = 2 };

uint64_t operator_submit(Process *process, Pb__Request *request)
{
    request->timeout_ms = COMMAND_MS;

    g_autoptr(GBytes) bytes = message_pack(&request->base);

    member_request(process->member, ++process->sim->last_client, bytes);
    return process->sim->last_client;
}

void operator_take_reply(void *user, uint64_t client, GBytes *bytes)
{
    Process *process = user;
    Sim *sim = process->sim;

    if (process->is_dying)
        return;
    scoped_message Pb__Reply *reply = message_unpack(&pb__reply__descriptor, bytes);

    sim_note(sim, "%s replies %u: %s", process->name, reply->exit_status, reply->message);
    if (client == sim->awaited_client) {
        message_clear(&sim->reply);
        sim->reply = g_steal_pointer(&reply);
        sim->awaited_client = 0;
    } else if (client == sim->tenants_client) {
        sim->tenants_process = NULL;
        sim->tenants_status = (int)reply->exit_status;
        if (reply->exit_status == EXIT_DONE || reply->exit_status == EXIT_PENDING)
            g_array_remove_range(sim->policies, 0, sim->policies->len - 1);
    }
}

void sim_begin_command(Sim *sim, const char *name, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    scoped_message Pb__Request *request = request_new(g_strdelimit(words[0], "_", ' '));

    for (char **word = words + 1; *word; word++) {
        g_auto(GStrv) option = g_str_has_prefix(*word, "--") ? g_strsplit(*word + 2, "=", 2) : NULL;

        if (option)
            request_add(request, option[0], option[1] ? option[1] : "", NULL);
        else
            request_add_operand(request, *word);
    }
    sim_note(sim, "%s is asked: %s", name, line);
    sim->awaited_client = operator_submit(process_find(sim, name), request);
}

const Pb__Reply *sim_command(Sim *sim, const char *name, const char *line)
{
    static const Pb__Reply no_reply = {.exit_status = EXIT_UNKNOWN, .message = "", .json = ""};

    sim_begin_command(sim, name, line);
    for (int waited_ms = 0; sim->awaited_client && !sim->failure && waited_ms < 2 * COMMAND_MS; waited_ms += POLL_MS)
        sim_run_ms(sim, POLL_MS);
    return sim->awaited_client ? &no_reply : sim->reply;
}

void operator_end_expected_hold(Sim *sim)
{
    const char *master = sim->setup.ends_expected_holds && sim->has_lone_founder ? sim_master(sim) : NULL;
    const Role *role = master ? process_find(sim, master)->member->role : NULL;

    if (role && role_has_quorum(role) && role_holds_keys(role))
        sim_command(sim, master, "recover --trust-policy");
}

int sim_await_tenants(Sim *sim)
{
    for (int waited_ms = 0; sim->tenants_process && !sim->failure && waited_ms < 2 * COMMAND_MS; waited_ms += POLL_MS)
        sim_run_ms(sim, POLL_MS);
    return sim->tenants_status;
}

int host_number(const Sim *sim, const FabPort *port)
{
    unsigned host;

    return g_ptr_array_find(sim->hosts, port, &host) ? (int)host : -1;
}

unsigned sim_host_count(const Sim *sim)
{
    return sim->hosts->len;
}

FabPort *sim_host(const Sim *sim, unsigned host)
{
    return g_ptr_array_index(sim->hosts, host);
}

void group_mgid(unsigned group, uint8_t mgid[16])
{
    memcpy(mgid, (uint8_t[16]){0xff, 0x12, 0x40, 0x01, 0xff, 0xff, [15] = (uint8_t)group}, 16);
}

Gid gid_of_bytes(const uint8_t bytes[16])
{
    uint64_t halves[2];

    memcpy(halves, bytes, sizeof halves);
    return (Gid){be64toh(halves[0]), be64toh(halves[1])};
}

void sim_join(Sim *sim, unsigned host, unsigned group)
{
    uint8_t mgid[16];

    if (sim->joins[host][group] != JOIN_UNUSED)
        return;
    group_mgid(group, mgid);
    sim->joins[host][group] = JOIN_ASKED;
    fab_host_join(fab_port_host(sim_host(sim, host)), mgid, PKEY_DEFAULT | PKEY_FULL, 1);
}

void sim_leave(Sim *sim, unsigned host, unsigned group)
{
    uint8_t mgid[16];

    if (!sim_is_acknowledged(sim, host, group))
        return;
    group_mgid(group, mgid);
    sim->joins[host][group] = JOIN_OVER;
    fab_host_leave(fab_port_host(sim_host(sim, host)), mgid);
}

bool sim_is_acknowledged(Sim *sim, unsigned host, unsigned group)
{
    return sim->joins[host][group] == JOIN_HELD_OVER || sim->joins[host][group] == JOIN_COMMITTED;
}

void sim_rely_on_join(Sim *sim, unsigned host, unsigned group)
{
    if (!sim_is_acknowledged(sim, host, group))
        sim_fail(sim, "host %u's join of group %u was not acknowledged", host, group);
    sim->joins[host][group] = JOIN_COMMITTED;
}
