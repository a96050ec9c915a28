#include "config/qos_ulps.h"

#include "config/qos_words.h"

enum { SDP_SERVICES = 0x10000, TCP_SERVICES = 0x1060000, RDS_PORT = 0x48ca, ISER_PORT = 0xcbc };

typedef enum { BY_SERVICE, BY_PKEY, BY_SOURCE, BY_TARGET, BY_BOTH_ENDS } Criterion;

static const QosNumbers sdp_ports = {"port number", UINT16_MAX, UINT16_MAX, SDP_SERVICES};
static const QosNumbers tcp_ports = {"port number", UINT16_MAX, UINT16_MAX, TCP_SERVICES};

typedef struct {
    const char *protocol, *selector;
    Criterion criterion;
    const QosNumbers *numbers;
    QosRange usual; /* What the protocol means with no selector. Zeros if it needs one. */
} Form;

static const Form forms[] = {
    {"sdp", "port-num", BY_SERVICE, &sdp_ports, {SDP_SERVICES, SDP_SERVICES + UINT16_MAX}},
    {"rds", "port-num", BY_SERVICE, &tcp_ports, {TCP_SERVICES + RDS_PORT, TCP_SERVICES + RDS_PORT}},
    {"iser", "port-num", BY_SERVICE, &tcp_ports, {TCP_SERVICES + ISER_PORT, TCP_SERVICES + ISER_PORT}},
    {"ipoib", "pkey", BY_PKEY, &qos_pkeys, {PKEY_DEFAULT, PKEY_DEFAULT}},
    {"srp", "target-port-guid", BY_TARGET, &qos_guids, {0}},
    {"any", "service-id", BY_SERVICE, &qos_service_ids, {0}},
    {"any", "pkey", BY_PKEY, &qos_pkeys, {0}},
    {"any", "source-port-guid", BY_SOURCE, &qos_guids, {0}},
    {"any", "target-port-guid", BY_TARGET, &qos_guids, {0}},
    {"any", "source-target-port-guid", BY_BOTH_ENDS, &qos_guids, {0}},
};

static const Form *read_form(Scanner *scanner, const Word *protocol, Word *selector)
{
    g_autoptr(GString) known = g_string_new(NULL);

    *selector = (Word){.at = scanner->at};
    if (scanner_accept(scanner, ','))
        qos_read_keyword(scanner, selector);
    for (const Form *form = forms; form < forms + G_N_ELEMENTS(forms); form++) {
        if (!g_str_equal(form->protocol, protocol->text))
            continue;
        if (*selector->text ? g_str_equal(form->selector, selector->text) : form->usual.last != 0)
            return form;
        g_string_append_printf(known, "%s%s", known->len ? " or " : "", form->selector);
    }
    if (known->len)
        scanner_fail(scanner, selector->at, "%s cannot be chosen that way; after it put a comma and %s", protocol->text,
                     known->str);
    else
        scanner_fail(scanner, protocol->at,
                     "\"%s\" is no protocol; use default, any, ipoib, iser, rds, sdp or srp, or end-qos-ulps",
                     protocol->text);
    return NULL;
}

static GArray *ranges_for(QosPolicy *policy, QosRule *rule, Criterion criterion)
{
    if (criterion == BY_SERVICE || criterion == BY_PKEY)
        return criterion == BY_PKEY ? rule->pkeys : rule->service_ids;
    QosGroup *group = qos_policy_add_group(policy);

    if (criterion != BY_TARGET)
        g_ptr_array_add(rule->sources, group);
    if (criterion != BY_SOURCE)
        g_ptr_array_add(rule->destinations, group);
    return group->guids;
}

static bool read_level(Scanner *scanner, QosPolicy *policy, const QosLevel **result)
{
    QosLevel *level = qos_policy_add_level(policy);
    uint64_t sl = 0;

    if (!qos_expect(scanner, ':', "the protocol") || !qos_read_number(scanner, "SL", 0, SERVICE_LEVELS - 1, &sl))
        return false;
    level->sl = (int)sl;
    *result = level;
    return true;
}

bool qos_read_ulp(Scanner *scanner, const Word *protocol, QosPolicy *policy)
{
    if (g_str_equal(protocol->text, "default"))
        return read_level(scanner, policy, &policy->fallback);
    Word selector;
    const Form *form = read_form(scanner, protocol, &selector);

    if (!form)
        return false;
    QosRule *rule = qos_policy_insert_rule(policy, policy->rules->len);
    GArray *ranges = ranges_for(policy, rule, form->criterion);

    if (!*selector.text)
        g_array_append_val(ranges, form->usual);
    else if (!qos_read_ranges(scanner, form->numbers, ranges))
        return false;
    return read_level(scanner, policy, &rule->level);
}
