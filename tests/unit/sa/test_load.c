#include "sa/backlog.h"
#include "sa/members.h"
#include "sa/services.h"
#include "unit/sa/rig.h"

static void send_many(Rig *rig, Request request, unsigned count)
{
    while (count--)
        rig_send(rig, &request);
}

static void test_flood_from_one_port_delays_no_other(void **state)
{
    Rig *rig = *state;

    send_many(rig, path_request(1, 2), SA_MAX_PORT_BACKLOG + 3);
    send_many(rig, path_request(2, 1), 1);
    assert_int_equal(sa_counters(rig->sa).over_share, 3);
    sa_run(rig->sa, 0);
    assert_int_equal(mad_buffer_lid(rig->answers->pdata[1]), LID(2));
    rig_settle(rig);
    assert_int_equal(rig->answers->len, SA_MAX_PORT_BACKLOG + 1);
}

static void test_full_backlog_still_has_room_for_a_quiet_port(void **state)
{
    Rig *rig = *state;

    for (unsigned host = 1; host <= HOSTS; host++)
        send_many(rig, join_request(host, BROADCAST, JOIN_FULL), SA_MAX_PORT_BACKLOG);
    SaCounters counters = sa_counters(rig->sa);

    assert_in_range(counters.received - counters.dropped, SA_MAX_BACKLOG,
                    SA_MAX_BACKLOG + HOSTS * SA_SURE_PORT_BACKLOG);
    send_many(rig, path_request(SWITCH_A, 1), SA_SURE_PORT_BACKLOG + 1);
    assert_int_equal(sa_counters(rig->sa).dropped, counters.dropped + 1);
    sa_run(rig->sa, 0);
    assert_int_equal(rig->answers->len, SA_SURE_PORT_BACKLOG);
}

static void test_request_is_dropped_once_its_sender_has_given_up(void **state)
{
    Rig *rig = *state;
    Request resent = join_request(3, BROADCAST, JOIN_FULL);

    resent.tid = 900;
    send_many(rig, join_request(1, BROADCAST, JOIN_FULL), 1);
    sa_run(rig->sa, 0);
    send_many(rig, join_request(2, BROADCAST, JOIN_FULL), 1);
    send_many(rig, resent, 1);
    sa_run(rig->sa, 0);
    send_many(rig, path_request(4, 1), 1);
    rig->now_ms = 3001;
    send_many(rig, resent, 1);
    rig_settle(rig);
    assert_int_equal(rig->answers->len, 2);
    assert_int_equal(rig_join_state(rig, BROADCAST, 2), 0);
    assert_int_equal(rig_join_state(rig, BROADCAST, 3), JOIN_FULL);
    assert_int_equal(sa_counters(rig->sa).expired, 2);
    assert_int_equal(sa_counters(rig->sa).resent, 1);
}

static void test_resent_query_is_dropped_while_it_waits_in_a_long_queue(void **state)
{
    Rig *rig = *state;
    Request resent = path_request(1, 2);

    resent.tid = 9000;
    send_many(rig, path_request(1, 2), 500);
    send_many(rig, resent, 3);
    rig_settle(rig);
    assert_int_equal(rig->answers->len, 501);
    assert_int_equal(sa_counters(rig->sa).resent, 2);
}

static void test_a_resent_query_is_answered_at_the_p_key_index_of_its_last_copy(void **state)
{
    Rig *rig = *state;
    Request resent = path_request(1, 2);

    resent.tid = 9000;
    send_many(rig, path_request(1, 2), 500);
    for (uint16_t index = 0; index < 2; index++) {
        MadBuffer *mad = rig_encode(rig, &resent);

        mad_buffer_address(mad)->pkey_index = index;
        sa_receive(rig->sa, rig->now_ms, mad);
    }
    rig_settle(rig);
    assert_int_equal(mad_buffer_address(rig->answers->pdata[500])->pkey_index, 1);
}

static void test_large_table_lets_queries_pass_and_survives_changes(void **state)
{
    enum { EXTRA = 2000 };
    Rig *rig = *state;
    Port *last = rig_add_hosts(rig, EXTRA);

    rig_publish(rig);
    send_many(rig, (Request){1, GET_TABLE, NODE, .mask = 0}, 1);
    for (unsigned turn = 1; turn <= 4; turn++) {
        send_many(rig, path_request(1, 2), 1);
        sa_run(rig->sa, 0);
        assert_int_equal(rig->answers->len, turn);
    }
    fabric_remove_node(rig->fabric, rig_port(rig, 2)->node); /* It is in the table already. */
    fabric_remove_node(rig->fabric, last->node);
    rig_publish(rig);
    rig_settle(rig);
    assert_int_equal(rig_records(rig), 8 + EXTRA - 1);
    for (unsigned i = 0; i < 8 + EXTRA - 1; i++)
        assert_int_equal(rig_field(rig, i, 0, 2), LID(i + 1));
}

static void test_many_sliced_tables_are_each_whole(void **state)
{
    enum { EXTRA = 300, SERVICES = 700 };
    Rig *rig = *state;

    rig_add_hosts(rig, EXTRA);
    rig_publish(rig);
    for (unsigned id = 0; id < SERVICES; id++)
        send_many(rig, service_request(1, SET, id, 60), 1);
    assert_answer(rig, ((Request){1, GET_TABLE, PATH, .mask = 0}), 0);
    assert_int_equal(rig_records(rig), 8 * 8 + EXTRA); /* A host with no cable reaches itself. */
    g_ptr_array_set_size(rig->answers, 0);
    send_many(rig, (Request){1, GET_TABLE, SERVICE, .mask = 0}, 9);
    rig_settle(rig);
    assert_int_equal(rig->answers->len, 9);
    for (; rig->answers->len; g_ptr_array_set_size(rig->answers, (int)rig->answers->len - 1))
        assert_int_equal(rig_records(rig), SERVICES);
}

/* The limits below take too long to reach request by request, so these start one short of them. */
typedef struct {
    Subnet subnet;
    Ledger ledger;
    Ageing ageing;
} Bench;

static SaStatus write_directly(Rig *rig, Bench *bench, Request request, const SaLayout *layout, SaWrite *write)
{
    g_autoptr(MadBuffer) buffer = rig_encode(rig, &request);
    SaRequest decoded;
    Query query = {&decoded, &(RecordKind){.layout = layout}, &bench->subnet,
                   fabric_port(bench->subnet.fabric, GUID(request.host)), .ageing = &bench->ageing};

    sa_request_decode(buffer->mad, buffer->size, &decoded);
    return write(&query, &(Write){.view = bench->ledger.view, .ledger = &bench->ledger});
}

static void test_memberships_and_services_stop_at_their_totals(void **state)
{
    Rig *rig = *state;
    Bench bench;
    SaStatus joins[2], services[2];

    subnet_init(&bench.subnet);
    subnet_follow(&bench.subnet, 0, rig->view);
    ageing_init(&bench.ageing);
    ledger_init(&bench.ledger);
    ledger_open(&bench.ledger, rig->view, 1);
    bench.ledger.memberships.total = SA_MAX_MEMBERSHIPS - 1;
    bench.ledger.services.total = SA_MAX_SERVICES - 1;
    for (unsigned i = 0; i < 2; i++) {
        joins[i] =
            write_directly(rig, &bench, join_request(1 + i, BROADCAST, JOIN_FULL), &member_record_layout, members_join);
        services[i] =
            write_directly(rig, &bench, service_request(1 + i, SET, 1, 5), &service_record_layout, services_set);
    }
    db_batch_free(ledger_close(&bench.ledger));
    ledger_clear(&bench.ledger);
    ageing_clear(&bench.ageing);
    subnet_clear(&bench.subnet);
    assert_memory_equal(joins, ((SaStatus[]){SA_OK, SA_NO_RESOURCES}), sizeof joins);
    assert_memory_equal(services, joins, sizeof joins);
}

static void test_table_stops_at_its_size(void **state G_GNUC_UNUSED)
{
    g_autoptr(GByteArray) table = g_byte_array_new();
    Query query = {&(SaRequest){0}, &(RecordKind){.layout = &path_record_layout}, .table = table};

    query.count = SA_MAX_TABLE_BYTES / 64 - 1;
    query_offer(&query, &(PathRecord){0});
    assert_int_equal(query_status(&query), SA_OK);
    query_offer(&query, &(PathRecord){0});
    assert_int_equal(query_status(&query), SA_NO_RESOURCES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_flood_from_one_port_delays_no_other),
        RIG_TEST(test_full_backlog_still_has_room_for_a_quiet_port),
        RIG_TEST(test_request_is_dropped_once_its_sender_has_given_up),
        RIG_TEST(test_resent_query_is_dropped_while_it_waits_in_a_long_queue),
        RIG_TEST(test_a_resent_query_is_answered_at_the_p_key_index_of_its_last_copy),
        RIG_TEST(test_large_table_lets_queries_pass_and_survives_changes),
        RIG_TEST(test_many_sliced_tables_are_each_whole),
        RIG_TEST(test_memberships_and_services_stop_at_their_totals),
        RIG_TEST(test_table_stops_at_its_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
