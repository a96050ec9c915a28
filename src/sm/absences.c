#include "sm/absences.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/text.h"
#include "proto/absence.pb-c.h"
#include "proto/fabric.pb-c.h"

typedef struct {
    const Sm *sm;
    GPtrArray *faults;
    uint32_t fault_id; /* That is looked for, or 0. */
    DbKey found;
} Search;

static Pb__Node *stored_node(const Sm *sm, uint64_t guid)
{
    return db_get_message(sm->batch->base, DB_KEY(DB_NODE, guid), &pb__node__descriptor);
}

static bool is_cabled(const Node *node, uint64_t number)
{
    return node && number <= node->info.port_count && node->ports[number].peer;
}

/* A link is recorded at its lower end only. */
static void note_link(Sm *sm, uint64_t guid, const Pb__Node__Port *was)
{
    if (was->peer_node < guid || (was->peer_node == guid && was->peer_port < was->number))
        return;
    scoped_message Pb__Node *far = stored_node(sm, was->peer_node);
    Pb__Absence record = PB__ABSENCE__INIT;

    record.peer_node = was->peer_node;
    record.peer_port = was->peer_port;
    if (far && far->switch_info.len)
        db_put_message(sm->batch, DB_KEY(DB_ABSENCE, guid, was->number), &record.base);
}

void absences_note(Sm *sm, uint64_t node_guid)
{
    Node *node = fabric_node(sm->fabric, node_guid);

    if (node && !node->sw)
        return;
    if (node)
        FOR_EACH_PORT (port, node)
            if (port->peer || !port->number)
                db_delete(sm->batch, DB_KEY(DB_ABSENCE, node_guid, port->number));
    scoped_message Pb__Node *was = stored_node(sm, node_guid);
    Pb__Absence record = PB__ABSENCE__INIT;

    if (!was || !was->switch_info.len)
        return;
    record.description = was->description;
    if (!node)
        db_put_message(sm->batch, DB_KEY(DB_ABSENCE, node_guid, 0), &record.base);
    for (size_t i = 0; i < was->n_ports; i++)
        if (!is_cabled(node, was->ports[i]->number))
            note_link(sm, node_guid, was->ports[i]);
}

static void raise_for_switch(GPtrArray *faults, uint64_t guid, const Pb__Absence *record)
{
    g_autofree char *description = g_strndup((const char *)record->description.data, record->description.len);
    g_autofree char *name = text_printable(description ? description : "");
    g_autofree char *number = g_strdup_printf("0x%016" PRIx64, guid);
    Fault fault = fault_of(FAULT_SWITCH_VANISHED);

    fault.node_guid = guid;
    fault_raise(faults, fault, number, name, NULL);
}

/* There is no fault for a link of a switch that is gone itself, or whose far port has been given another use. */
static void raise_for(GPtrArray *faults, const Sm *sm, const DbKey *key, const Pb__Absence *record)
{
    const Node *near = fabric_node(sm->fabric, key->id[0]), *far = fabric_node(sm->fabric, record->peer_node);

    if (!key->id[1] && !near) /* A master in holdover may have found it, and never known that it was missed. */
        raise_for_switch(faults, key->id[0], record);
    if (!key->id[1] || !near || !far || key->id[1] > near->info.port_count || is_cabled(far, record->peer_port))
        return;
    g_autofree char *name = text_printable(far->description);

    fault_raise_at(faults, FAULT_LINK_VANISHED, &near->ports[key->id[1]], name, FAULT_NUMBER(record->peer_port), NULL);
}

static void visit(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    scoped_message Pb__Absence *record = message_unpack(&pb__absence__descriptor, value);
    Search *search = user;

    if (record)
        raise_for(search->faults, search->sm, key, record);
    if (faults_find(search->faults, search->fault_id))
        search->found = *key;
    if (search->fault_id)
        g_ptr_array_set_size(search->faults, 0);
}

static DbKey find(const Sm *sm, uint32_t fault_id)
{
    g_autoptr(GPtrArray) faults = faults_new();
    Search search = {sm, faults, .fault_id = fault_id};

    db_scan(sm->view, DB_KEY(DB_ABSENCE, 0), 0, visit, &search);
    return search.found;
}

void absences_report(const Sm *sm, FabricReport *report)
{
    db_scan(sm->view, DB_KEY(DB_ABSENCE, 0), 0, visit, &(Search){sm, .faults = report->faults});
}

bool absences_has(const Sm *sm, uint32_t fault_id)
{
    return find(sm, fault_id).kind;
}

void absences_plan(Sm *sm)
{
    if (!sm->errands.dismissal)
        return;
    DbKey key = find(sm, sm->errands.dismissal);

    if (key.kind)
        db_delete(sm->batch, &key);
    sm->errands.dismissal = 0;
}
