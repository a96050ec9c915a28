#include "unit/sa/rig.h"

enum { GROUPS = 4, STEPS = 6000 };

/* Each host's join state in each group. Group 0 is the broadcast group. */
typedef uint8_t Model[GROUPS][HOSTS + 1];

static unsigned below(GRand *random, unsigned limit)
{
    return (unsigned)g_rand_int_range(random, 0, (int)limit);
}

static Gid mgid_at(unsigned group)
{
    return group ? IPV4_GROUP(group) : BROADCAST;
}

static bool model_has(Model model, unsigned group)
{
    bool has_full_member = false;

    for (unsigned host = 1; host <= HOSTS; host++)
        has_full_member |= model[group][host] & (JOIN_FULL | JOIN_SEND_ONLY_FULL);
    return !group || has_full_member;
}

static bool model_apply(Model model, unsigned group, unsigned host, uint8_t join_state, bool is_join)
{
    if (!is_join && join_state & ~model[group][host])
        return false;
    model[group][host] = is_join ? model[group][host] | join_state : model[group][host] ^ join_state;
    if (model_has(model, group))
        return true;
    memset(model[group], 0, sizeof model[group]);
    return !is_join;
}

static void assert_as_model(Rig *rig, Model model)
{
    for (unsigned group = 0; group < GROUPS; group++) {
        uint16_t mlid = rig_mlid(rig, mgid_at(group));

        assert_int_equal(mlid != 0, model_has(model, group));
        assert_true(mlid <= MLID_FIRST + GROUPS);
        for (unsigned other = 0; mlid && other < group; other++)
            assert_int_not_equal(mlid, rig_mlid(rig, mgid_at(other)));
        for (unsigned host = 1; host <= HOSTS; host++)
            assert_int_equal(rig_join_state(rig, mgid_at(group), host), model[group][host]);
    }
}

/* Requests that are under way together may take effect in any order, but for those of one port in one group. So a
 * group gets its requests from one host until all are answered. */
static void test_random_joins_and_leaves_agree_with_a_model(void **state)
{
    Rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    bool is_expected_ok[STEPS + 1];
    unsigned hosts[GROUPS] = {1, 1, 1, 1};
    Model model = {0};

    for (unsigned step = 1; step <= STEPS; step++) {
        unsigned group = below(random, GROUPS), host = hosts[group];
        bool is_join = below(random, 4) == 0;
        uint8_t join_state = (uint8_t)(1 << below(random, 4) | (below(random, 8) ? 0 : JOIN_NON_MEMBER));
        Request request = (is_join ? join_request : leave_request)(host, mgid_at(group), join_state);

        is_expected_ok[step] = model_apply(model, group, host, join_state, is_join);
        rig_send(rig, &request);
        if (below(random, 2))
            sa_run(rig->sa, 0);
        if (rig->batch && !below(random, 4))
            rig_commit(rig);
        if (step % 20)
            continue;
        rig_settle(rig);
        assert_as_model(rig, model);
        hosts[group] = 1 + below(random, 3);
        if (!below(random, 10))
            rig_take_over(rig, rig_standby(rig));
    }
    assert_int_equal(rig->answers->len, STEPS);
    for (unsigned i = 0; i < STEPS; i++) {
        const MadBuffer *answer = rig->answers->pdata[i];

        assert_int_equal(get_be(answer->mad + 4, 2), is_expected_ok[get_be(answer->mad + 8, 8)] ? 0 : INVALID);
    }
}

static MadBuffer *damaged_request(Rig *rig, GRand *random)
{
    static const uint8_t methods[] = {GET, SET, GET_TABLE, GET_MULTI, DELETE};
    static const uint8_t attributes[] = {0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18, 0x20, 0x33, 0x36, 0x3a, 0xf3};
    unsigned host = 1 + below(random, SWITCH_B);
    Request starts[] = {path_request(host, 1),
                        join_request(host, IPV4_GROUP(1), JOIN_FULL),
                        join_request(host, PLAIN_GROUP(1), JOIN_FULL),
                        service_request(host, SET, 1, 1),
                        alias_request(host, SET, 1, 0),
                        inform_request(host, 0xffff, below(random, 2)),
                        {host, .attribute = attributes[below(random, sizeof attributes)]}};
    Request *request = &starts[below(random, G_N_ELEMENTS(starts))];

    request->method = methods[below(random, sizeof methods)];
    request->sm_key = below(random, 2) * SA_KEY;
    for (unsigned flips = below(random, 6); flips; flips--)
        request->mask ^= UINT64_C(1) << below(random, below(random, 4) ? 23 : 64);
    MadBuffer *buffer = rig_encode(rig, request);

    for (unsigned bytes = 1U << below(random, 10) >> 1; bytes; bytes--)
        buffer->mad[below(random, MAD_BYTES)] = (uint8_t)g_rand_int(random);
    if (!below(random, 10))
        buffer->size = below(random, MAD_BYTES);
    return buffer;
}

static void test_random_bytes_are_answered_or_counted_and_never_busy(void **state)
{
    Rig *rig = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned successes = 0;

    for (unsigned step = 1; step <= 5 * STEPS; step++) {
        sa_receive(rig->sa, ++rig->now_ms, damaged_request(rig, random));
        if (step % 10)
            continue;
        rig_settle(rig);
        for (unsigned i = 0; i < rig->answers->len; i++) {
            const MadBuffer *answer = rig->answers->pdata[i];

            assert_true(answer->mad[3] & 0x80);
            assert_false(get_be(answer->mad + 4, 2) & UMAD_STATUS_BUSY);
            assert_true(answer->size == MAD_BYTES || answer->mad[26] & UMAD_RMPP_FLAG_ACTIVE);
            successes += !get_be(answer->mad + 4, 2);
        }
        g_ptr_array_set_size(rig->answers, 0);
    }
    SaCounters counters = sa_counters(rig->sa);

    assert_int_equal(counters.answered + counters.dropped, counters.received);
    assert_true(successes > STEPS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(test_random_joins_and_leaves_agree_with_a_model),
        RIG_TEST(test_random_bytes_are_answered_or_counted_and_never_busy),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
