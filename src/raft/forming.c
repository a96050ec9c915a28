#include "raft/forming.h"

#include "raft/lineage.h"

bool forming_hear(Forming *forming, unsigned member, const Pb__LogGreeting *greeting)
{
    Acquaintance other = {.is_heard = true,
                          .is_formed = greeting->is_formed,
                          .has_log = greeting->last_index > 0,
                          .knows_leader = greeting->knows_leader,
                          .backup = greeting->tells_backup ? greeting->backup : forming->backup,
                          .said.id = greeting->id};

    if (greeting->id == 0 || greeting->n_founders == 0 || greeting->n_founders > CLUSTER_MAX_MEMBERS)
        return false;
    for (size_t i = 0; i < greeting->n_founders; i++) {
        if (greeting->is_formed && greeting->founders[i] == 0)
            return false;
        other.said.lineage.founders[i] = greeting->founders[i];
    }
    lineage_unpack_recoveries(&other.said.lineage, greeting->recoveries);
    forming->others[member] = other;
    return true;
}

void forming_forget(Forming *forming, unsigned member)
{
    forming->others[member] = (Acquaintance){0};
}

bool forming_is_done(const Forming *forming)
{
    return forming->identity.lineage.founders[0] != 0;
}

Lineage forming_view(const Forming *forming)
{
    Lineage view = forming->identity.lineage;

    for (unsigned i = 0; !forming_is_done(forming) && i < forming->cluster->count; i++)
        view.founders[i] = i == forming->cluster->self ? forming->identity.id : forming->others[i].said.id;
    return view;
}

static unsigned count_holders(const Forming *forming, const Lineage *lineage)
{
    unsigned count = 0;

    for (unsigned i = 0; i < forming->cluster->count; i++)
        count += forming->others[i].has_log && lineage_is_same(&forming->others[i].said.lineage, lineage);
    return count;
}

/* Prefers one that knows a leader. */
static int find_successor(const Forming *forming, const Lineage *lineage)
{
    int found = -1;

    for (unsigned i = 0; i < forming->cluster->count; i++)
        if (lineage_succeeds(&forming->others[i].said.lineage, lineage) &&
            (found < 0 || forming->others[i].knows_leader))
            found = (int)i;
    return found;
}

static unsigned rate(const Forming *forming, const Acquaintance *other)
{
    return (other->knows_leader ? CLUSTER_MAX_MEMBERS : 0) + count_holders(forming, &other->said.lineage);
}

/* The lineage to join: not outdated, with a leader if any has one, and held by most. NULL if none has formed. */
static const Lineage *find_best(const Forming *forming)
{
    const Acquaintance *best = NULL;

    for (unsigned i = 0; i < forming->cluster->count; i++) {
        const Acquaintance *other = &forming->others[i];

        if (other->is_formed && find_successor(forming, &other->said.lineage) < 0 &&
            (!best || rate(forming, other) > rate(forming, best)))
            best = other;
    }
    return best ? &best->said.lineage : NULL;
}

/* A member with no backup may join any cluster, whatever that was founded from. */
static bool is_at_odds_with(const Forming *forming, unsigned member)
{
    const Acquaintance *other = &forming->others[member];

    return !forming_is_done(forming) && other->is_heard && other->backup != forming->backup &&
           (forming->backup || !find_best(forming));
}

bool forming_is_at_odds(const Forming *forming)
{
    bool is_at_odds = false;

    for (unsigned i = 0; i < forming->cluster->count; i++) {
        if (forming->others[i].is_formed && !is_at_odds_with(forming, i))
            return false;
        is_at_odds |= is_at_odds_with(forming, i);
    }
    return is_at_odds;
}

bool forming_decide(const Forming *forming, LogIdentity *decided)
{
    const Lineage *formed = find_best(forming);

    if (forming_is_at_odds(forming))
        return false;
    if (!formed && forming->cluster->revision) /* Only the first list founds a cluster. */
        return false;
    *decided = (LogIdentity){.id = forming->identity.id, .lineage = formed ? *formed : forming_view(forming)};
    for (unsigned i = 0; !formed && i < forming->cluster->count; i++) {
        const Acquaintance *other = &forming->others[i];

        if (i != forming->cluster->self &&
            !(other->is_heard && lineage_is_same(&other->said.lineage, &decided->lineage)))
            return false;
    }
    return true;
}

bool forming_has_majority(const Forming *forming)
{
    unsigned count = 1;

    for (unsigned i = 0; i < forming->cluster->count; i++) {
        if (forming->others[i].is_formed)
            return false;
        count += forming->others[i].is_heard;
    }
    return !forming_is_done(forming) && !forming_is_at_odds(forming) && count > cluster_size(forming->cluster) / 2;
}

bool forming_is_fellow(const Forming *forming, unsigned member)
{
    const Acquaintance *other = &forming->others[member];

    return other->is_formed && lineage_is_same(&other->said.lineage, &forming->identity.lineage);
}

int forming_find_successor(const Forming *forming)
{
    return find_successor(forming, &forming->identity.lineage);
}

/* Another generation of this cluster is not: the earlier one gives way by itself. */
static bool is_foreign(const Forming *forming, unsigned member)
{
    const Lineage *own = &forming->identity.lineage, *other = &forming->others[member].said.lineage;

    return forming->others[member].is_formed && !lineage_is_same(own, other) && !lineage_succeeds(own, other) &&
           !lineage_succeeds(other, own);
}

bool forming_is_outvoted(const Forming *forming)
{
    for (unsigned i = 0; i < forming->cluster->count; i++)
        if (is_foreign(forming, i) &&
            count_holders(forming, &forming->others[i].said.lineage) > cluster_size(forming->cluster) / 2)
            return true;
    return false;
}

static bool is_missing(const Forming *forming, unsigned member)
{
    if (member == forming->cluster->self)
        return false;
    for (unsigned i = 0; i < forming->cluster->count; i++)
        if (forming->others[i].is_heard && forming->others[i].said.lineage.founders[member] == 0)
            return true;
    return !forming->others[member].is_heard;
}

static void describe_odds(const Forming *forming, char *problem, size_t size)
{
    unsigned member = 0;

    while (!is_at_odds_with(forming, member))
        member++;
    const Acquaintance *other = &forming->others[member];
    const char *name = forming->cluster->members[member].name;

    if (other->is_formed)
        g_snprintf(problem, size,
                   "its backup would be ignored, as %s has a cluster already; move that data folder aside, or delete "
                   "the file restore here, and restart",
                   name);
    else
        g_snprintf(problem, size, "%s has %s; run qsmctl restore with one file on every member, and restart", name,
                   !other->backup    ? "no backup to found the cluster from"
                   : forming->backup ? "another backup to found the cluster from"
                                     : "a backup to found the cluster from, and this member none");
}

void forming_describe(const Forming *forming, char *problem, size_t size)
{
    bool is_done = forming_is_done(forming);
    char names[100] = "";

    if (forming_is_at_odds(forming)) {
        describe_odds(forming, problem, size);
        return;
    }
    if (!is_done && forming->cluster->revision) {
        g_strlcpy(problem, "its data folder is new, and no member has answered; start the other members", size);
        return;
    }
    FOR_EACH_MEMBER (i, forming->cluster) {
        if (is_done ? is_foreign(forming, i) : is_missing(forming, i)) {
            g_strlcat(names, *names ? ", " : "", sizeof names);
            g_strlcat(names, forming->cluster->members[i].name, sizeof names);
        }
    }
    if (*names && is_done)
        g_snprintf(problem, size, "the data folder of %s is of another cluster; move the wrong one aside", names);
    else if (*names)
        g_snprintf(problem, size, "waiting for %s to found the cluster; start every member, with one key and list",
                   names);
}
