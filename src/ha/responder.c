/* Answers SMInfo Gets and Sets. mlx5 hands them over unchecked, so the M_Key is checked here. */
#include "ha/notes.h"
#include "ha/rivals.h"
#include "ha/roster.h"

static bool take_handover(Role *role, const SmInfo *sender)
{
    if (own_sm_info(role).state == SM_NOT_ACTIVE)
        return false;
    rivals_take_handover(role, sender);
    if (!role->lease.held_ballot)
        role_seize(role, "it was handed the role by SMInfo");
    return true;
}

/* False, and no change, if the standard does not allow it in this state. */
static bool obey(Role *role, uint32_t modifier, const SmInfo *sender)
{
    SmState state = own_sm_info(role).state;

    if (sender->key != rivals_sm_key(role) ||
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

/* What the M_Key of this member's port allows a request. */
typedef enum { ACCESS_NONE, ACCESS_READ_WITHOUT_KEY, ACCESS_READ, ACCESS_WRITE } Access;

static Access access_of(const Role *role, uint64_t m_key)
{
    const PortSettings *own = &role->port.info.settings;
    const FabricReport *report = role->report;
    bool is_keyless_by_policy = role->options.m_key_protection_level == 1 && !report->own_m_key;
    /* The port hides its key from a poll that had the wrong one, as for a moment during a change. */
    bool is_hidden = !own->m_key && own->m_key_protection == 1 && !is_keyless_by_policy;

    /* The port has not told how it is guarded. An OpenSM asks as soon as IsSM is set, which is before the first poll.
     */
    if (!role->port.info.state)
        return role->port.is_polled ? ACCESS_NONE : ACCESS_READ_WITHOUT_KEY;
    if (is_hidden ? m_key && (m_key == report->own_m_key || m_key == report->own_other_m_key)
                  : !own->m_key || m_key == own->m_key)
        return ACCESS_WRITE;
    if (own->m_key_protection > 1)
        return ACCESS_NONE;
    return own->m_key_protection ? ACCESS_READ_WITHOUT_KEY : ACCESS_READ;
}

/* Whether this member's port is to have a hidden M_Key. It may not have it yet, or have got it since the last poll. */
static bool is_guard_due(const Role *role)
{
    const FabricReport *report = role->report;

    if (!role->revision || (!role->journal.log.is_caught_up && !role->tenure.id))
        return true;
    if (role->options.is_m_key_auto)
        return report->bars_strangers || !report->known_revision;
    return role->options.m_key && role->options.m_key_protection_level;
}

static bool is_own_m_key(const Role *role, uint64_t m_key)
{
    return m_key && (m_key == role->options.m_key || m_key == role->port.info.settings.m_key ||
                     m_key == role->report->own_m_key || m_key == role->report->own_other_m_key);
}

/* Such a master has shown the same SM_Key, which it cannot hide, and hands over only to one that shows it too. */
static bool stands_by_for_unguarded_master(const Role *role)
{
    const PortInfo *own = &role->port.info;

    return role->tenure.id && role->rivals.state == SM_STANDBY && role->rivals.rival_info.key == rivals_sm_key(role) &&
           own->state == PORT_ACTIVE && !(own->settings.m_key && own->settings.m_key_protection);
}

/* The well-known key hides nothing, and an OpenSM that is shown it stands by. Any other needs the M_Key that the port
 * should have, as well as the one that it had when it was last polled. */
static uint64_t sm_key_shown(const Role *role, Access access, uint64_t m_key)
{
    uint64_t key = rivals_sm_key(role);

    if (role->report->derived_sm_key)
        return m_key && m_key == role->report->own_m_key ? key : 0;
    bool is_entitled = !is_guard_due(role) || is_own_m_key(role, m_key) || stands_by_for_unguarded_master(role);

    return (access >= ACCESS_READ && is_entitled) || key == WELL_KNOWN_KEY ? key : 0;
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
    Access access = access_of(role, smp.route.m_key);
    LeaseMessage note = own_answer(role, 0), ask;
    bool knows_cluster_key = read_members_note(role, &smp.data, &ask);
    bool is_set = smp.method == UMAD_METHOD_SET;
    /* The cluster key vouches for a member, which may not know this port's M_Key yet. Since a note can be replayed,
     * it earns an answer but not the SM_Key. */
    bool is_member = !is_set && (hear_sm_info(role, &smp.data, &note) || note.dismisses);

    if (is_set ? access != ACCESS_WRITE : access == ACCESS_NONE && !is_member) {
        mad_buffer_release(request);
        return;
    }
    role->activity++;
    status = is_set && !obey(role, smp.modifier, &sender) ? UMAD_STATUS_INVALID_ATTR_VALUE : UMAD_STATUS_SUCCESS;
    uint64_t sm_key = sm_key_shown(role, access, smp.route.m_key);

    smp.data = knows_cluster_key ? signed_sm_info(role, &note, sm_key) : sm_info_for_stranger(role, sm_key);
    smp_make_response(request->mad, status, &smp.data);
    vl15_respond(role->vl15, request);
}
