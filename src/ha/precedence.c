#include "ha/precedence.h"

#include "ha/roster.h"

static Backing backing_of_claim(uint64_t term, bool guesses_seat)
{
    if (guesses_seat || !term_epoch(term))
        return BACKING_FILES;
    return term_is_committed(term) ? BACKING_QUORUM : BACKING_LOG;
}

/* A member that is the whole cluster lacks nobody's word. */
static Backing own_backing(const Role *role)
{
    return cluster_size(role->cluster) == 1 ? BACKING_QUORUM
                                            : backing_of_claim(role->lease.known_term, !role->cluster->id);
}

static Backing backing_of(const Role *role, uint64_t guid)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(role->foreigners); i++)
        if (role->foreigners[i].guid == guid)
            return role->foreigners[i].backing;
    return BACKING_UNKNOWN;
}

void precedence_hear(Role *role, const SmpData *sm_info)
{
    static const uint8_t no_key[NOTE_KEY_BYTES];
    Foreigner *known = role->foreigners;
    uint64_t guid = sm_info_decode(sm_info).guid;
    Note note = {0};
    unsigned at = 0;

    sm_info_read_note(sm_info, no_key, &note); /* It fills in a note with a wrong signature too. */
    while (at + 1 < G_N_ELEMENTS(role->foreigners) && known[at].guid != guid)
        at++;
    memmove(known + 1, known, at * sizeof *known);
    known[0] = (Foreigner){guid, note.term ? backing_of_claim(note.term, note.guesses_seat) : BACKING_UNKNOWN};
}

bool precedence_must_yield(const Role *role, const SmInfo *other)
{
    Backing theirs = backing_of(role, other->guid), own = own_backing(role);

    if (other->state != SM_MASTER || own == BACKING_QUORUM)
        return false;
    /* A master that tells nothing may be a restored cluster of one, so it keeps what it has, and gets no more. */
    return theirs == BACKING_UNKNOWN ? role->rivals.state != SM_MASTER : theirs > own;
}

bool precedence_is_theirs(const Role *role, const SmInfo *other)
{
    Backing theirs = backing_of(role, other->guid), own = own_backing(role);
    SmInfo info = own_sm_info(role);

    if (theirs != BACKING_UNKNOWN && theirs != own)
        return theirs > own;
    return precedence_must_yield(role, other) || sm_info_outranks(other, &info);
}
