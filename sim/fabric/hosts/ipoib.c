#include "fabric/hosts/ipoib.h"

#include "fabric/hardware/devices.h"

enum { BROADCAST_COMPONENTS = 0x10083, OTHER_COMPONENTS = 0x173F7, EXACTLY = 2 << 6, LONGEST_BACKOFF_S = 16 };

struct FabIpoib {
    FabPort *port;
    const FabHostOptions *options;
    FabSaClient *sa;
    FabNeighbours *neighbours;
    GPtrArray *groups;
    bool joins_late;
};

typedef struct {
    FabIpoib *ipoib;
    uint8_t record[MEMBER_RECORD_BYTES];
    unsigned pkey_index;
    bool is_broadcast, is_joined;
    int64_t backoff_s;
    FabTimer retrying;
} Group;

static void join(FabTimer *timer);

static void back_off(Group *group)
{
    group->backoff_s = MIN(2 * group->backoff_s, LONGEST_BACKOFF_S);
    fab_timer_start(group->ipoib->port->node->fab, &group->retrying, group->backoff_s * FAB_SECOND, join);
}

static void add_group(FabIpoib *ipoib, const Group *model, uint16_t signature, uint64_t high, uint64_t low,
                      uint8_t state)
{
    Group *group = g_new(Group, 1);

    *group =
        (Group){.ipoib = ipoib, .pkey_index = model->pkey_index, .is_broadcast = model->is_broadcast, .backoff_s = 1};
    memcpy(group->record, model->record, sizeof group->record);
    store(group->record, 2, 0xFF12);
    store(group->record + 2, 2, signature);
    memcpy(group->record + 4, group->record + MEMBER_PKEY, 2);
    store(group->record + 6, 2, high);
    store(group->record + 8, 8, low);
    group->record[MEMBER_STATE] = state;
    g_ptr_array_add(ipoib->groups, group);
    if (group->is_broadcast && ipoib->joins_late)
        back_off(group);
    else
        fab_timer_start(ipoib->port->node->fab, &group->retrying, 0, join);
}

static void join_others(const Group *broadcast, const uint8_t *answer)
{
    FabIpoib *ipoib = broadcast->ipoib;
    Group model = {.pkey_index = broadcast->pkey_index};

    memcpy(model.record, answer, sizeof model.record);
    memcpy(model.record + MEMBER_PKEY, broadcast->record + MEMBER_PKEY, 2);
    store(model.record + MEMBER_MLID, 2, 0);
    model.record[MEMBER_MTU] = (answer[MEMBER_MTU] & 0x3F) | EXACTLY;
    model.record[MEMBER_RATE] = (answer[MEMBER_RATE] & 0x3F) | EXACTLY;
    add_group(ipoib, &model, 0x401B, 0, 1, JOIN_FULL); /* 224.0.0.1 */
    if (ipoib->options->has_ipv6) {
        /* Its solicited-node group, and ff02::2, to which it only sends. */
        add_group(ipoib, &model, 0x601B, 0, UINT64_C(0x1FF000000) | (ipoib->port->end->guid & 0xFFFFFF), JOIN_FULL);
        add_group(ipoib, &model, 0x601B, 0, 2, ipoib->options->is_old_kernel ? JOIN_FULL : JOIN_SEND_ONLY_FULL);
    }
    if (broadcast->pkey_index == 0)
        neighbours_start(ipoib->neighbours);
}

static void joined(void *user, const uint8_t *answer)
{
    Group *group = user;

    group->is_joined = answer != NULL;
    if (!answer)
        back_off(group);
    else if (group->is_broadcast)
        join_others(group, answer);
}

static void join(FabTimer *timer)
{
    Group *group = CONTAINER_OF(timer, Group, retrying);

    sa_client_join(group->ipoib->sa, group->record, group->is_broadcast ? BROADCAST_COMPONENTS : OTHER_COMPONENTS,
                   joined, group);
}

static bool has_interface(const FabIpoib *ipoib, unsigned pkey_index)
{
    for (unsigned i = 0; i < ipoib->groups->len; i++) {
        const Group *group = ipoib->groups->pdata[i];

        if (group->pkey_index == pkey_index)
            return true;
    }
    return false;
}

void ipoib_start(FabIpoib *ipoib)
{
    for (unsigned index = 0; index < (ipoib->options->has_children ? port_pkey_cap(ipoib->port) : 1); index++) {
        Group model = {.pkey_index = index, .is_broadcast = true};

        if (!(ipoib->port->pkeys[index] & PKEY_BASE) || has_interface(ipoib, index))
            continue;
        /* Even a limited member names the partition with its top bit set. */
        store(model.record + MEMBER_PKEY, 2, ipoib->port->pkeys[index] | PKEY_FULL);
        add_group(ipoib, &model, 0x401B, 0, UINT32_MAX, JOIN_FULL);
    }
}

/* No query may still point to the group. */
static void drop(FabIpoib *ipoib, unsigned number)
{
    Group *group = ipoib->groups->pdata[number];

    fab_timer_stop(ipoib->port->node->fab, &group->retrying);
    if (group->pkey_index == 0)
        neighbours_flush(ipoib->neighbours);
    g_ptr_array_remove_index(ipoib->groups, number);
}

void ipoib_follow_pkeys(FabIpoib *ipoib)
{
    for (unsigned i = ipoib->groups->len; i-- > 0;) {
        const Group *group = ipoib->groups->pdata[i];
        uint16_t pkey = load16(group->record + MEMBER_PKEY);

        if ((ipoib->port->pkeys[group->pkey_index] | PKEY_FULL) != pkey) {
            sa_client_forget_groups(ipoib->sa, pkey);
            drop(ipoib, i);
        }
    }
}

void ipoib_stop(FabIpoib *ipoib)
{
    while (ipoib->groups->len)
        drop(ipoib, ipoib->groups->len - 1);
}

unsigned ipoib_count_unjoined(const FabIpoib *ipoib)
{
    unsigned count = 0;

    for (unsigned i = 0; i < ipoib->groups->len; i++) {
        const Group *group = ipoib->groups->pdata[i];

        count += !group->is_broadcast && !group->is_joined;
    }
    return count;
}

void ipoib_delay_joins(FabIpoib *ipoib, bool is_late)
{
    ipoib->joins_late = is_late;
}

FabIpoib *ipoib_new(FabPort *port, const FabHostOptions *options, FabSaClient *sa, FabNeighbours *neighbours)
{
    FabIpoib *ipoib = g_new(FabIpoib, 1);

    *ipoib = (FabIpoib){port, options, sa, neighbours, .groups = g_ptr_array_new_with_free_func(g_free)};
    return ipoib;
}

void ipoib_free(FabIpoib *ipoib)
{
    ipoib_stop(ipoib);
    g_ptr_array_unref(ipoib->groups);
    g_free(ipoib);
}
