#include "unit/testing.h"

#include "config/qos_policy.h"

static const char full_form[] = "\xef\xbb\xbf# Storage and the rest\r\n"
                                "qos-ulps\r\n"
                                "  default : 9\r\n"
                                "  any, pkey 0x8005 : 7\r\n"
                                "  SDP, port-num 10-20, 30 : 3\r\n"
                                "  rds : 4\r\n"
                                "end-qos-ulps\r\n"
                                "qos-match-rules\n"
                                "  qos-match-rule\n"
                                "    use: by class, from: storage\n"
                                "    source: Storage, \"odd, name\"\n"
                                "    qos-class: 7-9,\n"
                                "               11\n"
                                "    qos-level-name: Fast lane\n"
                                "  end-qos-match-rule\n"
                                "  qos-match-rule\n"
                                "    destination: tenant\n"
                                "    qos-level-name: small\n"
                                "  end-qos-match-rule\n"
                                "end-qos-match-rules\n"
                                "port-groups\n"
                                "  port-group\n name: storage\n port-guid: 0x30-0x10\n end-port-group\n"
                                "  port-group\n name: \"odd, name\"\n port-name: db HCA-1/p2\n node-type: ROUTER\n"
                                "  end-port-group\n"
                                "  port-group\n name: tenant\n partition: blue\n end-port-group\n"
                                "end-port-groups\n"
                                "qos-setup\n vlarb-tables\n end-vlarb-tables\n end-qos-setup\n"
                                "qos-levels\n"
                                "  qos-level\n name: Default\n sl: 0\n end-qos-level\n"
                                "  qos-level\n name: fast lane # first\n sl: 1\n packet-life: 8\n end-qos-level\n"
                                "  qos-level\n name: small\n sl: 2\n mtu-limit: 3\n rate-limit: 5\n pkey: 0x8006\n"
                                "  end-qos-level\n"
                                "end-qos-levels";

static QosPolicy *parse(const char *text, size_t size, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new(text, size);

    return qos_policy_parse("qos.conf", bytes, error);
}

static void test_the_first_rule_that_matches_decides_and_protocols_come_last(void **state G_GNUC_UNUSED)
{
    g_autoptr(QosPolicy) policy = parse(full_form, strlen(full_form), NULL);
    g_autoptr(GPtrArray) partitions = partitions_new();
    Node host = {.info.type = NODE_CA, .description = "db HCA-1"};
    Port plain = {.node = &host, .guid = 1, .number = 1}, named = {.node = &host, .guid = 2, .number = 2};
    Port storage = {.node = &host, .guid = 0x20};
    Port tenant = {.node = &host, .guid = 3, .pkeys = (uint16_t[]){0xffff, 0, 6}, .pkey_count = 3};

    assert_non_null(policy);
    g_ptr_array_add(partitions, partition_new("blue", 6));
    qos_policy_bind(policy, partitions);
#define MATCH(...) qos_policy_match(policy, &(QosQuery){__VA_ARGS__})
    assert_int_equal(MATCH(&storage, &plain, .qos_class = 11, .has_qos_class = true)->lifetime, 8);
    assert_int_equal(MATCH(&named, &tenant, .qos_class = 8, .has_qos_class = true)->sl, 1);
    assert_int_equal(MATCH(&plain, &storage, .qos_class = 8, .has_qos_class = true)->sl, 0);
    assert_int_equal(MATCH(&storage, &plain, .qos_class = 8)->sl, 0);
    assert_int_equal(MATCH(&plain, &plain, .pkey = 5, .has_pkey = true)->sl, 7);
    assert_int_equal(MATCH(&plain, &plain, .service_id = 0x1001e, .has_service_id = true)->sl, 3);
    assert_int_equal(MATCH(&plain, &plain, .service_id = 0x10015, .has_service_id = true)->sl, 0);
    assert_int_equal(MATCH(&plain, &plain, .service_id = 0x10648ca, .has_service_id = true)->sl, 4);

    const QosLevel *small = MATCH(&plain, &tenant, .pkey = 5, .has_pkey = true);

    assert_true(small->sl == 2 && small->mtu_limit == 3 && small->rate_limit == 5 && small->lifetime == QOS_UNSET);
    assert_true(qos_level_allows_pkey(small, 6) && !qos_level_allows_pkey(small, 0xffff));
}

static void test_a_file_of_comments_sets_nothing(void **state G_GNUC_UNUSED)
{
    g_autoptr(QosPolicy) policy = parse("# none\n", 7, NULL);

    assert_non_null(policy);
    assert_int_equal(qos_policy_match(policy, &(QosQuery){0})->sl, QOS_UNSET);
    assert_true(qos_level_allows_pkey(qos_policy_match(NULL, &(QosQuery){0}), 5));
}

static void test_an_error_names_its_place_and_a_remedy(void **state G_GNUC_UNUSED)
{
    static const char *const cases[][2] = {
        {"qos-ulps\n default : 16\nend-qos-ulps", "2:12: \"16\" is no valid SL; use a number from 0 to 15"},
        {"qos-ulps\n default : 0\n", "1:1: this qos-ulps has no end; add end-qos-ulps"},
        {"qos-ulps\n srp : 1\n", "2:5: srp cannot be chosen that way; after it put a comma and target-port-guid"},
        {"qos-ulps\n rds : 1\nend-qos-ulps", "3:13: no default level; add"},
        {"qos-levels\n qos-level\n  sl: 1\n end-qos-level", "2:2: this qos-level has no name; add one"},
        {"qos-levels\n qos-level\n  mtu: 1\n", "3:3: \"mtu\" is no field of a qos-level; use one of"},
        {"qos-match-rules qos-match-rule\nqos-level-name: x\nend-qos-match-rule end-qos-match-rules",
         "2:17: no qos-level is named \"x\"; define it"},
        {"Default=0x7fff: ALL;", "1:1: \"default\" starts no section; use"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *expected = g_strconcat("qos.conf:", cases[i][1], NULL);

        assert_null(parse(cases[i][0], strlen(cases[i][0]), &error));
        g_autofree char *start = g_strndup(error->message, strlen(expected));

        assert_string_equal(start, expected);
    }
}

static void test_a_damaged_file_gives_a_whole_policy_or_an_error(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    unsigned accepted = 0, rounds = 5000;

    for (unsigned round = 0; round < rounds; round++) {
        g_autoptr(GString) text = g_string_new(full_form);
        g_autoptr(GError) error = NULL;
        int at = g_rand_int_range(random, 0, (int)text->len), span = g_rand_int_range(random, 0, 200);

        if (round % 3 == 0)
            text->str[at] = (char)g_rand_int(random);
        else if (round % 3 == 1)
            g_string_erase(text, at, MIN(span, (int)text->len - at));
        else
            g_string_insert_len(text, at, full_form + g_rand_int_range(random, 0, sizeof full_form - 200), span);
        g_autoptr(QosPolicy) policy = parse(text->str, text->len, &error);

        assert_true(policy ? !error : g_regex_match_simple("^qos.conf:\\d+:\\d+: .+; .+$", error->message, 0, 0));
        for (unsigned i = 0; policy && i < policy->rules->len; i++)
            assert_non_null(((QosRule *)policy->rules->pdata[i])->level);
        accepted += policy != NULL;
    }
    assert_in_range(accepted, 1, rounds - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_first_rule_that_matches_decides_and_protocols_come_last),
        cmocka_unit_test(test_a_file_of_comments_sets_nothing),
        cmocka_unit_test(test_an_error_names_its_place_and_a_remedy),
        cmocka_unit_test(test_a_damaged_file_gives_a_whole_policy_or_an_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
