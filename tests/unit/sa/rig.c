#include "unit/sa/rig.h"

#include "db/fabric.h"
#include "db/policy.h"
#include "mad/sm_info.h"

enum { HEADER_BYTES = 56, PORT_GUID_CAPACITY = 50 };
enum { NODE_TYPE = 2, NODE_PORTS = 3, NODE_GUID = 12, SWITCH_MLIDS = 4, PORT_WIDTH = 31, PORT_STATE, PORT_SPEED = 35 };

uint64_t get_be(const uint8_t *at, unsigned bytes)
{
    uint64_t value = 0;

    for (unsigned i = 0; i < bytes; i++)
        value = value << 8 | at[i];
    return value;
}

void put_be(uint8_t *at, unsigned bytes, uint64_t value)
{
    for (; bytes--; value >>= 8)
        at[bytes] = (uint8_t)value;
}

void put_gid(uint8_t *at, Gid gid)
{
    put_be(at, 8, gid.prefix);
    put_be(at + 8, 8, gid.id);
}

static int keep_answer(MadDevice *device, MadBuffer *buffer, int timeout_ms)
{
    Rig *rig = (Rig *)device;
    bool is_report = buffer->mad[3] == UMAD_METHOD_REPORT;

    assert_int_equal(timeout_ms > 0, is_report);
    g_ptr_array_add(is_report ? rig->reports : rig->answers, g_memdup2(buffer, sizeof *buffer + buffer->size));
    return 0;
}

static int64_t tell_time(MadDevice *device)
{
    return ((Rig *)device)->now_ms;
}

static void keep_batch(void *user, uint64_t fence_token, DbBatch *batch)
{
    Rig *rig = user;

    assert_null(rig->batch);
    assert_int_equal(fence_token, rig->fence_token);
    rig->batch = batch;
}

static void keep_faults(void *user, FabricReport *report)
{
    Rig *rig = user;

    g_clear_pointer(&rig->faults, fabric_report_unref);
    rig->faults = fabric_report_ref(report);
    rig->times_told++;
}

static void count_warning(const char *domain G_GNUC_UNUSED, GLogLevelFlags level, const char *text, void *user)
{
    if (level & (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_ERROR))
        fail_msg("%s", text);
    ((Rig *)user)->warnings += !!(level & G_LOG_LEVEL_WARNING);
}

Port *rig_port(Rig *rig, unsigned host)
{
    return fabric_port(rig->fabric, GUID(host));
}

Port *rig_switch_port(Rig *rig, unsigned which, unsigned number)
{
    return rig_port(rig, which) + number;
}

void rig_set_link(Port *port, uint8_t mtu, unsigned lanes)
{
    SmpData info = {0};

    info.bytes[PORT_STATE] = PORT_ACTIVE;
    info.bytes[PORT_GUID_CAPACITY] = GUID_CAPACITY;
    info.bytes[PORT_WIDTH] = (uint8_t)(lanes == 4 ? 2 : lanes);
    info.bytes[PORT_SPEED] = 0x40;
    for (Port *end = port; end; end = end == port ? port->peer : NULL) {
        port_set_answer(end, &info);
        end->mtu = mtu;
    }
}

void rig_set_port_info(Port *port, unsigned offset, unsigned bytes, uint64_t value)
{
    SmpData info = port->answer;

    put_be(info.bytes + offset, bytes, value);
    port_set_answer(port, &info);
}

void rig_set_route(Rig *rig, unsigned which, uint16_t lid, uint8_t port)
{
    Switch *sw = rig_port(rig, which)->node->sw;
    uint8_t page[LFT_PAGE_LIDS];

    for (unsigned i = 0; i < sizeof page; i++)
        page[i] = i == lid ? port : switch_route(sw, (uint16_t)i);
    g_autoptr(GBytes) bytes = g_bytes_new(page, sizeof page);

    table_set_part(sw->lft_pages, 0, bytes);
}

void rig_set_mlids(Rig *rig, unsigned which, unsigned count)
{
    put_be(rig_port(rig, which)->node->sw->answer.bytes + SWITCH_MLIDS, 2, count);
}

void rig_set_tenant(Rig *rig, unsigned host, Membership membership)
{
    uint16_t pkeys[] = {0xffff, membership == MEMBERSHIP_FULL ? TENANT | PKEY_FULL : TENANT};

    port_set_pkeys(rig_port(rig, host), pkeys, membership ? 2 : 1);
}

GroupParameters *rig_broadcast(Rig *rig)
{
    const Partition *partition = rig->partitions->pdata[rig->partitions->len - 1];

    return &g_array_index(partition->groups, GroupParameters, partition->groups->len - 1);
}

static void add_node(Rig *rig, unsigned number)
{
    bool is_switch = number == SWITCH_A || number == SWITCH_B;
    SmpData info = {0};

    put_be(info.bytes + NODE_GUID, 8, GUID(number));
    info.bytes[NODE_TYPE] = is_switch ? NODE_SWITCH : NODE_CA;
    info.bytes[NODE_PORTS] = is_switch ? 8 : 1;
    Node *node = fabric_add_node(rig->fabric, &info);
    Port *port = &node->ports[!is_switch];

    fabric_set_guid(rig->fabric, port, GUID(number));
    fabric_set_lid(rig->fabric, port, LID(number), 0);
    rig_set_tenant(rig, number, MEMBERSHIP_NONE);
    if (is_switch)
        rig_set_mlids(rig, number, MLID_LAST - MLID_FIRST + 1);
    else if (number <= HOSTS)
        port_link(port, rig_switch_port(rig, number <= 3 ? SWITCH_A : SWITCH_B, number));
    rig_set_link(port, is_switch ? 4 : 5, is_switch ? 1 : 4);
}

Port *rig_add_hosts(Rig *rig, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        add_node(rig, FIRST_EXTRA + i);
    return rig_port(rig, FIRST_EXTRA + count - 1);
}

static void build_fabric(Rig *rig)
{
    for (unsigned number = SWITCH_B; number; number--)
        add_node(rig, number);
    for (unsigned number = 7; number <= 8; number++) {
        port_link(rig_switch_port(rig, SWITCH_A, number), rig_switch_port(rig, SWITCH_B, number));
        rig_set_link(rig_switch_port(rig, SWITCH_A, number), 5, 4);
    }
    for (uint16_t lid = LID(1); lid <= LID(SWITCH_B); lid++) {
        uint8_t node = (uint8_t)(lid / 4), last = node > HOSTS ? 0 : node;
        bool is_on_a = node <= 3 || node == SWITCH_A;

        rig_set_route(rig, SWITCH_A, lid, is_on_a ? last : 7 + lid % 2);
        rig_set_route(rig, SWITCH_B, lid, is_on_a ? 7 : last);
    }
}

static void build_partitions(Rig *rig)
{
    Partition *tenant = partition_new("tenant", TENANT), *all = partition_new("default", PKEY_DEFAULT);
    GroupParameters group = {.qkey = 0xb1b, .mtu = 4, .rate = 3, .lifetime = 18, .scope = 2};

    tenant->sl = TENANT_SL;
    group.mgid = (Gid){0xff12401b80100000, 0xffffffff};
    group.pkey = TENANT | PKEY_FULL;
    g_array_append_val(tenant->groups, group);
    group.mgid = BROADCAST;
    group.pkey = 0xffff;
    g_array_append_val(all->groups, group);
    g_ptr_array_add(rig->partitions, tenant);
    g_ptr_array_add(rig->partitions, all);
}

static void copy_change(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after, void *view)
{
    db_view_set(view, key, after);
}

void rig_apply(Rig *rig, DbBatch *batch)
{
    g_autoptr(DbView) before = rig->view;

    rig->view = db_view_new(before);
    for (uint32_t kind = DB_MASTERSHIP; kind <= DB_QOS_TABLE; kind++)
        db_compare(batch->base, batch->view, DB_KEY(kind, 0), 0, copy_change, rig->view);
    db_batch_free(batch);
    sa_follow(rig->sa, rig->now_ms, rig->view);
}

void rig_publish(Rig *rig)
{
    FabricOptions options = {.subnet_prefix = PREFIX, .sa_key = SA_KEY, .subnet_timeout = 18, .qos = true};
    DbBatch *batch = db_batch_new(rig->view);

    db_options_put(batch, db_options_get(rig->view, &options) + 1, &options);
    db_partitions_put(batch, rig->partitions);
    db_delete_all(batch, DB_KEY(DB_NODE, 0), 0);
    FOR_EACH_NODE (node, rig->fabric)
        db_node_put(batch, node);
    FOR_EACH_SWITCH (node, rig->fabric)
        db_put(batch, DB_KEY(DB_LFT_PAGE, node->info.guid, 0), table_part(node->sw->lft_pages, 0), LFT_PAGE_LIDS);
    rig_apply(rig, batch);
}

void rig_commit(Rig *rig)
{
    assert_non_null(rig->batch);
    rig_apply(rig, g_steal_pointer(&rig->batch));
    sa_committed(rig->sa, rig->now_ms, true);
}

void rig_settle(Rig *rig)
{
    while (sa_run(rig->sa, rig->now_ms) <= rig->now_ms || rig->batch)
        if (rig->batch)
            rig_commit(rig);
}

Sa *rig_standby(Rig *rig)
{
    Sa *sa = sa_new(&rig->device, &(SaHooks){keep_batch, keep_faults, rig});
    g_autoptr(GArray) managers = g_array_new(FALSE, FALSE, sizeof(SmInfo));

    g_array_append_vals(managers, (SmInfo[]){{GUID(6), 7, 0, 9, SM_MASTER}, {GUID(5), 7, 0, 3, SM_STANDBY}}, 2);
    sa_take_managers(sa, managers);
    sa_follow(sa, rig->now_ms, rig->view);
    return sa;
}

void rig_take_over(Rig *rig, Sa *standby)
{
    g_clear_pointer(&rig->sa, sa_free);
    g_clear_pointer(&rig->batch, db_batch_free);
    rig->sa = standby;
    fence_move(&rig->device.fence, ++rig->fence_token, INT64_MAX);
    sa_follow(standby, rig->now_ms, rig->view);
    sa_serve(standby, rig->now_ms, rig->fence_token);
}

int rig_setup(void **state)
{
    Rig *rig = *state = g_new0(Rig, 1);

    rig->device.send = keep_answer;
    rig->device.now_ms = tell_time;
    rig->view = db_view_new(NULL);
    rig->answers = g_ptr_array_new_with_free_func(g_free);
    rig->reports = g_ptr_array_new_with_free_func(g_free);
    rig->fabric = fabric_new(NULL);
    rig->partitions = partitions_new();
    g_log_set_default_handler(count_warning, rig);
    build_fabric(rig);
    build_partitions(rig);
    rig_take_over(rig, rig_standby(rig));
    rig_publish(rig);
    rig_settle(rig);
    return 0;
}

int rig_teardown(void **state)
{
    Rig *rig = *state;

    g_log_set_default_handler(g_log_default_handler, NULL);
    sa_free(rig->sa);
    g_clear_pointer(&rig->batch, db_batch_free);
    g_clear_pointer(&rig->faults, fabric_report_unref);
    db_view_unref(rig->view);
    g_ptr_array_unref(rig->answers);
    g_ptr_array_unref(rig->reports);
    fabric_free(rig->fabric);
    g_ptr_array_unref(rig->partitions);
    g_free(rig);
    return 0;
}

MadBuffer *rig_encode(Rig *rig, const Request *request)
{
    MadBuffer *buffer = mad_buffer_new(MAD_BYTES);

    buffer->received_ms = rig->now_ms;
    mad_buffer_address(buffer)->qpn = htobe32(1);
    mad_buffer_address(buffer)->lid = htobe16(LID(request->host));
    put_be(buffer->mad, 4, 0x01030200U | request->method);
    put_be(buffer->mad + 8, 8, request->tid ? request->tid : ++rig->tid);
    put_be(buffer->mad + 16, 2, request->attribute);
    put_be(buffer->mad + 20, 4, request->modifier);
    put_be(buffer->mad + 36, 8, request->sm_key);
    put_be(buffer->mad + 48, 8, request->mask);
    memcpy(buffer->mad + HEADER_BYTES, request->data, sizeof request->data);
    return buffer;
}

void rig_send(Rig *rig, const Request *request)
{
    sa_receive(rig->sa, rig->now_ms, rig_encode(rig, request));
}

int rig_ask(Rig *rig, const Request *request)
{
    g_ptr_array_set_size(rig->answers, 0);
    rig_send(rig, request);
    rig_settle(rig);
    return rig->answers->len ? (int)get_be(rig_answer(rig)->mad + 4, 2) : NO_ANSWER;
}

const MadBuffer *rig_answer(const Rig *rig)
{
    assert_true(rig->answers->len > 0);
    return rig->answers->pdata[rig->answers->len - 1];
}

static size_t record_bytes(const Rig *rig)
{
    return 8 * get_be(rig_answer(rig)->mad + 44, 2);
}

unsigned rig_records(const Rig *rig)
{
    size_t size = record_bytes(rig);

    return size ? (unsigned)((rig_answer(rig)->size - HEADER_BYTES) / size) : 0;
}

uint64_t rig_field(const Rig *rig, unsigned record, unsigned offset, unsigned bytes)
{
    return get_be(rig_answer(rig)->mad + HEADER_BYTES + record * record_bytes(rig) + offset, bytes);
}

Request path_request(unsigned from, unsigned to)
{
    Request request = {from, GET, PATH, 0x780f, .data = {[49] = 0x81, 0xff, 0xff}};

    put_gid(request.data + 8, (Gid){PREFIX, GUID(to)});
    put_gid(request.data + 24, (Gid){PREFIX, GUID(from)});
    return request;
}

Request join_request(unsigned host, Gid mgid, uint8_t join_state)
{
    Request request = {host, SET, MEMBER, 0x130c7, .data = {[34] = 0x0b, 0x1b, [40] = 0xff, 0xff, [48] = join_state}};

    put_gid(request.data, mgid);
    put_gid(request.data + 16, (Gid){PREFIX, GUID(host)});
    return request;
}

Request leave_request(unsigned host, Gid mgid, uint8_t join_state)
{
    Request request = join_request(host, mgid, join_state);

    request.method = DELETE;
    request.mask = 0x10003;
    return request;
}

Request service_request(unsigned host, uint8_t method, uint64_t id, uint32_t lease_s)
{
    Request request = {host, method, SERVICE, method == SET ? 0x57 : 0x7, .data = {[24] = 0xff, 0xff, [48] = 'n'}};

    put_be(request.data, 8, id);
    put_gid(request.data + 8, (Gid){PREFIX, GUID(host)});
    put_be(request.data + 28, 4, lease_s);
    return request;
}

Request alias_request(unsigned host, uint8_t method, unsigned index, uint64_t guid)
{
    Request request = {host, method, GUIDS, 3U | 0x10U << index % 8, .data = {[2] = (uint8_t)(index / 8)}};

    put_be(request.data, 2, LID(host));
    put_be(request.data + 8 + 8 * (size_t)(index % 8), 8, guid);
    return request;
}

Request inform_request(unsigned host, uint16_t trap, bool subscribes)
{
    Request request = {host, SET, INFORM,
                       .data = {[16] = 0xff, 0xff, [22] = 1, subscribes, 0xff, 0xff, [33] = 0xff, 0xff, 0xff}};

    put_be(request.data + 26, 2, trap);
    return request;
}

uint8_t rig_join_state(const Rig *rig, Gid mgid, unsigned host)
{
    Group group;

    return db_group_get(rig->view, mgid, &group) ? db_member_get(rig->view, &group, GUID(host)).join_state : 0;
}

uint16_t rig_mlid(const Rig *rig, Gid mgid)
{
    Group group;

    return db_group_get(rig->view, mgid, &group) ? group.mlid : 0;
}
