#include "config/qos_policy.h"

#include "config/qos_ulps.h"
#include "config/qos_words.h"

enum { MTU_LAST = 5, RATE_FIRST = 2, RATE_LAST = 24, LIFETIME_LAST = 63, MAX_RULES = 10000 };

/* A name in a rule, which may be defined further down. */
typedef struct {
    const char *at;
    char *name;
    QosRule *rule;
    GPtrArray *groups; /* Where a group goes. NULL for the rule's level. */
} Reference;

typedef struct {
    Scanner scanner;
    QosPolicy *policy;
    GHashTable *groups, *levels; /* By name in lower case. */
    GArray *references;
    unsigned full_rules; /* They come before those of qos-ulps. */

    /* The block in hand. */
    void *block;
    bool is_named;
} Parser;

typedef struct {
    const char *name, *block; /* `block` is NULL if the section holds lines. */
    const char *fields, *naming_field;
    void *(*begin)(Parser *parser);
    /* False, with no error set, if there is no such field. */
    bool (*read_field)(Parser *parser, const Word *field, bool *is_good);
} Section;

static bool is(const Word *word, const char *keyword)
{
    return g_str_equal(word->text, keyword);
}

static bool read_name(Parser *parser, Word *name)
{
    if (!qos_read_text(&parser->scanner, false, name))
        return false;
    if (parser->is_named)
        return scanner_fail(&parser->scanner, name->at, "a second name in one block; keep one");
    return parser->is_named = true;
}

/* As in OpenSM, the first of two that have one name counts. */
static bool define(Parser *parser, GHashTable *names)
{
    Word name;

    if (!read_name(parser, &name))
        return false;
    g_autofree char *folded = g_ascii_strdown(name.text, -1);

    if (!g_hash_table_contains(names, folded))
        g_hash_table_insert(names, g_steal_pointer(&folded), parser->block);
    return true;
}

static bool read_list(Parser *parser, bool (*take)(Parser *parser, const Word *word, void *into), void *into)
{
    Word word;

    do {
        scanner_skip(&parser->scanner, "\n");
        if (!qos_read_text(&parser->scanner, true, &word) || !take(parser, &word, into))
            return false;
    } while (scanner_accept(&parser->scanner, ','));
    return true;
}

static bool take_port_name(Parser *parser, const Word *word, void *names)
{
    const char *slash = strrchr(word->text, '/');
    uint64_t number = 0;

    if (!slash || g_ascii_toupper(slash[1]) != 'P' ||
        !g_ascii_string_to_unsigned(slash + 2, 10, 1, UINT8_MAX, &number, NULL))
        return scanner_fail(&parser->scanner, word->at,
                            "\"%s\" names no port; write the node's description and the port, as \"host HCA-1/P1\"",
                            word->text);
    g_hash_table_add(names, g_strdup_printf("%.*s/P%u", (int)(slash - word->text), word->text, (unsigned)number));
    return true;
}

static bool take_partition(Parser *parser G_GNUC_UNUSED, const Word *word, void *names)
{
    g_ptr_array_add(names, g_strdup(word->text));
    return true;
}

static bool take_node_type(Parser *parser, const Word *word, void *into)
{
    enum { ALL = 0, SELF = NODE_ROUTER + 1 };
    static const char *const types[] = {
        [ALL] = "all", [NODE_CA] = "ca", [NODE_SWITCH] = "switch", [NODE_ROUTER] = "router", [SELF] = "self"};
    QosGroup *group = into;
    int type = keyword_find(word, types, G_N_ELEMENTS(types));

    if (type < 0)
        return scanner_fail(&parser->scanner, word->at, "\"%s\" is no node type; use CA, SWITCH, ROUTER, ALL or SELF",
                            word->text);
    if (type == SELF)
        group->has_managers = true;
    else
        group->node_types |= type == ALL ? UINT_MAX : 1U << type;
    return true;
}

static void *begin_group(Parser *parser)
{
    return qos_policy_add_group(parser->policy);
}

static bool read_group_field(Parser *parser, const Word *field, bool *is_good)
{
    QosGroup *group = parser->block;

    if (is(field, "name"))
        *is_good = define(parser, parser->groups);
    else if (is(field, "port-guid"))
        *is_good = qos_read_ranges(&parser->scanner, &qos_guids, group->guids);
    else if (is(field, "pkey"))
        *is_good = qos_read_ranges(&parser->scanner, &qos_pkeys, group->pkeys);
    else if (is(field, "port-name"))
        *is_good = read_list(parser, take_port_name, group->port_names);
    else if (is(field, "partition"))
        *is_good = read_list(parser, take_partition, group->partition_names);
    else if (is(field, "node-type"))
        *is_good = read_list(parser, take_node_type, group);
    else
        return false;
    return true;
}

static void *begin_level(Parser *parser)
{
    return qos_policy_add_level(parser->policy);
}

static bool read_setting(Parser *parser, const Word *field, uint64_t min, uint64_t max, int *setting)
{
    uint64_t value = 0;

    if (*setting != QOS_UNSET)
        return scanner_fail(&parser->scanner, field->at, "a second %s in one level; keep one", field->text);
    if (!qos_read_number(&parser->scanner, field->text, min, max, &value))
        return false;
    *setting = (int)value;
    return true;
}

static bool read_level_field(Parser *parser, const Word *field, bool *is_good)
{
    QosLevel *level = parser->block;

    if (is(field, "name"))
        *is_good = define(parser, parser->levels);
    else if (is(field, "sl"))
        *is_good = read_setting(parser, field, 0, SERVICE_LEVELS - 1, &level->sl);
    else if (is(field, "mtu-limit"))
        *is_good = read_setting(parser, field, 1, MTU_LAST, &level->mtu_limit);
    else if (is(field, "rate-limit"))
        *is_good = read_setting(parser, field, RATE_FIRST, RATE_LAST, &level->rate_limit);
    else if (is(field, "packet-life"))
        *is_good = read_setting(parser, field, 0, LIFETIME_LAST, &level->lifetime);
    else if (is(field, "pkey"))
        *is_good = qos_read_ranges(&parser->scanner, &qos_pkeys, level->pkeys);
    else if (is(field, "path-bits")) /* OpenSM reads it and does nothing with it. */
        qos_skip_line(&parser->scanner);
    else
        return false;
    return true;
}

static void *begin_rule(Parser *parser)
{
    return qos_policy_insert_rule(parser->policy, parser->full_rules++);
}

static bool take_reference(Parser *parser, const Word *word, void *groups)
{
    g_array_append_val(parser->references, ((Reference){word->at, g_strdup(word->text), parser->block, groups}));
    return true;
}

static bool read_rule_field(Parser *parser, const Word *field, bool *is_good)
{
    static const QosNumbers classes = {"QoS class", UINT16_MAX, UINT16_MAX, 0};
    QosRule *rule = parser->block;
    Word name;

    if (is(field, "qos-level-name"))
        *is_good = read_name(parser, &name) && take_reference(parser, &name, NULL);
    else if (is(field, "source"))
        *is_good = read_list(parser, take_reference, rule->sources);
    else if (is(field, "destination"))
        *is_good = read_list(parser, take_reference, rule->destinations);
    else if (is(field, "qos-class"))
        *is_good = qos_read_ranges(&parser->scanner, &classes, rule->classes);
    else if (is(field, "service-id"))
        *is_good = qos_read_ranges(&parser->scanner, &qos_service_ids, rule->service_ids);
    else if (is(field, "pkey"))
        *is_good = qos_read_ranges(&parser->scanner, &qos_pkeys, rule->pkeys);
    else
        return false;
    return true;
}

static const Section sections[] = {
    {"port-groups", "port-group", "name, port-guid, port-name, partition, pkey, node-type", "name", begin_group,
     read_group_field},
    {"qos-levels", "qos-level", "name, sl, mtu-limit, rate-limit, packet-life, pkey", "name", begin_level,
     read_level_field},
    {"qos-match-rules", "qos-match-rule", "source, destination, pkey, service-id, qos-class, qos-level-name",
     "qos-level-name", begin_rule, read_rule_field},
    {.name = "qos-ulps"},
    {.name = "qos-setup"}, /* OpenSM reads it and does nothing with it: the tables come from the options. */
};

typedef enum { NEXT_KEYWORD, NEXT_END, NEXT_FAILED } Next;

/* Reads the next keyword inside what `opening` began. */
static Next next_inside(Parser *parser, const Word *opening, Word *word)
{
    Scanner *scanner = &parser->scanner;

    scanner_skip(scanner, "\n");
    if (!scanner_peek(scanner)) {
        scanner_fail(scanner, opening->at, "this %s has no end; add end-%s", opening->text, opening->text);
        return NEXT_FAILED;
    }
    if (parser->policy->rules->len > MAX_RULES) {
        scanner_fail(scanner, scanner->at, "more than %d rules; join some with lists and ranges", MAX_RULES);
        return NEXT_FAILED;
    }
    qos_read_keyword(scanner, word);
    return g_str_has_prefix(word->text, "end-") && is(opening, word->text + strlen("end-")) ? NEXT_END : NEXT_KEYWORD;
}

static bool read_block(Parser *parser, const Section *section, const Word *opening)
{
    Scanner *scanner = &parser->scanner;
    Word field;
    Next next;

    if (!is(opening, section->block))
        return scanner_fail(scanner, opening->at, "\"%s\" does not belong in %s; use %s or end-%s", opening->text,
                            section->name, section->block, section->name);
    parser->block = section->begin(parser);
    parser->is_named = false;
    while ((next = next_inside(parser, opening, &field)) == NEXT_KEYWORD) {
        bool is_good = true, has_colon = scanner_accept(scanner, ':');

        if (has_colon && is(&field, "use"))
            qos_skip_line(scanner);
        else if (!has_colon || !section->read_field(parser, &field, &is_good))
            return scanner_fail(scanner, field.at,
                                "\"%s\" is no field of a %s; use one of %s or use, with a colon, or end-%s", field.text,
                                section->block, section->fields, section->block);
        if (!is_good)
            return false;
    }
    return next == NEXT_END && (parser->is_named || scanner_fail(scanner, opening->at, "this %s has no %s; add one",
                                                                 section->block, section->naming_field));
}

static bool read_section(Parser *parser)
{
    const Section *section = sections;
    Word opening, word;
    Next next;

    qos_read_keyword(&parser->scanner, &opening);
    while (section < sections + G_N_ELEMENTS(sections) && !is(&opening, section->name))
        section++;
    if (section == sections + G_N_ELEMENTS(sections))
        return scanner_fail(&parser->scanner, opening.at,
                            "\"%s\" starts no section; use qos-ulps, port-groups, qos-levels or qos-match-rules",
                            opening.text);
    while ((next = next_inside(parser, &opening, &word)) == NEXT_KEYWORD) {
        if (is(&opening, "qos-setup"))
            qos_skip_line(&parser->scanner);
        else if (section->block ? !read_block(parser, section, &word)
                                : !qos_read_ulp(&parser->scanner, &word, parser->policy))
            return false;
    }
    return next == NEXT_END;
}

static bool resolve(Parser *parser, const Reference *reference)
{
    g_autofree char *folded = g_ascii_strdown(reference->name, -1);
    void *found = g_hash_table_lookup(reference->groups ? parser->groups : parser->levels, folded);

    if (!found)
        return scanner_fail(&parser->scanner, reference->at, "no %s is named \"%s\"; define it, or correct the name",
                            reference->groups ? "port-group" : "qos-level", reference->name);
    if (reference->groups)
        g_ptr_array_add(reference->groups, found);
    else
        reference->rule->level = found;
    return true;
}

static void sort_ranges(QosPolicy *policy)
{
    for (unsigned i = 0; i < policy->groups->len; i++) {
        qos_ranges_sort(((QosGroup *)policy->groups->pdata[i])->guids);
        qos_ranges_sort(((QosGroup *)policy->groups->pdata[i])->pkeys);
    }
    for (unsigned i = 0; i < policy->levels->len; i++)
        qos_ranges_sort(((QosLevel *)policy->levels->pdata[i])->pkeys);
    for (unsigned i = 0; i < policy->rules->len; i++) {
        QosRule *rule = policy->rules->pdata[i];

        qos_ranges_sort(rule->pkeys);
        qos_ranges_sort(rule->service_ids);
        qos_ranges_sort(rule->classes);
    }
}

static bool read_policy(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    QosPolicy *policy = parser->policy;

    for (scanner_skip(scanner, "\n"); scanner_peek(scanner); scanner_skip(scanner, "\n"))
        if (!read_section(parser))
            return false;
    for (unsigned i = 0; i < parser->references->len; i++)
        if (!resolve(parser, &g_array_index(parser->references, Reference, i)))
            return false;
    if (g_hash_table_contains(parser->levels, "default"))
        policy->fallback = g_hash_table_lookup(parser->levels, "default");
    if (!policy->fallback && policy->levels->len)
        return scanner_fail(scanner, scanner->end,
                            "no default level; add a qos-level named DEFAULT, or \"default : 0\" to qos-ulps");
    sort_ranges(policy);
    return true;
}

static void clear_reference(void *reference)
{
    g_free(((Reference *)reference)->name);
}

QosPolicy *qos_policy_parse(const char *name, GBytes *text, GError **error)
{
    g_autoptr(QosPolicy) policy = qos_policy_new();
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) levels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) references = g_array_new(FALSE, FALSE, sizeof(Reference));
    Parser parser = {.policy = policy, .groups = groups, .levels = levels, .references = references};

    g_array_set_clear_func(references, clear_reference);
    if (!scanner_start(&parser.scanner, name, text, error) || !read_policy(&parser))
        return NULL;
    return g_steal_pointer(&policy);
}
