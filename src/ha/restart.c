#include "ha/restart.h"

#include "base/clock.h"
#include "ha/notes.h"
#include "ha/roster.h"

enum { EVIDENCE_MS = 1000, PROMPT_RETURN_MS = 10000 };

void role_check_program(Role *role)
{
    Restart *restart = &role->restart;

    if (restart->is_checking)
        return;
    restart->is_checking = true;
    g_clear_pointer(&restart->check, g_free);
    role->hooks.check_program(role->hooks.user, role_format(role));
}

void role_take_program_check(Role *role, const char *refusal)
{
    role->restart.is_checking = false;
    g_free(role->restart.check);
    role->restart.check = g_strdup(refusal);
}

const char *role_program_check(const Role *role)
{
    return role->restart.check;
}

void role_restart(Role *role)
{
    role->restart.has_begun = true;
}

bool role_hand_over(const Role *role, Pb__Restart__Role *handed_over)
{
    LeaseMessage ask = own_ask(role);

    pb__restart__role__init(handed_over);
    handed_over->stopped_ms = role->now_ms;
    handed_over->epoch = role->lease.held_ballot ? role->tenure.epoch : 0;
    handed_over->has_fabric = ask.has_fabric && ask.was_writing;
    handed_over->returned_ms = role->returned_ms;
    handed_over->is_disabled = role->is_disabled;
    return role->restart.has_begun && role->leave_by_ms == NEVER;
}

void restart_resume(Role *role, const Pb__Restart__Role *handed_over)
{
    role->returned_ms = handed_over->returned_ms;
    role->is_disabled = handed_over->is_disabled;
    if (!handed_over->epoch) {
        role->restart.spared_until_ms = handed_over->stopped_ms + PROMPT_RETURN_MS;
        return;
    }
    role->restart.last_ballot = ballot_of_epoch(handed_over->epoch, role->cluster->self);
    if (handed_over->has_fabric)
        role->fabric_confirmed_ms = handed_over->stopped_ms;
}

/* The wait counts from the first word of it, so a master that hangs on its way out cannot prolong it. */
void restart_hear(Role *role, unsigned member, const Pb__Heartbeat *heartbeat)
{
    Restart *restart = &role->restart;

    if (!heartbeat->is_restarting || heartbeat->held_ballot <= restart->awaited_ballot ||
        ballot_member(heartbeat->held_ballot) != member)
        return;
    restart->awaited_ballot = heartbeat->held_ballot;
    restart->awaited_until_ms = role->now_ms + RESTART_WAIT_MS;
}

bool restart_is_awaited(const Role *role)
{
    const Restart *restart = &role->restart;

    return restart->awaited_ballot && restart->awaited_ballot == role->lease.known_ballot &&
           role->now_ms < restart->awaited_until_ms;
}

/* A copy that differs after the restart may be about to be convicted. If it is not, the master stays. */
static bool is_copy_fit_to_reclaim(const Role *role)
{
    Soundness soundness = role->journal.testimony.soundness;

    return soundness == PB__HEARTBEAT__REPLICA__SOUND ||
           (soundness == PB__HEARTBEAT__REPLICA__DISPUTED && role->now_ms - role->started_ms >= EVIDENCE_MS);
}

bool restart_may_reclaim(const Role *role)
{
    uint64_t ballot = role->restart.last_ballot;

    return ballot && ballot == role->lease.known_ballot && ballot_epoch(ballot) == role->record->epoch &&
           is_copy_fit_to_reclaim(role);
}

bool restart_spares_hold_down(const Role *role)
{
    return role->now_ms < role->restart.spared_until_ms;
}

unsigned role_format(const Role *role)
{
    return MAX(role->record->format, 1);
}

bool role_is_finalizing_due(const Role *role)
{
    FOR_EACH_MEMBER (member, role->cluster)
        if (!role_heartbeat(role, member) || role_heartbeat(role, member)->format <= role_format(role))
            return false;
    return role->record->epoch > 0;
}

void role_finalize(Role *role, unsigned format)
{
    role->orders.format = format;
}
