/* IPoIB: each interface joins its broadcast group, then its other groups, and backs off while a join fails. */
#include "fabric/host.h"

enum { BROADCAST_COMPONENTS = 0x10083, OTHER_COMPONENTS = 0x173F7, EXACTLY = 2 << 6, LONGEST_BACKOFF_S = 16 };

typedef struct {
    FabHost *host;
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
    fab_timer_start(group->host->port->node->fab, &group->retrying, group->backoff_s * FAB_SECOND, join);
}

static void add_group(FabHost *host, const Group *model, uint16_t signature, uint64_t high, uint64_t low, uint8_t state)
{
    Group *group = g_new(Group, 1);

    *group =
        (Group){.host = host, .pkey_index = model->pkey_index, .is_broadcast = model->is_broadcast, .backoff_s = 1};
    memcpy(group->record, model->record, sizeof group->record);
    store(group->record, 2, 0xFF12);
    store(group->record + 2, 2, signature);
    memcpy(group->record + 4, group->record + MEMBER_PKEY, 2);
    store(group->record + 6, 2, high);
    store(group->record + 8, 8, low);
    group->record[MEMBER_STATE] = state;
    g_ptr_array_add(host->groups, group);
    if (group->is_broadcast && host->joins_late)
        back_off(group);
    else
        fab_timer_start(host->port->node->fab, &group->retrying, 0, join);
}

static void join_others(const Group *broadcast, const uint8_t *answer)
{
    FabHost *host = broadcast->host;
    Group model = {.pkey_index = broadcast->pkey_index};

    memcpy(model.record, answer, sizeof model.record);
    memcpy(model.record + MEMBER_PKEY, broadcast->record + MEMBER_PKEY, 2);
    store(model.record + MEMBER_MLID, 2, 0);
    model.record[MEMBER_MTU] = (answer[MEMBER_MTU] & 0x3F) | EXACTLY;
    model.record[MEMBER_RATE] = (answer[MEMBER_RATE] & 0x3F) | EXACTLY;
    add_group(host, &model, 0x401B, 0, 1, JOIN_FULL); /* 224.0.0.1 */
    if (host->options.has_ipv6) {
        /* Its solicited-node group, and ff02::2, to which it only sends. */
        add_group(host, &model, 0x601B, 0, UINT64_C(0x1FF000000) | (host->port->end->guid & 0xFFFFFF), JOIN_FULL);
        add_group(host, &model, 0x601B, 0, 2, host->options.is_old_kernel ? JOIN_FULL : JOIN_SEND_ONLY_FULL);
    }
    if (broadcast->pkey_index == 0) {
        host->view.has_carrier = true;
        fab_neighbours_start(host);
    }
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

    fab_host_send_join(group->host, group->record, group->is_broadcast ? BROADCAST_COMPONENTS : OTHER_COMPONENTS,
                       joined, group);
}

static bool has_interface(const FabHost *host, unsigned pkey_index)
{
    for (unsigned i = 0; i < host->groups->len; i++) {
        const Group *group = host->groups->pdata[i];

        if (group->pkey_index == pkey_index)
            return true;
    }
    return false;
}

void fab_ipoib_start(FabHost *host)
{
    for (unsigned index = 0; index < (host->options.has_children ? port_pkey_cap(host->port) : 1); index++) {
        Group model = {.pkey_index = index, .is_broadcast = true};

        if (!(host->port->pkeys[index] & PKEY_BASE) || has_interface(host, index))
            continue;
        /* Even a limited member names the partition with its top bit set. */
        store(model.record + MEMBER_PKEY, 2, host->port->pkeys[index] | PKEY_FULL);
        add_group(host, &model, 0x401B, 0, UINT32_MAX, JOIN_FULL);
    }
}

/* No query may still point to the group. */
static void drop(FabHost *host, unsigned number)
{
    Group *group = host->groups->pdata[number];

    fab_timer_stop(host->port->node->fab, &group->retrying);
    if (group->pkey_index == 0) {
        host->view.has_carrier = false;
        fab_neighbours_flush(host);
    }
    g_ptr_array_remove_index(host->groups, number);
}

void fab_ipoib_follow_pkeys(FabHost *host)
{
    for (unsigned i = host->groups->len; i-- > 0;) {
        const Group *group = host->groups->pdata[i];
        uint16_t pkey = load16(group->record + MEMBER_PKEY);

        if ((host->port->pkeys[group->pkey_index] | PKEY_FULL) != pkey) {
            fab_host_forget_groups(host, pkey);
            drop(host, i);
        }
    }
}

void fab_ipoib_stop(FabHost *host)
{
    while (host->groups->len)
        drop(host, host->groups->len - 1);
}

unsigned fab_ipoib_count_unjoined(const FabHost *host)
{
    unsigned count = 0;

    for (unsigned i = 0; i < host->groups->len; i++) {
        const Group *group = host->groups->pdata[i];

        count += !group->is_broadcast && !group->is_joined;
    }
    return count;
}
