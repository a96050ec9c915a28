#include "cluster/asker.h"

#include "cluster/state.h"

enum { WINDOW = 1024, TIMEOUT_MS = 1000, POLL_MS = 1 };

struct Asker {
    Sim *sim;
    unsigned host, under_way;
    FabClient *client; /* NULL if the host has no adapter. */
    uint32_t agent, last_tid;
    Answers answers;
};

static void receive(void *user, const struct ib_user_mad *umad, size_t length G_GNUC_UNUSED)
{
    Asker *asker = user;

    asker->under_way--;
    if (umad->status)
        asker->answers.unanswered++;
    else if (((const struct umad_hdr *)umad->data)->status)
        asker->answers.refused++;
    else
        asker->answers.granted++;
}

Asker *asker_new(Sim *sim, unsigned host)
{
    Asker *asker = g_memdup2(&(Asker){.sim = sim, .host = host}, sizeof *asker);

    if (!fab_client_open(fab_process_find(sim->fab, "asker"), sim_host(sim, host),
                         &(FabClientCalls){receive, NULL, asker}, &asker->client))
        fab_client_register(asker->client,
                            &(FabAgentSpec){UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, {0}},
                            &asker->agent);
    return asker;
}

void asker_free(Asker *asker)
{
    g_clear_pointer(&asker->client, fab_client_close);
    g_free(asker);
}

static void drain(Asker *asker)
{
    while (asker->under_way && !sim_failure(asker->sim))
        sim_run_ms(asker->sim, POLL_MS);
}

void asker_send(Asker *asker, const Question *question)
{
    g_autoptr(MadBuffer) buffer = mad_buffer_new(MAD_BYTES);
    struct ib_user_mad *umad = (struct ib_user_mad *)buffer->header;
    struct umad_sa_packet packet = {.mad_hdr = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                                question->method, .tid = htobe64(++asker->last_tid),
                                                .attr_id = htobe16(question->attribute)},
                                    .comp_mask = htobe64(question->mask)};
    uint64_t sm_key = htobe64(question->sm_key);
    SaData data = {0};

    if (asker->under_way >= WINDOW)
        drain(asker);
    int key_index = sim_key_index(asker->sim, asker->host, SIM_DEFAULT);

    if (question->layout)
        sa_encode(question->layout, question->record, &data);
    memcpy(packet.sm_key, &sm_key, sizeof sm_key);
    memcpy(packet.data, data.bytes, sizeof packet.data);
    memcpy(buffer->mad, &packet, sizeof packet);
    umad->agent_id = asker->agent;
    umad->timeout_ms = TIMEOUT_MS;
    umad->addr = (ib_mad_addr_t){.qpn = htobe32(1),
                                 .qkey = htobe32(UMAD_QKEY),
                                 .lid = htobe16(fab_port_view(sim_host(asker->sim, asker->host)).sm_lid),
                                 .pkey_index = (uint16_t)MAX(key_index, 0)};
    if (asker->client && !fab_client_send(asker->client, umad, MAD_BYTES))
        asker->under_way++;
    else
        asker->answers.unanswered++;
}

Answers asker_await(Asker *asker)
{
    drain(asker);

    Answers answers = asker->answers;

    asker->answers = (Answers){0};
    return answers;
}
