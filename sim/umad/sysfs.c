#include "umad/sysfs.h"

#include "fabric/faults.h"
#include "fabric/inspect.h"

#include <glib/gstdio.h>
#include <string.h>

#define ADAPTER "mlx5_0"
#define ADAPTERS "/sys/class/infiniband"
#define DEVICES "/sys/class/infiniband_mad"

/* Each of these moves `path` past what it finds at its start. */
static bool skip(const char **path, const char *prefix)
{
    if (!g_str_has_prefix(*path, prefix))
        return false;
    *path += strlen(prefix);
    return true;
}

static bool skip_number(const char **path, unsigned *number)
{
    char *end = NULL;

    if (!g_ascii_isdigit(**path))
        return false;
    uint64_t value = g_ascii_strtoull(*path, &end, 10);
    *number = (unsigned)MIN(value, G_MAXINT);
    *path = end;
    return true;
}

static bool is_present(const FabNode *node)
{
    return node && fab_node_device(node) != FAB_DEVICE_ABSENT;
}

/* Devices are numbered from 0, and ports from 1. */
static FabPort *skip_port(const FabNode *node, const char **path, const char *prefix, unsigned first)
{
    unsigned number = 0;

    return is_present(node) && skip(path, prefix) && skip_number(path, &number) ? fab_port(node, number + 1 - first)
                                                                                : NULL;
}

static GString *append_guid(GString *text, uint64_t guid)
{
    for (int shift = 48; shift >= 0; shift -= 16)
        g_string_append_printf(text, "%s%04x", text->len ? ":" : "", (unsigned)(guid >> shift & 0xFFFF));
    return text;
}

static char *guid_line(GString *start, uint64_t guid)
{
    return g_string_free(g_string_append_c(append_guid(start, guid), '\n'), false);
}

static char *read_port_file(const FabPort *port, const char *name)
{
    static const char *const states[] = {"NOP", "DOWN", "INIT", "ARMED", "ACTIVE"};
    static const char *const physical_states[] = {
        "Unknown", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp"};
    static const double lane_rates[] = {2.5, 5, 10, 10, 14, 25, 50, 100};
    FabPortView view = fab_port_view(port);
    unsigned index = 0;

    if (g_str_equal(name, "/lid"))
        return g_strdup_printf("0x%x\n", view.lid);
    if (g_str_equal(name, "/lid_mask_count"))
        return g_strdup_printf("%u\n", view.lmc);
    if (g_str_equal(name, "/sm_lid"))
        return g_strdup_printf("0x%x\n", view.sm_lid);
    if (g_str_equal(name, "/sm_sl"))
        return g_strdup_printf("%u\n", view.sm_sl);
    if (g_str_equal(name, "/state"))
        return g_strdup_printf("%u: %s\n", view.state, states[view.state]);
    if (g_str_equal(name, "/phys_state"))
        return g_strdup_printf("%u: %s\n", view.physical_state, physical_states[view.physical_state]);
    if (g_str_equal(name, "/rate"))
        return g_strdup_printf("%g Gb/sec (%uX %s)\n", lane_rates[view.speed] * view.width, view.width,
                               fab_speed_name(view.speed));
    if (g_str_equal(name, "/cap_mask"))
        return g_strdup_printf("0x%08x\n", view.capabilities);
    if (g_str_equal(name, "/link_layer"))
        return g_strdup("InfiniBand\n");
    if (g_str_equal(name, "/gids/0"))
        return guid_line(append_guid(g_string_new(NULL), view.gid_prefix), view.guid);
    if (skip(&name, "/pkeys/") && skip_number(&name, &index) && !*name && index < view.pkey_count)
        return g_strdup_printf("0x%04x\n", view.pkeys[index]);
    return NULL;
}

static char *read_adapter_file(const FabNode *node, const char *name)
{
    static const char *const fixed[][2] = {
        {"/node_type", "1: CA\n"}, {"/fw_ver", "1.0.0\n"}, {"/hw_rev", "0x0\n"}, {"/hca_type", "simulated\n"}};

    for (size_t i = 0; i < G_N_ELEMENTS(fixed); i++)
        if (g_str_equal(name, fixed[i][0]))
            return g_strdup(fixed[i][1]);
    if (g_str_equal(name, "/node_desc"))
        return g_strdup_printf("%.64s\n", fab_node_description(node));
    if (g_str_equal(name, "/node_guid"))
        return guid_line(g_string_new(NULL), fab_port_view(fab_port(node, 1)).node_guid);
    if (g_str_equal(name, "/sys_image_guid"))
        return guid_line(g_string_new(NULL), fab_port_view(fab_port(node, 1)).system_guid);
    const FabPort *port = skip_port(node, &name, "/ports/", 1);
    return port ? read_port_file(port, name) : NULL;
}

char *sysfs_read(const FabNode *node, const char *path)
{
    if (g_str_equal(path, DEVICES "/abi_version"))
        return g_strdup("5\n");
    if (is_present(node) && skip(&path, ADAPTERS "/" ADAPTER))
        return read_adapter_file(node, path);
    const FabPort *port = skip_port(node, &path, strstr(path, "/issm") ? DEVICES "/issm" : DEVICES "/umad", 0);
    if (port && g_str_equal(path, "/ibdev"))
        return g_strdup(ADAPTER "\n");
    return port && g_str_equal(path, "/port") ? g_strdup_printf("%u\n", fab_port_number(port)) : NULL;
}

static char *numbers(unsigned first, unsigned count)
{
    GString *names = g_string_new(NULL);

    for (unsigned i = 0; i < count; i++)
        g_string_append_printf(names, "%u/", first + i);
    return g_string_free(names, false);
}

char *sysfs_list(const FabNode *node, const char *path)
{
    if (g_str_equal(path, ADAPTERS))
        return g_strdup(is_present(node) ? ADAPTER "/" : "");
    if (!is_present(node) || !skip(&path, ADAPTERS "/" ADAPTER "/ports"))
        return NULL;
    if (!*path)
        return numbers(1, fab_node_port_count(node));
    const FabPort *port = skip_port(node, &path, "/", 1);
    return port && g_str_equal(path, "/pkeys") ? numbers(0, fab_port_view(port).pkey_count) : NULL;
}

FabPort *sysfs_device_port(const FabNode *node, const char *path, const char *kind)
{
    FabPort *port = skip(&path, "/dev/infiniband/") ? skip_port(node, &path, kind, 0) : NULL;

    return *path ? NULL : port;
}

struct Listings {
    char *root;
    GHashTable *folders; /* By the names in them. */
    GPtrArray *made;
};

Listings *listings_new(const char *root)
{
    Listings *listings = g_new(Listings, 1);

    *listings =
        (Listings){g_canonicalize_filename(root, NULL), g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   g_ptr_array_new_with_free_func(g_free)};
    return listings;
}

void listings_free(Listings *listings)
{
    for (unsigned i = listings->made->len; i-- > 0;)
        g_remove(listings->made->pdata[i]);
    g_rmdir(listings->root);
    g_hash_table_unref(listings->folders);
    g_ptr_array_unref(listings->made);
    g_free(listings->root);
    g_free(listings);
}

static const char *make_folder(Listings *listings, const char *parent, const char *name)
{
    char *path = g_build_filename(parent, name, NULL);

    g_ptr_array_add(listings->made, path);
    return g_mkdir_with_parents(path, 0755) == 0 ? path : NULL;
}

const char *listings_folder(Listings *listings, const char *names)
{
    const char *folder = g_hash_table_lookup(listings->folders, names);

    if (folder)
        return folder;
    /* It is named for its contents, so one that a killed server left behind is still right. */
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, names, -1);
    g_auto(GStrv) each = g_strsplit(names, "/", 0);
    folder = make_folder(listings, listings->root, digest);
    for (char **name = each; folder && *name && **name; name++)
        if (!make_folder(listings, folder, *name))
            return NULL;
    g_hash_table_insert(listings->folders, g_strdup(names), (char *)folder);
    return folder;
}
