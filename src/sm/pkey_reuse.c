#include "sm/pkey_reuse.h"

#include "db/retired_pkeys.h"
#include "model/pkey_table.h"

void pkey_reuse_withhold(Sm *sm, Port *port, GArray *wanted)
{
    unsigned kept = 0;

    for (unsigned i = 0; i < wanted->len; i++) {
        uint16_t pkey = g_array_index(wanted, PkeyGrant, i).pkey & PKEY_BASE;

        if (pkey_table_has_partition(port->pkeys, port->pkey_count, pkey) ||
            !db_retired_pkey_holder(sm->view, sm->fabric, &sm->policy.options, pkey))
            g_array_index(wanted, PkeyGrant, kept++) = g_array_index(wanted, PkeyGrant, i);
    }
    port_notes(port)->awaits_pkey = kept < wanted->len;
    g_array_set_size(wanted, kept);
    if (!port_notes(port)->awaits_pkey)
        return;
    sm->has_pkey_shortfall = true;
    g_array_append_val(sm->tenant_ports, port->guid);
}

void pkey_reuse_note_written(Sm *sm)
{
    sm->wants_pkeys |= sm->tenant_ports && sm->tenant_ports->len;
}
