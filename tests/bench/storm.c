/* Every host joins the broadcast group, the group of all hosts, and then groups of its neighbours, as jobs do. */
#include <infiniband/umad_sa_mcm.h>
#include <inttypes.h>

#include "bench/caller.h"
#include "bench/commands.h"
#include "fabric/inspect.h"

typedef struct {
    Caller caller; /* First, so that a caller is its host. */
    unsigned index, joins, paths;
} Host;

typedef struct {
    uint16_t mlid;
    GHashTable *members; /* Of FabPort. */
} Group;

static struct {
    Host *hosts;
    unsigned host_count;
    GQueue turns; /* Of the hosts that have more to ask. */
    unsigned groups_each, paths_each, asking;
    GHashTable *groups; /* By number. */
    unsigned joins, paths, refusals, moved_mlids, joins_by_last;
    uint16_t last_sa_lid;
    int64_t started_us, joined_us, ended_us;
} storm;

static uint32_t group_number(const Host *host)
{
    if (host->joins < 2)
        return host->joins ? 1 : UINT32_MAX;
    return host->joins << 8 | (host->index + host->joins) % storm.host_count / MAX(8, storm.host_count / 128);
}

static void ask_next(void);

static void finish(Host *host, const struct umad_sa_packet *answer)
{
    storm.asking--;
    storm.refusals += answer->mad_hdr.status != 0;
    storm.ended_us = g_get_monotonic_time();
    g_queue_push_tail(&storm.turns, host);
    ask_next();
}

static void note_join(Host *host, uint16_t mlid)
{
    void *number = GUINT_TO_POINTER(group_number(host));
    Group *group = g_hash_table_lookup(storm.groups, number);

    if (!group) {
        group = g_memdup2(&(Group){mlid, g_hash_table_new(NULL, NULL)}, sizeof *group);
        g_hash_table_insert(storm.groups, number, group);
    }
    g_hash_table_add(group->members, host->caller.port);
    storm.moved_mlids += group->mlid != mlid;
    storm.joins++;
    storm.joins_by_last = host->caller.answered_by == storm.last_sa_lid ? storm.joins_by_last + 1 : 1;
    storm.last_sa_lid = host->caller.answered_by;
    storm.joined_us = g_get_monotonic_time();
}

static void joined(Caller *caller, const struct umad_sa_packet *answer, size_t length G_GNUC_UNUSED)
{
    Host *host = (Host *)caller;
    struct umad_sa_mcmember_record record;

    memcpy(&record, answer->data, sizeof record);
    if (!answer->mad_hdr.status)
        note_join(host, be16toh(record.mlid));
    host->joins++;
    finish(host, answer);
}

static void join(Host *host)
{
    enum { AS_IPOIB = 0x173f7, EXACTLY = 2 << 6 };
    struct umad_sa_mcmember_record record = {.mgid = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff},
                                             .qkey = htobe32(0xb1b),
                                             .mtu = EXACTLY | 4,
                                             .pkey = 0xffff,
                                             .rate = EXACTLY | 3,
                                             .scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER};

    memcpy(record.mgid + 12, &(uint32_t){htobe32(group_number(host))}, 4);
    memcpy(record.portgid, host->caller.gid, sizeof record.portgid);
    caller_ask(&host->caller, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, AS_IPOIB, &record, sizeof record, joined);
}

static void got_path(Caller *caller, const struct umad_sa_packet *answer, size_t length G_GNUC_UNUSED)
{
    storm.paths += !answer->mad_hdr.status;
    finish((Host *)caller, answer);
}

static void ask_next(void)
{
    for (Host *host; (host = g_queue_pop_head(&storm.turns));) {
        if (host->joins < storm.groups_each)
            join(host);
        else if (host->paths < storm.paths_each)
            caller_ask_path(&host->caller,
                            &storm.hosts[(host->index + ++host->paths * 7919ULL) % storm.host_count].caller, got_path);
        else
            continue;
        storm.asking++;
        return;
    }
}

static void add_hosts(Fab *fab)
{
    storm.hosts = g_new0(Host, fab_node_count(fab));
    storm.groups = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < fab_node_count(fab); i++)
        if (fab_node_is_host(fab_node_at(fab, i))) {
            Host *host = &storm.hosts[storm.host_count];

            caller_init(&host->caller, fab, fab_port(fab_node_at(fab, i), 1), 1);
            host->index = storm.host_count++;
        }
}

/* A second storm goes on from where the first ended. */
bool storm_start(Command *command)
{
    static const char *const names[] = {"groups", "paths", "window", NULL};
    uint64_t values[3] = {0};

    if (!read_fields(command, names, 1000000, values))
        return false;
    if (!storm.hosts)
        add_hosts(command->fab);
    storm.groups_each = (unsigned)values[0];
    storm.paths_each = (unsigned)values[1];
    storm.started_us = storm.joined_us = g_get_monotonic_time();
    for (unsigned i = 0; i < storm.host_count; i++)
        g_queue_push_tail(&storm.turns, &storm.hosts[i]);
    for (unsigned i = 0; i < values[2]; i++)
        ask_next();
    return true;
}

bool storm_calm(Command *command G_GNUC_UNUSED)
{
    storm.groups_each = storm.paths_each = 0;
    return true;
}

bool storm_show_progress(Command *command)
{
    unsigned timeouts = 0;

    for (unsigned i = 0; i < storm.host_count; i++)
        timeouts += storm.hosts[i].caller.timeouts;
    g_string_append_printf(
        command->output,
        "progress hosts=%u asking=%u joins=%u paths=%u refusals=%u timeouts=%u moved_mlids=%u sa_lid=%u "
        "joins_there=%u joins_us=%" PRId64 " us=%" PRId64 "\n",
        storm.host_count, storm.asking, storm.joins, storm.paths, storm.refusals, timeouts, storm.moved_mlids,
        storm.last_sa_lid, storm.joins_by_last, storm.joined_us - storm.started_us, storm.ended_us - storm.started_us);
    return true;
}

/* Each other member gets one copy, and nobody else any. */
static bool reaches_the_others(const Group *group, const FabPort *sender)
{
    g_autoptr(GPtrArray) reached = fab_multicast_reach(sender, group->mlid);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; reached && i < reached->len; i++)
        if (reached->pdata[i] == sender || !g_hash_table_contains(group->members, reached->pdata[i]) ||
            !g_hash_table_add(seen, reached->pdata[i]))
            return false;
    return reached && reached->len + 1 == g_hash_table_size(group->members);
}

static void count_if_wrong(void *number G_GNUC_UNUSED, void *data, void *wrong)
{
    enum { SENDERS = 8 };
    const Group *group = data;
    unsigned count;
    g_autofree void **members = g_hash_table_get_keys_as_array(group->members, &count);
    bool is_right = true;

    for (unsigned i = 0; i < MIN(count, SENDERS); i++)
        is_right &= reaches_the_others(group, members[i]);
    *(unsigned *)wrong += !is_right;
}

bool storm_show_reach(Command *command)
{
    unsigned wrong = 0;

    if (storm.groups)
        g_hash_table_foreach(storm.groups, count_if_wrong, &wrong);
    g_string_append_printf(command->output, "reach groups=%u wrong=%u\n",
                           storm.groups ? g_hash_table_size(storm.groups) : 0, wrong);
    return true;
}
