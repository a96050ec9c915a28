/* The HANDOVER to a better foreign manager is lost. */
#include "story.h"

#include <infiniband/umad_sm.h>

#include "fabric/foreign.h"

/* The poll before it must get through, so requests are lost by chance, and stories are told until enough lose it. */
static void test_a_handover_that_is_lost_is_sent_again(void **state)
{
    enum { WANTED = 3, MOST_STORIES = 100 };
    unsigned lost = 0;

    for (uint32_t seed = 1; seed <= MOST_STORIES && lost < WANTED; seed++) {
        Sim *sim = story_begin(state, (SimSetup){.seed = seed});
        FabPort *port = sim_port(sim, "h6");
        FabForeignSm *foreign = fab_foreign_sm_start(port, 13, 1);

        sim_run_ms(sim, 15000);
        assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_STANDBY);
        fab_port_set_noise(port,
                           &(FabNoise){.lose = 80, .scope = FAB_NOISE_REQUESTS, .attribute = UMAD_SM_ATTR_SM_INFO});
        assert_reply(sim, "sm2", "priority sm2 1", 0);
        assert_reply(sim, "sm1", "priority sm1 12", 0);
        sim_run_ms(sim, 2000);
        bool is_lost =
            sim_count_logged(sim, "handover not accepted") && fab_foreign_sm_state(foreign) == FAB_SM_STANDBY;

        lost += is_lost;
        fab_port_set_noise(port, NULL);
        sim_run_ms(sim, is_lost ? 2000 : 30000); /* If the poll was lost instead, the next sweep finds it. */
        assert_int_equal(fab_foreign_sm_state(foreign), FAB_SM_MASTER);
        assert_master(sim, "none");
        fab_foreign_sm_stop(foreign);
        sim_await_master(sim, "sm1", 45000);
        story_end(state);
    }
    assert_int_equal(lost, WANTED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORY(test_a_handover_that_is_lost_is_sent_again)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
