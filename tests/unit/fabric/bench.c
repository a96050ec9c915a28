#include "unit/fabric/bench.h"

static const char topology[] = "Hca 1 \"sm1\"\nHca 2 \"h1\"\nHca 1 \"h2\"\nRt 1 \"gateway\"\n"
                               "Switch 4 \"s1\"\n[1] \"sm1\"[1]\n[2] \"h1\"[1]\n[3] \"s2\"[3]\n[4] \"s3\"[4]\n"
                               "Switch 4 \"s2\" # \"s2\" enhanced port 0\n[1] \"h2\"[1]\n[2] \"h1\"[2]\n[4] \"s3\"[3]\n"
                               "Switch 4 \"s3\"\n[1] \"gateway\"[1]\n";

static void program_free(void *program)
{
    g_array_unref(((Program *)program)->inbox);
    g_free(program);
}

void bench_replace_fabric(Bench *bench, const char *text)
{
    g_clear_pointer(&bench->fab, fab_free);
    bench->fab = fab_new_from_text(text, "bench", 1, NULL);
    assert_non_null(bench->fab);
    bench->sm = program_open(bench, port(bench, "sm1", 1), true);
}

int bench_new(void **state)
{
    Bench *bench = *state = g_new0(Bench, 1);

    bench->programs = g_ptr_array_new_with_free_func(program_free);
    bench_replace_fabric(bench, topology);
    return 0;
}

int bench_new_up(void **state)
{
    bench_new(state);
    bring_up(*state);
    return 0;
}

/* A test fails if it leaves a breach that it did not expect. */
int bench_free(void **state)
{
    Bench *bench = *state;
    unsigned count = fab_breach_count(bench->fab);

    for (unsigned i = 0; i < count; i++)
        print_error("unexpected breach: %s\n", fab_breach_at(bench->fab, i)->why);
    fab_free(bench->fab);
    g_ptr_array_unref(bench->programs);
    g_free(bench);
    return count > 0 ? -1 : 0;
}

FabNode *node(const Bench *bench, const char *name)
{
    return fab_node(bench->fab, name);
}

FabPort *port(const Bench *bench, const char *name, unsigned number)
{
    return fab_port(node(bench, name), number);
}

void limit(Bench *bench, const char *name, const char *assignment)
{
    FabLimits limits = fab_node_limits(node(bench, name));

    assert_true(fab_limits_assign(&limits, assignment, NULL));
    assert_true(fab_node_set_limits(node(bench, name), &limits, NULL));
}

void run_ms(Bench *bench, int64_t ms)
{
    fab_advance(bench->fab, fab_now(bench->fab) + ms * FAB_MS);
}

static void receive(void *program, const struct ib_user_mad *umad, size_t length)
{
    Mad mad = {.length = length};

    memcpy(&mad, umad, sizeof *umad + MIN(length, sizeof mad.mad));
    g_array_append_val(((Program *)program)->inbox, mad);
}

static void removed(void *program)
{
    ((Program *)program)->is_removed = true;
}

void program_register(Program *program, bool is_sm)
{
    uint64_t smp = is_sm ? 1 << METHOD_GET | 1 << METHOD_SET | 1 << METHOD_TRAP : 0;
    uint64_t sa = is_sm ? 1 << METHOD_GET | 1 << METHOD_SET | 1 << METHOD_GET_TABLE | 1 << METHOD_DELETE : 0;
    FabClientCalls calls = {receive, removed, program};

    assert_int_equal(fab_client_open(program->process, program->port, &calls, &program->client), 0);
    assert_int_equal(
        fab_client_register(program->client, &(FabAgentSpec){CLASS_DIRECTED, 1, 0, {smp}}, &program->directed), 0);
    assert_int_equal(fab_client_register(program->client, &(FabAgentSpec){CLASS_SMP, 1, 0, {smp}}, &program->routed),
                     0);
    assert_int_equal(fab_client_register(program->client, &(FabAgentSpec){CLASS_SA, 2, 1, {sa}}, &program->sa), 0);
}

Program *program_open(Bench *bench, FabPort *at, bool is_sm)
{
    Program *program = g_new(Program, 1);

    *program = (Program){
        .process = fab_process_new(bench->fab, "test"), .port = at, .inbox = g_array_new(false, false, sizeof(Mad))};
    g_ptr_array_add(bench->programs, program);
    program_register(program, is_sm);
    return program;
}

int send_mad(Program *program, const Mad *mad)
{
    return fab_client_send(program->client, (const void *)mad, mad->length);
}

bool take(Program *program, Mad *mad)
{
    if (program->inbox->len == 0)
        return false;
    *mad = g_array_index(program->inbox, Mad, 0);
    g_array_remove_index(program->inbox, 0);
    return true;
}

Mad expect(Bench *bench, Program *program)
{
    int64_t deadline_us = fab_now(bench->fab) + 60 * FAB_SECOND;
    Mad mad;

    while (!take(program, &mad)) {
        assert_true(fab_next_event(bench->fab) <= deadline_us);
        fab_advance(bench->fab, fab_next_event(bench->fab));
    }
    return mad;
}

Mad directed(Bench *bench, const FabPort *to, uint8_t method, uint16_t attribute, uint32_t modifier)
{
    Mad mad = {.umad = {.agent_id = bench->sm->directed, .timeout_ms = TIMEOUT_MS, .addr.lid = PERMISSIVE_LID},
               .length = MAD_BYTES};
    int hops = fab_directed_route(bench->sm->port, to, mad.mad + AT_PATH);

    assert_true(hops >= 0);
    start_mad(mad.mad, CLASS_DIRECTED, method, attribute, ++bench->last_tid);
    mad.mad[AT_HOP_COUNT] = (uint8_t)hops;
    store(mad.mad + AT_MODIFIER, 4, modifier);
    store(mad.mad + AT_MKEY, 8, bench->mkey);
    if (method == METHOD_SET)
        memcpy(mad.mad + AT_SMP_DATA, bench->data, SMP_DATA_BYTES);
    return mad;
}

Mad sa_request(Bench *bench, const Program *from, uint8_t method, uint16_t attribute)
{
    Mad mad = {
        .umad = {.agent_id = from->sa, .timeout_ms = TIMEOUT_MS, .addr = {.lid = htobe16(LID_SM1), .qpn = htobe32(1)}},
        .length = MAD_BYTES};

    start_mad(mad.mad, CLASS_SA, method, attribute, ++bench->last_tid);
    return mad;
}

Mad reply_to(const Mad *request)
{
    Mad reply = *request;
    uint8_t method = request->mad[AT_METHOD];

    make_get_response(reply.mad, 0);
    if (method != METHOD_SET)
        reply.mad[AT_METHOD] = method == METHOD_TRAP ? METHOD_REPRESS : method | METHOD_RESPONSE;
    if (request->mad[AT_CLASS] == CLASS_SA)
        store(reply.mad + AT_SA_KEY, 8, 0);
    return reply;
}

/* Traps and requests that arrive meanwhile stay in the inbox. */
int ask(Bench *bench, const Mad *request)
{
    GArray *inbox = bench->sm->inbox;
    unsigned next = inbox->len;

    assert_int_equal(send_mad(bench->sm, request), 0);
    for (;; next++) {
        while (next == inbox->len)
            fab_advance(bench->fab, fab_next_event(bench->fab));
        Mad answer = g_array_index(inbox, Mad, next);
        if (!answer.umad.status && !is_response(answer.mad))
            continue;
        g_array_remove_index(inbox, next);
        memcpy(bench->data, answer.mad + AT_SMP_DATA, SMP_DATA_BYTES);
        return answer.umad.status ? NO_ANSWER : load16(answer.mad + AT_STATUS) & ~STATUS_RETURNING;
    }
}

int get(Bench *bench, const FabPort *to, uint16_t attribute, uint32_t modifier)
{
    Mad request = directed(bench, to, METHOD_GET, attribute, modifier);

    return ask(bench, &request);
}

int set(Bench *bench, const FabPort *to, uint16_t attribute, uint32_t modifier)
{
    Mad request = directed(bench, to, METHOD_SET, attribute, modifier);

    return ask(bench, &request);
}

void prepare_port_info(Bench *bench, const FabPort *to)
{
    assert_int_equal(get(bench, to, IB_ATTR_PORT_INFO, fab_port_number(to)), 0);
    set_field(bench->data, IB_PORT_STATE_F, 0);
    set_field(bench->data, IB_PORT_PHYS_STATE_F, 0);
    if (field(bench->data, IB_PORT_SMLID_F) == 0 || field(bench->data, IB_PORT_SMLID_F) == PERMISSIVE_LID)
        set_field(bench->data, IB_PORT_SMLID_F, LID_SM1);
}

int set_port(Bench *bench, const FabPort *to, enum MAD_FIELDS name, uint32_t value)
{
    prepare_port_info(bench, to);
    set_field(bench->data, name, value);
    return set(bench, to, IB_ATTR_PORT_INFO, fab_port_number(to));
}

int set_switch(Bench *bench, const char *name, enum MAD_FIELDS field_name, uint32_t value)
{
    assert_int_equal(get(bench, port(bench, name, 0), IB_ATTR_SWITCH_INFO, 0), 0);
    set_field(bench->data, field_name, value);
    return set(bench, port(bench, name, 0), IB_ATTR_SWITCH_INFO, 0);
}

void set_route(Bench *bench, const char *name, uint16_t lid, uint8_t out)
{
    assert_int_equal(get(bench, port(bench, name, 0), IB_ATTR_LINEARFORWTBL, lid / 64), 0);
    bench->data[lid % 64] = out;
    assert_int_equal(set(bench, port(bench, name, 0), IB_ATTR_LINEARFORWTBL, lid / 64), 0);
}

void set_multicast(Bench *bench, const char *name, uint16_t ports)
{
    memset(bench->data, 0, sizeof bench->data);
    store(bench->data, 2, ports);
    assert_int_equal(set(bench, port(bench, name, 0), IB_ATTR_MULTICASTFORWTBL, 0), 0);
    assert_int_equal(set_switch(bench, name, IB_SW_MCAST_FDB_TOP_F, FIRST_MLID), 0);
}

int set_pkeys(Bench *bench, const FabPort *to, uint16_t first, uint16_t second)
{
    memset(bench->data, 0, sizeof bench->data);
    store(bench->data, 4, (uint32_t)first << 16 | second);
    return set(bench, to, IB_ATTR_PKEY_TBL, fab_port_number(to) << 16);
}

static GPtrArray *all_ports(const Bench *bench, bool only_ends)
{
    GPtrArray *ports = g_ptr_array_new();

    for (unsigned i = 0; i < fab_node_count(bench->fab); i++) {
        const FabNode *each = fab_node_at(bench->fab, i);
        unsigned last = only_ends && fab_node_type(each) == FAB_SWITCH ? 0 : fab_node_port_count(each);

        for (unsigned number = 0; number <= last; number++)
            if (fab_port(each, number))
                g_ptr_array_add(ports, fab_port(each, number));
    }
    return ports;
}

void assign_lids(Bench *bench)
{
    g_autoptr(GPtrArray) ends = all_ports(bench, true);

    for (unsigned i = 0; i < ends->len; i++)
        assert_int_equal(set_port(bench, ends->pdata[i], IB_PORT_LID_F, i + 1), 0);
}

void write_routes(Bench *bench)
{
    g_autoptr(GPtrArray) ends = all_ports(bench, true);
    uint8_t path[64];

    for (unsigned i = 0; i < ends->len; i++) {
        const char *name = fab_node_name(fab_port_node(ends->pdata[i]));

        if (fab_port_number(ends->pdata[i]) > 0)
            continue;
        assert_int_equal(set_switch(bench, name, IB_SW_LINEAR_FDB_TOP_F, 63), 0);
        for (unsigned to = 0; to < ends->len; to++) {
            fab_directed_route(ends->pdata[i], ends->pdata[to], path);
            set_route(bench, name, fab_port_view(ends->pdata[to]).lid, path[1]);
        }
    }
}

void step_links(Bench *bench, FabPortState state)
{
    g_autoptr(GPtrArray) ports = all_ports(bench, false);

    for (unsigned i = 0; i < ports->len; i++)
        if (fab_port_view(ports->pdata[i]).state == state - 1)
            assert_int_equal(set_port(bench, ports->pdata[i], IB_PORT_STATE_F, state), 0);
}

void bring_up(Bench *bench)
{
    assign_lids(bench);
    write_routes(bench);
    step_links(bench, FAB_ARMED);
    step_links(bench, FAB_ACTIVE);
}

void assert_breach(Bench *bench, FabRule rule, const char *words)
{
    assert_int_equal(fab_breach_count(bench->fab), 1);
    const FabBreach *breach = fab_breach_at(bench->fab, 0);
    assert_string_equal(fab_rule_name(breach->rule), fab_rule_name(rule));
    assert_ptr_equal(fab_breach_find(breach->process, rule), breach);
    if (!strstr(breach->why, words))
        fail_msg("\"%s\" does not say \"%s\"", breach->why, words);
    fab_breaches_clear(bench->fab);
}
