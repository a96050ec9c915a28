#include <errno.h>

#include "base/clock.h"
#include "fake_device.h"
#include "mad/header.h"
#include "transport/vl15.h"
#include "unit/testing.h"

enum { ON_WIRE = 4, PER_TARGET = 2, TIMEOUT_MS = 200, RETRIES = 2, EPOCH = 7 };

typedef struct {
    FakeDevice fake;
    Vl15 *vl15;
    unsigned outcomes[SMP_CANCELLED + 1];
    unsigned ask_again; /* So many callbacks repeat their request. */
    bool cancels_when_done;
} Bench;

static int set_up(void **state)
{
    Bench *bench = *state = g_new0(Bench, 1);

    fake_device_init(&bench->fake);
    bench->vl15 =
        vl15_new(&bench->fake.device, &(Vl15Options){3, ON_WIRE, PER_TARGET, TIMEOUT_MS, RETRIES, false, false});
    return 0;
}

static int tear_down(void **state)
{
    Bench *bench = *state;

    if (bench->vl15)
        vl15_free(bench->vl15);
    fake_device_clear(&bench->fake);
    g_free(bench);
    return 0;
}

static void done(const SmpRequest *request, SmpOutcome outcome, const SmpData *answer)
{
    Bench *bench = request->owner;

    assert_int_equal(answer && answer->bytes[0] == 0xa5, outcome == SMP_OK || outcome == SMP_REFUSED);
    bench->outcomes[outcome]++;
    if (bench->ask_again > 0) {
        bench->ask_again--;
        vl15_request(bench->vl15, request);
    }
    if (bench->cancels_when_done)
        vl15_cancel_all(bench->vl15);
}

/* The modifier tells requests apart. */
static void ask(Bench *bench, uint64_t target, uint32_t modifier, uint64_t fence_token)
{
    Smp smp = {.method = fence_token ? UMAD_METHOD_SET : UMAD_METHOD_GET,
               .attribute = UMAD_SM_ATTR_PORT_INFO,
               .modifier = modifier};

    vl15_request(bench->vl15, &(SmpRequest){smp, target, fence_token, done, .owner = bench});
}

static int64_t run_after(Bench *bench, int64_t ms)
{
    bench->fake.now_ms += ms;
    return vl15_run(bench->vl15, bench->fake.now_ms);
}

static void receive(Bench *bench, MadBuffer *mad)
{
    vl15_receive(bench->vl15, bench->fake.now_ms, mad);
}

static void answer(Bench *bench, unsigned index)
{
    receive(bench, make_answer(fake_sent(&bench->fake, index), 0));
}

static void assert_sent(const Bench *bench, const char *modifiers)
{
    char text[128] = "";
    int length = 0;

    for (unsigned i = 0; i < bench->fake.sent->len; i++)
        length += g_snprintf(text + length, 12, i ? " %u" : "%u", fake_sent_smp(&bench->fake, i).modifier);
    assert_string_equal(text, modifiers);
}

static void test_directed_smp_is_laid_out_as_the_kernel_demands(void **state)
{
    Bench *bench = *state;
    Smp smp = {.route.m_key = 0x1122, .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_NODE_INFO};

    for (int hop = 1; hop <= SMP_MAX_HOPS; hop++)
        assert_true(smp_route_extend(&smp.route, (uint8_t)hop));
    assert_false(smp_route_extend(&smp.route, 1));
    vl15_request(bench->vl15, &(SmpRequest){.smp = smp, .done = done, .owner = bench});
    run_after(bench, 0);

    MadBuffer *sent = fake_sent(&bench->fake, 0);

    assert_int_equal(mad_buffer_lid(sent), LID_PERMISSIVE);
    assert_int_equal(umad_header(sent)->timeout_ms, TIMEOUT_MS * (RETRIES + 1));
    assert_memory_equal(sent->mad, "\x01\x81\x01\x01\x00\x00\x00\x3f", 8);
    assert_memory_equal(sent->mad + 24, "\0\0\0\0\0\0\x11\x22\xff\xff\xff\xff", 12);
    assert_memory_equal(sent->mad + 128, smp.route.path, sizeof smp.route.path);
}

static void test_targets_take_turns_within_both_limits(void **state)
{
    Bench *bench = *state;

    for (uint32_t target = 1; target <= 3; target++)
        for (uint32_t i = 1; i <= 3; i++)
            ask(bench, target, 10 * target + i, MAD_UNFENCED);
    assert_sent(bench, "");
    run_after(bench, 0);
    assert_sent(bench, "11 21 31 12");

    /* Target 1 never answers, and holds up nobody. */
    for (unsigned index = 1; index < bench->fake.sent->len; index++) {
        if (index != 3)
            answer(bench, index);
        run_after(bench, 0);
    }
    assert_sent(bench, "11 21 31 12 22 32 23 33");
    assert_int_equal(vl15_counters(bench->vl15).on_wire, 2);
    assert_int_equal(vl15_outstanding(bench->vl15), 3);
}

static void test_what_expects_no_answer_goes_first_and_unthrottled(void **state)
{
    Bench *bench = *state;
    Smp trap = {.route.lid = 9, .method = UMAD_METHOD_TRAP, .modifier = 99};

    for (uint32_t i = 1; i <= 5; i++)
        ask(bench, i, i, MAD_UNFENCED);
    vl15_send(bench->vl15, &trap);
    run_after(bench, 0);
    vl15_respond(bench->vl15, make_answer(fake_sent(&bench->fake, 1), 0));
    run_after(bench, 0);

    assert_sent(bench, "99 1 2 3 4 1");
    assert_int_equal(mad_buffer_lid(fake_sent(&bench->fake, 0)), 9);
    assert_int_equal(umad_header(fake_sent(&bench->fake, 5))->timeout_ms, 0);
    assert_int_equal(vl15_counters(bench->vl15).sent_unanswerable, 2);
}

static void test_silence_is_retried_in_order_and_then_times_out(void **state)
{
    Bench *bench = *state;

    for (uint32_t i = 1; i <= 3; i++)
        ask(bench, 1, i, MAD_UNFENCED);
    assert_int_equal(run_after(bench, 0), bench->fake.now_ms + TIMEOUT_MS);
    run_after(bench, TIMEOUT_MS - 1);
    assert_sent(bench, "1 2");
    run_after(bench, 1);
    run_after(bench, TIMEOUT_MS);
    run_after(bench, TIMEOUT_MS);

    assert_sent(bench, "1 2 1 2 1 2 3");
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 2);
    assert_int_equal(vl15_counters(bench->vl15).retried, 4);
    assert_int_equal(vl15_counters(bench->vl15).timed_out, 2);
}

static void test_a_late_answer_to_an_earlier_try_counts_once(void **state)
{
    Bench *bench = *state;

    ask(bench, 1, 1, MAD_UNFENCED);
    run_after(bench, 0);
    receive(bench, make_timeout(fake_sent(&bench->fake, 0)));
    run_after(bench, 0);
    assert_sent(bench, "1 1");

    receive(bench, make_timeout(fake_sent(&bench->fake, 0)));
    run_after(bench, 0);
    assert_sent(bench, "1 1");
    answer(bench, 0);
    assert_int_equal(vl15_outstanding(bench->vl15), 0);
    answer(bench, 1);
    answer(bench, 1);
    assert_int_equal(bench->outcomes[SMP_OK], 1);
    assert_int_equal(vl15_counters(bench->vl15).late, 2);
    assert_int_equal(run_after(bench, 0), NEVER);
}

static void test_answer_that_does_not_fit_its_request_is_dropped(void **state)
{
    /* Base version, class, class version, method, direction, hop count, attribute, modifier. */
    static const uint8_t flips[][2] = {{0, 2}, {1, 0x80}, {2, 2}, {3, 7}, {4, 0x80}, {7, 64}, {17, 1}, {23, 2}};
    Bench *bench = *state;

    ask(bench, 1, 1, MAD_UNFENCED);
    run_after(bench, 0);
    for (size_t i = 0; i <= G_N_ELEMENTS(flips); i++) {
        MadBuffer *garbled = make_answer(fake_sent(&bench->fake, 0), 0);

        if (i < G_N_ELEMENTS(flips))
            garbled->mad[flips[i][0]] ^= flips[i][1];
        else
            garbled->size = 100;
        receive(bench, garbled);
        assert_int_equal(vl15_counters(bench->vl15).malformed, i + 1);
    }
    receive(bench, make_answer(fake_sent(&bench->fake, 0), UMAD_STATUS_INVALID_ATTR_VALUE));
    assert_int_equal(bench->outcomes[SMP_REFUSED], 1);
}

static void test_no_try_of_a_set_passes_a_shut_fence(void **state)
{
    Bench *bench = *state;
    Fence *fence = &bench->fake.device.fence;

    fence_move(fence, EPOCH, bench->fake.now_ms + TIMEOUT_MS);
    ask(bench, 1, 1, EPOCH);
    run_after(bench, 0);
    ask(bench, 2, 2, MAD_UNFENCED);
    bench->fake.now_ms += TIMEOUT_MS;
    assert_true(run_after(bench, 0) < bench->fake.now_ms + TIMEOUT_MS);
    answer(bench, 1);
    fence_move(fence, EPOCH + 1, NEVER);
    for (int i = 0; i < 10; i++)
        run_after(bench, TIMEOUT_MS);
    assert_sent(bench, "1 2");

    fence_move(fence, EPOCH, NEVER);
    for (int i = 0; i < 10; i++)
        run_after(bench, TIMEOUT_MS);
    assert_sent(bench, "1 2 1 1");
    assert_int_equal(vl15_counters(bench->vl15).fenced, 2);
}

static void test_asking_again_on_a_dead_port_does_not_spin(void **state)
{
    Bench *bench = *state;

    bench->fake.failure = ENODEV;
    bench->ask_again = 100;
    ask(bench, 1, 1, MAD_UNFENCED);
    assert_int_equal(run_after(bench, 0), bench->fake.now_ms + 1);
    assert_int_equal(bench->outcomes[SMP_FAILED], 1);
    assert_int_equal(vl15_counters(bench->vl15).failed, 1);
}

static void test_request_made_while_cancelling_is_sent(void **state)
{
    Bench *bench = *state;

    ask(bench, 1, 1, MAD_UNFENCED);
    ask(bench, 1, 2, EPOCH);
    run_after(bench, 0);
    bench->ask_again = 1;
    vl15_cancel_all(bench->vl15);
    run_after(bench, 0);
    assert_int_equal(bench->outcomes[SMP_CANCELLED], 2);
    assert_sent(bench, "1 1");
}

static void test_callback_may_cancel_the_rest(void **state)
{
    Bench *bench = *state;

    for (uint32_t i = 0; i < 6; i++)
        ask(bench, i % 2, i, MAD_UNFENCED);
    bench->cancels_when_done = true;
    for (int i = 0; i <= RETRIES + 1; i++)
        run_after(bench, TIMEOUT_MS);
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 1);
    assert_int_equal(bench->outcomes[SMP_CANCELLED], 5);
}

static void test_shutdown_drains_both_fifos(void **state)
{
    Bench *bench = *state;

    ask(bench, 1, 1, MAD_UNFENCED);
    vl15_send(bench->vl15, &(Smp){.route.lid = 9, .method = UMAD_METHOD_TRAP, .modifier = 99});
    g_clear_pointer(&bench->vl15, vl15_free);
    assert_sent(bench, "99");
    assert_int_equal(bench->outcomes[SMP_CANCELLED], 1);
}

static void test_every_request_ends_once_on_a_lossy_fabric(void **state)
{
    enum { REQUESTS = 20000, TARGETS = 3000 };
    Bench *bench = *state;
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned handled = 0;

    for (uint32_t i = 0; i < REQUESTS; i++)
        ask(bench, (uint64_t)g_rand_int_range(random, 0, TARGETS), i, MAD_UNFENCED);
    for (int64_t next_ms = run_after(bench, 0); next_ms != NEVER;) {
        assert_true(vl15_counters(bench->vl15).on_wire <= ON_WIRE);
        if (handled == bench->fake.sent->len) {
            next_ms = run_after(bench, next_ms - bench->fake.now_ms);
            continue;
        }
        for (int copies = g_rand_int_range(random, 0, 3); copies > 0; copies--)
            answer(bench, handled);
        handled++;
        next_ms = run_after(bench, 0);
    }
    assert_int_equal(bench->outcomes[SMP_OK] + bench->outcomes[SMP_TIMED_OUT], REQUESTS);
    assert_in_range(bench->outcomes[SMP_TIMED_OUT], REQUESTS / 40, REQUESTS / 20); /* One in 27 loses every try. */
    assert_int_equal(vl15_counters(bench->vl15).sent, REQUESTS + vl15_counters(bench->vl15).retried);
}

static void ask_afar(Bench *bench, uint32_t modifier, uint16_t shortcut, bool is_hasty)
{
    Smp smp = {.route.hops = 2, .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_PORT_INFO, .modifier = modifier};

    vl15_request(bench->vl15,
                 &(SmpRequest){smp, modifier, MAD_UNFENCED, done, bench, .shortcut = shortcut, .is_hasty = is_hasty});
}

static uint16_t sent_lid(const Bench *bench, unsigned index)
{
    return mad_buffer_lid(fake_sent(&bench->fake, index));
}

static void test_shortcut_that_fails_falls_back_and_closes_the_others(void **state)
{
    Bench *bench = *state;

    ask_afar(bench, 1, 77, false);
    run_after(bench, 0);
    ask_afar(bench, 2, 78, false);
    run_after(bench, TIMEOUT_MS);
    assert_int_equal(sent_lid(bench, 0), 77);
    assert_int_equal(sent_lid(bench, 1), LID_PERMISSIVE);
    assert_int_equal(sent_lid(bench, 2), LID_PERMISSIVE);
    answer(bench, 1);
    answer(bench, 2);
    assert_int_equal(bench->outcomes[SMP_OK], 2);
    assert_true(vl15_shortcut_has_failed(bench->vl15));

    vl15_reopen_shortcuts(bench->vl15);
    ask_afar(bench, 3, 79, false);
    run_after(bench, 0);
    assert_int_equal(sent_lid(bench, 3), 79);
}

static void test_mute_device_does_not_close_the_shortcuts(void **state)
{
    Bench *bench = *state;

    ask_afar(bench, 1, 77, false);
    for (unsigned i = 0; i <= RETRIES + 1; i++)
        run_after(bench, TIMEOUT_MS);
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 1);
    ask_afar(bench, 2, 78, false);
    run_after(bench, 0);
    assert_int_equal(sent_lid(bench, RETRIES + 1), 78);
}

static void set_afar(Bench *bench, uint16_t shortcut)
{
    Smp smp = {.route.hops = 2, .method = UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_LINEAR_FT};

    vl15_request(bench->vl15, &(SmpRequest){smp, 1, MAD_UNFENCED, done, bench, .shortcut = shortcut});
    run_after(bench, 0);
}

/* The older data would arrive last, and stay. */
static void test_no_shortcut_overtakes_the_directed_copy_of_a_set_that_was_answered_late(void **state)
{
    Bench *bench = *state;

    for (unsigned round = 0; round < 2; round++) {
        unsigned first = bench->fake.sent->len;

        set_afar(bench, round ? 0 : 77);
        run_after(bench, TIMEOUT_MS);
        answer(bench, first);
        vl15_reopen_shortcuts(bench->vl15);
        set_afar(bench, 77);
        assert_int_equal(sent_lid(bench, first + 2), LID_PERMISSIVE);
        answer(bench, first + 2);

        run_after(bench, 4 * TIMEOUT_MS);
        set_afar(bench, 77);
        assert_int_equal(sent_lid(bench, first + 3), 77);
        answer(bench, first + 3);
    }
}

static void test_timeout_starts_when_the_smp_leaves_however_long_the_turn_has_taken(void **state)
{
    Bench *bench = *state;
    int64_t turn_ms = bench->fake.now_ms;

    ask_afar(bench, 1, 0, true);
    bench->fake.now_ms += TIMEOUT_MS;
    vl15_run(bench->vl15, turn_ms);
    run_after(bench, TIMEOUT_MS - 1);
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 0);
    run_after(bench, 1);
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 1);
}

static void test_hasty_request_gets_one_try(void **state)
{
    Bench *bench = *state;

    ask_afar(bench, 1, 0, true);
    run_after(bench, 0);
    run_after(bench, TIMEOUT_MS);
    assert_sent(bench, "1");
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 1);
}

static unsigned on_wire(const Bench *bench)
{
    return vl15_counters(bench->vl15).on_wire;
}

static void test_directed_smps_share_one_limit_until_they_prove_fast(void **state)
{
    enum { WIDE = 8 };
    Bench *bench = *state;
    unsigned answered = 0;

    vl15_free(bench->vl15);
    bench->vl15 = vl15_new(&bench->fake.device, &(Vl15Options){3, WIDE, PER_TARGET, TIMEOUT_MS, RETRIES, true, false});
    for (uint32_t i = 1; i <= 100; i++)
        ask_afar(bench, i, 0, false);
    for (run_after(bench, 0); answered < 20; run_after(bench, 1)) {
        assert_int_equal(on_wire(bench), PER_TARGET);
        answer(bench, answered++);
    }
    for (; answered < 50; run_after(bench, 0))
        answer(bench, answered++);
    assert_int_equal(on_wire(bench), WIDE);
}

static void test_paced_smps_hold_up_neither_shortcuts_nor_each_other_for_long(void **state)
{
    Bench *bench = *state;

    vl15_free(bench->vl15);
    bench->vl15 =
        vl15_new(&bench->fake.device, &(Vl15Options){3, ON_WIRE, PER_TARGET, TIMEOUT_MS, RETRIES, true, false});
    for (uint32_t i = 1; i <= 4; i++)
        ask_afar(bench, i, i == 4 ? 77 : 0, false);
    int64_t wait_ms = run_after(bench, 0) - bench->fake.now_ms;

    assert_sent(bench, "1 2 4");
    assert_in_range(wait_ms, 1, TIMEOUT_MS / 2);
    run_after(bench, wait_ms);
    assert_sent(bench, "1 2 4 3");
}

static void test_full_wire_is_refilled_when_most_answers_are_in_or_soon(void **state)
{
    Bench *bench = *state;

    vl15_free(bench->vl15);
    bench->vl15 = vl15_new(&bench->fake.device, &(Vl15Options){3, ON_WIRE, 0, TIMEOUT_MS, RETRIES, false, true});
    for (uint32_t i = 1; i <= 20; i++)
        ask_afar(bench, i, 0, false);
    run_after(bench, 0);
    answer(bench, 0);
    answer(bench, 1);
    run_after(bench, 0);
    assert_sent(bench, "1 2 3 4");
    answer(bench, 2);
    run_after(bench, 0);
    assert_sent(bench, "1 2 3 4 5 6 7");
    answer(bench, 3);
    int64_t wait_ms = run_after(bench, 0) - bench->fake.now_ms;

    assert_in_range(wait_ms, 1, 2);
    run_after(bench, wait_ms);
    assert_sent(bench, "1 2 3 4 5 6 7 8");
}

static void renew(Bench *bench, unsigned max_on_wire, unsigned max_per_target)
{
    vl15_free(bench->vl15);
    g_ptr_array_set_size(bench->fake.sent, 0);
    bench->vl15 = vl15_new(&bench->fake.device,
                           &(Vl15Options){3, max_on_wire, max_per_target, TIMEOUT_MS, RETRIES, false, false});
}

static void answer_busy(Bench *bench, unsigned index)
{
    receive(bench, make_answer(fake_sent(&bench->fake, index), UMAD_STATUS_BUSY));
}

/* Wakes it only when it asks, until it sends or nothing is outstanding. Returns the time that has passed. */
static int64_t run_until_sent(Bench *bench)
{
    int64_t start_ms = bench->fake.now_ms;
    unsigned sent = bench->fake.sent->len;

    for (int64_t due_ms = run_after(bench, 0); bench->fake.sent->len == sent && vl15_outstanding(bench->vl15);)
        due_ms = run_after(bench, due_ms - bench->fake.now_ms);
    return bench->fake.now_ms - start_ms;
}

static void test_busy_smp_is_sent_again_after_a_pause_and_uses_up_no_try(void **state)
{
    Bench *bench = *state;

    ask(bench, 1, 1, MAD_UNFENCED);
    run_after(bench, 0);
    for (unsigned i = 0; i < 5; i++) {
        answer_busy(bench, i);
        answer_busy(bench, i);
        assert_int_equal(run_until_sent(bench), 2 << i);
    }
    for (unsigned i = 0; i < RETRIES; i++)
        assert_int_equal(run_until_sent(bench), TIMEOUT_MS);
    answer(bench, 5 + RETRIES);
    assert_int_equal(bench->outcomes[SMP_OK], 1);
}

static void test_device_that_stays_busy_holds_up_no_other_and_is_given_up_as_soon_as_a_dead_one(void **state)
{
    Bench *bench = *state;
    int64_t start_ms = bench->fake.now_ms;

    for (uint32_t i = 1; i <= 3; i++)
        ask(bench, 1, i, MAD_UNFENCED);
    run_after(bench, 0);
    answer_busy(bench, 0);
    run_after(bench, 0);
    assert_sent(bench, "1 2 3");
    answer(bench, 1);
    answer(bench, 2);
    while (vl15_outstanding(bench->vl15)) {
        run_until_sent(bench);
        answer_busy(bench, bench->fake.sent->len - 1);
    }
    assert_int_equal(bench->outcomes[SMP_BUSY], 1);
    assert_in_range(bench->fake.now_ms - start_ms, RETRIES * TIMEOUT_MS, (RETRIES + 1) * TIMEOUT_MS);
}

static void ask_agent(Bench *bench, uint64_t agent, uint16_t attribute, bool is_often_slow)
{
    vl15_request(bench->vl15, &(SmpRequest){.smp = {.method = UMAD_METHOD_GET, .attribute = attribute},
                                            .target = agent,
                                            .done = done,
                                            .owner = bench,
                                            .agent = agent,
                                            .is_often_slow = is_often_slow});
    run_after(bench, 0);
}

/* Asks, and answers the first retry. Returns how long that was in coming. */
static int64_t patience_for(Bench *bench, uint64_t agent, uint16_t attribute, bool is_often_slow)
{
    ask_agent(bench, agent, attribute, is_often_slow);
    int64_t ms = run_until_sent(bench);

    answer(bench, bench->fake.sent->len - 1);
    return ms;
}

static void test_answer_after_the_last_try_earns_patience_for_that_chore_until_it_is_quick_again(void **state)
{
    Bench *bench = *state;

    ask_agent(bench, 1, UMAD_SM_ATTR_LINEAR_FT, false);
    while (vl15_outstanding(bench->vl15))
        run_until_sent(bench);
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 1);
    run_after(bench, 400);
    for (unsigned i = 0; i <= RETRIES; i++) {
        assert_true(umad_header(fake_sent(&bench->fake, i))->timeout_ms > 3000);
        answer(bench, i);
        run_after(bench, 1000);
    }
    assert_int_equal(patience_for(bench, 2, UMAD_SM_ATTR_LINEAR_FT, false), TIMEOUT_MS);
    assert_int_equal(patience_for(bench, 1, UMAD_SM_ATTR_SWITCH_INFO, false), TIMEOUT_MS);
    assert_in_range(patience_for(bench, 1, UMAD_SM_ATTR_LINEAR_FT, false), 1001, 2000);
    assert_int_equal(patience_for(bench, 1, UMAD_SM_ATTR_LINEAR_FT, false), TIMEOUT_MS);
}

static void test_often_slow_chore_gets_a_long_first_try_and_so_does_what_waits_behind_it(void **state)
{
    Bench *bench = *state;

    ask_agent(bench, 1, UMAD_SM_ATTR_PORT_INFO, true);
    ask_agent(bench, 1, UMAD_SM_ATTR_NODE_DESC, false);
    assert_int_equal(run_until_sent(bench), 5 * TIMEOUT_MS);
    assert_int_equal(run_until_sent(bench), TIMEOUT_MS);
    vl15_cancel_all(bench->vl15);

    ask_agent(bench, 2, UMAD_SM_ATTR_PORT_INFO, true);
    answer(bench, bench->fake.sent->len - 1);
    assert_int_equal(patience_for(bench, 2, UMAD_SM_ATTR_PORT_INFO, true), TIMEOUT_MS);
}

/* Answers `count` SMPs in turn from `*next` on. Returns how many are on the wire then. */
static unsigned answer_many(Bench *bench, unsigned *next, unsigned count)
{
    for (run_after(bench, 0); count--; run_after(bench, 0))
        answer(bench, (*next)++);
    return on_wire(bench);
}

static void ask_many(Bench *bench, unsigned targets)
{
    for (uint32_t i = 0; i < 4000; i++)
        ask(bench, i % targets, i, MAD_UNFENCED);
}

static void test_window_starts_narrow_and_widens_up_to_the_options(void **state)
{
    static const struct {
        unsigned max_on_wire, max_per_target, targets, first, last;
    } rows[] = {{128, 4, 500, 32, 128}, {128, 4, 1, 2, 4}, {8, 1, 500, 8, 8}, {8, 1, 1, 1, 1}, {300, 0, 1, 2, 300}};
    Bench *bench = *state;

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        unsigned next = 0;

        renew(bench, rows[i].max_on_wire, rows[i].max_per_target);
        ask_many(bench, rows[i].targets);
        assert_int_equal(answer_many(bench, &next, 32), rows[i].first);
        assert_int_equal(answer_many(bench, &next, 3000), rows[i].last);
    }
}

static void test_window_does_not_widen_on_a_trickle_nor_while_an_smp_may_be_lost(void **state)
{
    Bench *bench = *state;
    unsigned next = 0;

    renew(bench, 128, 4);
    for (uint32_t i = 0; i < 1000; i++) {
        ask(bench, i, i, MAD_UNFENCED);
        answer_many(bench, &next, 1);
    }
    ask_many(bench, 500);
    assert_int_equal(answer_many(bench, &next, 40), 32);
    next++;
    assert_int_equal(answer_many(bench, &next, 1000), 32);
}

static void test_window_falls_back_on_loss_or_busy_and_is_slower_to_widen_again(void **state)
{
    Bench *bench = *state;

    for (unsigned is_busy = 0; is_busy < 2; is_busy++) {
        unsigned next = 0;

        renew(bench, 128, 4);
        ask_many(bench, 500);
        assert_int_equal(answer_many(bench, &next, 300), 128);
        MadBuffer *unlucky = fake_sent(&bench->fake, next++);

        receive(bench, is_busy ? make_answer(unlucky, UMAD_STATUS_BUSY) : make_timeout(unlucky));
        assert_int_equal(answer_many(bench, &next, 200), 32);
        assert_int_equal(answer_many(bench, &next, 1000), 128);
    }
}

static void gmp_done(const GmpRequest *request, SmpOutcome outcome, const MadBuffer *answer)
{
    Bench *bench = request->owner;

    assert_int_equal(answer && answer->mad[MAD_BYTES - 1] == 0x5a, outcome == SMP_OK || outcome == SMP_REFUSED);
    bench->outcomes[outcome]++;
}

static void ask_for_counters(Bench *bench, uint16_t lid, uint64_t fence_token)
{
    enum { PORT_COUNTERS = 0x12 };
    MadBuffer *mad = make_mad(UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET, PORT_COUNTERS, MAD_BYTES);

    mad->mad[MAD_BYTES - 1] = 0x5a; /* Beyond all that an SMP carries as data. */
    umad_set_addr(mad->header, lid, 1, 0, (int)UMAD_QKEY);
    vl15_request_gmp(bench->vl15, &(GmpRequest){mad, lid, fence_token, gmp_done, .owner = bench});
}

static void answer_gmp(Bench *bench, unsigned index, uint8_t mgmt_class, uint16_t attribute, uint16_t status)
{
    MadBuffer *mad = make_mad(mgmt_class, UMAD_METHOD_GET, attribute, MAD_BYTES);
    MadHeader asked;

    assert_true(mad_header_decode(fake_sent(&bench->fake, index)->mad, MAD_BYTES, &asked));
    mad_header_set_tid(mad->mad, asked.tid);
    mad_header_make_response(mad->mad, status);
    mad->mad[MAD_BYTES - 1] = 0x5a;
    receive(bench, mad);
}

static void test_gmp_leaves_as_it_was_made_and_its_whole_answer_comes_back(void **state)
{
    Bench *bench = *state;

    for (int i = 0; i <= PER_TARGET; i++)
        ask_for_counters(bench, 9, MAD_UNFENCED);
    run_after(bench, 0);
    assert_int_equal(bench->fake.sent->len, PER_TARGET);

    MadBuffer *sent = fake_sent(&bench->fake, 0);

    assert_int_equal(mad_buffer_lid(sent), 9);
    assert_int_equal(be32toh(mad_buffer_address(sent)->qpn), 1);
    assert_int_equal(sent->mad[MAD_BYTES - 1], 0x5a);
    answer_gmp(bench, 0, UMAD_CLASS_SUBN_ADM, 0x12, 0);
    assert_int_equal(vl15_counters(bench->vl15).malformed, 1);
    answer_gmp(bench, 0, UMAD_CLASS_PERF_MGMT, 0x12, 0);
    answer_gmp(bench, 1, UMAD_CLASS_PERF_MGMT, UMAD_ATTR_CLASS_PORT_INFO, UMAD_STATUS_REDIRECT);
    vl15_cancel_all(bench->vl15);
    assert_int_equal(bench->outcomes[SMP_OK], 1);
    assert_int_equal(bench->outcomes[SMP_REFUSED], 1);
    assert_int_equal(bench->outcomes[SMP_CANCELLED], 1);
}

static void test_gmp_waits_at_the_fence_and_is_repeated_like_an_smp(void **state)
{
    Bench *bench = *state;

    ask_for_counters(bench, 9, EPOCH);
    run_after(bench, 0);
    assert_int_equal(bench->fake.sent->len, 0);
    fence_move(&bench->fake.device.fence, EPOCH, NEVER);
    run_after(bench, 0);
    answer_gmp(bench, 0, UMAD_CLASS_PERF_MGMT, 0x12, UMAD_STATUS_BUSY);
    for (int i = 0; i < RETRIES + 2; i++)
        run_after(bench, TIMEOUT_MS);
    assert_int_equal(bench->fake.sent->len, RETRIES + 2);
    assert_int_equal(bench->outcomes[SMP_TIMED_OUT], 1);
    assert_memory_not_equal(fake_sent(&bench->fake, 1)->mad, fake_sent(&bench->fake, 2)->mad, sizeof(struct umad_hdr));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_directed_smp_is_laid_out_as_the_kernel_demands, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_targets_take_turns_within_both_limits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_what_expects_no_answer_goes_first_and_unthrottled, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_silence_is_retried_in_order_and_then_times_out, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_late_answer_to_an_earlier_try_counts_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_answer_that_does_not_fit_its_request_is_dropped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_no_try_of_a_set_passes_a_shut_fence, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_asking_again_on_a_dead_port_does_not_spin, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_request_made_while_cancelling_is_sent, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_callback_may_cancel_the_rest, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_shutdown_drains_both_fifos, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_every_request_ends_once_on_a_lossy_fabric, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_shortcut_that_fails_falls_back_and_closes_the_others, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_mute_device_does_not_close_the_shortcuts, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_no_shortcut_overtakes_the_directed_copy_of_a_set_that_was_answered_late,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_timeout_starts_when_the_smp_leaves_however_long_the_turn_has_taken, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_gmp_leaves_as_it_was_made_and_its_whole_answer_comes_back, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_gmp_waits_at_the_fence_and_is_repeated_like_an_smp, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_hasty_request_gets_one_try, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_directed_smps_share_one_limit_until_they_prove_fast, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_paced_smps_hold_up_neither_shortcuts_nor_each_other_for_long, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_full_wire_is_refilled_when_most_answers_are_in_or_soon, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_busy_smp_is_sent_again_after_a_pause_and_uses_up_no_try, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            test_device_that_stays_busy_holds_up_no_other_and_is_given_up_as_soon_as_a_dead_one, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            test_answer_after_the_last_try_earns_patience_for_that_chore_until_it_is_quick_again, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_often_slow_chore_gets_a_long_first_try_and_so_does_what_waits_behind_it,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_window_starts_narrow_and_widens_up_to_the_options, set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_window_does_not_widen_on_a_trickle_nor_while_an_smp_may_be_lost, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_window_falls_back_on_loss_or_busy_and_is_slower_to_widen_again, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
