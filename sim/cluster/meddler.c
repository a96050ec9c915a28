/* Someone on the fabric who is no member, and sends one SMP. */
#include "cluster/state.h"
#include "cluster/stranger.h"

enum { TIMEOUT_MS = 50, UNKNOWN_KIND = 9999 };

typedef struct {
    int status; /* -1 without one. */
    SmpData data;
} Answer;

static void take_answer(void *user, const struct ib_user_mad *umad, size_t length G_GNUC_UNUSED)
{
    const struct umad_smp *smp = (const struct umad_smp *)umad->data;
    Answer *answer = user;

    if (umad->status) /* What timed out comes back as its header alone. */
        return;
    answer->status = be16toh(smp->status) & ~UMAD_SMP_DIRECTION;
    memcpy(answer->data.bytes, smp->data, sizeof answer->data.bytes);
}

static Answer ask(Sim *sim, FabPort *from, FabPort *target, Smp smp, int wait_ms)
{
    FabProcess *process = fab_process_new(sim->fab, "meddler");
    FabClient *client = NULL;
    g_autoptr(MadBuffer) buffer = mad_buffer_new(MAD_BYTES);
    struct ib_user_mad *umad = (struct ib_user_mad *)buffer->header;
    Answer answer = {.status = -1};
    int hops = fab_directed_route(from, target, smp.route.path);

    smp.route.hops = (uint8_t)MAX(hops, 0);
    smp_encode(&smp, 1, buffer->mad);
    umad->timeout_ms = TIMEOUT_MS;
    umad->addr.lid = htobe16(LID_PERMISSIVE);
    if (hops >= 0 && !fab_client_open(process, from, &(FabClientCalls){take_answer, NULL, &answer}, &client) &&
        !fab_client_register(client, &(FabAgentSpec){UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, {0}}, &umad->agent_id) &&
        !fab_client_send(client, umad, MAD_BYTES))
        sim_run_ms(sim, wait_ms);
    fab_process_kill(process);
    return answer;
}

int sim_meddle(Sim *sim, FabPort *target, uint16_t attribute, uint32_t modifier, const uint8_t data[64])
{
    Smp smp = {.method = UMAD_METHOD_SET, .attribute = attribute, .modifier = modifier};

    memcpy(smp.data.bytes, data, sizeof smp.data.bytes);
    return ask(sim, stranger_port(sim), target, smp, TIMEOUT_MS).status;
}

uint64_t sim_sm_key_shown(Sim *sim, const char *name, uint64_t m_key)
{
    Smp smp = {.route.m_key = m_key, .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_SM_INFO};
    Answer answer = ask(sim, sim_port(sim, "h1"), sim_port(sim, name), smp, 2);

    return answer.status ? 0 : sm_info_decode(&answer.data).key;
}

int sim_set_sm_info(Sim *sim, const char *name, uint32_t modifier, unsigned sender_state, uint64_t key)
{
    SmpData data = sm_info_encode(&(SmInfo){.guid = 1, .key = key, .state = (SmState)sender_state});

    sim_note(sim, "%s is sent SMInfo with modifier %u", name, modifier);
    return sim_meddle(sim, sim_port(sim, name), UMAD_SM_ATTR_SM_INFO, modifier, data.bytes);
}

/* The record is of a kind that no build reads, so a master writes nothing wrong before it has noticed. */
void sim_corrupt_replica(Sim *sim, const char *name, Corruption how)
{
    DbView *view = (DbView *)journal_committed(process_find(sim, name)->member->journal);
    g_autoptr(GBytes) value = g_bytes_new(name, strlen(name));
    uint64_t digest = view->digest;

    sim_note(sim, "%s's replica is corrupted in way %d", name, how);
    if (how != CORRUPT_DIGEST)
        db_view_set(view, DB_KEY(UNKNOWN_KIND, 0), value);
    if (how != CORRUPT_RECORD_AND_DIGEST)
        view->digest = digest ^ (how == CORRUPT_DIGEST);
}
