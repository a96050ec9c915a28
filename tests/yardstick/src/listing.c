/* Verbs that list what is in the fabric, and leave the judgement to the caller. */
#include <err.h>
#include <stdio.h>

#include "probe.h"

enum { MLIDS_PER_BLOCK = 32, PORTS_PER_MASK = 16, SMINFO_STATE_BYTE = 20 };

int run_lids(int unused G_GNUC_UNUSED)
{
    const Fabric *fabric = fabric_discover();

    putchar('{');
    for (int i = 0; i < fabric->end_count; i++)
        printf("%s" GUID_JSON ":%d", i ? "," : "", fabric->ends[i].guid, fabric->ends[i].lid);
    puts("}");
    return 0;
}

int run_sm_state(int unused G_GNUC_UNUSED)
{
    static const char *const states[] = {"NOT-ACTIVE", "DISCOVERING", "STANDBY", "MASTER"};
    uint8_t info[SMP_DATA];

    if (!smp_get(&(Path){0}, UMAD_SM_ATTR_SM_INFO, 0, 1, info)) {
        puts("{\"state\":null}");
        return 1;
    }
    size_t state = info[SMINFO_STATE_BYTE] & 0xf;

    printf("{\"state\":\"%s\"}\n", state < G_N_ELEMENTS(states) ? states[state] : "INVALID");
    return 0;
}

typedef struct {
    const Fabric *fabric;
    uint32_t index; /* Of the MLID in the tables. */
    bool *crossed;  /* For each node. */
    int loops, reached;
} Flood;

/* Sends the packet out of `port`, and prints the end ports at which it arrives. */
static void flood_from(Flood *flood, const Port *port)
{
    if (port->peer < 0)
        return;
    const Node *node = &flood->fabric->nodes[port->peer];
    uint16_t masks[MLIDS_PER_BLOCK];

    if (!node->is_switch) {
        printf("%s" GUID_JSON, flood->reached++ ? "," : "", node->ports[port->peer_port].guid);
        return;
    }
    if (flood->crossed[port->peer]) {
        flood->loops++;
        return;
    }
    flood->crossed[port->peer] = true;
    for (int out = 0; out <= node->port_count; out++) {
        uint32_t modifier = (uint32_t)(out / PORTS_PER_MASK) << 28 | flood->index / MLIDS_PER_BLOCK;

        if (out % PORTS_PER_MASK == 0)
            smp_must_get(&node->path, UMAD_SM_ATTR_MCAST_FT, modifier, 1, (uint8_t *)masks);
        if (out != port->peer_port && be16toh(masks[flood->index % MLIDS_PER_BLOCK]) >> out % PORTS_PER_MASK & 1)
            flood_from(flood, &node->ports[out]);
    }
}

int run_reach(int mlid)
{
    if (mlid < FIRST_MLID || mlid >= 0xffff)
        errx(2, "0x%x is not a multicast LID; use 0xc000 to 0xfffe", mlid);
    const Fabric *fabric = fabric_discover();
    bool *crossed = g_new0(bool, (size_t)fabric->node_count);
    Flood flood = {.fabric = fabric, .index = (uint32_t)(mlid - FIRST_MLID), .crossed = crossed};

    printf("{\"ports\":[");
    flood_from(&flood, &fabric->nodes[0].ports[fabric->own_port]);
    printf("],\"loops\":%d}\n", flood.loops);
    g_free(crossed);
    return 0;
}
