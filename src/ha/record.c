#include "ha/record.h"

#include "db/format.h"
#include "ha/restart.h"
#include "ha/roster.h"
#include "ha/seats.h"

enum { CHANGES_KEPT = 32, STEADY_MS = 600000 };

typedef struct {
    Pb__Mastership record;
    Pb__Mastership__Member members[CLUSTER_MAX_MEMBERS], *member_pointers[CLUSTER_MAX_MEMBERS];
    Ancestry ancestry;
} Draft;

/* It gets the keys of SELF, so a note over the fabric, whose sender may have guessed its seat, does not count. */
static uint64_t proven_port_guid(const Role *role, unsigned member)
{
    const Pb__Mastership__Member *entry = roster_entry(role, member);
    const Pb__Heartbeat *heartbeat = role->peers[member].heartbeat;
    uint64_t guid = member == role->cluster->self ? role->port.guid : heartbeat ? heartbeat->port_guid : 0;

    return guid || !entry ? guid : entry->port_guid;
}

static void draft_init(Draft *draft, const Role *role)
{
    draft->record = *role->record;
    draft->record.members = draft->member_pointers;
    draft->record.n_members = 0;
    FOR_EACH_MEMBER (member, role->cluster) {
        const Pb__Mastership__Member *entry = roster_entry(role, member);

        draft->members[member] = entry ? *entry : (Pb__Mastership__Member)PB__MASTERSHIP__MEMBER__INIT;
        draft->members[member].name = (char *)roster_name(role, member);
        draft->members[member].port_guid = proven_port_guid(role, member);
        draft->member_pointers[draft->record.n_members++] = &draft->members[member];
    }
}

static void give_ancestry(Draft *draft, const Role *role)
{
    Ancestry *ancestry = &draft->ancestry;

    *ancestry = role->record->epoch ? db_ancestry_get(role->journal.committed) : role->setup.first_ancestry;
    if (!ancestry->has_key && draft->record.format >= FORMAT_WITH_HOST_CARE)
        ancestry_make_key(ancestry);
    draft->record.ancestry_key = (ProtobufCBinaryData){ancestry->has_key ? sizeof ancestry->key : 0, ancestry->key};
    draft->record.restored_s = ancestry->restored_s;
}

static DbBatch *batch_of(const Role *role, Draft *draft)
{
    DbBatch *batch = db_batch_new(role->journal.committed);

    give_ancestry(draft, role);
    db_put_message(batch, DB_KEY(DB_MASTERSHIP, 0), &draft->record.base);
    return batch;
}

/* A new cluster has nothing to go back to, so it starts with the newest format, unless a founder is known to be older.
 * An older one that has not been heard cannot read the entries, and says so until it is upgraded. */
static unsigned common_format(const Role *role)
{
    unsigned format = CLUSTER_FORMAT;

    FOR_EACH_MEMBER (member, role->cluster)
        if (role->peers[member].format)
            format = MIN(format, role->peers[member].format);
    return format;
}

void record_claim(Role *role, const Claim *claim)
{
    const Pb__Mastership *last = role->record;
    char *own_name = (char *)roster_name(role, role->cluster->self);
    int64_t last_age_ms = role->now_ms - role->record_seen_ms;
    int last_master = roster_find(role, last->master);
    g_autoptr(GPtrArray) predecessors = g_ptr_array_new(), changes = g_ptr_array_new();
    Pb__Mastership__Change change = PB__MASTERSHIP__CHANGE__INIT;
    Draft draft;

    draft_init(&draft, role);
    /* A claimant that never started has not outwaited its own predecessors. */
    for (size_t i = 0; i <= last->n_predecessors; i++) {
        char *name = i < last->n_predecessors ? last->predecessors[i] : last->master;

        if (*name && strcmp(name, own_name) != 0 &&
            !g_ptr_array_find_with_equal_func(predecessors, name, g_str_equal, NULL))
            g_ptr_array_add(predecessors, name);
    }
    role->claimed_epoch = change.epoch = draft.record.epoch = MAX(last->epoch, role_epoch(role)) + 1;
    change.master = draft.record.master = own_name;
    change.reason = (char *)claim->reason;
    change.unix_ms = role->now_ms + role->setup.unix_offset_ms;
    for (size_t i = last->n_changes >= CHANGES_KEPT; i < last->n_changes; i++)
        g_ptr_array_add(changes, last->changes[i]);
    g_ptr_array_add(changes, &change);

    if (claim->follows_failure && last_master >= 0 && last_master != (int)role->cluster->self)
        draft.members[last_master].failures = last_age_ms < STEADY_MS ? draft.members[last_master].failures + 1 : 1;
    draft.record.silences =
        (last_age_ms < SILENCES_KEPT_MS ? last->silences : 0) + (claim->reason == vacancy_by_silence);
    if (!last->epoch)
        draft.record.format = common_format(role);
    draft.record.incarnation = role->setup.incarnation;
    draft.record.chosen = claim->is_chosen || strcmp(last->chosen, own_name) == 0 ? own_name : NULL;
    draft.record.predecessors = (char **)predecessors->pdata;
    draft.record.n_predecessors = predecessors->len;
    draft.record.changes = (Pb__Mastership__Change **)changes->pdata;
    draft.record.n_changes = changes->len;
    role->is_committing = true;
    role->hooks.claim(role->hooks.user, draft.record.epoch, batch_of(role, &draft));
}

static bool is_up_to_date(const Role *role)
{
    const Orders *orders = &role->orders;

    FOR_EACH_MEMBER (member, role->cluster)
        if (!roster_entry(role, member) || roster_entry(role, member)->port_guid != proven_port_guid(role, member))
            return false;
    return role->record->n_members == cluster_size(role->cluster) && !seats_have_news(role) &&
           !role->record->n_predecessors && !orders->drain && !orders->undrain && !orders->pause && !orders->resume &&
           !orders->acknowledgement.id && !orders->seize_reason && orders->format <= role->record->format;
}

void record_tend(Role *role)
{
    Orders *orders = &role->orders;
    Draft draft;

    if (is_up_to_date(role))
        return;
    draft_init(&draft, role);
    g_autoptr(GPtrArray) outsiders = seats_next_trusting_outsiders(role);

    draft.record.trusting_outsiders = (char **)outsiders->pdata;
    draft.record.n_trusting_outsiders = outsiders->len;
    draft.record.n_predecessors = 0;
    draft.record.format = MAX(draft.record.format, orders->format);
    draft.record.is_paused = (draft.record.is_paused || orders->pause) && !orders->resume;
    if (orders->seize_reason)
        draft.record.chosen = draft.record.master;
    FOR_EACH_MEMBER (member, role->cluster) {
        Pb__Mastership__Member *entry = &draft.members[member];

        entry->is_drained = (entry->is_drained || orders->drain >> member & 1) && !(orders->undrain >> member & 1);
        if (orders->undrain >> member & 1)
            entry->failures = 0;
    }
    DbBatch *batch = batch_of(role, &draft);

    seats_put_news(role, batch);
    if (orders->acknowledgement.id)
        db_acknowledge(batch, orders->acknowledgement, role_unix_ms(role));
    g_free(orders->seize_reason);
    *orders = (Orders){0};
    role->is_committing = true;
    role->hooks.commit(role->hooks.user, role->tenure.id, batch);
}
