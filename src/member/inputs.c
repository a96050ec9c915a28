/* What the daemon, or a simulation, tells a member. Each becomes a letter to the strand that it concerns. */
#include "api/offers.h"
#include "member/wiring.h"

static void take_port(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    role_set_port(member->role, letter->number, letter->data);
}

void member_set_port(Member *member, uint64_t guid, const char *problem)
{
    if (guid)
        post(member, STRAND_SWEEP, (Letter){sweep_take_port, .number = guid});
    post(member, STRAND_CONTROL, (Letter){take_port, .number = guid, .data = g_strdup(problem), .free_data = g_free});
}

static void take_link(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter)
{
    role_link_changed(member->role, letter->who, letter->detail);
    if (!letter->detail)
        commands_link_lost(member->commands, letter->who);
}

void member_link_changed(Member *member, unsigned peer, bool is_up)
{
    post(member, STRAND_CONTROL, (Letter){take_link, .who = peer, .detail = is_up});
    post(member, STRAND_LOG, (Letter){log_take_link, .who = peer, .detail = is_up});
}

static void take_message(Member *member, int64_t now_ms, Letter *letter)
{
    if (letter->detail == CHANNEL_BEACON)
        role_receive_beacon(member->role, letter->who, letter->data);
    else if (letter->detail == CHANNEL_COMMAND)
        commands_receive(member->commands, now_ms, letter->who, letter->data);
}

void member_receive(Member *member, unsigned peer, uint8_t channel, GBytes *message)
{
    bool is_for_log = channel == CHANNEL_LOG;

    post(member, is_for_log ? STRAND_LOG : STRAND_CONTROL,
         with_bytes((Letter){is_for_log ? log_take_message : take_message, .who = peer, .detail = channel}, message));
}

static void take_request(Member *member, int64_t now_ms, Letter *letter)
{
    if (letter->data)
        commands_submit(member->commands, now_ms, letter->number, letter->data);
    else
        commands_cancel(member->commands, letter->number);
}

void member_request(Member *member, uint64_t client, GBytes *request)
{
    post(member, STRAND_CONTROL, with_bytes((Letter){take_request, .number = client}, request));
}

void member_client_gone(Member *member, uint64_t client)
{
    post(member, STRAND_CONTROL, (Letter){take_request, .number = client});
}

static void take_offer(Member *member, int64_t now_ms, Letter *letter)
{
    commands_offer_files(member->commands, now_ms, g_steal_pointer(&letter->data), letter->detail);
}

static void offer_free(void *offer)
{
    message_clear(&offer);
}

void member_offer_files(Member *member, const PolicyFiles *files, bool only_records)
{
    const char *name = cluster_own_name(&member->options->cluster);

    post(member, STRAND_CONTROL,
         (Letter){take_offer, .data = offers_new(files, name), .detail = only_records, .free_data = offer_free});
}

static void take_sweep_request(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter G_GNUC_UNUSED)
{
    sm_request_sweep(member->sm);
}

void member_request_sweep(Member *member)
{
    post(member, STRAND_SWEEP, (Letter){.open = take_sweep_request});
}

static void take_stop(Member *member, int64_t now_ms G_GNUC_UNUSED, Letter *letter G_GNUC_UNUSED)
{
    role_leave(member->role);
}

void member_stop(Member *member)
{
    post(member, STRAND_CONTROL, (Letter){.open = take_stop});
}
