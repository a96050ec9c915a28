#include "model/port_list.h"

#include <inttypes.h>

#include "base/text.h"

static bool comes_before(const Port *a, const Port *b)
{
    return a->node == b->node ? a->number < b->number : a->node->info.guid < b->node->info.guid;
}

void port_list_add(PortList *list, const Port *port)
{
    unsigned at = MIN(list->count, PORT_LIST_NAMED);

    for (; at && comes_before(port, list->named[at - 1]); at--)
        if (at < PORT_LIST_NAMED)
            list->named[at] = list->named[at - 1];
    if (at < PORT_LIST_NAMED)
        list->named[at] = port;
    list->count++;
}

char *port_list_text(const PortList *list)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < MIN(list->count, PORT_LIST_NAMED); i++) {
        const Port *port = list->named[i];
        /* A description must not close its quotes, and go on as if it were another host. */
        g_autofree char *name = g_strdelimit(text_printable(port->node->description), "\"", '\'');

        g_string_append_printf(text, "%s0x%016" PRIx64 " \"%s\" port %u", i ? ", " : "", port->node->info.guid, name,
                               port->number);
    }
    if (list->count > PORT_LIST_NAMED)
        g_string_append_printf(text, " and %u more", list->count - PORT_LIST_NAMED);
    return g_string_free(text, FALSE);
}
