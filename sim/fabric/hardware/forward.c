/* Packets on their way. The whole route is walked when a packet leaves, so a journey costs one event. */
#include "fabric/hardware/forward.h"

#include "fabric/core/processes.h"

#ifndef RELAYS_IN_FIRMWARE
#define RELAYS_IN_FIRMWARE false
#endif

/* A packet that is longer than any route without a circle has met one. */
enum { MAX_LID_ROUTED_HOPS = 255, RMPP_SEGMENT_BYTES = 200 };

typedef struct {
    FabPacket *packet; /* NULL for a trace, which meets no noise. */
    bool is_smp;       /* It passes links in Init, and has no P_Key. */
    uint16_t pkey;
    GPtrArray *exits;
    unsigned hops;
    FabPort *refused_by; /* For its P_Key. */
    bool is_lost, is_duplicated;
    int64_t delay_us;
} Journey;

static FabNoise *noise_everywhere(const Fab *fab)
{
    return fab_part(fab, FAB_PART_NOISE, sizeof(FabNoise), NULL);
}

void fab_set_noise(Fab *fab, const FabNoise *noise)
{
    *noise_everywhere(fab) = noise ? *noise : (FabNoise){0};
}

void fab_port_set_noise(FabPort *port, const FabNoise *noise)
{
    g_free(port->noise);
    port->noise = g_memdup2(noise, sizeof *noise);
}

static bool happens(Fab *fab, double percent)
{
    return percent > 0 && g_rand_double(fab_random(fab)) * 100 < percent;
}

static void meet_noise(Journey *journey, const FabNoise *noise)
{
    FabPacket *packet = journey->packet;

    if (!packet || !noise || (noise->attribute && noise->attribute != load16(packet->mad + AT_ATTRIBUTE)))
        return;
    FabNoiseScope kind = packet->mad[AT_METHOD] == METHOD_TRAP ? FAB_NOISE_TRAPS
                         : is_response(packet->mad)            ? FAB_NOISE_ANSWERS
                                                               : FAB_NOISE_REQUESTS;
    if (noise->scope != FAB_NOISE_ALL && noise->scope != kind)
        return;
    Fab *fab = packet->origin->node->fab;
    journey->is_lost |= happens(fab, noise->lose);
    journey->is_duplicated |= happens(fab, noise->duplicate);
    packet->is_garbled |= happens(fab, noise->garble);
    if (happens(fab, noise->late))
        journey->delay_us += noise->late_us;
}

/* On the way in, a switch wants the key itself in its table: a limited member cannot pose as a full one. */
static bool admits(const FabPort *port, uint16_t pkey)
{
    for (unsigned i = 0; i < port_pkey_cap(port); i++)
        if (port->pkeys[i] == pkey || port->pkeys[i] == (pkey | PKEY_FULL))
            return true;
    return false;
}

static FabPort *cross(Journey *journey, FabPort *out)
{
    FabPort *in = out->peer;

    if (!in || !(journey->is_smp ? port_is_up(out) : port_carries_data(out)))
        return NULL;
    if (journey->pkey && !out->end && field(out->info, IB_PORT_PART_EN_OUTB_F) &&
        fab_pkey_index(out, journey->pkey) < 0)
        journey->refused_by = out;
    else if (journey->pkey && !in->end && field(in->info, IB_PORT_PART_EN_INB_F) && !admits(in, journey->pkey))
        journey->refused_by = in;
    if (journey->refused_by)
        return NULL;
    if (journey->exits)
        g_ptr_array_add(journey->exits, out);
    meet_noise(journey, out->noise);
    meet_noise(journey, in->noise);
    journey->hops++;
    return in;
}

unsigned fab_switch_route(const FabNode *node, uint16_t lid)
{
    if (!node->lft || lid >= node->lft->len || lid > load16(node->switch_info + 6))
        return NO_ROUTE;
    return node->lft->data[lid];
}

static FabPort *follow_tables(Journey *journey, FabPort *from, uint16_t lid)
{
    if (port_has_lid(from, lid))
        return from;
    FabPort *at = from->node->type == FAB_SWITCH ? from : cross(journey, from);
    while (at && at->node->type == FAB_SWITCH && journey->hops <= MAX_LID_ROUTED_HOPS) {
        FabPort *out = fab_port(at->node, fab_switch_route(at->node, lid));

        if (out && out->number == 0)
            return port_has_lid(out, lid) ? at : NULL;
        at = out && out != at ? cross(journey, out) : NULL;
    }
    return at && at->end && port_has_lid(at, lid) ? at : NULL;
}

static FabPort *follow_lid(Journey *journey, FabPort *from, uint16_t lid)
{
    FabPort *at = follow_tables(journey, from, lid);

    if (at && journey->pkey && fab_pkey_index(port_owner(at), journey->pkey) < 0) {
        journey->refused_by = port_owner(at);
        return NULL;
    }
    return at;
}

FabPort *fab_trace(const FabPort *from, uint16_t lid, uint16_t pkey, GPtrArray *exits)
{
    FabPort *at = follow_lid(&(Journey){.pkey = pkey, .exits = exits}, port_owner(from), lid);

    return at ? port_owner(at) : NULL;
}

static FabPort *follow_path(Journey *journey, FabPacket *packet)
{
    uint8_t *mad = packet->mad;
    unsigned count = mad[AT_HOP_COUNT];
    bool is_returning = load16(mad + AT_STATUS) & STATUS_RETURNING;
    FabPort *at = fab_relayed_hops(packet) ? packet->at : packet->origin;

    for (unsigned hop = fab_relayed_hops(packet) + 1; at && hop <= count; hop++) {
        if (hop > 1 && at->node->type != FAB_SWITCH) {
            fab_blame(packet->sender, FAB_RULE_DIRECTED_ROUTE,
                      "hop %u of a directed route goes through " PORT_FORMAT ", but only switches forward", hop,
                      PORT_NAME(at));
            return NULL;
        }
        FabPort *out = fab_port(at->node, is_returning ? mad[AT_RETURN_PATH + count + 1 - hop] : mad[AT_PATH + hop]);
        at = out ? cross(journey, out) : NULL;
        if (at && !is_returning)
            mad[AT_RETURN_PATH + hop] = (uint8_t)at->number;
        if (RELAYS_IN_FIRMWARE && at && hop < count && at->node->type == FAB_SWITCH) {
            mad[AT_HOP_POINTER] = (uint8_t)hop;
            return at;
        }
    }
    mad[AT_HOP_POINTER] = is_returning ? 0 : (uint8_t)(count + 1);
    return at;
}

void fab_packet_pass_to_host(FabPacket *packet)
{
    const FabKernel *kernel = port_owner(packet->at)->end->kernel;

    kernel->receive(kernel->user, packet);
}

static void arrive(FabTimer *timer)
{
    FabPacket *packet = CONTAINER_OF(timer, FabPacket, timer);
    uint8_t method = packet->mad[AT_METHOD];
    const FabObserver *observer = fab_observer(packet->at->node->fab);

    if (observer->arrived_at_host && packet->sender && packet->at->node->type == FAB_HCA)
        observer->arrived_at_host(observer->user, packet->sender, packet->at, packet->mad, packet->length);
    if (fab_relayed_hops(packet) ||
        (is_smp(packet->mad) && (method == METHOD_GET || method == METHOD_SET || method == METHOD_REPRESS)))
        packet->at->node->receive_smp(packet);
    else
        fab_packet_pass_to_host(packet);
}

static void count_pkey_violation(FabPort *port)
{
    set_field(port->info, IB_PORT_PKEY_VIOL_F, MIN(field(port->info, IB_PORT_PKEY_VIOL_F) + 1, UINT16_MAX));
    fab_port_raise_trap(port, port->end ? 257 : 259);
}

void fab_packet_send(FabPacket *packet)
{
    Fab *fab = packet->origin->node->fab;
    Journey journey = {.packet = packet, .is_smp = is_smp(packet->mad)};

    if (packet->mad[AT_CLASS] == CLASS_DIRECTED) {
        packet->at = follow_path(&journey, packet);
    } else if (journey.is_smp || ((packet->pkey & PKEY_BASE) && port_state(port_owner(packet->origin)) == FAB_ACTIVE)) {
        journey.pkey = journey.is_smp ? 0 : packet->pkey;
        packet->at = follow_lid(&journey, port_owner(packet->origin), packet->dlid);
    } else {
        packet->at = NULL;
    }
    if (journey.refused_by)
        count_pkey_violation(journey.refused_by);
    if (packet->at && journey.hops > 0)
        meet_noise(&journey, noise_everywhere(fab));
    if (!packet->at || journey.is_lost) {
        *(packet->at ? &fab_tally(fab)->lost : &fab_tally(fab)->unroutable) += 1;
        g_free(packet);
        return;
    }
    /* Every journey takes some time, so that two programs that answer each other cannot stop the clock. */
    int64_t delay_us =
        (int64_t)journey.hops * fab_settings(fab)->hop_us + (int64_t)packet->length / RMPP_SEGMENT_BYTES + 1;
    delay_us += journey.delay_us;
    packet->is_blameless = journey.delay_us > 0;
    fab_timer_start(fab, &packet->timer, delay_us, arrive);
    if (journey.is_duplicated) {
        FabPacket *copy = fab_packet_copy(packet);

        copy->is_blameless = true;
        fab_timer_start(fab, &copy->timer, delay_us, arrive);
    }
}

void fab_packet_answer(FabPacket *packet)
{
    FabPacket *answer = fab_packet_new(packet->at, packet->mad, MAD_BYTES);
    int index = is_smp(packet->mad) ? -1 : fab_pkey_index(port_owner(packet->at), packet->pkey);

    answer->slid = packet->dlid;
    answer->dlid = packet->slid;
    answer->sl = packet->sl;
    answer->pkey = index < 0 ? 0 : port_owner(packet->at)->pkeys[index];
    answer->source_qp = packet->target_qp;
    answer->target_qp = packet->source_qp;
    answer->has_grh = packet->has_grh;
    memcpy(answer->source_gid, packet->target_gid, sizeof answer->source_gid);
    memcpy(answer->target_gid, packet->source_gid, sizeof answer->target_gid);
    g_free(packet);
    fab_packet_send(answer);
}

FabPacket *fab_packet_new(FabPort *origin, const uint8_t *mad, size_t length)
{
    FabPacket *packet = g_malloc0(sizeof *packet + MAX(length, MAD_BYTES));

    packet->timer.is_packet = true;
    packet->origin = origin;
    packet->sent_us = fab_now(origin->node->fab);
    packet->length = MAX(length, MAD_BYTES);
    memcpy(packet->mad, mad, length);
    return packet;
}

FabPacket *fab_packet_copy(const FabPacket *packet)
{
    FabPacket *copy = g_memdup2(packet, sizeof *packet + MAX(packet->length, MAD_BYTES));

    copy->timer.order = 0;
    return copy;
}
