#include "api/fabric/node_names.h"

#include "config/name_map.h"
#include "config/text_file.h"

static const char *usual_map(void)
{
    static const char *const paths[] = {"/etc/infiniband-diags/ib-node-name-map", "/etc/rdma/ib-node-name-map",
                                        "/etc/opensm/ib-node-name-map"};

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        if (!text_file_is_absent(paths[i]))
            return paths[i];
    return NULL;
}

GHashTable *node_names_of_host(const char *path, GError **error)
{
    const char *chosen = path ? path : usual_map();
    g_autoptr(GBytes) text = chosen ? text_file_read(chosen, NAME_MAP_MAX_BYTES, error) : NULL;
    GHashTable *names = text ? name_map_parse(chosen, text, error) : NULL;

    return names ? names : name_map_new();
}
