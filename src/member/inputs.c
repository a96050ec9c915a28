/* What the daemon, or a simulation, tells a member. Each becomes a message to the thread that it concerns. */
#include "api/policy/offers.h"
#include "member/wiring.h"

static void take_port(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    role_set_port(member->role, message->port_guid, message->text);
}

void member_set_port(Member *member, uint64_t guid, const char *problem)
{
    if (guid)
        post(member, THREAD_SWEEP, (Message){sweep_take_port, .port_guid = guid});
    post(member, THREAD_CONTROL,
         (Message){take_port, .port_guid = guid, .text = g_strdup(problem), .free_owned = g_free});
}

static void take_link(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message)
{
    role_link_changed(member->role, message->link.seat, message->link.is_up);
    if (!message->link.is_up)
        commands_link_lost(member->commands, message->link.seat);
}

void member_link_changed(Member *member, unsigned peer, bool is_up)
{
    post(member, THREAD_CONTROL, (Message){take_link, .link = {peer, is_up}});
    post(member, THREAD_LOG, (Message){log_take_link, .link = {peer, is_up}});
}

static void take_message(Member *member, int64_t now_ms, Message *message)
{
    if (message->peer.channel == CHANNEL_HEARTBEAT)
        role_receive_heartbeat(member->role, message->peer.seat, message->bytes);
    else if (message->peer.channel == CHANNEL_COMMAND)
        commands_receive(member->commands, now_ms, message->peer.seat, message->bytes);
}

void member_receive(Member *member, unsigned peer, uint8_t channel, GBytes *bytes)
{
    bool is_for_log = channel == CHANNEL_LOG;

    post(member, is_for_log ? THREAD_LOG : THREAD_CONTROL,
         with_bytes((Message){is_for_log ? log_take_message : take_message, .peer = {peer, channel}}, bytes));
}

static void take_request(Member *member, int64_t now_ms, Message *message)
{
    if (message->bytes)
        commands_submit(member->commands, now_ms, message->request_id, message->bytes);
    else
        commands_cancel(member->commands, message->request_id);
}

void member_request(Member *member, uint64_t client, GBytes *request)
{
    post(member, THREAD_CONTROL, with_bytes((Message){take_request, .request_id = client}, request));
}

void member_client_gone(Member *member, uint64_t client)
{
    post(member, THREAD_CONTROL, (Message){take_request, .request_id = client});
}

static void take_offer(Member *member, int64_t now_ms, Message *message)
{
    commands_offer_files(member->commands, now_ms, g_steal_pointer(&message->offer), message->only_records);
}

static void offer_free(void *offer)
{
    message_clear(&offer);
}

void member_offer_files(Member *member, const PolicyFiles *files, bool only_records)
{
    const char *name = cluster_own_name(&member->options->cluster);

    post(member, THREAD_CONTROL,
         (Message){take_offer, .offer = offers_new(files, name), .only_records = only_records,
                   .free_owned = offer_free});
}

static void take_sweep_request(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message G_GNUC_UNUSED)
{
    sm_request_sweep(member->sm);
}

void member_request_sweep(Member *member)
{
    post(member, THREAD_SWEEP, (Message){.handle = take_sweep_request});
}

static void take_stop(Member *member, int64_t now_ms G_GNUC_UNUSED, Message *message G_GNUC_UNUSED)
{
    role_leave(member->role);
}

void member_stop(Member *member)
{
    post(member, THREAD_CONTROL, (Message){.handle = take_stop});
}
