#include "ha/precedence.h"

#include "ha/notes.h"
#include "ha/roster.h"

static Backing backing_of_claim(uint64_t ballot, bool guesses_seat)
{
    if (guesses_seat || !ballot_epoch(ballot))
        return BACKING_FILES;
    return ballot_is_committed(ballot) ? BACKING_QUORUM : BACKING_LOG;
}

/* A member that is the whole cluster lacks nobody's word. */
static Backing own_backing(const Role *role)
{
    return cluster_size(role->cluster) == 1 ? BACKING_QUORUM
                                            : backing_of_claim(role->lease.known_ballot, !role->cluster->id);
}

static Foreigner foreigner_at(const Role *role, uint64_t guid)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(role->foreigners); i++)
        if (role->foreigners[i].guid == guid)
            return role->foreigners[i];
    return (Foreigner){0};
}

void precedence_hear(Role *role, uint64_t port_guid, const SmpData *sm_info)
{
    Foreigner *known = role->foreigners;
    LeaseMessage note = {0};
    unsigned at = 0;
    /* The signature covers the GUID, so a note that is copied to another port proves nothing. */
    bool is_proven = read_kins_note(role, sm_info, &note) && sm_info_decode(sm_info).guid == port_guid;

    while (at + 1 < G_N_ELEMENTS(role->foreigners) && known[at].guid != port_guid)
        at++;
    memmove(known + 1, known, at * sizeof *known);
    known[0] = (Foreigner){port_guid, note.ballot ? backing_of_claim(note.ballot, note.guesses_seat) : BACKING_UNKNOWN,
                           note.restored_s, is_proven};
}

/* A forger gains nothing by that: its priority would get it the role, or it can write to the ports as it is, and this
 * member would leave their keys as it found them. */
static bool takes_strangers_word(const Role *role)
{
    return !role->report->bars_strangers || (role->tenure.is_policy_stale && !role->report->has_guarded_port);
}

/* Above 0 if theirs is the better right, and 0 if the notes do not tell. */
static int compare_rights(const Role *role, uint64_t guid)
{
    Foreigner other = foreigner_at(role, guid);
    /* A folder from before format 3 has no way to tell its own successor from another's. */
    bool may_be_kin = other.is_proven || !role->ancestry.has_key;
    int order = other.backing == BACKING_UNKNOWN ? 0 : (int)other.backing - (int)own_backing(role);

    if (may_be_kin && other.restored_s != role->ancestry.restored_s)
        order = other.restored_s > role->ancestry.restored_s ? 1 : -1;
    return order < 0 || other.is_proven || takes_strangers_word(role) ? order : 0;
}

bool precedence_is_successor(const Role *role, uint64_t port_guid)
{
    Foreigner other = foreigner_at(role, port_guid);

    return other.is_proven && role->ancestry.has_key && other.restored_s > role->ancestry.restored_s;
}

bool precedence_has_only_files(const Role *role, uint64_t port_guid)
{
    return own_backing(role) == BACKING_FILES && compare_rights(role, port_guid) > 0;
}

bool precedence_must_yield(const Role *role, const SmInfo *other)
{
    int order = compare_rights(role, other->guid);

    if (order || foreigner_at(role, other->guid).backing != BACKING_UNKNOWN)
        return order > 0;
    /* A master that tells nothing may have been given the role since this member's copy of the policy was made. It
     * keeps what it has, and gets no more. */
    return other->state == SM_MASTER && role->rivals.state != SM_MASTER && own_backing(role) != BACKING_QUORUM &&
           takes_strangers_word(role);
}

bool precedence_is_theirs(const Role *role, const SmInfo *other)
{
    int order = compare_rights(role, other->guid);
    SmInfo info = own_sm_info(role);

    return order ? order > 0 : precedence_must_yield(role, other) || sm_info_outranks(other, &info);
}
