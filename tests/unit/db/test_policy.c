#include "base/message.h"
#include "db/policy.h"
#include "unit/testing.h"

static void test_option_of_a_newer_build_outlives_a_change_by_this_one(void **state G_GNUC_UNUSED)
{
    Pb__Policy__Option newer = {PROTOBUF_C_MESSAGE_INIT(&pb__policy__option__descriptor), "from_the_future", "7"};
    Pb__Policy stored = {PROTOBUF_C_MESSAGE_INIT(&pb__policy__descriptor), 4, 1, (Pb__Policy__Option *[]){&newer}};
    g_autoptr(DbView) empty = db_view_new(NULL);
    g_autoptr(DbBatch) batch = db_batch_new(empty);
    FabricOptions options = {0};

    db_put_message(batch, DB_KEY(DB_POLICY, 0), &stored.base);
    assert_int_equal(db_options_get(batch->view, &options), 4);
    assert_int_equal(options.subnet_timeout, 18); /* One that is not stored has its default. */
    options.qos_options[QOS_RTR].sl2vl = (SlToVl){2, {3, 15}};
    db_options_put(batch, 5, &options);

    scoped_message Pb__Policy *head = db_get_message(batch->view, DB_KEY(DB_POLICY, 0), &pb__policy__descriptor);
    FabricOptions again = {0};

    assert_string_equal(head->options[head->n_options - 1]->name, "from_the_future");
    assert_string_equal(head->options[head->n_options - 1]->value, "7");
    assert_int_equal(db_options_get(batch->view, &again), 5);
    assert_int_equal(again.qos_options[QOS_RTR].sl2vl.vls[1], 15);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_option_of_a_newer_build_outlives_a_change_by_this_one)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
