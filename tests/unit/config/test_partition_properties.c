#include <string.h>

#include "config/partitions.h"
#include "config/partitions_text.h"
#include "printing.h"
#include "unit/testing.h"

enum { ROUNDS = 400 };

static unsigned below(GRand *random, unsigned limit)
{
    return (unsigned)g_rand_int_range(random, 0, (int)limit);
}

static void add_random_groups(GRand *random, Partition *partition)
{
    for (unsigned id = below(random, 3); id < 2; id++) {
        GroupParameters group = {.mgid = {0xff15000000000000 | partition->pkey, id}, .scope = 5};

        group.qkey = g_rand_int(random);
        group.flow_label = below(random, 1 << 20);
        group.mtu = (uint8_t)(1 + below(random, 5));
        group.rate = (uint8_t)(2 + below(random, 23));
        group.sl = (uint8_t)below(random, 16);
        group.traffic_class = (uint8_t)below(random, 256);
        g_array_append_val(partition->groups, group);
    }
}

static Partition *random_partition(GRand *random, uint16_t pkey)
{
    bool is_default = pkey == PKEY_DEFAULT;
    Partition *partition = partition_new(is_default ? "Default" : "tenant", pkey);
    PartitionMember member = {0};

    partition->sl = (uint8_t)below(random, 16);
    partition->wants_index0 = g_rand_boolean(random);
    for (size_t i = 0; i < PORT_CLASSES; i++)
        partition->classes[i] = (Membership)(is_default ? 1 + below(random, 2) : below(random, 3));
    if (is_default)
        partition->classes[PORTS_SELF] = MEMBERSHIP_FULL;
    for (unsigned left = below(random, 5); left > 0; left--) {
        member.guid += 1 + ((uint64_t)g_rand_int(random) << 29);
        member.membership = (Membership)(1 + below(random, 3));
        g_array_append_val(partition->members, member);
    }
    add_random_groups(random, partition);
    return partition;
}

static char *random_file(GRand *random)
{
    g_autoptr(GPtrArray) partitions = partitions_new();

    for (unsigned pkey = 1 + below(random, 20000); pkey < PKEY_DEFAULT; pkey += 1 + below(random, 20000))
        g_ptr_array_add(partitions, random_partition(random, (uint16_t)pkey));
    g_ptr_array_add(partitions, random_partition(random, PKEY_DEFAULT));
    return print_partitions(partitions);
}

static void test_printed_partitions_parse_back_the_same(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *file = random_file(random);
        g_autofree char *again = parse_and_print(file, strlen(file));

        assert_string_equal(again, file);
    }
}

static void test_exported_partitions_mean_the_same(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());

    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *rules = random_file(random);
        char *file = g_strdup_printf("Default=0x7fff, ipoib, sl=%u, mtu=5, TClass=3 : %s;\n%s", below(random, 2),
                                     below(random, 2) ? "mgid=ff12:601b::1,scope=5,sl=2\n" : "", rules);
        g_autoptr(GBytes) text = g_bytes_new_take(file, strlen(file));
        g_autoptr(GPtrArray) partitions = partitions_parse("f", text, NULL);
        g_autofree char *meaning = print_partitions(partitions), *exported = partitions_format(partitions, NULL);
        g_autofree char *again = parse_and_print(exported, strlen(exported));

        assert_string_equal(again, meaning);
    }
}

static void mutate(GRand *random, GString *text)
{
    static const char *const pieces[] = {"=", ",", ":", ";", "#", "\n", "\r", " ", "0", "ALL", "mgid=", ",ipoib"};
    unsigned at = below(random, (unsigned)text->len + 1);
    unsigned span = below(random, 9);

    switch (below(random, 4)) {
    case 0:
        g_string_insert(text, at, pieces[below(random, G_N_ELEMENTS(pieces))]);
        break;
    case 1:
        g_string_insert_c(text, at, (char)below(random, 256));
        break;
    case 2:
        g_string_erase(text, at, (gssize)MIN(span, text->len - at));
        break;
    default:
        g_string_truncate(text, at);
    }
}

static void test_damaged_file_gives_a_sound_policy_or_one_line_with_a_place(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    g_autoptr(GRegex) refusal = g_regex_new("^f:\\d+:\\d+: [^\\n]+; [^\\n]+$", 0, 0, NULL);
    unsigned refused = 0;

    for (int round = 0; round < 5 * ROUNDS; round++) {
        g_autofree char *file = random_file(random);
        g_autoptr(GString) text = g_string_new(file);

        for (unsigned left = 1 + below(random, 3); left > 0; left--)
            mutate(random, text);

        g_autofree char *result = parse_and_print(text->str, text->len);

        if (g_regex_match(refusal, result, 0, NULL))
            refused++;
        else if (!g_pattern_match_simple("*Default=0x7fff*ALL_ROUTERS=*,SELF=full,*", result))
            fail_msg("%s\ngave %s", text->str, result);
    }
    assert_in_range(refused, ROUNDS, 5 * ROUNDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_printed_partitions_parse_back_the_same),
        cmocka_unit_test(test_exported_partitions_mean_the_same),
        cmocka_unit_test(test_damaged_file_gives_a_sound_policy_or_one_line_with_a_place),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
