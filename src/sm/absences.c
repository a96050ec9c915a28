#include "sm/absences.h"

#include <inttypes.h>

#include "base/message.h"
#include "base/text.h"
#include "proto/absence.pb-c.h"
#include "proto/fabric.pb-c.h"
#include "sm/report.h"

typedef struct {
    const Sm *sm;
    FabricReport *report;
    uint32_t fault_id;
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

static char *switch_sentence(uint64_t guid, const Pb__Absence *record)
{
    g_autofree char *description = g_strndup((const char *)record->description.data, record->description.len);
    g_autofree char *name = text_printable(description ? description : "");

    return g_strdup_printf(
        "0x%016" PRIx64 " \"%s\": the switch has vanished; check its power and cables, or dismiss it", guid, name);
}

/* NULL for a link of a switch that is gone itself, or whose far port has been given another use. */
static char *sentence_of(const Sm *sm, const DbKey *key, GBytes *value)
{
    scoped_message Pb__Absence *record = message_unpack(&pb__absence__descriptor, value);

    if (!record)
        return NULL;
    if (!key->id[1]) /* A master in holdover may have found it, and never known that it was missed. */
        return fabric_node(sm->fabric, key->id[0]) ? NULL : switch_sentence(key->id[0], record);
    const Node *near = fabric_node(sm->fabric, key->id[0]), *far = fabric_node(sm->fabric, record->peer_node);

    if (!near || !far || key->id[1] > near->info.port_count || is_cabled(far, record->peer_port))
        return NULL;
    g_autofree char *name = text_printable(far->description);
    g_autofree char *text = g_strdup_printf("the link to \"%s\" port %u has vanished; check the cable, or dismiss it",
                                            name, record->peer_port);

    return port_sentence(&near->ports[key->id[1]], text);
}

static void visit(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    Search *search = user;
    g_autofree char *sentence = sentence_of(search->sm, key, value);

    if (sentence && search->report)
        fabric_report_add_fault(search->report, key->id[1] ? SEVERITY_WARNING : SEVERITY_CRITICAL, sentence);
    else if (sentence && fault_id_of(sentence) == search->fault_id)
        search->found = *key;
}

static DbKey scan(Search search)
{
    db_scan(search.sm->view, DB_KEY(DB_ABSENCE, 0), 0, visit, &search);
    return search.found;
}

void absences_report(const Sm *sm, FabricReport *report)
{
    scan((Search){.sm = sm, .report = report});
}

bool absences_has(const Sm *sm, uint32_t fault_id)
{
    return scan((Search){.sm = sm, .fault_id = fault_id}).kind;
}

void absences_plan(Sm *sm)
{
    if (!sm->errands.dismissal)
        return;
    DbKey key = scan((Search){.sm = sm, .fault_id = sm->errands.dismissal});

    if (key.kind)
        db_delete(sm->batch, &key);
    sm->errands.dismissal = 0;
}
