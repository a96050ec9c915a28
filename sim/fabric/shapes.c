/* Generated fabrics. Their GUIDs are those that ibsim would give to the same nodes. */
#include "base/error.h"
#include "fabric/assembly.h"

enum { MAX_SIZES = 6, MAX_LIDS = FIRST_MLID - 1 };

typedef struct {
    GStringChunk *names; /* Equal names share one pointer. */
    GPtrArray *links;    /* Pairs of switches. */
    GPtrArray *hosts;    /* The switch of each. */
    GRand *random;
    unsigned sizes[MAX_SIZES], size_count;
} Shape;

static G_GNUC_PRINTF(2, 3) char *named(Shape *shape, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(shape->names, name);
}

static void add_link(Shape *shape, char *a, char *b)
{
    g_ptr_array_add(shape->links, a);
    g_ptr_array_add(shape->links, b);
}

static void add_hosts(Shape *shape, char *at, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(shape->hosts, at);
}

/* Each generator returns false, before it does any work, if its nodes would not all get a LID. */
static bool fat_tree2(Shape *shape)
{
    unsigned radix = shape->sizes[0], half = radix / 2;

    if ((uint64_t)radix * half + radix + half > MAX_LIDS)
        return false;
    for (unsigned leaf = 0; leaf < radix; leaf++) {
        add_hosts(shape, named(shape, "leaf%u", leaf), half);
        for (unsigned top = 0; top < half; top++)
            add_link(shape, named(shape, "leaf%u", leaf), named(shape, "top%u", top));
    }
    return true;
}

static bool fat_tree3(Shape *shape)
{
    unsigned half = shape->sizes[0] / 2, pods = shape->sizes[shape->size_count - 1];

    if ((uint64_t)half * ((uint64_t)pods * (half + 2) + half) > MAX_LIDS)
        return false;
    for (unsigned n = 0; n < pods * half * half; n++) {
        unsigned pod = n / half / half, i = n / half % half, j = n % half;

        add_link(shape, named(shape, "leaf%u-%u", pod, i), named(shape, "mid%u-%u", pod, j));
        add_link(shape, named(shape, "mid%u-%u", pod, i), named(shape, "top%u-%u", i, j));
        add_hosts(shape, named(shape, "leaf%u-%u", pod, i), 1);
    }
    return true;
}

static char *torus_switch(Shape *shape, unsigned point, unsigned points)
{
    g_autoptr(GString) place = g_string_new(NULL);

    for (unsigned axis = 0; axis < shape->size_count; axis++) {
        points /= shape->sizes[axis];
        g_string_append_printf(place, "-%u", point / points % shape->sizes[axis]);
    }
    return named(shape, "t%s", place->str + 1);
}

static bool torus(Shape *shape)
{
    enum { HOSTS = 4 };
    unsigned points = 1;

    for (unsigned axis = 0; axis < shape->size_count; axis++) {
        points *= shape->sizes[axis];
        if (points > MAX_LIDS / (HOSTS + 1))
            return false;
    }
    for (unsigned point = 0; point < points; point++) {
        add_hosts(shape, torus_switch(shape, point, points), HOSTS);
        for (unsigned axis = 0, stride = points; axis < shape->size_count; axis++) {
            unsigned side = shape->sizes[axis];
            stride /= side;
            unsigned at = point / stride % side, next = point - at * stride + (at + 1) % side * stride;

            if (side > 2 || at == 0)
                add_link(shape, torus_switch(shape, point, points), torus_switch(shape, next, points));
        }
    }
    return true;
}

static bool dragonfly(Shape *shape)
{
    unsigned groups = shape->sizes[0], size = shape->sizes[1];

    if ((uint64_t)groups * size * (size / 2 + 1) > MAX_LIDS || groups > size * MAX_PORTS)
        return false;
    for (unsigned g = 0; g < groups; g++)
        for (unsigned a = 0; a < size; a++) {
            add_hosts(shape, named(shape, "g%u-%u", g, a), size / 2);
            for (unsigned b = a + 1; b < size; b++)
                add_link(shape, named(shape, "g%u-%u", g, a), named(shape, "g%u-%u", g, b));
        }
    for (unsigned g = 0; g < groups; g++)
        for (unsigned h = g + 1; h < groups; h++)
            add_link(shape, named(shape, "g%u-%u", g, (h - 1) % size), named(shape, "g%u-%u", h, g % size));
    return true;
}

/* Rings through all the switches, each in another order. */
static bool random_graph(Shape *shape)
{
    unsigned count = shape->sizes[0], rings = shape->sizes[1] / 2;

    if ((uint64_t)count * (rings + 1) > MAX_LIDS)
        return false;
    g_autofree unsigned *order = g_new0(unsigned, count);
    for (unsigned ring = 0; ring < rings; ring++) {
        for (unsigned i = 0; i < count; i++) {
            int j = g_rand_int_range(shape->random, 0, (int)i + 1);

            order[i] = order[j];
            order[j] = i;
        }
        for (unsigned i = 0; i < count; i++)
            add_link(shape, named(shape, "r%u", order[i]), named(shape, "r%u", order[(i + 1) % count]));
    }
    for (unsigned i = 0; i < count; i++)
        add_hosts(shape, named(shape, "r%u", i), rings);
    return true;
}

static bool generate(Shape *shape, const char *text, GError **error)
{
    static const struct {
        const char *name;
        unsigned fewest, most;
        bool (*generate)(Shape *shape);
    } kinds[] = {{"ft2", 1, 1, fat_tree2},
                 {"ft3", 1, 2, fat_tree3},
                 {"torus", 1, MAX_SIZES, torus},
                 {"dragonfly", 2, 2, dragonfly},
                 {"random", 2, 2, random_graph}};
    g_auto(GStrv) words = g_strsplit(text, " ", MAX_SIZES + 1);
    bool is_valid = words[0] != NULL;

    for (unsigned i = 1; is_valid && words[i]; i++) {
        guint64 size = 0;

        is_valid = g_ascii_string_to_unsigned(words[i], 10, 1, MAX_LIDS, &size, NULL);
        shape->sizes[shape->size_count++] = (unsigned)size;
    }
    for (size_t i = 0; is_valid && i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(words[0], kinds[i].name) && shape->size_count >= kinds[i].fewest &&
            shape->size_count <= kinds[i].most)
            return kinds[i].generate(shape) ||
                   error_set(error, "the shape is too large; use one with at most %d nodes", MAX_LIDS);
    return error_set(error, "this is not a shape; use \"ft2 RADIX\", \"ft3 RADIX [PODS]\", \"torus SIDE...\", "
                            "\"dragonfly GROUPS SIZE\" or \"random SWITCHES DEGREE\"");
}

static unsigned count_up(GHashTable *counts, char *name)
{
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, name)) + 1;

    g_hash_table_insert(counts, name, GUINT_TO_POINTER(count));
    return count;
}

/* `ends` names the two nodes of each cable. A node's ports are used in order. */
static bool build(Fab *fab, const GPtrArray *ends, unsigned host_count, GError **error)
{
    g_autoptr(GHashTable) port_counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) ports_used = g_hash_table_new(NULL, NULL);
    FabPort *previous = NULL;

    for (unsigned i = 0; i < ends->len; i++)
        if (count_up(port_counts, ends->pdata[i]) > MAX_PORTS)
            return error_set(error, "a switch needs over %d ports; use a smaller shape", MAX_PORTS);
    for (unsigned i = 0; i < host_count; i++)
        fab_add_node(fab, FAB_HCA, ends->pdata[2 * i], 1, 0x100000 + 2 * i);
    for (unsigned i = 0; i < ends->len; i++) {
        char *name = ends->pdata[i];
        FabNode *node = fab_node_named(fab, name);

        if (!node)
            node = fab_add_node(fab, FAB_SWITCH, name, GPOINTER_TO_UINT(g_hash_table_lookup(port_counts, name)),
                                0x200000 + fab_node_count(fab) - host_count);
        FabPort *port = &node->ports[count_up(ports_used, name)];
        if (previous) {
            port->peer = previous;
            previous->peer = port;
        }
        previous = previous ? NULL : port;
    }
    return fab_power_on(fab, error);
}

Fab *fab_new_from_shape(const char *text, uint32_t seed, GError **error)
{
    g_autoptr(Fab) fab = fab_new_empty(seed);
    g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
    g_autoptr(GPtrArray) links = g_ptr_array_new();
    g_autoptr(GPtrArray) hosts = g_ptr_array_new();
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    Shape shape = {.names = names, .links = links, .hosts = hosts, .random = fab_random(fab)};

    if (!generate(&shape, text, error))
        return NULL;
    for (unsigned i = 0; i < hosts->len; i++) {
        unsigned sm = i == hosts->len - 1 ? 3 : i == hosts->len / 2 ? 2 : i == 0;

        g_ptr_array_add(ends, sm ? named(&shape, "sm%u", sm) : named(&shape, "h%u", i));
        g_ptr_array_add(ends, hosts->pdata[i]);
    }
    g_ptr_array_extend(ends, links, NULL, NULL);
    return build(fab, ends, hosts->len, error) ? g_steal_pointer(&fab) : NULL;
}
