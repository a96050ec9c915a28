/* The reserve of each port, when greedy ports take all that they can. */
#include "unit/sa/rig.h"

#include "sa/accounts.h"
#include "sa/bounds.h"

static unsigned take(Accounts *accounts, const Fabric *fabric, uint64_t port, unsigned wanted)
{
    unsigned taken = 0;

    for (; taken < wanted && accounts_room(accounts, fabric, port) == ROOM_FREE; taken++)
        accounts_charge(accounts, port);
    return taken;
}

static void test_random_greedy_ports_leave_each_port_its_first_64_memberships(void **state)
{
    enum { PORTS = 2000, LATE_PORTS = 500, ROUNDS = 1500 };
    Rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned held[PORTS + LATE_PORTS] = {0}, total = 0, most = 0;
    Accounts accounts;

    rig_add_hosts(rig, PORTS - SWITCH_B);
    accounts_init(&accounts, (Bounds){SA_SURE_PORT_GROUPS, SA_MAX_PORT_GROUPS, SA_MAX_MEMBERSHIPS});
    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned port = (unsigned)g_rand_int_range(random, 0, PORTS / 2);

        total -= held[port];
        if (g_rand_int_range(random, 0, 4))
            held[port] += take(&accounts, rig->fabric, GUID(port), (unsigned)g_rand_int_range(random, 0, 30000));
        else
            for (unsigned left = (unsigned)g_rand_int_range(random, 0, 100); held[port] > left; held[port]--)
                accounts_refund(&accounts, GUID(port));
        total += held[port];
        most = MAX(most, total);
        assert_in_range(held[port], 0, 16000);
    }
    assert_true(most > 4000000);
    for (unsigned port = 0; port < PORTS + LATE_PORTS; port++) {
        unsigned taken = take(&accounts, rig->fabric, GUID(port), UINT_MAX);

        total += taken;
        assert_in_range(held[port] + taken, 64, 16000);
    }
    assert_in_range(total, 0, 4194304);
    accounts_clear(&accounts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {RIG_TEST(test_random_greedy_ports_leave_each_port_its_first_64_memberships)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
