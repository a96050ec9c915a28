/* IPoIB: each interface joins its broadcast group, then its other groups, and backs off while a join fails. */
#include "fabric/host.h"

enum { BROADCAST_COMPONENTS = 0x10083, OTHER_COMPONENTS = 0x173F7, EXACTLY = 2 << 6, LONGEST_BACKOFF_S = 16 };

typedef struct {
    FabHost *host;
    uint8_t record[MEMBER_RECORD_BYTES];
    unsigned pkey_index;
    bool is_broadcast, is_dropped;
    int64_t backoff_s;
    FabTimer retrying;
} Group;

static void join(FabTimer *timer);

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
        fab_host_ask_any_path(host);
    }
}

static void joined(void *user, const uint8_t *answer)
{
    Group *group = user;

    if (group->is_dropped)
        return;
    if (!answer) {
        group->backoff_s = MIN(2 * group->backoff_s, LONGEST_BACKOFF_S);
        fab_timer_start(group->host->port->node->fab, &group->retrying, group->backoff_s * FAB_SECOND, join);
    } else if (group->is_broadcast) {
        join_others(group, answer);
    }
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

        if (group->pkey_index == pkey_index && !group->is_dropped)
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

static void drop(Group *group)
{
    FabHost *host = group->host;

    group->is_dropped = true; /* It stays in memory, since a query may still point to it. */
    fab_timer_stop(host->port->node->fab, &group->retrying);
    if (group->pkey_index == 0) {
        host->view.has_carrier = false;
        fab_timer_stop(host->port->node->fab, &host->asking);
    }
}

void fab_ipoib_follow_pkeys(FabHost *host)
{
    for (unsigned i = 0; i < host->groups->len; i++) {
        Group *group = host->groups->pdata[i];

        if (!group->is_dropped &&
            (host->port->pkeys[group->pkey_index] | PKEY_FULL) != load16(group->record + MEMBER_PKEY)) {
            drop(group);
            fab_host_leave(host, group->record);
        }
    }
}

void fab_ipoib_stop(FabHost *host)
{
    for (unsigned i = 0; i < host->groups->len; i++)
        drop(host->groups->pdata[i]);
    g_ptr_array_set_size(host->groups, 0);
}
