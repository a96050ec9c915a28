/* The verbs that show and change single partitions. */
#include <inttypes.h>

#include "api/policy/changes.h"
#include "base/error.h"
#include "config/number.h"
#include "config/partition_flags.h"
#include "config/partitions.h"
#include "config/partitions_text.h"
#include "db/retired_pkeys.h"

bool edit_check_size(const Partition *partition, GError **error)
{
    return (partition->members->len <= PARTITION_MAX_MEMBERS && partition->groups->len <= PARTITION_MAX_GROUPS) ||
           error_set(error, "partition 0x%04x has more than %u GUIDs or %u groups; use ALL, or split it",
                     partition->pkey, PARTITION_MAX_MEMBERS, PARTITION_MAX_GROUPS);
}

/* By name in any letter case, or else by P_Key. `found` is NULL if there is none. False if there are several. */
static bool look_up(const Edit *edit, const char *name, const Partition **found, GError **error)
{
    const Partition *numbered = NULL;
    uint64_t pkey = 0;

    *found = NULL;
    if (!number_parse(name, 10, 1, UINT16_MAX, &pkey))
        pkey = 0;
    for (unsigned i = 0; i < edit->policy->partitions->len; i++) {
        const Partition *partition = g_ptr_array_index(edit->policy->partitions, i);

        if (partition->pkey == (pkey & PKEY_BASE))
            numbered = partition;
        if (g_ascii_strcasecmp(partition->name, name) != 0)
            continue;
        if (*found)
            return error_set(error, "Both 0x%04x and 0x%04x are called \"%s\"; give the P_Key in place of the name.",
                             (*found)->pkey, partition->pkey, name);
        *found = partition;
    }
    if (!*found)
        *found = numbered;
    return true;
}

static const Partition *require(const Edit *edit, GError **error)
{
    const char *name = edit->request->operands[0];
    const Partition *found = NULL;

    if (!look_up(edit, name, &found, error))
        return NULL;
    if (!found)
        error_set(error, "No partition is called \"%s\"; qsmctl partition list shows them.", name);
    return found;
}

json_t *partition_summary_json(const Partition *partition)
{
    g_autofree char *classes = partition_format_classes(partition);

    return json_pack("{so so sb sb si ss si si}", "name", json_text(partition->name), "pkey",
                     json_sprintf("0x%04x", partition->pkey), "ipoib", partition_broadcast_group(partition) != NULL,
                     "indx0", partition->wants_index0, "sl", partition->sl, "classes", classes, "guids",
                     (int)partition->members->len, "groups", (int)partition->groups->len);
}

static bool list(Edit *edit, GError **error G_GNUC_UNUSED)
{
    json_t *partitions = json_array();

    for (unsigned i = 0; i < edit->policy->partitions->len; i++)
        json_array_append_new(partitions, partition_summary_json(g_ptr_array_index(edit->policy->partitions, i)));
    edit_give(edit, "partitions", partitions);
    return true;
}

static bool holds_key(const Port *port, const Partition *partition)
{
    for (unsigned i = 0; port->has_pkeys && i < port->pkey_count; i++)
        if ((port->pkeys[i] & PKEY_BASE) == partition->pkey)
            return true;
    return false;
}

static bool show(Edit *edit, GError **error)
{
    const Partition *partition = require(edit, error);

    if (!partition)
        return false;
    g_autoptr(GString) rule = g_string_new(NULL);
    json_t *members = json_array();

    for (unsigned i = 0; i < partition->members->len; i++) {
        const PartitionMember *member = &g_array_index(partition->members, PartitionMember, i);
        const Port *port = fabric_port(edit->fabric, member->guid);
        const char *state = !port ? "absent" : holds_key(port, partition) ? "programmed" : "pending";

        json_array_append_new(members, json_pack("{so ss ss so}", "guid", json_guid(member->guid), "membership",
                                                 membership_names[member->membership], "state", state, "node",
                                                 port ? json_text(port->node->description) : json_null()));
    }
    partition_format(rule, partition, NULL);
    json_object_update_new(edit->result->json, partition_summary_json(partition));
    edit_give(edit, "rule", json_document(rule->str));
    edit_give(edit, "members", members);
    return true;
}

/* A port that is named without a membership keeps the one that it has, so that a repeat never widens anything. */
static Membership decide(Membership held, const PortMention *mention, Membership otherwise)
{
    return !otherwise ? MEMBERSHIP_NONE : mention->membership ? mention->membership : held ? held : otherwise;
}

/* To say "done" would let the operator think that the port is shut out. */
static bool check_shut_out(const Edit *edit, const Partition *partition, uint64_t guid, GError **error)
{
    const Port *port = fabric_port(edit->fabric, guid);
    NodeType type = port ? port->node->info.type : NODE_CA;
    PortClass ports = type == NODE_SWITCH ? PORTS_SWITCHES : type == NODE_ROUTER ? PORTS_ROUTERS : PORTS_CAS;

    for (unsigned i = 0; partition->classes[PORTS_SELF] && i < edit->member_guids->len; i++)
        if (g_array_index(edit->member_guids, uint64_t, i) == guid)
            ports = PORTS_SELF;
    return !partition->classes[ports] ||
           error_set(error,
                     "Refused: 0x%016" PRIx64
                     " would stay in %s as one of %s; revoke that, or grant the port =limited.",
                     guid, partition->name, port_class_names[ports]);
}

static void store_members(Partition *partition, GTree *members)
{
    GArray *kept = g_array_new(FALSE, FALSE, sizeof(PartitionMember));

    for (GTreeNode *node = g_tree_node_first(members); node; node = g_tree_node_next(node)) {
        PartitionMember member = {*(uint64_t *)g_tree_node_key(node), GPOINTER_TO_UINT(g_tree_node_value(node))};

        if (member.membership)
            g_array_append_val(kept, member);
    }
    g_array_unref(partition->members);
    partition->members = kept;
}

static bool is_listed(const Partition *partition, const PortMention *mention)
{
    for (PortClass ports = 0; ports < PORT_CLASSES; ports++)
        if (mention->classes >> ports & 1 && partition->classes[ports])
            return true;
    return g_array_binary_search(partition->members, &mention->guid, guid_compare, NULL);
}

/* A file may list a node's GUID by mistake. To revoke that GUID takes out the entry, and the node's port too. */
static bool read_revoked(Edit *edit, const Partition *partition, const char *word, GArray *mentions, GError **error)
{
    PortMention literal, mention;
    bool has_entry = partitions_parse_port(word, &literal, NULL) && is_listed(partition, &literal);
    bool is_port = edit_read_port(edit, word, &mention, has_entry ? NULL : error);

    if (has_entry && (!is_port || literal.guid != mention.guid))
        g_array_append_val(mentions, literal);
    if (is_port)
        g_array_append_val(mentions, mention);
    if (is_port && !has_entry && !is_listed(partition, &mention))
        json_array_append_new(json_object_get(edit->result->json, "unmatched"), json_text(word));
    return is_port || has_entry;
}

static GArray *read_ports(Edit *edit, const Partition *partition, size_t first, bool revokes, GError **error)
{
    g_autoptr(GArray) mentions = g_array_new(FALSE, FALSE, sizeof(PortMention));

    if (revokes)
        edit_give(edit, "unmatched", json_array());
    for (size_t i = first; i < edit->request->n_operands; i++) {
        const char *word = edit->request->operands[i];
        PortMention mention;

        if (revokes ? !read_revoked(edit, partition, word, mentions, error)
                    : !edit_read_port(edit, word, &mention, error))
            return NULL;
        if (!revokes)
            g_array_append_val(mentions, mention);
    }
    return g_steal_pointer(&mentions);
}

/* Grants the ports from operand `first` on, or revokes them if `otherwise` is MEMBERSHIP_NONE. */
static bool put_with_ports(Edit *edit, Partition *partition, size_t first, Membership otherwise, GError **error)
{
    g_autoptr(GArray) named = read_ports(edit, partition, first, !otherwise, error);

    if (!named)
        return false;
    size_t count = named->len;
    PortMention *mentions = (PortMention *)named->data;
    g_autoptr(GTree) members = g_tree_new(guid_compare);

    for (unsigned i = 0; i < partition->members->len; i++) {
        PartitionMember *member = &g_array_index(partition->members, PartitionMember, i);

        g_tree_insert(members, &member->guid, GUINT_TO_POINTER(member->membership));
    }
    edit->result->concerned = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t i = 0; i < count; i++) {
        PortMention *mention = &mentions[i];

        for (PortClass ports = 0; ports < PORT_CLASSES; ports++)
            if (mention->classes >> ports & 1)
                partition->classes[ports] = decide(partition->classes[ports], mention, otherwise);
        if (!mention->guid)
            continue;
        Membership held = GPOINTER_TO_UINT(g_tree_lookup(members, &mention->guid));

        g_tree_insert(members, &mention->guid, GUINT_TO_POINTER(decide(held, mention, otherwise)));
        if (fabric_port(edit->fabric, mention->guid))
            g_array_append_val(edit->result->concerned, mention->guid);
    }
    for (size_t i = 0; i < count; i++) {
        if (!otherwise && mentions[i].guid && !check_shut_out(edit, partition, mentions[i].guid, error))
            return false;
        if (mentions[i].classes)
            g_clear_pointer(&edit->result->concerned, g_array_unref);
    }
    for (PortClass ports = 0; partition->pkey == PKEY_DEFAULT && ports < PORT_CLASSES; ports++)
        if (ports == PORTS_SELF ? partition->classes[ports] != MEMBERSHIP_FULL : !partition->classes[ports])
            return error_set(error, "Refused: hosts reach the SA through the default partition, so it needs ALL as at "
                                    "least limited, and SELF as full.");
    store_members(partition, members);
    if (!edit_check_size(partition, error))
        return false;
    db_partition_put(edit->batch, partition);
    return true;
}

static bool change_ports(Edit *edit, Membership otherwise, GError **error)
{
    const Partition *found = require(edit, error);
    g_autoptr(Partition) partition = found ? db_partition_get(edit->batch->view, found->pkey) : NULL;

    return partition && put_with_ports(edit, partition, 1, otherwise, error);
}

static bool grant(Edit *edit, GError **error)
{
    return change_ports(edit, MEMBERSHIP_FULL, error);
}

static bool revoke_ports(Edit *edit, GError **error)
{
    if (!change_ports(edit, MEMBERSHIP_NONE, error))
        return false;
    if (db_batch_is_empty(edit->batch))
        edit_say(edit,
                 "Nothing to change: no such port is in %s. A host that is absent is known only by its port GUID; "
                 "qsmctl partition show lists those.",
                 edit->request->operands[0]);
    return true;
}

static uint16_t first_free_pkey(const Edit *edit)
{
    const DbView *view = edit->batch->base;
    uint16_t pkey = 1;

    while (pkey < PKEY_DEFAULT && (db_get(view, DB_KEY(DB_PARTITION, pkey)) ||
                                   db_retired_pkey_holder(view, edit->fabric, &edit->policy->options, pkey)))
        pkey++;
    return pkey;
}

static bool add(Edit *edit, GError **error)
{
    char **operands = edit->request->operands;
    g_autofree char *name = g_strstrip(g_strndup(operands[0], strcspn(operands[0], "=,")));
    const Partition *namesake = NULL;
    Membership otherwise = MEMBERSHIP_FULL;
    uint64_t pkey = 0;
    /* No port's GUID is so small. */
    bool has_pkey_operand = edit->request->n_operands > 1 && number_parse(operands[1], 10, 1, UINT16_MAX, &pkey);

    if (!look_up(edit, name, &namesake, error))
        return false;
    if (!has_pkey_operand)
        pkey = namesake ? namesake->pkey : first_free_pkey(edit);
    g_autoptr(Partition) wanted = partitions_parse_heading(operands[0], (uint16_t)pkey, &otherwise, error);
    g_autoptr(Partition) held = wanted ? db_partition_get(edit->batch->view, wanted->pkey) : NULL;

    if (!wanted)
        return false;
    if (has_pkey_operand && wanted->pkey != (pkey & PKEY_BASE))
        return error_set(error, "Refused: two P_Keys are given; write NAME=PKEY, and then the ports.");
    if (namesake && namesake->pkey != wanted->pkey)
        return error_set(error, "Refused: %s has the P_Key 0x%04x; choose another name.", name, namesake->pkey);
    if (held && !namesake)
        return error_set(error, "Refused: the P_Key 0x%04x belongs to %s; choose another.", held->pkey, held->name);
    if (held && strchr(operands[0], ',') && !partition_has_same_flags(held, wanted))
        return error_set(error, "Refused: %s exists with other flags; change those with qsmctl partition set.", name);
    edit_give(edit, "pkey", json_sprintf("0x%04x", wanted->pkey));
    return put_with_ports(edit, held ? held : wanted, 1 + has_pkey_operand, otherwise, error);
}

static bool set_flags(Edit *edit, GError **error)
{
    const Partition *found = require(edit, error);
    g_autoptr(Partition) partition = found ? db_partition_get(edit->batch->view, found->pkey) : NULL;
    g_autoptr(GString) flags = g_string_new(edit->request->operands[1]);

    for (size_t i = 2; i < edit->request->n_operands; i++)
        g_string_append_printf(flags, ",%s", edit->request->operands[i]);
    if (!partition || !partition_change_flags(partition, flags->str, error) || !edit_check_size(partition, error))
        return false;
    db_partition_put(edit->batch, partition);
    return true;
}

static bool remove_partition(Edit *edit, GError **error)
{
    const Partition *found = NULL;

    if (!look_up(edit, edit->request->operands[0], &found, error))
        return false;
    if (found && found->pkey == PKEY_DEFAULT)
        return error_set(error, "Refused: hosts reach the SA through the default partition; to narrow it, run qsmctl "
                                "partition grant 0x7fff ALL=limited.");
    if (found)
        db_delete(edit->batch, DB_KEY(DB_PARTITION, found->pkey));
    else
        edit_say(edit, "Nothing to change: no partition is called \"%s\".", edit->request->operands[0]);
    return true;
}

const EditVerb partition_edits[] = {
    {"partition list", 0, false, list},
    {"partition show", 1, false, show},
    {"partition add", 1, true, add},
    {"partition set", 2, true, set_flags},
    {"partition remove", 1, true, remove_partition},
    {"partition grant", 2, true, grant},
    {"partition revoke", 2, true, revoke_ports},
    {0},
};
