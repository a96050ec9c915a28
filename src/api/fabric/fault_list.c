#include "api/fabric/fault_list.h"

#include <xxhash.h>

#include "base/message.h"
#include "db/acknowledgements.h"

FaultList *fault_list_unpack(GBytes *packed)
{
    FaultList list = {message_unpack(&pb__fault_list__descriptor, packed), packed, 0};

    if (!list.message)
        return NULL;
    if (list.message->n_entries)
        list.digest = XXH3_64bits(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
    g_bytes_ref(packed);
    return g_atomic_rc_box_dup(sizeof list, &list);
}

Severity fault_entry_severity(const Pb__FaultList__Entry *entry)
{
    return (Severity)MIN(entry->severity, SEVERITY_INFO);
}

static FaultList *sorted_list_of(Pb__FaultList__Entry *entries, size_t count)
{
    g_autofree Pb__FaultList__Entry **sorted = g_new(Pb__FaultList__Entry *, count);
    Pb__FaultList message = PB__FAULT_LIST__INIT;

    for (unsigned rank = 0; rank <= SEVERITIES; rank++)
        for (size_t i = 0; i < count; i++)
            if (rank == (entries[i].acknowledged_until_unix_ms ? SEVERITIES : fault_entry_severity(&entries[i])))
                sorted[message.n_entries++] = &entries[i];
    message.entries = sorted;
    g_autoptr(GBytes) packed = message_pack(&message.base);

    return fault_list_unpack(packed);
}

FaultList *fault_list_new(const GPtrArray *faults, GHashTable *acknowledgements)
{
    g_autofree Pb__FaultList__Entry *entries = g_new(Pb__FaultList__Entry, faults->len);

    for (unsigned i = 0; i < faults->len; i++) {
        const Fault *fault = faults->pdata[i];

        pb__fault_list__entry__init(&entries[i]);
        entries[i].id = fault->id;
        entries[i].severity = fault->severity;
        entries[i].acknowledged_until_unix_ms = acknowledged_until(acknowledgements, fault->id, fault->former_id);
        entries[i].text = fault->text;
        entries[i].kind = (char *)fault_kinds[fault->kind].name;
        entries[i].node_guid = fault->node_guid;
        entries[i].port = fault->port;
    }
    return sorted_list_of(entries, faults->len);
}

FaultList *fault_list_of_heartbeat(const Pb__Heartbeat__Fabric *fabric)
{
    g_autofree Pb__FaultList__Entry *entries = g_new(Pb__FaultList__Entry, fabric->n_faults);

    for (size_t i = 0; i < fabric->n_faults; i++) {
        const Pb__Heartbeat__Mark *mark = i < fabric->n_marks ? fabric->marks[i] : NULL; /* 0.1.0 sends none. */

        pb__fault_list__entry__init(&entries[i]);
        entries[i].id = mark ? mark->id : fault_former_id(fabric->faults[i]);
        entries[i].severity = mark ? mark->severity : SEVERITY_WARNING;
        entries[i].acknowledged_until_unix_ms = mark ? mark->acknowledged_until_unix_ms : 0;
        entries[i].text = fabric->faults[i];
    }
    return sorted_list_of(entries, fabric->n_faults);
}

FaultList *fault_list_ref(FaultList *list)
{
    return g_atomic_rc_box_acquire(list);
}

static void clear_list(void *data)
{
    FaultList *list = data;

    message_clear(&list->message);
    g_bytes_unref(list->packed);
}

void fault_list_unref(FaultList *list)
{
    g_atomic_rc_box_release_full(list, clear_list);
}
