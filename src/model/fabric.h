/* model/fabric.h: nodes, ports, links and forwarding tables.
 * A Fabric has one owner. Each thread that needs one decodes its own from the published views (db/fabric.h). */
#pragma once
#include <glib.h>

#include "mad/attributes.h"

enum {
    LFT_NO_PORT = 255,
    LFT_BLOCK_LIDS = SMP_DATA_BYTES,
    LFT_PAGE_LIDS = 1024, /* What one record holds. */
    LFT_MAX_BLOCKS = MLID_FIRST / LFT_BLOCK_LIDS,
    MFT_MAX_BLOCKS = 512,
};

typedef struct Node Node;
typedef struct Port Port;

/* Walks over the whole fabric wait for memory, so what they read comes first: here, in a Node and in a PortInfo. */
struct Port {
    Node *node;
    Port *peer;    /* NULL without a link. */
    uint64_t guid; /* Of an end port that is on the fabric. Otherwise 0. */
    uint8_t number;

    PortInfo info;    /* Its state is 0 if it was never read. */
    SmpData answer;   /* Its last PortInfo, from which that is decoded. */
    uint64_t written; /* The hash of the settings last written, if the answer shows others; else 0. */

    /* What is planned, and committed before it is written. */
    uint16_t lid; /* Of an end port. 0 if none could be given. */
    uint8_t lmc;
    uint8_t mtu;     /* Agreed with the far end. */
    uint16_t *pkeys; /* By index, up to the last that is in use. Free slots are 0. */
    uint16_t pkey_count;
    bool has_pkeys;           /* The device is known to hold them. */
    bool has_qos;             /* Likewise. */
    GArray *freed_pkey_slots; /* uint16_t, oldest first. May be NULL. */
    uint64_t qos_plan;        /* A hash of its QoS tables, which have records of their own. 0 if it has none. */

    bool must_reregister; /* Its host believes something that the SA does not hold, and has not been told. */
    uint64_t lapse_seen;  /* The stamp of db/lapses.h that this takes into account. */
};

typedef struct {
    SmpData answer; /* Its last SwitchInfo. */
    SwitchInfo info;
    uint64_t written;      /* As for a Port. */
    GPtrArray *lft_pages;  /* GBytes of LFT_PAGE_LIDS port numbers. NULL: no route. */
    GPtrArray *mft_blocks; /* GBytes of rows, as mad/attributes.h describes. NULL: no ports. */
    /* A bit for each block that the device is known to hold. The clear ones are the writes that remain. */
    uint8_t lft_held[LFT_MAX_BLOCKS / 8], mft_held[MFT_MAX_BLOCKS / 8];
} Switch;

struct Node {
    NodeInfo info;
    Switch *sw;                           /* NULL unless it is a switch. */
    Port *ports;                          /* By number, 0 to port_count. Only a switch has a port 0. */
    unsigned slot;                        /* In the Fabric's `nodes`. */
    void *notes;                          /* The owner's. */
    char description[SMP_DATA_BYTES + 1]; /* As the host sent it: see text_printable(). */
    SmpData answer;                       /* Its NodeInfo. */
};

typedef struct {
    GPtrArray *nodes, *switches;
    GHashTable *nodes_by_guid, *ports_by_guid;
    Port **ports_by_lid;
    GDestroyNotify free_notes;
} Fabric;

/* No node may be added or removed inside these. */
#define FOR_EACH_IN(node, array)                                                                                       \
    for (Node **node##_at = (Node **)(array)->pdata, *(node) = NULL;                                                   \
         node##_at && node##_at < (Node **)(array)->pdata + (array)->len && ((node) = *node##_at); node##_at++)
#define FOR_EACH_NODE(node, fabric) FOR_EACH_IN (node, (fabric)->nodes)
#define FOR_EACH_SWITCH(node, fabric) FOR_EACH_IN (node, (fabric)->switches)
#define FOR_EACH_PORT(port, node)                                                                                      \
    for (Port * (port) = (node)->ports + !(node)->sw; (port) <= (node)->ports + (node)->info.port_count; (port)++)

Fabric *fabric_new(GDestroyNotify free_notes);
void fabric_free(Fabric *fabric);

Node *fabric_add_node(Fabric *fabric, const SmpData *node_info);
void fabric_remove_node(Fabric *fabric, Node *node);
/* Back to a port that was never seen: no link, GUID, LID or keys. */
void fabric_reset_port(Fabric *fabric, Port *port);
void fabric_set_guid(Fabric *fabric, Port *port, uint64_t guid);
void fabric_set_lid(Fabric *fabric, Port *port, uint16_t lid, uint8_t lmc);

Node *fabric_node(const Fabric *fabric, uint64_t node_guid);
Port *fabric_port(const Fabric *fabric, uint64_t port_guid);
Port *fabric_port_by_lid(const Fabric *fabric, uint16_t lid); /* Any of its LIDs. */
unsigned fabric_end_ports(const Fabric *fabric);

void node_prefetch(const Node *node); /* Its ports and their far ends, all at once, before a walk over them. */
void port_link(Port *a, Port *b);     /* Drops any other link of either. */
void port_unlink(Port *port);
void port_set_answer(Port *port, const SmpData *answer);
void port_set_pkeys(Port *port, const uint16_t *pkeys, unsigned count);
static inline uint32_t port_capabilities(const Port *port)
{
    return (port->node->sw ? port->node->ports : port)->info.capabilities;
}
/* Where its packets enter the switches: the far end of its cable, or a switch's port 0 itself. NULL if nowhere. */
Port *port_attachment(Port *end_port);

uint8_t switch_route(const Switch *sw, uint16_t lid); /* LFT_NO_PORT without a route. */
/* Entry `index` of `lft_pages` or `mft_blocks`, or NULL. */
const uint8_t *table_part(const GPtrArray *parts, unsigned index);
void table_set_part(GPtrArray *parts, unsigned index, GBytes *bytes);

static inline bool bit_is_set(const uint8_t *bits, unsigned index)
{
    return bits[index / 8] >> index % 8 & 1;
}
static inline void bit_set(uint8_t *bits, unsigned index, bool value)
{
    bits[index / 8] = (uint8_t)((bits[index / 8] & ~(1U << index % 8)) | (unsigned)value << index % 8);
}
