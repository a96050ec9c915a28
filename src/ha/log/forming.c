#include "ha/log/forming.h"

#include <string.h>

static bool is_same_list(const uint64_t a[CLUSTER_MAX_MEMBERS], const uint64_t b[CLUSTER_MAX_MEMBERS])
{
    return memcmp(a, b, CLUSTER_MAX_MEMBERS * sizeof *a) == 0;
}

bool forming_hear(Forming *forming, unsigned member, const Pb__LogGreeting *greeting)
{
    Acquaintance other = {.is_heard = true, .is_formed = greeting->is_formed, .said.id = greeting->id};

    if (greeting->id == 0 || greeting->n_founders != forming->cluster->count)
        return false;
    for (size_t i = 0; i < greeting->n_founders; i++) {
        if (greeting->is_formed && greeting->founders[i] == 0)
            return false;
        other.said.founders[i] = greeting->founders[i];
    }
    forming->others[member] = other;
    return true;
}

void forming_forget(Forming *forming, unsigned member)
{
    forming->others[member] = (Acquaintance){0};
}

bool forming_is_done(const Forming *forming)
{
    return forming->identity.founders[0] != 0;
}

void forming_view(const Forming *forming, uint64_t ids[CLUSTER_MAX_MEMBERS])
{
    for (unsigned i = 0; i < CLUSTER_MAX_MEMBERS; i++) {
        uint64_t seen = i == forming->cluster->self ? forming->identity.id : forming->others[i].said.id;

        ids[i] = forming_is_done(forming) ? forming->identity.founders[i] : seen;
    }
}

/* Of the members that have formed, how many have these founders. */
static unsigned count_holders(const Forming *forming, const uint64_t founders[CLUSTER_MAX_MEMBERS])
{
    unsigned count = 0;

    for (unsigned i = 0; i < forming->cluster->count; i++)
        count += forming->others[i].is_formed && is_same_list(forming->others[i].said.founders, founders);
    return count;
}

/* The one whose founders most others share, or NULL if none has formed. */
static const Acquaintance *find_most_followed(const Forming *forming)
{
    const Acquaintance *best = NULL;

    for (unsigned i = 0; i < forming->cluster->count; i++) {
        const Acquaintance *other = &forming->others[i];

        if (other->is_formed &&
            (!best || count_holders(forming, other->said.founders) > count_holders(forming, best->said.founders)))
            best = other;
    }
    return best;
}

bool forming_decide(const Forming *forming, LogIdentity *decided)
{
    const Acquaintance *formed = find_most_followed(forming);

    if (formed) {
        *decided = formed->said;
        decided->id = forming->identity.id;
        return true;
    }
    decided->id = forming->identity.id;
    forming_view(forming, decided->founders);
    for (unsigned i = 0; i < forming->cluster->count; i++) {
        const Acquaintance *other = &forming->others[i];

        if (i != forming->cluster->self && !(other->is_heard && is_same_list(other->said.founders, decided->founders)))
            return false;
    }
    return true;
}

bool forming_is_fellow(const Forming *forming, unsigned member)
{
    const Acquaintance *other = &forming->others[member];

    return other->is_formed && is_same_list(other->said.founders, forming->identity.founders);
}

bool forming_is_outvoted(const Forming *forming)
{
    const Acquaintance *formed = find_most_followed(forming);

    return formed && !is_same_list(formed->said.founders, forming->identity.founders) &&
           count_holders(forming, formed->said.founders) > forming->cluster->count / 2;
}

static bool is_missing(const Forming *forming, unsigned member)
{
    if (member == forming->cluster->self)
        return false;
    for (unsigned i = 0; i < forming->cluster->count; i++)
        if (forming->others[i].is_heard && forming->others[i].said.founders[member] == 0)
            return true;
    return !forming->others[member].is_heard;
}

void forming_describe(const Forming *forming, char *problem, size_t size)
{
    bool is_done = forming_is_done(forming);
    char names[100] = "";

    for (unsigned i = 0; i < forming->cluster->count; i++) {
        if (is_done ? forming->others[i].is_formed && !forming_is_fellow(forming, i) : is_missing(forming, i)) {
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
