/* Times the subnet administrator alone, on one core: no transport, no log and no other thread.
 * Its database is a backup of a fabric that has the default options and partitions, and QoS. */
#include <err.h>
#include <stdio.h>
#include <time.h>

#include "api/cluster/backup.h"
#include "db/fabric.h"
#include "mad/sa_devices.h"
#include "mad/sa_notices.h"
#include "mad/sm_info.h"
#include "sa/kinds.h"
#include "sa/sa.h"

#define PREFIX UINT64_C(0xfe80000000000000)

enum { WINDOW = 32, GROUPS = 4, SA_KEY = 1, EPOCH = 1, TABLES = 3 };

typedef struct {
    uint64_t guid;
    uint16_t lid;
} End;

typedef struct {
    MadDevice device; /* First, so that the device is the bench. */
    Sa *sa;
    DbBatch *batch;
    GArray *hosts, *switches; /* Of End. */
    GRand *random;
    uint64_t tid, answers, refusals, records;
} Bench;

typedef struct {
    End asker;
    unsigned round; /* How many requests of this row the asker has made. */
    End host, sw;   /* Chosen at random. */
} Occasion;

typedef union {
    PathRecord path;
    MemberRecord member;
    ServiceRecord service;
    GuidRecord guids;
    NodeRecord node;
    DeviceRecord device;
    LinkRecord link;
    InformInfo inform;
    InformRecord subscription;
} Plain;

typedef struct {
    const char *name;
    uint16_t attribute;
    uint8_t method;
    uint64_t mask;
    Plain (*fill)(const Occasion *occasion); /* NULL for a whole table. */
    unsigned rounds;                         /* Of a request from every host. 0: a few requests in all. */
} Row;

static Plain path(const Occasion *o)
{
    return (Plain){.path = {.dgid = {PREFIX, o->host.guid},
                            .sgid = {PREFIX, o->asker.guid},
                            .pkey = 0xffff,
                            .path_count = 1,
                            .is_reversible = true}};
}

static Plain member(const Occasion *o)
{
    return (Plain){.member = {.mgid = {0xff12401bffff0000, 1 + o->round % GROUPS},
                              .port_gid = {PREFIX, o->asker.guid},
                              .qkey = 0xb1b,
                              .pkey = 0xffff,
                              .join_state = JOIN_FULL}};
}

static Plain service(const Occasion *o)
{
    return (Plain){.service = {.id = o->asker.guid, .gid = {PREFIX, o->asker.guid}, .pkey = 0xffff}};
}

static Plain alias(const Occasion *o)
{
    return (Plain){.guids.lid = o->asker.lid};
}

static Plain node(const Occasion *o)
{
    return (Plain){.node = {.lid = o->host.lid, .port_guid = o->host.guid}};
}

static Plain of_host(const Occasion *o)
{
    return (Plain){.device = {.lid = o->host.lid, .port = 1, .block = 1}};
}

static Plain of_switch(const Occasion *o)
{
    return (Plain){.device = {.lid = o->sw.lid, .port = 1, .input_port = 2}};
}

static Plain link_of_host(const Occasion *o)
{
    return (Plain){.link.lid = o->host.lid};
}

static Plain inform(const Occasion *o G_GNUC_UNUSED)
{
    /* A trap that nothing here causes. */
    return (Plain){.inform = {.first_lid = INFORM_ANY, .is_generic = 1, .subscribes = 1, .trap = 129}};
}

static Plain subscription(const Occasion *o)
{
    return (Plain){.subscription.subscriber = {PREFIX, o->host.guid}};
}

enum { GET = UMAD_METHOD_GET, SET = UMAD_METHOD_SET, DELETE = UMAD_SA_METHOD_DELETE, TABLE = UMAD_SA_METHOD_GET_TABLE };
enum { JOIN = MEMBER_TO_JOIN | MEMBER_TO_CREATE, SERVICE = SERVICE_ID | SERVICE_GID | 1 << 2 };

static const Row rows[] = {
    {"PathRecord", UMAD_SA_ATTR_PATH_REC, GET, 0x780f, path, 100}, /* The mask of rdma_cm. */
    {"join", UMAD_SA_ATTR_MCMEMBER_REC, SET, JOIN, member, GROUPS},
    {"join, repeated", UMAD_SA_ATTR_MCMEMBER_REC, SET, JOIN, member, GROUPS},
    {"service, registered", UMAD_SA_ATTR_SERVICE_REC, SET, SERVICE, service, 1},
    {"alias, set", UMAD_SA_ATTR_GUID_INFO_REC, SET, GUID_LID | GUID_BLOCK | GUID_FIRST_ENTRY << 1, alias, 1},
    {"subscription", UMAD_ATTR_INFORM_INFO, SET, 0, inform, 1},
    {"NodeRecord by LID", UMAD_SA_ATTR_NODE_REC, GET, RECORD_LID, node, 4},
    {"NodeRecord by GUID", UMAD_SA_ATTR_NODE_REC, GET, NODE_RECORD_PORT_GUID, node, 4},
    {"PortInfoRecord of a host", UMAD_SA_ATTR_PORT_INFO_REC, GET, RECORD_LID, of_host, 4},
    {"PortInfoRecord of a switch", UMAD_SA_ATTR_PORT_INFO_REC, GET, 0x3, of_switch, 4},
    {"SwitchInfoRecord", UMAD_SA_ATTR_SWITCH_INFO_REC, GET, RECORD_LID, of_switch, 4},
    {"LinkRecord", UMAD_SA_ATTR_LINK_REC, GET, RECORD_LID, link_of_host, 4},
    {"LFTRecord", UMAD_SA_ATTR_LINEAR_FT_REC, GET, 0x3, of_switch, 4},
    {"MFTRecord", UMAD_SA_ATTR_MCAST_FT_REC, GET, 0xb, of_switch, 4},
    {"P_KeyTableRecord", UMAD_SA_ATTR_PKEY_TABLE_REC, GET, 0x7, of_host, 4},
    {"SL2VLTableRecord", UMAD_SA_ATTR_SLVL_REC, GET, 0x7, of_switch, 1},
    {"VLArbitrationRecord", UMAD_SA_ATTR_VL_ARB_REC, GET, 0x7, of_host, 4},
    {"GUIDInfoRecord", UMAD_SA_ATTR_GUID_INFO_REC, GET, GUID_LID | GUID_BLOCK, alias, 4},
    {"MCMemberRecord", UMAD_SA_ATTR_MCMEMBER_REC, GET, MEMBER_MGID | MEMBER_PORT_GID, member, 4},
    {"ServiceRecord", UMAD_SA_ATTR_SERVICE_REC, GET, SERVICE, service, 4},
    {"InformInfoRecord", UMAD_SA_ATTR_INFORM_INFO_REC, GET, INFORM_RECORD_SUBSCRIBER, subscription, 4},
    {"SMInfoRecord", UMAD_SA_ATTR_SM_INFO_REC, GET, 0, of_host, 4},
    {"ClassPortInfo", UMAD_ATTR_CLASS_PORT_INFO, GET, 0, of_host, 4},
    {"all PathRecords from a host", UMAD_SA_ATTR_PATH_REC, TABLE, PATH_SGID, path, 0},
    {"all NodeRecords", UMAD_SA_ATTR_NODE_REC, TABLE, .fill = NULL},
    {"all PortInfoRecords", UMAD_SA_ATTR_PORT_INFO_REC, TABLE, .fill = NULL},
    {"all SwitchInfoRecords", UMAD_SA_ATTR_SWITCH_INFO_REC, TABLE, .fill = NULL},
    {"all LinkRecords", UMAD_SA_ATTR_LINK_REC, TABLE, .fill = NULL},
    {"all LFTRecords", UMAD_SA_ATTR_LINEAR_FT_REC, TABLE, .fill = NULL},
    {"all MFTRecords", UMAD_SA_ATTR_MCAST_FT_REC, TABLE, .fill = NULL},
    {"all P_KeyTableRecords", UMAD_SA_ATTR_PKEY_TABLE_REC, TABLE, .fill = NULL},
    {"all SL2VLTableRecords", UMAD_SA_ATTR_SLVL_REC, TABLE, .fill = NULL},
    {"all VLArbitrationRecords", UMAD_SA_ATTR_VL_ARB_REC, TABLE, .fill = NULL},
    {"all GUIDInfoRecords", UMAD_SA_ATTR_GUID_INFO_REC, TABLE, .fill = NULL},
    {"all MCMemberRecords", UMAD_SA_ATTR_MCMEMBER_REC, TABLE, .fill = NULL},
    {"all ServiceRecords", UMAD_SA_ATTR_SERVICE_REC, TABLE, .fill = NULL},
    {"all InformInfoRecords", UMAD_SA_ATTR_INFORM_INFO_REC, TABLE, .fill = NULL},
    {"leave", UMAD_SA_ATTR_MCMEMBER_REC, DELETE, MEMBER_TO_JOIN, member, GROUPS},
};

static int count_answer(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    Bench *bench = (Bench *)device;
    const struct umad_sa_packet *packet = (const void *)buffer->mad;
    size_t record_bytes = (size_t)be16toh(packet->attr_offset) * 8;

    if (timeout_ms) /* A Report. */
        return 0;
    bench->answers++;
    bench->refusals += packet->mad_hdr.status != 0;
    if (record_bytes)
        bench->records += packet->rmpp_hdr.rmpp_rtime_flags ? (buffer->size - SA_HEADER_BYTES) / record_bytes : 1;
    return 0;
}

static int64_t stand_still(MadDevice *device G_GNUC_UNUSED)
{
    return 0;
}

static void ignore_report(void *user G_GNUC_UNUSED, FabricReport *report G_GNUC_UNUSED)
{
}

static void keep_batch(void *bench, uint64_t fence_token G_GNUC_UNUSED, DbBatch *batch)
{
    ((Bench *)bench)->batch = batch;
}

static void settle(Bench *bench)
{
    while (sa_run(bench->sa, 0) <= 0 || bench->batch) {
        g_autoptr(DbBatch) batch = g_steal_pointer(&bench->batch);

        if (batch) {
            sa_follow(bench->sa, 0, batch->view);
            sa_committed(bench->sa, 0, true);
        }
    }
}

static End any_of(Bench *bench, const GArray *ends)
{
    return g_array_index(ends, End, g_rand_int_range(bench->random, 0, (int)ends->len));
}

static void write_request(Bench *bench, const Row *row, unsigned number, MadBuffer *buffer)
{
    enum { STRIDE = 1009 }; /* A prime, so that hosts do not ask in the order in which they lie in memory. */
    const GArray *hosts = bench->hosts;
    Occasion occasion = {g_array_index(hosts, End, (uint64_t)number * STRIDE % hosts->len), number / hosts->len,
                         any_of(bench, hosts), any_of(bench, bench->switches)};
    struct umad_sa_packet *packet = (void *)buffer->mad;
    Plain plain = row->fill ? row->fill(&occasion) : (Plain){0};
    SaData data = {0};

    sa_encode(record_kind(row->attribute)->layout, &plain, &data);
    packet->mad_hdr =
        (struct umad_hdr){UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM,          UMAD_SA_CLASS_VERSION,
                          row->method,       .tid = htobe64(++bench->tid), .attr_id = htobe16(row->attribute)};
    packet->sm_key[sizeof packet->sm_key - 1] = SA_KEY;
    packet->comp_mask = htobe64(row->mask);
    memcpy(packet->data, data.bytes, sizeof packet->data);
    mad_buffer_set_lid(buffer, occasion.asker.lid);
}

static double processor_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Writing the requests is not timed. False if one was refused or not answered. */
static bool time_row(Bench *bench, const Row *row, MadPool *pool)
{
    enum { PREPARED = 16 * WINDOW };
    unsigned count = row->rounds ? row->rounds * bench->hosts->len : TABLES, window = row->rounds ? WINDOW : 1;
    MadBuffer *requests[PREPARED];
    double us = 0;

    bench->answers = bench->refusals = bench->records = 0;
    for (unsigned first = 0; first < count; first += PREPARED) {
        unsigned prepared = MIN(PREPARED, count - first);

        for (unsigned i = 0; i < prepared; i++)
            write_request(bench, row, first + i, requests[i] = mad_pool_take(pool));
        us -= processor_us();
        for (unsigned i = 0; i < prepared; i++) {
            sa_receive(bench->sa, 0, requests[i]);
            if ((i + 1) % window == 0 || i + 1 == prepared)
                settle(bench);
        }
        us += processor_us();
    }
    printf("%-30s%10.0f%12.2f%14.0f\n", row->name, (double)bench->records / count, us / count,
           (double)bench->records / us * 1e6);
    return bench->answers == count && !bench->refusals;
}

static DbView *read_backup(const char *path)
{
    g_autoptr(GError) error = NULL;
    char *contents = NULL;
    size_t size = 0;
    g_autoptr(GBytes) file =
        g_file_get_contents(path, &contents, &size, &error) ? g_bytes_new_take(contents, size) : NULL;
    DbView *view = file ? backup_decode(path, file, &error) : NULL;

    if (!view)
        errx(2, "%s", error->message);
    return view;
}

static void list_ends(Bench *bench, DbView *view)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    Fabric *fabric = fabric_new(NULL);

    db_fabric_follow(fabric, empty, view);
    FOR_EACH_NODE (each, fabric)
        FOR_EACH_PORT (port, each)
            if (port->lid)
                g_array_append_vals(each->sw ? bench->switches : bench->hosts, &(End){port->guid, port->lid}, 1);
    fabric_free(fabric);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: sa-records BACKUP [PATTERN], where PATTERN picks rows by name");
    g_autoptr(DbView) view = read_backup(argv[1]);
    g_autoptr(GArray) hosts = g_array_new(FALSE, FALSE, sizeof(End)), switches = g_array_new(FALSE, FALSE, sizeof(End));
    g_autoptr(GArray) managers = g_array_new(FALSE, FALSE, sizeof(SmInfo));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Bench bench = {
        {.send = count_answer, .now_ms = stand_still}, .hosts = hosts, .switches = switches, .random = random};
    MadPool *pool = mad_pool_new();
    int status = 0;

    list_ends(&bench, view);
    g_array_append_vals(managers, &(SmInfo){.guid = g_array_index(hosts, End, 0).guid, .state = SM_MASTER}, 1);
    fence_move(&bench.device.fence, EPOCH, INT64_MAX);
    bench.sa = sa_new(&bench.device, &(SaHooks){keep_batch, ignore_report, &bench});
    sa_take_managers(bench.sa, managers);
    sa_follow(bench.sa, 0, view);
    sa_serve(bench.sa, 0, EPOCH);
    settle(&bench);
    printf("%u hosts, %u switches\n", hosts->len, switches->len);
    printf("%-30s%10s%12s%14s\n", "request", "records", "us each", "records/s");
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if ((argc > 2 && !g_regex_match_simple(argv[2], rows[i].name, 0, 0)) || time_row(&bench, &rows[i], pool))
            continue;
        printf("  refused, or not answered\n");
        status = 1;
    }
    sa_free(bench.sa);
    mad_pool_free(pool);
    return status;
}
