/* Answers SMInfo Gets and Sets. */
#include "ha/notes.h"
#include "ha/rivals.h"
#include "ha/roster.h"

static bool take_handover(Role *role, const SmInfo *sender)
{
    if (own_sm_info(role).state == SM_NOT_ACTIVE)
        return false;
    rivals_take_handover(role, sender->guid);
    if (!role->lease.held_term)
        role_seize(role, "it was handed the role by SMInfo");
    return true;
}

/* False, and no change, if the standard does not allow it in this state. */
static bool obey(Role *role, uint32_t modifier, const SmInfo *sender)
{
    SmState state = own_sm_info(role).state;

    if (sender->key != role->options.sm_key ||
        sender->state != (modifier == SM_INFO_ACKNOWLEDGE ? SM_STANDBY : SM_MASTER))
        return false;
    switch (modifier) {
    case SM_INFO_HANDOVER:
        return take_handover(role, sender);
    case SM_INFO_ACKNOWLEDGE:
        return state == SM_MASTER || state == SM_STANDBY;
    case SM_INFO_DISABLE:
        role->is_disabled |= state == SM_STANDBY;
        return state == SM_STANDBY;
    case SM_INFO_STANDBY:
        if (!role->is_disabled)
            return false;
        role->is_disabled = false;
        return true;
    case SM_INFO_DISCOVER:
        if (state == SM_STANDBY && role->tenure.id)
            rivals_discover(role);
        return state == SM_STANDBY;
    default:
        return false;
    }
}

void role_receive_sm_info(Role *role, MadBuffer *request)
{
    Smp smp;
    uint16_t status;

    if (!smp_decode(request->mad, request->size, &smp, &status)) {
        mad_buffer_release(request);
        return;
    }
    SmInfo sender = sm_info_decode(&smp.data);

    status = UMAD_STATUS_SUCCESS;
    role->activity++;
    if (smp.method == UMAD_METHOD_SET && !obey(role, smp.modifier, &sender))
        status = UMAD_STATUS_INVALID_ATTR_VALUE;

    Note note = own_answer(role, 0);

    if (smp.method == UMAD_METHOD_GET)
        hear_sm_info(role, &smp.data, &note);
    smp.data = signed_sm_info(role, &note);
    smp_make_response(request->mad, status, &smp.data);
    vl15_respond(role->vl15, request);
}
