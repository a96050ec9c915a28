#include <inttypes.h>

#include "sm/sweep.h"

enum { TRAP_LOG_INTERVAL_MS = 10000 };

static void log_trap(Sm *sm, int64_t now_ms, Notice notice, uint16_t lid)
{
    sm->unlogged_traps++;
    if (now_ms - sm->trap_logged_ms < TRAP_LOG_INTERVAL_MS)
        return;
    g_warning("trap received number=%u lid=%u count=%" PRIu64, notice.trap, lid, sm->unlogged_traps);
    sm->trap_logged_ms = now_ms;
    sm->unlogged_traps = 0;
}

static void act_on(Sm *sm, int64_t now_ms, Notice notice, uint16_t lid)
{
    Port *port = lid ? fabric_port_by_lid(sm->fabric, lid) : sm->self;

    if (notice.is_generic && notice.trap == UMAD_SM_LINK_STATE_CHANGED_TRAP) {
        sm->wants_survey = sm->wanted_scope.asks_every_switch = true;
    } else if (notice.is_generic &&
               (notice.trap == UMAD_SM_LOCAL_CHANGES_TRAP || notice.trap == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP)) {
        sm->wants_survey = true;
        if (port) {
            port_notes(port)->must_read = true;
            port_notes(port)->is_mute = false;
        }
    } else {
        log_trap(sm, now_ms, notice, lid); /* Error counters and bad keys: a sweep would mend nothing. */
    }
}

void sm_receive_trap(Sm *sm, int64_t now_ms, MadBuffer *trap)
{
    Smp smp;
    uint16_t status;

    if (sm->duty == SM_FOLLOW || sm->duty == SM_SCOUT || !sm->has_started ||
        !smp_decode(trap->mad, trap->size, &smp, &status) || smp.attribute != UMAD_ATTR_NOTICE) {
        mad_buffer_release(trap); /* Unrepressed, it is repeated to whoever is master by then. */
        return;
    }
    act_on(sm, now_ms, notice_decode(&smp.data), mad_buffer_lid(trap));
    sm->hooks.notice(sm->hooks.user, &smp.data, mad_buffer_lid(trap));
    smp_make_repress(trap->mad, sm->policy.options.m_key);
    vl15_respond(sm->vl15, trap);
}
