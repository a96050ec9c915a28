/* Each check of the simulation is shown able to fail. The linker puts these functions in place of the product's. */
#include "story.h"

#include <infiniband/umad_sa.h>

#include "cluster/greed.h"
#include "cluster/stranger.h"
#include "db/pkey_homes.h"
#include "mad/attributes.h"
#include "member/wiring.h"
#include "sa/ledger.h"
#include "sm/lids.h"
#include "sm/m_keys.h"

typedef enum {
    NO_BUG,
    NO_FENCE,
    REPLY_BEFORE_COMMIT,
    REUSED_LID,
    WIDER_PARTITION,
    NO_REREGISTER,
    NO_HOMES,
    WRONG_PATH,
    NO_BAR,
    MASTERS_M_KEY,
    TRUSTED_STRANGER,
    SHOWN_SM_KEY,
    NO_MLID_RESERVE,
    NO_PORT_BOUND,
    SHARED_BOUND,
    NO_CLEANUP,
} Bug;

static Bug bug;

void __real_fence_move(Fence *fence, uint64_t epoch, int64_t until_ms);
void __real_post_commit(Member *member, Writer writer, uint64_t tenure, bool is_claim, DbBatch *batch);
void __real_lids_assign(DbBatch *batch, LidRequest *requests, unsigned count, uint16_t last_lid, uint64_t number);
SmpData __real_pkey_block_encode(const uint16_t keys[PKEY_BLOCK_KEYS]);
SmpData __real_port_info_encode(const SmpData *answer, const PortSettings *settings, PortState state, bool reregister);
bool __real_db_pkey_homes_get(const DbView *view, uint64_t port_guid, uint16_t *homes, unsigned size);
MadSendResult __real_mad_send_sa_response(MadDevice *device, const MadBuffer *request, MadBuffer *response,
                                          uint64_t epoch);
void __real_strangers_describe(const Sm *sm, FabricReport *report);
uint64_t __real_m_key_for_smp(const Sm *sm, const Port *port, const Smp *smp);
bool __real_sa_key_counts_from(const Subnet *subnet, uint64_t port_guid);
bool __real_sa_key_unlocks_m_keys(const Subnet *subnet, uint64_t port_guid);
SmpData __real_sm_info_encode(const SmInfo *info);
uint16_t __real_mlids_choose(Mlids *mlids, const Subnet *subnet, const GroupParameters *group);
Room __real_accounts_room(const Accounts *accounts, const Fabric *fabric, uint64_t port_guid);
void __real_ledger_remove_member(Ledger *ledger, const Group *group, uint64_t port_guid);

void __wrap_fence_move(Fence *fence, uint64_t epoch, int64_t until_ms)
{
    __real_fence_move(fence, epoch, bug == NO_FENCE && until_ms ? INT64_MAX : until_ms);
}

void __wrap_post_commit(Member *member, Writer writer, uint64_t tenure, bool is_claim, DbBatch *batch)
{
    if (bug == REPLY_BEFORE_COMMIT && writer == WRITER_SA) {
        post(member, THREAD_SA,
             (Message){admin_take_view, .view = db_view_ref(batch->view), .free_owned = (GDestroyNotify)db_view_unref});
        post(member, THREAD_SA, (Message){admin_take_commit, .outcome = {writer, true}});
    }
    __real_post_commit(member, writer, tenure, is_claim, batch);
}

void __wrap_lids_assign(DbBatch *batch, LidRequest *requests, unsigned count, uint16_t last_lid, uint64_t number)
{
    if (bug == REUSED_LID)
        db_delete_all(batch, DB_KEY(DB_LID, 0), 0);
    __real_lids_assign(batch, requests, count, last_lid, number);
}

SmpData __wrap_pkey_block_encode(const uint16_t keys[PKEY_BLOCK_KEYS])
{
    uint16_t written[PKEY_BLOCK_KEYS];

    memcpy(written, keys, sizeof written);
    if (bug == WIDER_PARTITION)
        written[PKEY_BLOCK_KEYS - 1] = 0x8666;
    return __real_pkey_block_encode(written);
}

SmpData __wrap_port_info_encode(const SmpData *answer, const PortSettings *settings, PortState state, bool reregister)
{
    return __real_port_info_encode(answer, settings, state, reregister && bug != NO_REREGISTER);
}

bool __wrap_db_pkey_homes_get(const DbView *view, uint64_t port_guid, uint16_t *homes, unsigned size)
{
    return bug != NO_HOMES && __real_db_pkey_homes_get(view, port_guid, homes, size);
}

MadSendResult __wrap_mad_send_sa_response(MadDevice *device, const MadBuffer *request, MadBuffer *response,
                                          uint64_t epoch)
{
    enum { DLID_LOW_BYTE = 41 };
    struct umad_sa_packet *packet = (struct umad_sa_packet *)response->mad;

    if (bug == WRONG_PATH && be16toh(packet->mad_hdr.attr_id) == UMAD_SA_ATTR_PATH_REC)
        packet->data[DLID_LOW_BYTE]++;
    return __real_mad_send_sa_response(device, request, response, epoch);
}

void __wrap_strangers_describe(const Sm *sm, FabricReport *report)
{
    __real_strangers_describe(sm, report);
    report->bars_strangers &= bug != NO_BAR;
}

uint64_t __wrap_m_key_for_smp(const Sm *sm, const Port *port, const Smp *smp)
{
    return bug == MASTERS_M_KEY && smp->method == UMAD_METHOD_GET ? m_key_of_self(sm)
                                                                  : __real_m_key_for_smp(sm, port, smp);
}

bool __wrap_sa_key_counts_from(const Subnet *subnet, uint64_t port_guid)
{
    return bug == TRUSTED_STRANGER || __real_sa_key_counts_from(subnet, port_guid);
}

bool __wrap_sa_key_unlocks_m_keys(const Subnet *subnet, uint64_t port_guid)
{
    return bug == TRUSTED_STRANGER || __real_sa_key_unlocks_m_keys(subnet, port_guid);
}

SmpData __wrap_sm_info_encode(const SmInfo *info)
{
    static uint64_t last_key;
    SmInfo shown = *info;

    last_key = info->key ? info->key : last_key;
    shown.key = bug == SHOWN_SM_KEY ? last_key : info->key;
    return __real_sm_info_encode(&shown);
}

uint16_t __wrap_mlids_choose(Mlids *mlids, const Subnet *subnet, const GroupParameters *group)
{
    return bug == NO_MLID_RESERVE ? mlids_lowest_free(mlids, subnet) : __real_mlids_choose(mlids, subnet, group);
}

Room __wrap_accounts_room(const Accounts *accounts, const Fabric *fabric, uint64_t port_guid)
{
    if (bug == SHARED_BOUND && accounts->total >= accounts->bounds.per_port)
        return ROOM_NONE_IN_ALL;
    return bug == NO_PORT_BOUND ? ROOM_FREE : __real_accounts_room(accounts, fabric, port_guid);
}

void __wrap_ledger_remove_member(Ledger *ledger, const Group *group, uint64_t port_guid)
{
    if (bug != NO_CLEANUP)
        __real_ledger_remove_member(ledger, group, port_guid);
}

static void expect_failure(void **state, const char *words)
{
    Story *story = *state;

    bug = NO_BUG;
    sim_settle(story->sim);
    assert_non_null(sim_failure(story->sim));
    assert_says(sim_failure(story->sim), words);
    story->has_ended = true;
}

static void test_a_fence_that_never_shuts_by_itself_gives_two_writers(void **state)
{
    bug = NO_FENCE;
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_freeze(sim, "sm1");
    sim_run_ms(sim, 2000);
    expect_failure(state, "two writers");
}

static void test_a_reply_before_its_commit_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    bug = REPLY_BEFORE_COMMIT;
    sim_join(sim, 1, 0);
    sim_run_ms(sim, 100);
    expect_failure(state, "before it is committed");
}

static void test_a_lid_that_is_given_again_is_caught(void **state)
{
    Sim *sim = story_new(state, (SimSetup){0});

    story_pull(sim, sim_port(sim, "h5"));
    sim_start_all(sim);
    sim_settle(sim);
    bug = REUSED_LID;
    story_pull(sim, sim_port(sim, "h2"));
    sim_run_ms(sim, 100);
    story_replug(sim, sim_port(sim, "h5"));
    sim_run_ms(sim, 100);
    expect_failure(state, "which belongs to h2");
}

static void test_a_key_that_the_policy_does_not_give_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    bug = WIDER_PARTITION;
    sim_change_tenant(sim, "sm1", 0, 6);
    sim_await_tenants(sim);
    expect_failure(state, "0x8666");
}

static void test_a_join_that_is_lost_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    sim_join(sim, 1, 0);
    sim_run_ms(sim, 100);
    for (unsigned member = 0; member < 3; member++) {
        sim_kill(sim, sim_name(sim, member));
        disk_wipe(sim_disk(sim, sim_name(sim, member)));
    }
    sim_start_all(sim);
    expect_failure(state, "join of group 0 is lost");
}

static void test_a_host_that_keeps_the_old_sa_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    bug = NO_REREGISTER;
    assert_reply(sim, "sm1", "failover", 0);
    sim_run_ms(sim, 100);
    expect_failure(state, "believes that the SA is at");
}

static void test_a_host_that_keeps_a_groups_old_parameters_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});
    SimPartition partition = sim_partition(sim, SIM_DEFAULT);

    bug = NO_REREGISTER;
    partition.qkey++;
    sim_change_partition(sim, "sm1", SIM_DEFAULT, &partition);
    sim_run_ms(sim, 100);
    expect_failure(state, "has old parameters");
}

static void test_a_key_that_returns_at_another_index_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    for (unsigned tenant = 2; tenant-- > 0;) {
        sim_change_tenant(sim, "sm1", tenant, UINT8_MAX);
        sim_await_tenants(sim);
    }
    sim_settle(sim);
    bug = NO_HOMES;
    sim_switch_off(sim, fab_port_node(sim_port(sim, "h2")));
    sim_run_ms(sim, 100);
    sim_switch_on(sim, fab_port_node(sim_port(sim, "h2")));
    sim_run_ms(sim, 1000);
    expect_failure(state, "moves from index");
}

static void test_a_path_that_leads_elsewhere_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){0});

    bug = WRONG_PATH;
    sim_settle(sim);
    expect_failure(state, "cannot reach");
}

/* Sends one LID round a ring of three switches. */
static void test_a_credit_loop_is_caught(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.shape = "torus 3"});
    FabNode *node = fab_node(sim_fabric(sim), "t0"), *last = NULL;

    for (int hop = 0; hop < 3; hop++) {
        unsigned number = fab_node_port_count(node);
        uint8_t block[SMP_DATA_BYTES];

        number -= fab_port_node(fab_port_peer(fab_port(node, number))) == last;
        for (unsigned lid = 0; lid < SMP_DATA_BYTES; lid++)
            block[lid] = (uint8_t)(lid == 1 ? number : fab_switch_route(node, (uint16_t)lid));
        sim_meddle(sim, fab_port(node, 0), UMAD_SM_ATTR_LINEAR_FT, 0, block);
        last = node;
        node = fab_port_node(fab_port_peer(fab_port(node, number)));
    }
    expect_failure(state, "a credit loop");
}

static void test_a_fabric_with_no_master_does_not_settle(void **state)
{
    Sim *sim = story_begin(state, (SimSetup){.members = 1});

    sim_kill(sim, "sm1");
    expect_failure(state, "no master");
}

static Sim *begin_with_tenant(void **state, SimSetup setup)
{
    Sim *sim = story_begin(state, setup);

    sim_change_tenant(sim, "sm1", 0, 6);
    sim_await_tenants(sim);
    sim_settle(sim);
    assert_null(sim_failure(sim));
    return sim;
}

static void test_a_handover_to_a_stranger_is_caught(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){0});

    bug = NO_BAR;
    stranger_start(sim, &(Stranger){.priority = 15});
    sim_run_ms(sim, 5000);
    expect_failure(state, "hands the role to a stranger");
}

static void test_a_cluster_that_stands_by_for_a_stranger_does_not_settle(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){.members = 1});

    bug = NO_BAR;
    sim_kill(sim, "sm1");
    stranger_start(sim, &(Stranger){.priority = 15});
    sim_run_ms(sim, 1000);
    sim_start(sim, "sm1");
    assert_true(stranger_must_be_overcome(sim));
    sim_settle(sim);
    expect_failure(state, "no master");
}

static void test_another_ports_m_key_in_an_smp_is_caught(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){.has_auto_m_key = true});

    bug = MASTERS_M_KEY;
    sim_run_ms(sim, 30000);
    expect_failure(state, "sends a stranger the M_Key of sm1");
}

static void test_an_m_key_in_an_answer_of_the_sa_is_caught(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){.has_auto_m_key = true});

    stranger_ask_sa_for_keys(sim);
    assert_null(sim_failure(sim));
    bug = TRUSTED_STRANGER;
    stranger_ask_sa_for_keys(sim);
    expect_failure(state, "sends a stranger the M_Key of");
}

static void test_an_sm_key_that_is_shown_is_caught(void **state)
{
    Sim *sim = begin_with_tenant(state, (SimSetup){.has_auto_m_key = true, .has_auto_sm_key = true});

    sim_isolate(sim, NULL); /* So the members ask each other over the fabric, and are shown the key. */
    sim_run_ms(sim, 3000);
    bug = SHOWN_SM_KEY;
    stranger_start(sim, &(Stranger){.priority = 3});
    sim_run_ms(sim, 1000);
    expect_failure(state, "sends a stranger the SM_Key");
}

/* It passes without the bug, and fails with it. */
static void expect_greed_to_fail(void **state, Bug planted, Greed greed, const char *words)
{
    for (int has_bug = 0; has_bug < 2; has_bug++) {
        Sim *sim = story_new(state, (SimSetup){0});

        greed_shrink_tables(sim);
        sim_start_all(sim);
        sim_settle(sim);
        greed.host = story_host(sim, "h2");
        greed.victim = story_host(sim, "h5");
        greed.partition = SIM_DEFAULT;
        assert_true(greed_seat_hosts(sim, &greed));
        bug = has_bug ? planted : NO_BUG;
        assert_true(greed_take(sim, &greed) > 0);
        greed_check(sim, &greed);
        greed_end(sim, &greed);
        if (has_bug)
            expect_failure(state, words);
        else
            story_end(state);
    }
}

static void test_a_host_that_takes_the_last_mlids_is_caught(void **state)
{
    expect_greed_to_fail(state, NO_MLID_RESERVE, (Greed){0}, "of the groups that it is sure of");
}

static void test_a_host_that_gets_past_its_bounds_is_caught(void **state)
{
    expect_greed_to_fail(state, NO_PORT_BOUND, (Greed){.takes_memberships = true}, "one port has taken");
    expect_greed_to_fail(state, NO_PORT_BOUND, (Greed){.takes_services = true}, "and 4100 services");
}

static void test_a_host_that_uses_up_anothers_bounds_is_caught(void **state)
{
    expect_greed_to_fail(state, SHARED_BOUND, (Greed){.takes_memberships = true}, "that it is sure of");
    expect_greed_to_fail(state, SHARED_BOUND, (Greed){.takes_services = true}, "of the services that it is sure of");
}

static void test_groups_that_outlast_their_host_are_caught(void **state)
{
    expect_greed_to_fail(state, NO_CLEANUP, (Greed){0}, "outlast it");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_a_fence_that_never_shuts_by_itself_gives_two_writers),
        STORY(test_a_reply_before_its_commit_is_caught),
        STORY(test_a_lid_that_is_given_again_is_caught),
        STORY(test_a_key_that_the_policy_does_not_give_is_caught),
        STORY(test_a_join_that_is_lost_is_caught),
        STORY(test_a_host_that_keeps_the_old_sa_is_caught),
        STORY(test_a_host_that_keeps_a_groups_old_parameters_is_caught),
        STORY(test_a_key_that_returns_at_another_index_is_caught),
        STORY(test_a_path_that_leads_elsewhere_is_caught),
        STORY(test_a_credit_loop_is_caught),
        STORY(test_a_fabric_with_no_master_does_not_settle),
        STORY(test_a_handover_to_a_stranger_is_caught),
        STORY(test_a_cluster_that_stands_by_for_a_stranger_does_not_settle),
        STORY(test_another_ports_m_key_in_an_smp_is_caught),
        STORY(test_an_m_key_in_an_answer_of_the_sa_is_caught),
        STORY(test_an_sm_key_that_is_shown_is_caught),
        STORY(test_a_host_that_takes_the_last_mlids_is_caught),
        STORY(test_a_host_that_gets_past_its_bounds_is_caught),
        STORY(test_a_host_that_uses_up_anothers_bounds_is_caught),
        STORY(test_groups_that_outlast_their_host_are_caught),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
