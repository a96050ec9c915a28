#include "sa/ledger.h"

#include "mad/attributes.h"
#include "sa/mgid.h"

enum { SHARING_PERCENT = 50, WARNING_PERCENT = 80, CALM_PERCENT = 70, RESERVE_GAP_MLIDS = 64 };

void ledger_init(Ledger *ledger)
{
    *ledger = (Ledger){.view = db_view_new(NULL),
                       .groups_by_pkey = tally_new(),
                       .groups_by_mlid = tally_new(),
                       .groups_by_port = tally_new(),
                       .full_members = tally_new(),
                       .solicited_mlids = tally_new(),
                       .services_by_owner = tally_new(),
                       .first_free_mlid = MLID_FIRST};
}

void ledger_clear(Ledger *ledger)
{
    db_view_unref(ledger->view);
    g_hash_table_unref(ledger->groups_by_pkey);
    g_hash_table_unref(ledger->groups_by_mlid);
    g_hash_table_unref(ledger->groups_by_port);
    g_hash_table_unref(ledger->full_members);
    g_hash_table_unref(ledger->solicited_mlids);
    g_hash_table_unref(ledger->services_by_owner);
}

static void count_group(Ledger *ledger, const Group *group, int change)
{
    tally_add(ledger->groups_by_pkey, group->parameters.pkey & PKEY_BASE, group->parameters.mgid, change);
    tally_add(ledger->groups_by_mlid, group->mlid, group->parameters.mgid, change);
    if (!group->is_configured && mgid_is_solicited_node(group->parameters.mgid))
        tally_add(ledger->solicited_mlids, group->parameters.pkey & PKEY_BASE, (Gid){.id = group->mlid}, change);
    if (change < 0)
        ledger->first_free_mlid = MIN(ledger->first_free_mlid, group->mlid);
}

static bool is_full(GroupMember member)
{
    return member.join_state & (JOIN_FULL | JOIN_SEND_ONLY_FULL);
}

static void count_member(Ledger *ledger, uint64_t mlid, Gid mgid, GroupMember before, GroupMember after)
{
    int change = !!after.join_state - !!before.join_state;

    ledger->memberships += (unsigned)change;
    tally_add(ledger->groups_by_port, after.port_guid, mgid, change);
    tally_add(ledger->full_members, mlid, mgid, is_full(after) - is_full(before));
}

static void count_service(Ledger *ledger, const DbKey *key, GBytes *value, int change)
{
    Service service;

    if (!db_service_of(key, value, &service))
        return;
    ledger->services += (unsigned)change;
    tally_add(ledger->services_by_owner, service.owner, (Gid){0}, change);
}

static void follow_group(const DbKey *key G_GNUC_UNUSED, GBytes *before, GBytes *after, void *ledger)
{
    Group group;

    if (db_group_of(before, &group))
        count_group(ledger, &group, -1);
    if (db_group_of(after, &group))
        count_group(ledger, &group, 1);
}

static void follow_member(const DbKey *key, GBytes *before, GBytes *after, void *ledger)
{
    count_member(ledger, key->id[0], (Gid){key->id[1], key->id[2]}, db_member_of(key, before),
                 db_member_of(key, after));
}

static void follow_service(const DbKey *key, GBytes *before, GBytes *after, void *ledger)
{
    count_service(ledger, key, before, -1);
    count_service(ledger, key, after, 1);
}

void ledger_follow(Ledger *ledger, DbView *view)
{
    g_autoptr(DbView) before = ledger->view;

    ledger->view = db_view_ref(view);
    db_compare(before, view, DB_KEY(DB_GROUP, 0), 0, follow_group, ledger);
    db_compare(before, view, DB_KEY(DB_GROUP_MEMBER, 0), 0, follow_member, ledger);
    db_compare(before, view, DB_KEY(DB_SERVICE, 0), 0, follow_service, ledger);
}

void ledger_open(Ledger *ledger, DbView *view, uint64_t epoch)
{
    ledger_follow(ledger, view);
    ledger->batch = db_batch_new(view);
    ledger->epoch = epoch;
    ledger->batches++;
    db_view_unref(ledger->view);
    ledger->view = db_view_ref(ledger->batch->view);
}

DbBatch *ledger_close(Ledger *ledger)
{
    db_view_unref(ledger->view);
    ledger->view = db_view_new(ledger->batch->view); /* The batch goes to another thread. */
    return g_steal_pointer(&ledger->batch);
}

uint16_t ledger_free_mlid(Ledger *ledger, unsigned mlid_count)
{
    while (tally_size(ledger->groups_by_mlid, ledger->first_free_mlid))
        ledger->first_free_mlid++;
    return ledger->first_free_mlid < MLID_FIRST + mlid_count ? ledger->first_free_mlid : 0;
}

static bool uses_percent(const Ledger *ledger, unsigned mlid_count, unsigned percent)
{
    return g_hash_table_size(ledger->groups_by_mlid) * 100 >= mlid_count * percent;
}

/* A master with a quorum gives out the lowest free MLIDs. One without keeps above those, in a stripe of its own. */
static uint16_t new_mlid(Ledger *ledger, unsigned mlid_count)
{
    const Holdover *holdover = &ledger->view->holdover;

    for (unsigned i = g_hash_table_size(ledger->groups_by_mlid) + RESERVE_GAP_MLIDS;
         holdover->stripes && i < mlid_count; i++)
        if (i % holdover->stripes == holdover->stripe && !tally_size(ledger->groups_by_mlid, MLID_FIRST + i))
            return (uint16_t)(MLID_FIRST + i);
    return ledger_free_mlid(ledger, mlid_count);
}

uint16_t ledger_choose_mlid(Ledger *ledger, const GroupParameters *group, unsigned mlid_count)
{
    uint16_t pkey = group->pkey & PKEY_BASE;
    bool shares = mgid_is_solicited_node(group->mgid) && uses_percent(ledger, mlid_count, SHARING_PERCENT) &&
                  tally_size(ledger->solicited_mlids, pkey);

    /* In turn, so that no MLID gathers every host. */
    for (unsigned tried = 0; shares && tried < mlid_count; tried++) {
        ledger->last_shared = (ledger->last_shared + 1) % mlid_count;
        if (tally_count(ledger->solicited_mlids, pkey, (Gid){.id = MLID_FIRST + ledger->last_shared}))
            return (uint16_t)(MLID_FIRST + ledger->last_shared);
    }
    return new_mlid(ledger, mlid_count);
}

void ledger_warn_of_mlids(Ledger *ledger, unsigned mlid_count)
{
    bool was_short = ledger->is_short_of_mlids;

    ledger->is_short_of_mlids = uses_percent(ledger, mlid_count, was_short ? CALM_PERCENT : WARNING_PERCENT);
    if (ledger->is_short_of_mlids && !was_short)
        g_warning("multicast tables nearly full used=%u mlids=%u reason=\"no group can be created once the smallest "
                  "switch's table is full; see what creates them with saquery -g\"",
                  g_hash_table_size(ledger->groups_by_mlid), mlid_count);
}

void ledger_put_group(Ledger *ledger, const Group *group)
{
    Group old;

    if (db_group_get(ledger->view, group->parameters.mgid, &old))
        count_group(ledger, &old, -1);
    count_group(ledger, group, 1);
    db_group_put(ledger->batch, group);
}

void ledger_delete_group(Ledger *ledger, const Group *group)
{
    g_autoptr(GArray) members = db_members_get(ledger->view, group);

    for (unsigned i = 0; i < members->len; i++)
        ledger_put_member(ledger, group, (GroupMember){.port_guid = g_array_index(members, GroupMember, i).port_guid});
    count_group(ledger, group, -1);
    db_group_delete(ledger->batch, group);
}

void ledger_put_member(Ledger *ledger, const Group *group, GroupMember member)
{
    count_member(ledger, group->mlid, group->parameters.mgid, db_member_get(ledger->view, group, member.port_guid),
                 member);
    db_member_put(ledger->batch, group, member);
}

void ledger_end_if_deserted(Ledger *ledger, const Group *group)
{
    if (!group->is_configured && !tally_count(ledger->full_members, group->mlid, group->parameters.mgid))
        ledger_delete_group(ledger, group);
}

void ledger_remove_member(Ledger *ledger, const Group *group, uint64_t port_guid)
{
    ledger_put_member(ledger, group, (GroupMember){.port_guid = port_guid});
    ledger_end_if_deserted(ledger, group);
}

void ledger_leave_groups(Ledger *ledger, uint64_t port_guid, bool (*stays)(const Group *group, const void *user),
                         const void *user)
{
    g_autoptr(GArray) mgids = tally_items(ledger->groups_by_port, port_guid);
    Group group;

    for (unsigned i = 0; i < mgids->len; i++)
        if (db_group_get(ledger->view, g_array_index(mgids, Gid, i), &group) && !(stays && stays(&group, user)))
            ledger_remove_member(ledger, &group, port_guid);
}

/* A port that turns up with the GUID of an alias outranks it, and its groups are its own. */
typedef struct {
    const Ledger *ledger;
    uint64_t alias;
} Alias;

static bool is_not_the_aliases(const Group *group, const void *user)
{
    const Alias *alias = user;

    return !db_member_get(alias->ledger->view, group, alias->alias).alias_of;
}

void ledger_put_aliases(Ledger *ledger, uint64_t port_guid, unsigned block, const AliasBlock *aliases)
{
    AliasBlock old = db_alias_block_get(ledger->view, port_guid, block);

    for (unsigned i = 0; i < GUID_BLOCK_GUIDS; i++)
        if (old.guids[i] && old.guids[i] != aliases->guids[i])
            ledger_leave_groups(ledger, old.guids[i], is_not_the_aliases, &(Alias){ledger, old.guids[i]});
    db_alias_block_put(ledger->batch, port_guid, block, aliases);
}

void ledger_set_service(Ledger *ledger, const DbKey *key, GBytes *value)
{
    follow_service(key, db_get(ledger->view, key), value, ledger);
    db_view_set(ledger->view, key, value);
}
