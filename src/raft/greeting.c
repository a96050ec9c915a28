#include <string.h>

#include "base/message.h"
#include "model/cluster_record.h"
#include "raft/lineage.h"
#include "raft/parts.h"

static Conduct own_conduct(Consensus *consensus)
{
    Shim *shim = &consensus->shim;
    bool is_running = shim_is_running(shim);

    return (Conduct){is_running, is_running && shim_is_voter(shim, shim->raft.id), shim_leader(shim) >= 0,
                     healing_is_leaving(consensus)};
}

static void describe_log(Consensus *consensus, unsigned member, Pb__LogGreeting *greeting)
{
    Shim *shim = &consensus->shim;
    const struct raft_server *listed = shim_find_server(shim, member);

    consensus->standing = election_own_standing(shim);
    greeting->term = raft_current_term(&shim->raft);
    greeting->kept_index = MIN(raft_commit_index(&shim->raft), shim->raft.last_stored);
    greeting->voters = shim_count_voters(&shim->raft.configuration);
    greeting->leads = shim_leads(shim);
    greeting->listed_id = listed ? listed->id : 0;
}

void greeting_send(Consensus *consensus, unsigned member)
{
    Shim *shim = &consensus->shim;
    Pb__LogMessage message = PB__LOG_MESSAGE__INIT;
    Pb__LogGreeting greeting = PB__LOG_GREETING__INIT;
    ClusterRecord list;
    bool is_formed = forming_is_done(&consensus->forming);
    bool is_about_to_start = is_formed && shim->stage == SHIM_OPEN && !*shim->failure;

    if (!consensus->is_linked[member] || (*shim->failure && !is_formed) || is_about_to_start)
        return;
    Lineage lineage = forming_view(&consensus->forming);
    Pb__LogRecoveries recoveries = lineage_pack_recoveries(&lineage);
    Conduct conduct = own_conduct(consensus);
    if (conduct.is_running)
        describe_log(consensus, member, &greeting);
    greeting.id = consensus->forming.identity.id;
    greeting.is_formed = is_formed;
    greeting.founders = lineage.founders;
    greeting.n_founders = is_formed ? lineage_count_founders(&lineage) : consensus->cluster.count;
    greeting.recoveries = &recoveries;
    greeting.last_term = consensus->standing.last_term;
    greeting.last_index = consensus->standing.last_index;
    greeting.is_running = conduct.is_running;
    greeting.is_voter = conduct.is_voter;
    greeting.knows_leader = conduct.knows_leader;
    greeting.is_leaving = conduct.is_leaving;
    greeting.seen_id = consensus->witnesses[member].id;
    greeting.seen_term = consensus->witnesses[member].term;
    greeting.seen_index = consensus->witnesses[member].index;
    greeting.seen_leaving = consensus->reports[member].conduct.is_leaving;
    greeting.revision = consensus->cluster.revision;
    greeting.tells_backup = true;
    greeting.backup = consensus->forming.backup;
    greeting.trust_state = consensus->trust.own.state;
    greeting.trust_round = consensus->trust.own.round;
    cluster_record_init(&list, &consensus->cluster);
    greeting.list = consensus->reports[member].revision < greeting.revision ? &list.members : NULL;
    message.body_case = PB__LOG_MESSAGE__BODY_GREETING;
    message.greeting = &greeting;
    shim_send_bytes(shim, member, message_pack(&message.base));
}

void greeting_send_all(Consensus *consensus)
{
    consensus->next_greeting_ms = consensus->shim.now_ms + GREETING_MS;
    consensus->told = own_conduct(consensus);
    for (unsigned i = 0; i < consensus->cluster.count; i++)
        greeting_send(consensus, i);
}

static void witness(Witness *known, Witness seen)
{
    if (known->id == seen.id)
        *known = (Witness){seen.id, MAX(known->term, seen.term), MAX(known->index, seen.index)};
    else
        *known = seen;
}

/* A leader knows more than the last greeting said. */
void greeting_note_progress(Consensus *consensus)
{
    Shim *shim = &consensus->shim;

    for (unsigned i = 0; shim_leads(shim) && i < consensus->cluster.count; i++) {
        raft_id id = shim->fellows[i].id;
        raft_index match = 0;

        if (shim->fellows[i].is_present && raft_match_index(&shim->raft, id, &match) == 0 && match > 0)
            witness(&consensus->witnesses[i],
                    (Witness){id, raft_current_term(&shim->raft), MIN(match, raft_commit_index(&shim->raft))});
    }
}

/* This comes before any message of Raft from that member, so an old copy neither votes for it nor answers it. */
static void check_own_memory(Consensus *consensus, unsigned member)
{
    Shim *shim = &consensus->shim;
    const Witness *seen = &consensus->reports[member].of_receiver;

    if (forming_is_fellow(&consensus->forming, member) && seen->id == shim->raft.id &&
        (seen->term > raft_current_term(&shim->raft) || seen->index > raft_last_index(&shim->raft)))
        shim_fail(shim, FAULT_STALE, "its data folder is an old copy: %s has seen more in it",
                  consensus->cluster.members[member].name);
}

void greeting_take_attendance(Consensus *consensus)
{
    const Forming *forming = &consensus->forming;
    Shim *shim = &consensus->shim;

    if (!shim_is_running(shim))
        return;
    int successor = forming_find_successor(forming);
    if (successor >= 0)
        shim_fail(shim, FAULT_STALE, "%s has a log that was recovered without this one",
                  consensus->cluster.members[successor].name);
    if (raft_last_index(&shim->raft) > 0 && forming_is_outvoted(forming))
        shim_fail(shim, FAULT_FINAL,
                  "%s is the data folder of another cluster; move it aside and restart, to join this one",
                  shim->store->name);
    for (unsigned i = 0; i < consensus->cluster.count; i++)
        check_own_memory(consensus, i);
    for (unsigned i = 0; i < consensus->cluster.count; i++) {
        bool is_present = forming_is_fellow(forming, i) && consensus->reports[i].conduct.is_running;

        shim_set_fellow(shim, i, is_present ? forming->others[i].said.id : 0);
    }
    election_consider_first(&consensus->election, shim);
}

/* An id becomes a voter only after its entry has committed, so every later leader lists it until it is replaced. */
static void check_own_id(Shim *shim, const Pb__LogGreeting *greeting)
{
    if (shim_is_running(shim) && !shim->cluster->members[shim->cluster->self].is_leaving && greeting->leads &&
        greeting->term >= raft_current_term(&shim->raft) && greeting->listed_id != shim->raft.id &&
        shim_is_voter(shim, shim->raft.id))
        shim_fail(shim, FAULT_STALE, "its data folder is an old copy, whose id has been replaced");
}

void greeting_receive(Consensus *consensus, unsigned member, const Pb__LogGreeting *greeting)
{
    Forming *forming = &consensus->forming;
    bool is_new = forming->others[member].said.id != greeting->id;
    bool begins_to_leave = greeting->is_leaving && !consensus->reports[member].conduct.is_leaving;
    Cluster list;

    /* The log does not tell a member whose own has stopped, or that it no longer serves. */
    if (greeting->list && cluster_from_record(&list, greeting->list))
        consensus_hear_members(consensus, consensus->shim.now_ms, &list);
    if (!consensus->is_linked[member] || !forming_hear(forming, member, greeting))
        return;
    consensus->election.standings[member] =
        (Standing){greeting->last_term, greeting->last_index, greeting->knows_leader};
    consensus->reports[member] = (Report){
        consensus->shim.now_ms,
        {greeting->is_running, greeting->is_voter, greeting->knows_leader, greeting->is_leaving},
        greeting->voters,
        {greeting->seen_id, greeting->seen_term, greeting->seen_index},
        greeting->seen_leaving,
        greeting->revision,
        {greeting->trust_state <= TRUST_ERASED ? greeting->trust_state : TRUST_UNKNOWN, greeting->trust_round}};
    if (forming_is_fellow(forming, member)) {
        witness(&consensus->witnesses[member], (Witness){greeting->id, greeting->term, greeting->kept_index});
        check_own_id(&consensus->shim, greeting);
    }
    if (begins_to_leave)
        greeting_send(consensus, member);
    if (!forming_is_done(forming)) {
        if (is_new)
            greeting_send_all(consensus); /* Before the disk is touched, so that the others can bootstrap meanwhile. */
        startup_run(consensus);
    }
    greeting_take_attendance(consensus);
}

int64_t greeting_run(Consensus *consensus)
{
    Conduct conduct = own_conduct(consensus);

    greeting_note_progress(consensus);
    if (consensus->shim.now_ms >= consensus->next_greeting_ms ||
        memcmp(&conduct, &consensus->told, sizeof conduct) != 0)
        greeting_send_all(consensus);
    return consensus->next_greeting_ms;
}
