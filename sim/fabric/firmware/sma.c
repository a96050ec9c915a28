/* A device's firmware: its VL15 buffer, the M_Key check, and the choice of attribute. */
#include "fabric/firmware/sma.h"

#include "fabric/firmware/firmware.h"
#include "fabric/hardware/forward.h"
#include "fabric/hardware/trap.h"

typedef struct FabFirmware {
    int64_t free_us; /* When it will have served all that wait. */
    unsigned waiting_smps;
    uint16_t refused_attribute;
    FabPort *unlink_after_switch_info;
} Firmware;

typedef struct {
    FabOverhear *call;
    void *user;
} Overhearing;

static Overhearing *overhearing_of(const Fab *fab)
{
    return fab_part(fab, FAB_PART_OVERHEARING, sizeof(Overhearing), NULL);
}

static void node_description(FabSmp *smp)
{
    memcpy(smp->out, smp->node->description, MIN(strlen(smp->node->description), SMP_DATA_BYTES));
}

static void node_info(FabSmp *smp)
{
    const FabNode *node = smp->node;

    set_field(smp->out, IB_NODE_BASE_VERS_F, 1);
    set_field(smp->out, IB_NODE_CLASS_VERS_F, 1);
    set_field(smp->out, IB_NODE_TYPE_F, node->type);
    set_field(smp->out, IB_NODE_NPORTS_F, node->port_count);
    mad_set_field64(smp->out, 0, IB_NODE_SYSTEM_GUID_F, node->system_guid);
    mad_set_field64(smp->out, 0, IB_NODE_GUID_F, node->guid);
    mad_set_field64(smp->out, 0, IB_NODE_PORT_GUID_F, port_owner(smp->entry)->end->guid);
    set_field(smp->out, IB_NODE_PARTITION_CAP_F, node->limits.pkey_cap);
    set_field(smp->out, IB_NODE_DEVID_F, node->device_id);
    set_field(smp->out, IB_NODE_LOCAL_PORT_F, smp->entry->number);
    set_field(smp->out, IB_NODE_VENDORID_F, node->vendor_id);
}

static void handle(FabSmp *smp, uint16_t attribute)
{
    static const struct {
        uint16_t attribute;
        bool is_read_only, is_for_switches;
        void (*handle)(FabSmp *smp);
    } handlers[] = {
        {IB_ATTR_NODE_DESC, true, false, node_description},
        {IB_ATTR_NODE_INFO, true, false, node_info},
        {IB_ATTR_SWITCH_INFO, false, true, fab_sma_switch_info},
        {IB_ATTR_GUID_INFO, false, false, fab_sma_guids},
        {IB_ATTR_PORT_INFO, false, false, fab_sma_port_info},
        {IB_ATTR_PKEY_TBL, false, false, fab_sma_pkeys},
        {IB_ATTR_SLVL_TABLE, false, false, fab_sma_sl2vl},
        {IB_ATTR_VL_ARBITRATION, false, false, fab_sma_vl_arbitration},
        {IB_ATTR_LINEARFORWTBL, false, true, fab_sma_lft},
        {IB_ATTR_MULTICASTFORWTBL, false, true, fab_sma_mft},
        {IB_ATTR_MLNX_EXT_PORT_INFO, false, false, fab_sma_ext_port_info},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++)
        if (handlers[i].attribute == attribute && !(handlers[i].is_read_only && smp->is_set) &&
            (!handlers[i].is_for_switches || smp->node->type == FAB_SWITCH)) {
            handlers[i].handle(smp);
            return;
        }
    smp->status = STATUS_UNSUPPORTED;
}

typedef enum { MKEY_ACCEPTED, MKEY_HIDDEN, MKEY_REFUSED } MkeyVerdict;

static MkeyVerdict check_mkey(FabPort *port, const uint8_t *mad)
{
    Fab *fab = port->node->fab;
    FabEnd *end = port->end;
    uint64_t key = load(port->info, 8);

    if (end->mkey_lease_end_us && fab_now(fab) >= end->mkey_lease_end_us) {
        set_field(port->info, IB_PORT_MKEY_PROT_BITS_F, 0);
        end->mkey_lease_end_us = 0;
    }
    if (key == 0 || key == load(mad + AT_MKEY, 8)) {
        end->mkey_lease_end_us = 0;
        return MKEY_ACCEPTED;
    }
    unsigned level = field(port->info, IB_PORT_MKEY_PROT_BITS_F), lease_s = field(port->info, IB_PORT_MKEY_LEASE_F);
    if (mad[AT_METHOD] == METHOD_GET && level < 2)
        return level == 0 ? MKEY_ACCEPTED : MKEY_HIDDEN;
    if (!end->mkey_lease_end_us && lease_s)
        end->mkey_lease_end_us = fab_now(fab) + lease_s * FAB_SECOND;
    set_field(port->info, IB_PORT_MKEY_VIOL_F, MIN(field(port->info, IB_PORT_MKEY_VIOL_F) + 1, UINT16_MAX));
    fab_tally(fab)->mkey_violations++;
    fab_port_raise_trap(port, 256);
    return MKEY_REFUSED;
}

static void answer(FabPacket *packet, bool hides_mkey)
{
    FabNode *node = packet->at->node;
    Fab *fab = node->fab;
    uint16_t attribute = load16(packet->mad + AT_ATTRIBUTE);
    uint8_t out[SMP_DATA_BYTES] = {0};
    FabSmp smp = {.node = node,
                  .entry = packet->at,
                  .blamed = packet->is_blameless ? NULL : packet->sender,
                  .sender = packet->sender,
                  .is_set = packet->mad[AT_METHOD] == METHOD_SET,
                  .hides_mkey = hides_mkey,
                  .modifier = (uint32_t)load(packet->mad + AT_MODIFIER, 4),
                  .in = packet->mad + AT_SMP_DATA,
                  .out = out};

    if (packet->mad[AT_BASE_VERSION] != 1 || packet->mad[AT_CLASS_VERSION] != 1)
        smp.status = STATUS_BAD_VERSION;
    else if (smp.is_set && attribute == node->firmware->refused_attribute)
        smp.status = STATUS_INVALID;
    else
        handle(&smp, attribute);
    if (smp.is_set) {
        FabSet set = {packet->sender, packet->sent_us, packet->at, attribute, smp.modifier, smp.in, smp.status};

        fab_note_change(fab);
        fab_tally(fab)->sets++;
        if (fab_observer(fab)->set_applied)
            fab_observer(fab)->set_applied(fab_observer(fab)->user, &set);
    }
    memcpy(packet->mad + AT_SMP_DATA, out, sizeof out);
    make_get_response(packet->mad, smp.status);
    fab_packet_answer(packet);
    if (attribute == IB_ATTR_SWITCH_INFO && !smp.is_set && node->firmware->unlink_after_switch_info)
        fab_unlink(g_steal_pointer(&node->firmware->unlink_after_switch_info));
}

static bool is_busy(FabNode *node, const uint8_t *mad)
{
    FabLimits *limits = &node->limits;

    if ((limits->busy_attribute && limits->busy_attribute != load16(mad + AT_ATTRIBUTE)) ||
        (limits->busy_method && limits->busy_method != mad[AT_METHOD]))
        return false;
    if (limits->busy) {
        limits->busy--;
        return true;
    }
    return limits->busy_percent && (uint32_t)g_rand_int_range(fab_random(node->fab), 0, 100) < limits->busy_percent;
}

static int64_t service_us(const FabPacket *packet)
{
    const FabNode *node = packet->at->node;
    const FabLimits *limits = &node->limits;
    uint16_t attribute = load16(packet->mad + AT_ATTRIBUTE);
    uint64_t modifier = load(packet->mad + AT_MODIFIER, 4);
    int64_t us = limits->firmware_us;

    if (fab_relayed_hops(packet))
        return us;
    if (node->type == FAB_SWITCH && attribute == IB_ATTR_PORT_INFO && (uint8_t)modifier == 0)
        us += limits->port0_us;
    if (node->type == FAB_SWITCH && attribute == IB_ATTR_SLVL_TABLE && modifier & ALL_INPUTS)
        us += limits->sl2vl_us;
    return attribute == limits->slow_attribute ? us + limits->slow_us : us;
}

static void serve(FabTimer *timer)
{
    FabPacket *packet = CONTAINER_OF(timer, FabPacket, timer);
    FabPort *port = port_owner(packet->at);
    FabNode *node = port->node;

    node->firmware->waiting_smps--;
    if (fab_relayed_hops(packet)) {
        fab_packet_send(packet);
        return;
    }
    /* mlx5 hands SMInfo to the SM without asking the firmware, so nothing checks its M_Key or renews the lease. */
    bool is_for_sm = load16(packet->mad + AT_ATTRIBUTE) == IB_ATTR_SMINFO && packet->mad[AT_METHOD] != METHOD_REPRESS;
    const Overhearing *overhearing = overhearing_of(node->fab);
    MkeyVerdict verdict = MKEY_REFUSED;

    if (overhearing->call)
        overhearing->call(overhearing->user, port, load(packet->mad + AT_MKEY, 8));
    if (!node->is_off && !node->is_mute)
        verdict = is_for_sm ? MKEY_ACCEPTED : check_mkey(port, packet->mad);
    if (verdict == MKEY_REFUSED) {
        g_free(packet);
    } else if (packet->mad[AT_METHOD] == METHOD_REPRESS) {
        fab_trap_repress(port, load(packet->mad + AT_TID, 8));
        g_free(packet);
    } else if (is_for_sm) {
        fab_packet_pass_to_host(packet);
    } else if (is_busy(node, packet->mad)) {
        fab_tally(node->fab)->busy++;
        make_get_response(packet->mad, STATUS_BUSY);
        fab_packet_answer(packet);
    } else {
        answer(packet, verdict == MKEY_HIDDEN);
    }
}

static void receive(FabPacket *packet)
{
    FabNode *node = packet->at->node;
    Fab *fab = node->fab;

    if (node->firmware->waiting_smps >= node->limits.vl15_buffer) {
        fab_tally(fab)->overflows++;
        g_free(packet);
        return;
    }
    node->firmware->waiting_smps++;
    node->firmware->free_us = MAX(node->firmware->free_us, fab_now(fab)) + service_us(packet);
    fab_timer_start(fab, &packet->timer, node->firmware->free_us - fab_now(fab), serve);
}

void fab_firmware_install(FabNode *node)
{
    node->firmware = g_new0(Firmware, 1);
    node->receive_smp = receive;
}

bool fab_port_firmware_is_busy(const FabPort *port)
{
    return port->node->firmware->waiting_smps > 0;
}

void fab_unlink_after_switch_info(FabPort *port)
{
    port->node->firmware->unlink_after_switch_info = port;
}

void fab_node_refuse(FabNode *node, uint16_t attribute)
{
    node->firmware->refused_attribute = attribute;
}

void fab_overhear(Fab *fab, FabOverhear *overhear, void *user)
{
    *overhearing_of(fab) = (Overhearing){overhear, user};
}
