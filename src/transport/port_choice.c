#include "transport/port_choice.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

enum { PHYSICAL_LINK_UP = 5, CAPABILITY_SM_DISABLED = 1 << 10 };

typedef struct {
    const PortChoice *choice;
    LocalPort best;
    unsigned candidates;
    GString *seen; /* Every port, for the error message. */
} Search;

/* NULL if a subnet manager can run on it. */
static const char *port_objection(const umad_port_t *port)
{
    if (strcmp(port->link_layer, "InfiniBand") != 0 && strcmp(port->link_layer, "IB") != 0)
        return "Ethernet";
    return be32toh(port->capmask) & CAPABILITY_SM_DISABLED ? "SM disabled" : NULL;
}

static bool port_is_meant(const LocalPort *port, const PortChoice *choice)
{
    return (!choice->ca_name || strcmp(choice->ca_name, port->ca_name) == 0) &&
           (!choice->number || choice->number == (unsigned)port->number) &&
           (!choice->guid || choice->guid == port->guid);
}

static void consider_port(Search *search, const umad_ca_t *adapter, const umad_port_t *found)
{
    const char *objection = port_objection(found);
    LocalPort port = {
        .number = found->portnum,
        .guid = be64toh(found->port_guid),
        .has_link = found->phys_state == PHYSICAL_LINK_UP,
        .is_simulated = strcmp(adapter->ca_type, "simulator") == 0,
    };

    g_strlcpy(port.ca_name, adapter->ca_name, sizeof port.ca_name);
    g_snprintf(port.name, sizeof port.name, "%s/%d", port.ca_name, port.number);
    g_string_append_printf(search->seen, "%s%s ", search->seen->len ? ", " : "", port.name);
    if (objection)
        g_string_append_printf(search->seen, "(%s)", objection);
    else
        g_string_append_printf(search->seen, "(0x%016" PRIx64 ")", port.guid);

    if (objection || !port_is_meant(&port, search->choice))
        return;
    if (search->candidates++ == 0 || (port.has_link && !search->best.has_link))
        search->best = port;
}

static void consider_adapters(Search *search)
{
    struct umad_device_node *names = umad_get_ca_device_list();

    umad_sort_ca_device_list(&names, 0);
    for (const struct umad_device_node *name = names; name; name = name->next) {
        umad_ca_t adapter;

        if (umad_get_ca(name->ca_name, &adapter) < 0)
            continue;
        for (int number = 0; number <= adapter.numports && number < UMAD_CA_MAX_PORTS; number++)
            if (adapter.ports[number])
                consider_port(search, &adapter, adapter.ports[number]);
        umad_release_ca(&adapter);
    }
    umad_free_ca_device_list(names);
}

static void explain_absence(const PortChoice *choice, const char *seen, GError **error)
{
    g_autoptr(GString) wanted = g_string_new(NULL);

    if (choice->number)
        g_string_append_printf(wanted, " %u", choice->number);
    if (choice->ca_name)
        g_string_append_printf(wanted, " on %s", choice->ca_name);
    if (choice->guid)
        g_string_append_printf(wanted, " with GUID 0x%016" PRIx64, choice->guid);

    if (!*seen)
        g_set_error(error, QSM_ERROR, QSM_ERROR_ABSENT,
                    "no InfiniBand port%s: this host has no adapter; load its driver (such as mlx5_ib) and check "
                    "with ibstat",
                    wanted->str);
    else
        g_set_error(error, QSM_ERROR, QSM_ERROR_ABSENT,
                    "no usable InfiniBand port%s among %s; name one with --guid, or --ca and --port, or switch one "
                    "to InfiniBand",
                    wanted->str, seen);
}

bool port_choose(const PortChoice *choice, LocalPort *chosen, unsigned *candidates, GError **error)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    Search search = {.choice = choice, .seen = seen};

    consider_adapters(&search);
    if (search.candidates == 0) {
        explain_absence(choice, seen->str, error);
        return false;
    }
    *chosen = search.best;
    *candidates = search.candidates;
    return true;
}
