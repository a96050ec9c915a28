#include "replica/digests.h"

static bool knows(const Digests *digests, uint64_t index)
{
    return index && index >= digests->first_index && index <= digests->last_index &&
           digests->last_index - index < DIGESTS_KEPT;
}

static bool had(const Digests *digests, DigestAt at)
{
    return knows(digests, at.index) && digests->own[at.index % DIGESTS_KEPT] == at.digest;
}

/* The outcome stands once the ring has lost that index. */
static void check_agreed(Digests *digests)
{
    if (knows(digests, digests->agreed.index))
        digests->contradicts_agreed = !had(digests, digests->agreed);
}

static void agree_on(Digests *digests, DigestAt agreed)
{
    if (agreed.index <= digests->agreed.index)
        return;
    digests->agreed = agreed;
    check_agreed(digests);
}

void digests_begin_at(Digests *digests, DigestAt own)
{
    digests->first_index = digests->last_index = own.index;
    digests->own[own.index % DIGESTS_KEPT] = own.digest;
    digests->contradicts_agreed = false;
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        digests->others[member].differs_from = 0;
    check_agreed(digests);
}

DigestAt digests_own(const Digests *digests)
{
    return (DigestAt){digests->last_index, digests->own[digests->last_index % DIGESTS_KEPT]};
}

void digests_note_own(Digests *digests, DigestAt own)
{
    uint64_t before = digests_own(digests).digest;

    while (digests->last_index < own.index) /* Raft's own entries change nothing. */
        digests->own[++digests->last_index % DIGESTS_KEPT] = before;
    digests->own[digests->last_index % DIGESTS_KEPT] = own.digest;
    check_agreed(digests);
}

void digests_note_logged(Digests *digests, DigestAt agreed)
{
    digests->logged_index = MAX(digests->logged_index, agreed.index);
    if (agreed.index <= digests->overruled_index)
        return;
    if (agreed.index == digests->agreed.index) /* What is committed outranks what this member has heard. */
        digests->agreed.index = 0;
    agree_on(digests, agreed);
}

void digests_hear(Digests *digests, unsigned member, Testimony testimony)
{
    OtherCopy *other = &digests->others[member];

    other->latest = testimony;
    if (!other->awaited.index || testimony.at.index <= other->awaited.index)
        other->awaited = testimony.at;
}

void digests_forget_evidence(Digests *digests)
{
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        digests->others[member] = (OtherCopy){.latest = digests->others[member].latest};
    digests->overruled_index = digests->contradicts_agreed ? digests->agreed.index : 0;
    digests->agreed = (DigestAt){0};
    digests->logged_index = 0;
    digests->contradicts_agreed = false;
}

static bool is_wrong(const OtherCopy *other)
{
    return other->latest.soundness == PB__HEARTBEAT__REPLICA__WRONG;
}

static void compare(const Digests *digests, OtherCopy *other, DigestAt at)
{
    if (had(digests, at)) {
        other->differs_from = 0;
        other->equal_index = at.index;
        other->matched = is_wrong(other) || at.index < other->matched.index ? other->matched : at;
    } else if (knows(digests, at.index) && !other->differs_from) {
        other->differs_from = at.index;
    }
}

static void compare_with_peers(Digests *digests, uint32_t peers)
{
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++) {
        OtherCopy *other = &digests->others[member];

        if (!(peers >> member & 1)) {
            other->differs_from = 0;
            continue;
        }
        if (other->awaited.index <= digests->last_index) {
            compare(digests, other, other->awaited);
            other->awaited = (DigestAt){0};
        }
        compare(digests, other, other->latest.at);
    }
}

/* With this member in it. The others need not be there any more. */
static void find_own_majority(Digests *digests, const Cluster *cluster)
{
    FOR_EACH_MEMBER (member, cluster) {
        DigestAt matched = digests->others[member].matched;
        unsigned agreeing = 1;

        FOR_EACH_MEMBER (each, cluster)
            agreeing += digests->others[each].matched.index >= matched.index;
        if (agreeing > cluster_size(cluster) / 2 && had(digests, matched))
            agree_on(digests, matched);
    }
}

static void find_majority_of_others(Digests *digests, const Cluster *cluster, uint32_t peers)
{
    FOR_EACH_MEMBER (member, cluster) {
        DigestAt at = digests->others[member].latest.at;
        unsigned agreeing = 0;

        FOR_EACH_MEMBER (each, cluster) {
            const OtherCopy *other = &digests->others[each];

            agreeing += peers >> each & 1 && !is_wrong(other) && other->latest.at.index == at.index &&
                        other->latest.at.digest == at.digest;
        }
        if (agreeing > cluster_size(cluster) / 2 && knows(digests, at.index))
            agree_on(digests, at);
    }
}

/* If every member has this copy there is no better one, whatever was agreed once: that one's disk was lost. */
static void find_unanimity(Digests *digests, const Cluster *cluster)
{
    uint64_t index = digests->last_index;

    FOR_EACH_MEMBER (member, cluster)
        if (member != cluster->self)
            index = MIN(index, digests->others[member].equal_index);
    if (knows(digests, index))
        agree_on(digests, (DigestAt){index, digests->own[index % DIGESTS_KEPT]});
}

Soundness digests_judge(Digests *digests, const Cluster *cluster, uint32_t peers)
{
    compare_with_peers(digests, peers);
    if (digests->contradicts_agreed)
        find_unanimity(digests, cluster);
    else
        find_own_majority(digests, cluster);
    find_majority_of_others(digests, cluster, peers);
    if (digests->contradicts_agreed)
        return PB__HEARTBEAT__REPLICA__WRONG;
    FOR_EACH_MEMBER (member, cluster)
        if (digests->others[member].differs_from > digests->agreed.index && !is_wrong(&digests->others[member]))
            return PB__HEARTBEAT__REPLICA__DISPUTED;
    return PB__HEARTBEAT__REPLICA__SOUND;
}

int digests_sound_peer(const Digests *digests, uint32_t peers)
{
    for (int member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        if (peers >> member & 1 && digests->others[member].latest.at.index && !is_wrong(&digests->others[member]))
            return member;
    return -1;
}

DigestAt digests_to_log(const Digests *digests)
{
    bool is_news = digests->agreed.index > digests->logged_index && had(digests, digests->agreed);

    return is_news ? digests->agreed : (DigestAt){0};
}

bool digests_are_needed_in_log(const Digests *digests)
{
    for (unsigned member = 0; member < CLUSTER_MAX_MEMBERS; member++)
        if (digests->others[member].differs_from > digests->logged_index)
            return digests_to_log(digests).index != 0;
    return false;
}
