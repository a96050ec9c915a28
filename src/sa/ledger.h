/* sa/ledger.h: the batch that the subnet administrator is building, with the indexes that its writes need. Every
 * change goes through here, so the indexes always describe the batch. Queries never use them. The Sa owns it. */
#pragma once
#include "db/aliases.h"
#include "db/groups.h"
#include "db/services.h"
#include "sa/tally.h"

typedef struct {
    DbBatch *batch; /* NULL unless one is open. */
    DbView *view;   /* What the indexes describe, with an open batch's changes. */
    uint64_t epoch, batches;

    Tally *groups_by_pkey, *groups_by_mlid, *groups_by_port;
    Tally *full_members;      /* By MLID and MGID. */
    Tally *solicited_mlids;   /* By P_Key, with the MLID as the id of a GID. */
    Tally *services_by_owner; /* Under the GID 0. */
    unsigned memberships, services;
    uint16_t first_free_mlid; /* None below it is free. */
    unsigned last_shared;     /* Counted from the first MLID. */
    bool is_short_of_mlids;
} Ledger;

void ledger_init(Ledger *ledger);
void ledger_clear(Ledger *ledger);

/* Costs what differs from the last view or batch, so it also undoes a batch that was not committed. */
void ledger_follow(Ledger *ledger, DbView *view);
void ledger_open(Ledger *ledger, DbView *view, uint64_t epoch);
DbBatch *ledger_close(Ledger *ledger); /* The caller takes the batch. */

uint16_t ledger_free_mlid(Ledger *ledger, unsigned mlid_count); /* The lowest, or 0. */
/* For a group that a host creates. Once half are in use, the solicited-node groups of a partition share theirs. */
uint16_t ledger_choose_mlid(Ledger *ledger, const GroupParameters *group, unsigned mlid_count);
void ledger_warn_of_mlids(Ledger *ledger, unsigned mlid_count); /* Once, when 80% are in use. */
void ledger_put_group(Ledger *ledger, const Group *group);
void ledger_delete_group(Ledger *ledger, const Group *group); /* With its members. */
void ledger_put_member(Ledger *ledger, const Group *group, GroupMember member);
/* Deletes a group that is not configured and has no full member. */
void ledger_end_if_deserted(Ledger *ledger, const Group *group);
void ledger_remove_member(Ledger *ledger, const Group *group, uint64_t port_guid); /* The group may end. */
/* Takes a port or an alias out of each of its groups, but for those that `stays` says. That may be NULL. */
void ledger_leave_groups(Ledger *ledger, uint64_t port_guid, bool (*stays)(const Group *group, const void *user),
                         const void *user);

/* An alias that the block loses also leaves its groups. */
void ledger_put_aliases(Ledger *ledger, uint64_t port_guid, unsigned block, const AliasBlock *aliases);

void ledger_set_service(Ledger *ledger, const DbKey *key, GBytes *value); /* A NULL value deletes. */
