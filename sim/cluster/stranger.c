#include "cluster/stranger.h"

#include "cluster/asker.h"
#include "cluster/state.h"
#include "ha/ballot.h"

enum { OTHER_SM_KEY = 99 };

Stranger stranger_draw(Sim *sim)
{
    Stranger stranger = {.priority = sim_random(sim, 0, 1) ? 15 : 3};

    stranger.has_other_sm_key = !sim_random(sim, 0, 3);
    stranger.forges_note = !sim_random(sim, 0, 3);
    return stranger;
}

static unsigned stranger_host(const Sim *sim)
{
    return sim->hosts->len - 2;
}

FabPort *stranger_port(const Sim *sim)
{
    return sim_host(sim, stranger_host(sim));
}

void stranger_start(Sim *sim, const Stranger *stranger)
{
    static const uint8_t guessed_key[SIGNING_KEY_BYTES];
    SmpData forged = {0};

    sim_note(sim, "a stranger starts with priority %u%s%s", stranger->priority,
             stranger->has_other_sm_key ? ", and another SM_Key" : "",
             stranger->forges_note ? ", and a forged note" : "");
    if (stranger->forges_note)
        sm_info_add_lease_message(
            &forged, &(LeaseMessage){.ballot = ballot_of_epoch(1000, 0), .restored_s = UINT32_MAX}, guessed_key);
    sim->stranger = fab_foreign_sm_start(stranger_port(sim), stranger->priority,
                                         stranger->has_other_sm_key ? OTHER_SM_KEY : WELL_KNOWN_KEY);
    sim->is_stranger_deaf = stranger->has_other_sm_key;
    fab_foreign_sm_let_write(sim->stranger);
    fab_foreign_sm_pad(sim->stranger, forged.bytes);
}

void stranger_stop(Sim *sim)
{
    if (sim->stranger)
        sim_note(sim, "the stranger dies");
    g_clear_pointer(&sim->stranger, fab_foreign_sm_stop);
}

FabSmState stranger_state(const Sim *sim)
{
    return sim->stranger ? fab_foreign_sm_state(sim->stranger) : FAB_SM_NOT_ACTIVE;
}

void stranger_ask_sa_for_keys(Sim *sim)
{
    g_autoptr(Asker) asker = asker_new(sim, stranger_host(sim));

    sim_note(sim, "the stranger's host asks the SA for keys");
    asker_send(asker, &(Question){UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_PORT_INFO_REC, .sm_key = WELL_KNOWN_KEY});
    asker_send(asker, &(Question){UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_SM_INFO_REC, .sm_key = WELL_KNOWN_KEY});
    asker_await(asker);
}

/* Only M_Keys stop one that goes on writing. */
bool stranger_must_be_overcome(const Sim *sim)
{
    return tenants_surely_isolate(sim) && (!sim->is_stranger_deaf || sim->setup.has_auto_m_key);
}
