/* The ports that a change names. The policy holds port GUIDs, so every other name is resolved here, once. */
#include <inttypes.h>

#include "api/policy/edit.h"
#include "base/error.h"
#include "db/former_names.h"
#include "sm/port_names.h"

const Port *edit_find_port(Edit *edit, const char *name, GError **error)
{
    g_autoptr(GError) cause = NULL;
    const Port *port = port_find_unrivalled(edit->fabric, name, &cause);

    if (!port) {
        error_set(error, "Refused: %s.", cause->message);
        return NULL;
    }
    if (!port->guid) {
        error_set(error, "Refused: %s has no port GUID; name a cabled port of an adapter, or a whole switch.", name);
        return NULL;
    }
    if (!json_object_get(edit->result->json, "resolved"))
        edit_give(edit, "resolved", json_array());
    json_array_append_new(json_object_get(edit->result->json, "resolved"),
                          json_pack("{so so so}", "name", json_text(name), "guid", json_guid(port->guid), "node",
                                    json_text(port->node->description)));
    return port;
}

/* Any host can call itself after one that is switched off. */
static bool check_no_absent_namesake(Edit *edit, const Port *port, const char *name, GError **error)
{
    if (!port_name_fits(name, port->node->description))
        return true;
    if (!edit->former_names)
        edit->former_names = db_former_names(edit->batch->base);
    for (unsigned i = 0; i < edit->former_names->len; i++) {
        const FormerName *former = &g_array_index(edit->former_names, FormerName, i);

        if (!fabric_node(edit->fabric, former->node_guid) && port_name_fits(name, former->description))
            return error_set(error,
                             "Refused: \"%s\" fits port 0x%016" PRIx64 ", but also the absent port 0x%016" PRIx64
                             "; use a GUID. After a change of adapter, qsmctl port replace frees the name.",
                             name, port->guid, former->port_guid);
    }
    return true;
}

bool edit_read_port(Edit *edit, const char *word, PortMention *mention, GError **error)
{
    /* A GUID that nothing has is that of an absent port. A small one is never taken for a LID, which may move. */
    if (partitions_parse_port(word, mention, NULL) &&
        (fabric_port(edit->fabric, mention->guid) || !fabric_node(edit->fabric, mention->guid)))
        return true;
    size_t length = port_operand_name_length(word);
    g_autofree char *name = g_strndup(word, length);

    if (partitions_parse_port(name, mention, NULL) && !partitions_parse_port(word, mention, error))
        return false;
    const Port *port = edit_find_port(edit, name, error);
    g_autofree char *plain = port ? g_strdup_printf("0x%016" PRIx64 "%s", port->guid, word + length) : NULL;

    return port && check_no_absent_namesake(edit, port, name, error) && partitions_parse_port(plain, mention, error);
}

size_t port_operand_name_length(const char *word)
{
    const char *equals = strrchr(word, '=');

    return equals ? (size_t)(equals - word) : strlen(word);
}
