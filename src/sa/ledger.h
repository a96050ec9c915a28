/* sa/ledger.h: the batch that the subnet administrator is building, with the indexes that its writes need. Every
 * change goes through here, so the indexes always describe the batch. Queries never use them. The Sa owns it. */
#pragma once
#include "db/aliases.h"
#include "db/groups.h"
#include "db/services.h"
#include "sa/accounts.h"
#include "sa/bounds.h"
#include "sa/mlids.h"

typedef struct {
    DbBatch *batch; /* NULL unless one is open. */
    DbView *view;   /* What the indexes describe, with an open batch's changes. */
    uint64_t fence_token, batches;

    Tally *groups_by_pkey;
    Tally *groups_by_port; /* By the GUID that is the member, which may be an alias. */
    Tally *full_members;   /* By MLID and MGID. */
    Mlids mlids;
    /* By the port that sent the request. A group that a host makes lasts only while it has a member, so whoever is
     * charged for those is charged for the group. */
    Accounts memberships, services;
} Ledger;

void ledger_init(Ledger *ledger);
void ledger_clear(Ledger *ledger);

/* Costs what differs from the last view or batch, so it also undoes a batch that was not committed. */
void ledger_follow(Ledger *ledger, DbView *view);
void ledger_open(Ledger *ledger, DbView *view, uint64_t fence_token);
DbBatch *ledger_close(Ledger *ledger); /* The caller takes the batch. */

void ledger_put_group(Ledger *ledger, const Group *group);
void ledger_delete_group(Ledger *ledger, const Group *group); /* With its members. */
/* `old` is what the batch has for that member now. */
void ledger_change_member(Ledger *ledger, const Group *group, const GroupMember *old, const GroupMember *member);
/* Deletes a group that is not configured and has no full member. */
void ledger_end_if_deserted(Ledger *ledger, const Group *group);
void ledger_remove_member(Ledger *ledger, const Group *group, uint64_t port_guid); /* The group may end. */
/* Takes a port or an alias out of each of its groups, but for those that `stays` says. That may be NULL. */
void ledger_leave_groups(Ledger *ledger, uint64_t port_guid, bool (*stays)(const Group *group, const void *user),
                         const void *user);

/* An alias that the block loses also leaves its groups. */
void ledger_put_aliases(Ledger *ledger, uint64_t port_guid, unsigned block, const AliasBlock *aliases);

void ledger_set_service(Ledger *ledger, const DbKey *key, GBytes *value); /* A NULL value deletes. */
