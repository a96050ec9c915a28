#include "unit/testing.h"

#include "sm/lids.h"

typedef struct {
    DbBatch *batch;
    uint64_t sweep;
} Book;

static int open_book(void **state)
{
    g_autoptr(DbView) empty = db_view_new(NULL);
    Book *book = *state = g_new0(Book, 1);

    book->batch = db_batch_new(empty);
    return 0;
}

static int close_book(void **state)
{
    db_batch_free(((Book *)*state)->batch);
    g_free(*state);
    return 0;
}

static LidRequest *assign(Book *book, uint16_t last_lid, LidRequest *requests, unsigned count)
{
    lids_assign(book->batch, requests, count, last_lid, ++book->sweep);
    return requests;
}

/* Each port is {GUID, found LID, is live, LMC}. */
#define ASSIGN(last_lid, ...)                                                                                          \
    assign(*state, last_lid, (LidRequest[]){__VA_ARGS__}, sizeof((LidRequest[]){__VA_ARGS__}) / sizeof(LidRequest))
#define NEW(port_guid) ((LidRequest){.guid = (port_guid)})
#define LIVE(port_guid, has) ((LidRequest){.guid = (port_guid), .found = (has), .is_live = true})
#define IDLE(port_guid, has) ((LidRequest){.guid = (port_guid), .found = (has)})

static void test_found_lids_are_kept_and_new_ones_go_around_them(void **state)
{
    const LidRequest *ports = ASSIGN(100, NEW(1), LIVE(2, 1), IDLE(3, 3), NEW(4), LIVE(5, 101));

    assert_int_equal(ports[0].lid, 2);
    assert_int_equal(ports[1].lid, 1);
    assert_int_equal(ports[2].lid, 3);
    assert_int_equal(ports[3].lid, 4);
    assert_int_equal(ports[4].lid, 5); /* No switch could forward 101. */
}

static void test_of_two_live_ports_with_one_lid_the_known_owner_keeps_it(void **state)
{
    ASSIGN(100, LIVE(2, 7));
    const LidRequest *ports = ASSIGN(100, LIVE(1, 7), LIVE(2, 7));

    assert_int_equal(ports[0].lid, 1);
    assert_int_equal(ports[1].lid, 7);
}

static void test_an_absent_port_gets_its_lid_back_though_a_newcomer_brought_the_same(void **state)
{
    ASSIGN(100, NEW(1), NEW(2));
    assert_int_equal(ASSIGN(100, LIVE(2, 2), IDLE(3, 1))[1].lid, 3);
    assert_int_equal(ASSIGN(100, LIVE(2, 2), LIVE(3, 3), NEW(1))[2].lid, 1);
}

static void test_a_lid_that_another_manager_gave_outranks_what_is_remembered(void **state)
{
    ASSIGN(100, NEW(1), NEW(2));
    assert_int_equal(ASSIGN(100, LIVE(2, 1))[0].lid, 1);
    assert_int_equal(ASSIGN(100, NEW(1), LIVE(2, 1))[0].lid, 2);
}

static void test_absent_lids_are_reused_last_and_oldest_first(void **state)
{
    ASSIGN(4, NEW(1), NEW(2), NEW(3));
    ASSIGN(4, LIVE(1, 1), LIVE(2, 2));
    ASSIGN(4, LIVE(1, 1));
    const LidRequest *ports = ASSIGN(4, LIVE(1, 1), NEW(5), NEW(6), NEW(7), NEW(8));

    assert_int_equal(ports[1].lid, 4);
    assert_int_equal(ports[2].lid, 3);
    assert_int_equal(ports[3].lid, 2);
    assert_int_equal(ports[4].lid, 0);
}

static void test_switches_take_the_range_of_one_host_and_spare_those_in_use(void **state)
{
    LidRequest ports[] = {LIVE(1, 1), IDLE(2, 2), LIVE(3, 4), NEW(4), NEW(5), NEW(6)};

    ports[1].lmc = ports[2].lmc = 1;
    ports[0].rank = ports[4].rank = ports[5].rank = LID_RANK_VITAL;
    ports[3].rank = LID_RANK_MANAGER;
    assign(*state, 5, ports, G_N_ELEMENTS(ports));
    for (unsigned i = 0; i < G_N_ELEMENTS(ports); i++)
        assert_int_equal(ports[i].lid, ((uint16_t[]){1, 0, 4, 0, 2, 3})[i]);
}

static void test_ranges_stay_aligned_apart_and_stable_under_churn(void **state)
{
    enum { PORTS = 40, LAST_LID = 255 };
    GRand *random = g_rand_new_with_seed(test_seed());
    uint16_t given[PORTS] = {0};

    for (unsigned round = 0; round < 200; round++) {
        LidRequest requests[PORTS];
        bool is_taken[LAST_LID + 1] = {false};
        unsigned count = 0;

        for (unsigned port = 0; port < PORTS; port++) {
            bool has_rebooted = !given[port] || g_rand_int_range(random, 0, 4) == 0;
            uint16_t junk = (uint16_t)g_rand_int_range(random, 0, 300);

            if (g_rand_int_range(random, 0, 5))
                requests[count++] = (LidRequest){
                    port + 1, has_rebooted ? junk : given[port], !has_rebooted, port % 4 ? 0 : 1, 0, LID_RANK_HOST};
        }
        assign(*state, LAST_LID, requests, count);
        for (const LidRequest *request = requests; request < requests + count; request++) {
            unsigned size = 1U << request->lmc;

            assert_true(request->lid && request->lid % size == 0 && request->lid + size - 1 <= LAST_LID);
            for (unsigned lid = request->lid; lid < request->lid + size; lid++) {
                assert_false(is_taken[lid]);
                is_taken[lid] = true;
            }
            assert_true(!given[request->guid - 1] || given[request->guid - 1] == request->lid);
            given[request->guid - 1] = request->lid;
        }
    }
    g_rand_free(random);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_book, close_book)
    const struct CMUnitTest tests[] = {
        TEST(test_found_lids_are_kept_and_new_ones_go_around_them),
        TEST(test_of_two_live_ports_with_one_lid_the_known_owner_keeps_it),
        TEST(test_an_absent_port_gets_its_lid_back_though_a_newcomer_brought_the_same),
        TEST(test_a_lid_that_another_manager_gave_outranks_what_is_remembered),
        TEST(test_absent_lids_are_reused_last_and_oldest_first),
        TEST(test_switches_take_the_range_of_one_host_and_spare_those_in_use),
        TEST(test_ranges_stay_aligned_apart_and_stable_under_churn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
