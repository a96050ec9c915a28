/* The verb that puts a new adapter's port in the place of an old one. */
#include <inttypes.h>

#include "api/policy/edit.h"
#include "base/error.h"
#include "base/message.h"
#include "config/number.h"
#include "config/qos_rename.h"
#include "db/heirs.h"
#include "mad/attributes.h"

typedef struct {
    uint64_t old_guid, new_guid;
    const Port *new_port; /* NULL until it is plugged in. */
} Swap;

static bool parse_guid(const char *text, uint64_t *guid)
{
    return number_parse(text, 10, UINT16_MAX + 1, UINT64_MAX, guid);
}

static bool find_ports(Edit *edit, Swap *swap, GError **error)
{
    char **names = edit->request->operands;
    g_autoptr(GError) cause = NULL;

    if (!parse_guid(names[0], &swap->old_guid))
        return error_set(error, "\"%s\" is no GUID; give the old port's, such as 0x0002c90300a1b2c3.", names[0]);
    scoped_message Pb__Lid *held =
        db_get_message(edit->batch->base, DB_KEY(DB_LID, swap->old_guid), &pb__lid__descriptor);

    if (fabric_port(edit->fabric, swap->old_guid) || (!held && fabric_node(edit->fabric, swap->old_guid)) ||
        (held && !held->absent_since))
        return error_set(error, "Refused: %s is still on the fabric; unplug it first.", names[0]);
    swap->new_port = edit_find_port(edit, names[1], &cause);
    if (!swap->new_port && (!parse_guid(names[1], &swap->new_guid) || fabric_node(edit->fabric, swap->new_guid)))
        return error_set(error, "%s", cause->message);
    if (swap->new_port && swap->new_port->node->sw)
        return error_set(error, "Refused: %s is no cabled port of an adapter; name one.", names[1]);
    if (swap->new_port)
        swap->new_guid = swap->new_port->guid;
    for (unsigned i = 0; swap->new_port && i < edit->member_guids->len; i++)
        if (g_array_index(edit->member_guids, uint64_t, i) == swap->new_guid)
            return error_set(error, "Refused: %s is a member's port, whose LID must not change; unplug it first.",
                             names[1]);
    return swap->old_guid != swap->new_guid || error_set(error, "Refused: the two GUIDs are the same; check them.");
}

static bool find_listed(const Partition *partition, uint64_t guid, unsigned *index)
{
    return g_array_binary_search(partition->members, &guid, guid_compare, index);
}

/* `other` gets a partition that lists only the new port, if there is one. */
static void move_partitions(Edit *edit, const Swap *swap, const Partition **other)
{
    for (unsigned i = 0; i < edit->policy->partitions->len; i++) {
        const Partition *partition = edit->policy->partitions->pdata[i];
        unsigned old_index = 0, new_index = 0;
        bool has_new = find_listed(partition, swap->new_guid, &new_index);

        if (!find_listed(partition, swap->old_guid, &old_index)) {
            *other = has_new ? partition : *other;
            continue;
        }
        g_autoptr(Partition) changed = db_partition_get(edit->batch->view, partition->pkey);

        g_array_index(changed->members, PartitionMember, old_index).guid = swap->new_guid;
        if (has_new)
            g_array_remove_index(changed->members, new_index);
        g_array_sort(changed->members, guid_compare);
        db_partition_put(edit->batch, changed);
    }
}

static bool move_qos(Edit *edit, const Swap *swap, GError **error)
{
    GBytes *text = db_get(edit->batch->base, DB_KEY(DB_QOS_POLICY, 0));
    g_autoptr(GBytes) renamed = text ? qos_rename_port(text, swap->old_guid, swap->new_guid, error) : NULL;

    if (renamed)
        db_qos_policy_put(edit->batch, renamed);
    return !text || renamed;
}

/* False if the view has no record of the swap. `lid` gets the one that is yet to move, or 0. */
static bool find_swap(const DbView *view, const Swap *swap, uint16_t *lid)
{
    g_autoptr(GArray) heirs = db_heirs(view);
    bool is_recorded = false;

    *lid = 0;
    for (unsigned i = 0; i < heirs->len; i++) {
        const Heir *heir = &g_array_index(heirs, Heir, i);

        is_recorded |= heir->old_guid == swap->old_guid && heir->new_guid == swap->new_guid;
        if (heir->new_guid == swap->new_guid && heir->is_due)
            *lid = heir->lid;
    }
    return is_recorded;
}

static bool replace(Edit *edit, GError **error)
{
    DbBatch *batch = edit->batch;
    const Partition *other = NULL;
    Swap swap = {0};
    uint16_t lid = 0;

    if (!find_ports(edit, &swap, error))
        return false;
    edit->result->concerned = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (swap.new_port)
        g_array_append_val(edit->result->concerned, swap.new_guid);
    move_partitions(edit, &swap, &other);
    if (find_swap(batch->base, &swap, &lid) && db_batch_is_empty(batch) &&
        (lid || !db_get(batch->base, DB_KEY(DB_LID, swap.old_guid))))
        return true;
    if (other)
        return error_set(error, "Refused: the new port is in %s and the old one is not; revoke that first.",
                         other->name);
    if (!move_qos(edit, &swap, error))
        return false;
    bool has_policy = !db_batch_is_empty(batch);

    db_heir_put(batch, swap.old_guid, swap.new_guid, swap.new_port ? swap.new_port->lid : 0);
    find_swap(batch->view, &swap, &lid);
    if (lid)
        edit_give(edit, "changes", json_pack("[o]", json_sprintf("give LID %u to 0x%016" PRIx64, lid, swap.new_guid)));
    if (lid && swap.new_port && swap.new_port->info.state == PORT_ACTIVE && swap.new_port->lid != lid &&
        !request_text(edit->request, "force"))
        return error_set(error,
                         "Refused: 0x%016" PRIx64 " is Active with LID %u, and a change to %u breaks its connections; "
                         "unplug it first, or add --force.",
                         swap.new_guid, swap.new_port->lid, lid);
    return lid || has_policy ||
           error_set(error, "Refused: no LID, partition or QoS rule belongs to 0x%016" PRIx64 "; check the GUID.",
                     swap.old_guid);
}

const EditVerb port_edits[] = {{"port replace", 2, true, replace}, {0}};
