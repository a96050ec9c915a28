/* The grammar:
 *     rule  = [NAME] ["=" PKEY] {"," flag} ":" {port | group} ";"
 *     port  = (GUID | ALL | ALL_CAS | ALL_SWITCHES | ALL_ROUTERS | SELF | NONE) ["=" (full | limited | both)]
 *     group = "mgid=" GID {"," flag}, up to the end of the line
 * Commas and line ends separate ports. Where OpenSM would skip or guess at a word, this refuses the file. */
#include "config/partitions.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "config/number.h"
#include "config/rule.h"

enum { DEFAULT_MTU = 4, DEFAULT_RATE = 3 };

static bool read_membership(const Scanner *scanner, const Word *word, Membership *membership)
{
    static const char *const names[] = {"limited", "full", "both"};
    int found = keyword_find(word, names, G_N_ELEMENTS(names));

    if (found < 0)
        return scanner_fail(scanner, word->at, "\"%s\" is no membership; write =full, =limited or =both", word->text);
    *membership = (Membership)(MEMBERSHIP_LIMITED + found);
    return true;
}

static bool read_heading_flag(Rule *rule)
{
    Item item;

    if (!scanner_item(rule->scanner, &item))
        return false;
    if (!*item.key.text && !item.has_value)
        return true;

    int flag = keyword_find(&item.key, rule_flag_names, FLAGS);

    if (flag < 0)
        return scanner_fail(rule->scanner, item.key.at,
                            "\"%s\" is no partition flag; use ipoib, indx0, defmember, mtu, rate, sl, scope, Q_Key, "
                            "TClass or FlowLabel, and put ':' before the ports",
                            item.key.text);
    if (flag < GROUP_FLAGS)
        return rule_set_group_flag(rule->scanner, (Flag)flag, &item.value, &rule->flags);
    if (flag == FLAG_DEFMEMBER)
        return read_membership(rule->scanner, &item.value, &rule->default_membership);
    if (item.has_value)
        return scanner_fail(rule->scanner, item.value.at, "%s takes no value; write it alone, or leave it out",
                            rule_flag_names[flag]);
    *(flag == FLAG_IPOIB ? &rule->has_ipoib : &rule->wants_index0) = true;
    return true;
}

static bool understand_port(const Scanner *scanner, const Item *item, PortMention *mention)
{
    enum { NAMES_ALL = PORT_CLASSES, NAMES_NONE };
    static const char *const names[] = {
        [PORTS_CAS] = "ALL_CAS",
        [PORTS_SWITCHES] = "ALL_SWITCHES",
        [PORTS_ROUTERS] = "ALL_ROUTERS",
        [PORTS_SELF] = "SELF",
        [NAMES_ALL] = "ALL",
        [NAMES_NONE] = "NONE",
    };
    const Word *port = &item->key;
    int named = keyword_find(port, names, G_N_ELEMENTS(names));

    *mention = (PortMention){0};
    if (named < 0 && !number_parse(port->text, 10, 1, UINT64_MAX, &mention->guid))
        return scanner_fail(scanner, port->at, "\"%s\" is no port; %s", port->text,
                            g_ascii_isdigit(item->value.text[0])
                                ? "if a new rule starts here, end the one before with ';'"
                                : "write GUIDs as 0x0002c90300a1b2c3, or ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or "
                                  "SELF, with commas between them");
    if (named >= 0 && named != NAMES_NONE)
        mention->classes = named == NAMES_ALL ? (1U << PORTS_SELF) - 1 : 1U << named;
    return !item->has_value || read_membership(scanner, &item->value, &mention->membership);
}

static bool read_port(const Rule *rule, const Item *item)
{
    PortMention mention;

    if (!understand_port(rule->scanner, item, &mention))
        return false;
    Membership membership = mention.membership ? mention.membership : rule->default_membership;

    if (mention.guid)
        draft_name_port(rule->entry, mention.guid, membership, item->key.at);
    for (PortClass ports = 0; ports < PORT_CLASSES; ports++)
        if (mention.classes >> ports & 1)
            draft_name_class(rule->entry, ports, membership, item->key.at);
    return true;
}

static bool read_body(Rule *rule, const char *rule_at)
{
    Scanner *scanner = rule->scanner;
    Item item;

    for (scanner_skip(scanner, ",\n"); !scanner_accept(scanner, ';'); scanner_skip(scanner, ",\n")) {
        bool is_valid = false;

        /* A file that was cut short can still read well: ALL_CAS turns into ALL. */
        if (!scanner_peek(scanner))
            return scanner_fail(scanner, rule_at, "this rule has no end; add ';' if the file is complete");
        if (strchr(":=", scanner_peek(scanner)))
            return scanner_fail(scanner, scanner->at,
                                "'%c' stands among the ports; end the rule before with ';', put ',' between ports, "
                                "and write GUIDs as 0x0002c90300a1b2c3",
                                *scanner->at);
        if (!scanner_item(scanner, &item))
            return false;
        if (g_ascii_strcasecmp(item.key.text, "mgid") == 0)
            is_valid = rule_read_group(rule, &item.value);
        else if (g_ascii_strcasecmp(item.key.text, "defmember") == 0 && scanner_accept(scanner, ':'))
            is_valid = read_membership(scanner, &item.value, &rule->default_membership); /* As in the manual. */
        else
            is_valid = read_port(rule, &item);
        if (!is_valid)
            return false;
    }
    return true;
}

static bool open_partition(Rule *rule, const Item *title)
{
    bool is_bare_pkey = !title->has_value && g_ascii_isdigit(title->key.text[0]);
    const Word *number = is_bare_pkey ? &title->key : &title->value;
    const char *name = is_bare_pkey ? "" : title->key.text;
    g_autofree char *shown = text_printable(name);
    uint32_t pkey = rule->pkey;

    if (strcmp(shown, name) != 0)
        return scanner_fail(rule->scanner, title->key.at,
                            "the name \"%s\" has a character that is invisible or not UTF-8; type it again", name);
    if (is_bare_pkey || title->has_value) {
        if (!scanner_number(rule->scanner, number, "P_Key", 1, UINT16_MAX, &pkey))
            return false;
        if (pkey == PKEY_FULL)
            return scanner_fail(rule->scanner, number->at, "0x8000 is no valid P_Key; its low 15 bits must not be 0");
    }
    rule->entry = draft_open(rule->draft, name, pkey & PKEY_BASE, title->key.at);
    return rule->entry != NULL;
}

static Rule rule_new(Scanner *scanner, Draft *draft, Membership default_membership)
{
    return (Rule){.scanner = scanner,
                  .draft = draft,
                  .flags.values = {[FLAG_MTU] = DEFAULT_MTU, [FLAG_RATE] = DEFAULT_RATE},
                  .default_membership = default_membership};
}

static bool read_heading(Rule *rule)
{
    Scanner *scanner = rule->scanner;
    Item title;

    if (!scanner_item(scanner, &title) || !open_partition(rule, &title))
        return false;
    for (;;) {
        const char *after_item = scanner->at;

        scanner_skip(scanner, "\n");
        if (scanner_accept(scanner, ':'))
            break;
        if (!scanner_accept(scanner, ','))
            return scanner_fail(scanner, after_item,
                                "',' or ':' is missing; write a rule as NAME=PKEY, FLAGS : PORTS ; and start a "
                                "comment with '#'");
        scanner_skip(scanner, "\n");
        if (!read_heading_flag(rule))
            return false;
    }

    Partition *partition = draft_partition(rule->entry);

    partition->sl = (uint8_t)rule->flags.values[FLAG_SL];
    partition->wants_index0 |= rule->wants_index0;
    return !rule->has_ipoib || rule_add_broadcast_group(rule, title.key.at);
}

static bool read_rule(Scanner *scanner, Draft *draft)
{
    Rule rule = rule_new(scanner, draft, MEMBERSHIP_LIMITED);
    const char *at = scanner->at;

    return read_heading(&rule) && read_body(&rule, at);
}

static bool check_size(const char *name, size_t size, GError **error)
{
    return size <= PARTITIONS_MAX_BYTES ||
           error_set(error, "%s is larger than %d MiB; check that it is a partitions.conf", name,
                     PARTITIONS_MAX_BYTES >> 20);
}

GPtrArray *partitions_parse(const char *name, GBytes *text, GError **error)
{
    Scanner scanner;

    if (!check_size(name, g_bytes_get_size(text), error) || !scanner_start(&scanner, name, text, error))
        return NULL;

    g_autoptr(Draft) draft = draft_new(&scanner);

    scanner_skip(&scanner, ";\n");
    if (!scanner_peek(&scanner)) {
        scanner_fail(&scanner, scanner.start,
                     "the file has no rule; for one open partition write Default=0x7fff, ipoib : ALL=full ;");
        return NULL;
    }
    for (; scanner_peek(&scanner); scanner_skip(&scanner, ";\n"))
        if (!read_rule(&scanner, draft))
            return NULL;
    return draft_finish(draft);
}

static bool check_end(Scanner *scanner)
{
    return scanner->at == scanner->end ||
           scanner_fail(scanner, scanner->at, "there is more than one thing here; give each port as a word of its own");
}

bool partitions_parse_port(const char *word, PortMention *mention, GError **error)
{
    g_autoptr(GBytes) text = g_bytes_new_static(word, strlen(word));
    Scanner scanner;
    Item item;

    return scanner_start(&scanner, NULL, text, error) && scanner_item(&scanner, &item) && check_end(&scanner) &&
           understand_port(&scanner, &item, mention);
}

Partition *partitions_parse_heading(const char *word, uint16_t pkey, Membership *default_membership, GError **error)
{
    g_autofree char *heading = g_strconcat(word, ":", NULL);
    g_autoptr(GBytes) text = g_bytes_new_static(heading, strlen(heading));
    Scanner scanner;
    g_autoptr(Draft) draft = draft_new(&scanner);
    Rule rule = rule_new(&scanner, draft, *default_membership);

    rule.pkey = pkey;
    if (!scanner_start(&scanner, NULL, text, error) || !read_heading(&rule) || !check_end(&scanner))
        return NULL;
    Partition *partition = draft_partition(rule.entry);
    g_autoptr(GPtrArray) partitions = draft_finish(draft);
    unsigned index = 0;

    *default_membership = rule.default_membership;
    g_ptr_array_find(partitions, partition, &index);
    return g_ptr_array_steal_index(partitions, index);
}

GPtrArray *partitions_default(void)
{
    static const char rule[] = "Default=0x7fff, ipoib : ALL=full ;";
    g_autoptr(GBytes) text = g_bytes_new_static(rule, strlen(rule));

    return partitions_parse("built-in", text, NULL);
}
