#include "db/former_names.h"

#include "base/message.h"
#include "db/format.h"
#include "proto/fabric.pb-c.h"
#include "proto/records.pb-c.h"

void db_former_names_note(DbBatch *batch, uint64_t node_guid)
{
    scoped_message Pb__Node *node = db_get_message(batch->view, DB_KEY(DB_NODE, node_guid), &pb__node__descriptor);

    if (!node || node->switch_info.len || db_format(batch->view) < FORMAT_WITH_HOST_CARE)
        return;
    for (size_t i = 0; i < node->n_ports; i++) {
        uint64_t guid = node->ports[i]->guid;
        scoped_message Pb__Lid *held = db_get_message(batch->view, DB_KEY(DB_LID, guid), &pb__lid__descriptor);

        if (!held)
            continue;
        Pb__Lid named = *held;

        named.former_node = node_guid;
        named.former_description = node->description;
        db_put_message(batch, DB_KEY(DB_LID, guid), &named.base);
    }
}

static void list_name(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *names)
{
    scoped_message Pb__Lid *held = message_unpack(&pb__lid__descriptor, after);

    if (!held || !held->former_description.len)
        return;
    FormerName name = {key->id[0], held->former_node,
                       g_strndup((char *)held->former_description.data, held->former_description.len)};

    g_array_append_val((GArray *)names, name);
}

static void clear_name(void *name)
{
    g_free(((FormerName *)name)->description);
}

GArray *db_former_names(const DbView *view)
{
    GArray *names = g_array_new(FALSE, FALSE, sizeof(FormerName));

    g_array_set_clear_func(names, clear_name);
    db_scan(view, DB_KEY(DB_LID, 0), 0, list_name, names);
    return names;
}
