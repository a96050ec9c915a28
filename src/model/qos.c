#include "model/qos.h"

GArray *qos_ranges_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(QosRange));
}

static int by_first(const void *a, const void *b)
{
    uint64_t left = ((const QosRange *)a)->first, right = ((const QosRange *)b)->first;

    return (left > right) - (left < right);
}

void qos_ranges_sort(GArray *ranges)
{
    unsigned kept = 0;

    g_array_sort(ranges, by_first);
    for (unsigned i = 0; i < ranges->len; i++) {
        QosRange range = g_array_index(ranges, QosRange, i);
        QosRange *last = kept ? &g_array_index(ranges, QosRange, kept - 1) : NULL;

        if (last && range.first <= last->last)
            last->last = MAX(last->last, range.last);
        else
            g_array_index(ranges, QosRange, kept++) = range;
    }
    g_array_set_size(ranges, kept);
}

static int against_range(const void *number, const void *element)
{
    uint64_t value = *(const uint64_t *)number;
    const QosRange *range = element;

    return (value > range->last) - (value < range->first);
}

static bool ranges_hold(const GArray *ranges, uint64_t value)
{
    return ranges->len && bsearch(&value, ranges->data, ranges->len, sizeof(QosRange), against_range);
}

static void free_group(void *data)
{
    QosGroup *group = data;

    g_array_unref(group->guids);
    g_array_unref(group->pkeys);
    g_hash_table_unref(group->port_names);
    g_ptr_array_unref(group->partition_names);
    g_array_unref(group->partition_pkeys);
    g_free(group);
}

static void free_level(void *level)
{
    g_array_unref(((QosLevel *)level)->pkeys);
    g_free(level);
}

static void free_rule(void *data)
{
    QosRule *rule = data;

    g_ptr_array_unref(rule->sources);
    g_ptr_array_unref(rule->destinations);
    g_array_unref(rule->pkeys);
    g_array_unref(rule->service_ids);
    g_array_unref(rule->classes);
    g_free(rule);
}

QosPolicy *qos_policy_new(void)
{
    QosPolicy *policy = g_new0(QosPolicy, 1);

    policy->groups = g_ptr_array_new_with_free_func(free_group);
    policy->levels = g_ptr_array_new_with_free_func(free_level);
    policy->rules = g_ptr_array_new_with_free_func(free_rule);
    return policy;
}

void qos_policy_free(QosPolicy *policy)
{
    g_ptr_array_unref(policy->groups);
    g_ptr_array_unref(policy->levels);
    g_ptr_array_unref(policy->rules);
    g_free(policy);
}

QosGroup *qos_policy_add_group(QosPolicy *policy)
{
    QosGroup *group = g_new(QosGroup, 1);

    *group = (QosGroup){.guids = qos_ranges_new(),
                        .pkeys = qos_ranges_new(),
                        .port_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                        .partition_names = g_ptr_array_new_with_free_func(g_free),
                        .partition_pkeys = qos_ranges_new()};
    g_ptr_array_add(policy->groups, group);
    return group;
}

QosLevel *qos_policy_add_level(QosPolicy *policy)
{
    QosLevel *level = g_new(QosLevel, 1);

    *level = (QosLevel){QOS_UNSET, QOS_UNSET, QOS_UNSET, QOS_UNSET, qos_ranges_new()};
    g_ptr_array_add(policy->levels, level);
    return level;
}

QosRule *qos_policy_insert_rule(QosPolicy *policy, unsigned index)
{
    QosRule *rule = g_new(QosRule, 1);

    *rule = (QosRule){g_ptr_array_new(), g_ptr_array_new(), qos_ranges_new(), qos_ranges_new(), qos_ranges_new(), NULL};
    g_ptr_array_insert(policy->rules, (int)index, rule);
    return rule;
}

void qos_policy_bind(QosPolicy *policy, const GPtrArray *partitions)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);

    for (unsigned i = partitions->len; i-- > 0;)
        g_hash_table_insert(by_name, ((Partition *)partitions->pdata[i])->name, partitions->pdata[i]);
    for (unsigned i = 0; i < policy->groups->len; i++) {
        QosGroup *group = policy->groups->pdata[i];

        g_array_set_size(group->partition_pkeys, 0);
        for (unsigned j = 0; j < group->partition_names->len; j++) {
            const Partition *partition = g_hash_table_lookup(by_name, group->partition_names->pdata[j]);

            if (partition)
                g_array_append_val(group->partition_pkeys, ((QosRange){partition->pkey, partition->pkey}));
        }
        qos_ranges_sort(group->partition_pkeys);
    }
}

static bool holds_key_of(const QosGroup *group, const Port *port)
{
    for (unsigned i = 0; (group->pkeys->len || group->partition_pkeys->len) && i < port->pkey_count; i++) {
        uint16_t base = port->pkeys[i] & PKEY_BASE;

        if (base && (ranges_hold(group->pkeys, base) || ranges_hold(group->partition_pkeys, base)))
            return true;
    }
    return false;
}

static bool is_named_in(const QosGroup *group, const Port *port)
{
    char name[sizeof port->node->description + sizeof "/P255"];

    if (!g_hash_table_size(group->port_names))
        return false;
    g_snprintf(name, sizeof name, "%s/P%u", port->node->description, port->number);
    return g_hash_table_contains(group->port_names, name);
}

static bool matches_port(const GPtrArray *groups, const Port *port)
{
    for (unsigned i = 0; i < groups->len; i++) {
        const QosGroup *group = groups->pdata[i];

        if (group->node_types & 1U << port->node->info.type || ranges_hold(group->guids, port->guid) ||
            (group->has_managers && port->info.capabilities & CAPABILITY_IS_SM) || holds_key_of(group, port) ||
            is_named_in(group, port))
            return true;
    }
    return !groups->len;
}

static bool matches_number(const GArray *ranges, bool is_given, uint64_t value)
{
    return !ranges->len || (is_given && ranges_hold(ranges, value));
}

const QosLevel *qos_policy_match(const QosPolicy *policy, const QosQuery *query)
{
    static const QosLevel none = {QOS_UNSET, QOS_UNSET, QOS_UNSET, QOS_UNSET, NULL};

    for (unsigned i = 0; policy && i < policy->rules->len; i++) {
        const QosRule *rule = policy->rules->pdata[i];

        if (matches_number(rule->pkeys, query->has_pkey, query->pkey & PKEY_BASE) &&
            matches_number(rule->service_ids, query->has_service_id, query->service_id) &&
            matches_number(rule->classes, query->has_qos_class, query->qos_class) &&
            matches_port(rule->sources, query->source) && matches_port(rule->destinations, query->destination))
            return rule->level;
    }
    return policy && policy->fallback ? policy->fallback : &none;
}

bool qos_level_allows_pkey(const QosLevel *level, uint16_t pkey)
{
    return !level->pkeys || matches_number(level->pkeys, true, pkey & PKEY_BASE);
}
