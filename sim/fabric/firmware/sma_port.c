/* PortInfo. As on real devices, a Set that is refused for one field still changes the others. */
#include "fabric/firmware/activation.h"
#include "fabric/firmware/sma.h"
#include "fabric/hardware/link.h"

#include <xxhash.h>

#define WANTS_EXTENDED_SPEEDS 0x80000000U

/* What the rules need to know of a port's earlier Sets. */
typedef struct FabPortHistory {
    bool was_armed, refuses_gets;
    /* If the last Set had ClientReregister: its sender, its hash, and the port's restarts until then. */
    const FabProcess *reregistered_by;
    uint64_t reregister_hash;
    unsigned restarts;
} History;

void fab_port_refuse_info(FabPort *port, bool refuses)
{
    OWN_STATE(port->history)->refuses_gets = refuses;
}

void fab_port_set_mkey(FabPort *port, uint64_t key, uint8_t protection, uint16_t lease_s)
{
    port = port_owner(port);
    store(port->info, 8, key);
    set_field(port->info, IB_PORT_MKEY_PROT_BITS_F, protection & 3);
    set_field(port->info, IB_PORT_MKEY_LEASE_F, lease_s);
}

FabPort *fab_smp_port(FabSmp *smp, unsigned number)
{
    bool is_switch = smp->node->type == FAB_SWITCH;
    FabPort *port = number == 0 && !is_switch ? smp->entry : fab_port(smp->node, number);

    if (!port)
        REFUSE(smp, FAB_RULE_BEYOND_CAP, "\"%s\" has no port %u", smp->node->name, number);
    else if (smp->is_set && !is_switch && port != smp->entry)
        REFUSE(smp, FAB_RULE_OTHER_PORT,
               "a Set for " PORT_FORMAT " came in by port %u; an HCA takes it only by its own", PORT_NAME(port),
               smp->entry->number);
    return smp->status ? NULL : port;
}

static void copy_field(const FabSmp *smp, FabPort *port, enum MAD_FIELDS name)
{
    set_field(port->info, name, field(smp->in, name));
}

static bool is_unicast(unsigned lid)
{
    return lid > 0 && lid < FIRST_MLID;
}

static void set_lids(FabSmp *smp, FabPort *port)
{
    unsigned lid = field(smp->in, IB_PORT_LID_F), sm_lid = field(smp->in, IB_PORT_SMLID_F);
    unsigned lmc = field(smp->in, IB_PORT_LMC_F);

    if (!is_unicast(lid) || lid % (1U << lmc)) {
        REFUSE(smp, FAB_RULE_BAD_LID,
               PORT_FORMAT " was given LID %u with LMC %u; a LID is from 1 to 0xBFFF and a multiple of 2^LMC",
               PORT_NAME(port), lid, lmc);
    } else if (lmc > 0 && port_is_base0(port)) {
        REFUSE(smp, FAB_RULE_NO_CAPABILITY, PORT_FORMAT " is a base port 0, which has no LMC", PORT_NAME(port));
    } else if (lid != port_lid(port) || lmc != field(port->info, IB_PORT_LMC_F)) {
        fab_give_lid(smp->blamed, port, (uint16_t)lid, (uint8_t)lmc, smp->sender);
    }
    if (is_unicast(sm_lid))
        copy_field(smp, port, IB_PORT_SMLID_F);
    else
        REFUSE(smp, FAB_RULE_BAD_LID, PORT_FORMAT " was given SM LID %u, which is not from 1 to 0xBFFF",
               PORT_NAME(port), sm_lid);
}

static void set_end_fields(FabSmp *smp, FabPort *port)
{
    static const enum MAD_FIELDS counters[] = {IB_PORT_MKEY_VIOL_F, IB_PORT_PKEY_VIOL_F, IB_PORT_QKEY_VIOL_F};

    memcpy(port->info, smp->in, 16); /* The M_Key and the GID prefix. */
    copy_field(smp, port, IB_PORT_MKEY_LEASE_F);
    copy_field(smp, port, IB_PORT_MKEY_PROT_BITS_F);
    copy_field(smp, port, IB_PORT_SMSL_F);
    if (!(smp->node->limits.forgets & FAB_FORGETS_TIMEOUTS))
        copy_field(smp, port, IB_PORT_SUBN_TIMEOUT_F);
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++)
        if (field(smp->in, counters[i]) == 0)
            copy_field(smp, port, counters[i]);
    set_lids(smp, port);
}

/* 0 changes nothing, and `all` enables whatever is supported. */
static void set_enabled(FabSmp *smp, FabPort *port, enum MAD_FIELDS name, enum MAD_FIELDS supported_name, unsigned all)
{
    unsigned wanted = field(smp->in, name), supported = field(port->info, supported_name);

    if (wanted == all)
        wanted = supported;
    if (wanted & ~supported)
        REFUSE(smp, FAB_RULE_BEYOND_CAP, PORT_FORMAT " was given %s 0x%x but supports 0x%x", PORT_NAME(port),
               mad_field_name(name), wanted, supported);
    else if (wanted)
        set_field(port->info, name, wanted);
}

static void set_rates(FabSmp *smp, FabPort *port)
{
    enum { NO_EXTENDED_SPEEDS = 30 };

    set_enabled(smp, port, IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F, 255);
    set_enabled(smp, port, IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F, 15);
    if (!(smp->modifier & WANTS_EXTENDED_SPEEDS))
        return;
    if (!port_can(port, FAB_CAP_EXTENDED_SPEEDS))
        fab_blame(smp->blamed, FAB_RULE_NO_CAPABILITY, PORT_FORMAT " has no extended speeds, but a Set names them",
                  PORT_NAME(port));
    else if (field(smp->in, IB_PORT_LINK_SPEED_EXT_ENABLED_F) == NO_EXTENDED_SPEEDS)
        set_field(port->info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 0);
    else
        set_enabled(smp, port, IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, 31);
}

static void set_link_size(FabSmp *smp, FabPort *port, enum MAD_FIELDS name, unsigned cap)
{
    unsigned wanted = field(smp->in, name);
    bool stays_active = port->peer && port_state(port) == FAB_ACTIVE && field(smp->in, IB_PORT_STATE_F) != FAB_DOWN;

    if (wanted < 1 || wanted > cap) {
        REFUSE(smp, FAB_RULE_BEYOND_CAP, PORT_FORMAT " was given %s code %u but takes 1 to %u", PORT_NAME(port),
               mad_field_name(name), wanted, cap);
        return;
    }
    if (stays_active && wanted != field(port->info, name))
        fab_blame(smp->blamed, FAB_RULE_LIVE_LINK_CHANGE, "%s of " PORT_FORMAT " changed while the link was Active",
                  mad_field_name(name), PORT_NAME(port));
    copy_field(smp, port, name);
}

static void set_outer_fields(FabSmp *smp, FabPort *port)
{
    const FabLimits *limits = &smp->node->limits;

    if (!(limits->forgets & FAB_FORGETS_TIMEOUTS)) {
        copy_field(smp, port, IB_PORT_HOQ_LIFE_F);
        copy_field(smp, port, IB_PORT_VL_STALL_COUNT_F);
    }
    if (!limits->enforcement_cap && (field(smp->in, IB_PORT_PART_EN_INB_F) || field(smp->in, IB_PORT_PART_EN_OUTB_F))) {
        fab_blame(smp->blamed, FAB_RULE_NO_CAPABILITY, PORT_FORMAT " was told to enforce partitions, which it cannot",
                  PORT_NAME(port));
    } else if (!(limits->forgets & FAB_FORGETS_ENFORCEMENT)) {
        copy_field(smp, port, IB_PORT_PART_EN_INB_F);
        copy_field(smp, port, IB_PORT_PART_EN_OUTB_F);
    }
}

static void set_link_fields(FabSmp *smp, FabPort *port)
{
    set_rates(smp, port);
    set_link_size(smp, port, IB_PORT_NEIGHBOR_MTU_F, smp->node->limits.mtu);
    if (field(smp->in, IB_PORT_OPER_VLS_F))
        set_link_size(smp, port, IB_PORT_OPER_VLS_F, smp->node->limits.vls);
    if (field(smp->in, IB_PORT_LINK_DOWN_DEF_F))
        copy_field(smp, port, IB_PORT_LINK_DOWN_DEF_F);
    copy_field(smp, port, IB_PORT_VL_HIGH_LIMIT_F);
    copy_field(smp, port, IB_PORT_LOCAL_PHYS_ERR_F);
    copy_field(smp, port, IB_PORT_OVERRUN_ERR_F);
    if (!port->end)
        set_outer_fields(smp, port);
}

static void set_physical_state(FabSmp *smp, FabPort *port)
{
    unsigned wanted = field(smp->in, IB_PORT_PHYS_STATE_F);

    if (wanted > PHYSICAL_DISABLED) {
        REFUSE(smp, FAB_RULE_COPIED_FIELD, "a Set for " PORT_FORMAT " has PortPhysicalState %u; 0 means no change",
               PORT_NAME(port), wanted);
    } else if (wanted == 0 || port->number == 0) {
        return;
    } else if (wanted == PHYSICAL_DISABLED) {
        set_field(port->info, IB_PORT_PHYS_STATE_F, PHYSICAL_DISABLED);
        fab_link_drop(port);
    } else if (field(port->info, IB_PORT_PHYS_STATE_F) == PHYSICAL_DISABLED) {
        set_field(port->info, IB_PORT_PHYS_STATE_F, PHYSICAL_POLLING);
        fab_link_train(port);
    } else {
        fab_link_reinitialise(port);
    }
}

/* A step that is only repeated, or that meets a link that has retrained, is refused without blame. */
static void set_state(FabSmp *smp, FabPort *port, bool changed_other_fields)
{
    FabPortState wanted = field(smp->in, IB_PORT_STATE_F), state = port_state(port);

    if (wanted == 0)
        return;
    if (wanted == FAB_INIT || wanted > FAB_ACTIVE ||
        (wanted == FAB_ACTIVE && state == wanted && changed_other_fields)) {
        REFUSE(smp, FAB_RULE_COPIED_FIELD, "a Set for " PORT_FORMAT " has PortState %u; 0 means no change",
               PORT_NAME(port), wanted);
    } else if (port_is_base0(port)) {
        REFUSE(smp, FAB_RULE_NO_CAPABILITY, PORT_FORMAT " is a base port 0, which takes no state", PORT_NAME(port));
    } else if (wanted == FAB_DOWN) {
        fab_link_reinitialise(port);
    } else if (wanted == FAB_ACTIVE && state == FAB_INIT && !port->history->was_armed) {
        REFUSE(smp, FAB_RULE_EARLY_ACTIVE, PORT_FORMAT " was set Active before it was Armed", PORT_NAME(port));
    } else if (wanted != state + 1) {
        smp->status = STATUS_INVALID;
    } else if (wanted == FAB_ACTIVE && port->peer && port_state(port->peer) < FAB_ARMED) {
        REFUSE(smp, FAB_RULE_EARLY_ACTIVE, PORT_FORMAT " was set Active before its peer " PORT_FORMAT " was Armed",
               PORT_NAME(port), PORT_NAME(port->peer));
    } else {
        if (wanted == FAB_ACTIVE)
            fab_check_activation(smp->blamed, port);
        port->history->was_armed = true;
        fab_port_enter_state(port, wanted);
        if (wanted == FAB_ACTIVE && port->peer && port->peer->node->limits.activates_itself)
            fab_port_enter_state(port->peer, FAB_ACTIVE);
    }
}

/* A Set that is repeated after a new Get may echo other capabilities, which it does not write. */
static uint64_t hash_of_set(const FabSmp *smp)
{
    uint8_t data[SMP_DATA_BYTES];

    memcpy(data, smp->in, sizeof data);
    set_field(data, IB_PORT_CAPMASK_F, 0);
    return XXH3_64bits(data, sizeof data);
}

/* The bit was copied from the last answer if it comes again at once in a different Set, with the same LIDs. */
static void reregister(FabSmp *smp, FabPort *port, bool has_same_lids)
{
    History *history = port->history;
    uint64_t hash = hash_of_set(smp);

    if (!port->end || !port_can(port, FAB_CAP_REREGISTER)) {
        fab_blame(smp->blamed, FAB_RULE_NO_CAPABILITY,
                  PORT_FORMAT " was sent ClientReregister, which it does not offer", PORT_NAME(port));
        return;
    }
    if (history->reregistered_by == smp->sender && history->restarts == port->restarts &&
        history->reregister_hash != hash && has_same_lids)
        fab_blame(smp->blamed, FAB_RULE_COPIED_FIELD,
                  "two different Sets in a row for " PORT_FORMAT
                  " have ClientReregister; clear it in the stored answer",
                  PORT_NAME(port));
    history->reregistered_by = smp->sender;
    history->reregister_hash = hash;
    history->restarts = port->restarts;
    fab_tally(smp->node->fab)->reregisters++;
    port_notify(port, HOST_REREGISTER);
}

static void set_port_info(FabSmp *smp, FabPort *port)
{
    uint8_t before[SMP_DATA_BYTES];

    memcpy(before, port->info, sizeof before);
    if (port->end)
        set_end_fields(smp, port);
    if (!port_is_base0(port))
        set_link_fields(smp, port);
    if (field(smp->in, IB_PORT_CLIENT_REREG_F))
        reregister(smp, port, memcmp(before + 16, port->info + 16, 4) == 0);
    else
        port->history->reregistered_by = NULL;
    set_state(smp, port, memcmp(before, port->info, sizeof before) != 0);
    set_physical_state(smp, port);
}

void fab_sma_port_info(FabSmp *smp)
{
    FabPort *port = fab_smp_port(smp, smp->modifier & ~WANTS_EXTENDED_SPEEDS);

    if (port && OWN_STATE(port->history)->refuses_gets && !smp->is_set)
        smp->status = STATUS_INVALID;
    if (!port || smp->status)
        return;
    if (smp->is_set)
        set_port_info(smp, port);
    else
        port->history->reregistered_by = NULL; /* The answer to a Get has no such bit to copy. */
    memcpy(smp->out, port->info, SMP_DATA_BYTES);
    set_field(smp->out, IB_PORT_LOCAL_PORT_F, smp->entry->number);
    if (smp->is_set)
        set_field(smp->out, IB_PORT_CLIENT_REREG_F, field(smp->in, IB_PORT_CLIENT_REREG_F));
    if (port_is_base0(port) && smp->node->limits.hides_port0_state)
        set_field(smp->out, IB_PORT_STATE_F, 0);
    if (smp->hides_mkey)
        store(smp->out, 8, 0);
    if (smp->node->limits.hides_speeds && !(smp->modifier & WANTS_EXTENDED_SPEEDS))
        store(smp->out + 62, 2, 0);
}

void fab_sma_ext_port_info(FabSmp *smp)
{
    if (!smp->node->limits.ext_port_info) {
        REFUSE(smp, FAB_RULE_NO_CAPABILITY, "\"%s\" was asked for Mellanox's ExtPortInfo, which it does not have",
               smp->node->name);
        smp->status = STATUS_UNSUPPORTED;
        return;
    }
    FabPort *port = fab_smp_port(smp, smp->modifier);
    if (!port)
        return;
    bool has_fdr10 = MIN(smp->node->limits.speed, port->cable_speed) >= FAB_FDR10;
    if (smp->is_set)
        port->is_fdr10_enabled = has_fdr10 && (field(smp->in, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F) & 1);
    set_field(smp->out, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F, has_fdr10);
    set_field(smp->out, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, port->is_fdr10_enabled);
    set_field(smp->out, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F, port_is_up(port) && fab_link_speed(port) == FAB_FDR10);
}
