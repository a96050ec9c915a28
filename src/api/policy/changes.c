#include "api/policy/changes.h"

#include <inttypes.h>

#include "base/error.h"
#include "config/option_table.h"
#include "config/partitions_text.h"
#include "model/pkey_forecast.h"

typedef struct {
    const DbView *before, *after;
    json_t *sentences;
} Comparison;

static void append_count(GString *sentence, unsigned count, const char *what)
{
    if (count)
        g_string_append_printf(sentence, " %u GUID%s %s,", count, count == 1 ? "" : "s", what);
}

static void describe_difference(GString *sentence, const Partition *old, const Partition *now)
{
    g_autofree char *old_classes = partition_format_classes(old), *classes = partition_format_classes(now);
    unsigned kept = 0, altered = 0;

    for (unsigned i = 0, j = 0; i < old->members->len && j < now->members->len;) {
        PartitionMember was = g_array_index(old->members, PartitionMember, i);
        PartitionMember is = g_array_index(now->members, PartitionMember, j);

        kept += was.guid == is.guid;
        altered += was.guid == is.guid && was.membership != is.membership;
        i += was.guid <= is.guid;
        j += is.guid <= was.guid;
    }
    append_count(sentence, now->members->len - kept, "added");
    append_count(sentence, old->members->len - kept, "removed");
    append_count(sentence, altered, "with another membership");
    if (!g_str_equal(old_classes, classes))
        g_string_append_printf(sentence, " now %s,", *classes ? classes : "only GUIDs");
    if (!g_str_equal(old->name, now->name))
        g_string_append_printf(sentence, " renamed from %s,", old->name);
    if (!partition_has_same_flags(old, now))
        g_string_append(sentence, " other flags or groups,");
    g_string_truncate(sentence, sentence->len - 1);
}

static void describe_partition(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Comparison *comparison = user;
    g_autoptr(Partition) old = db_partition_get(comparison->before, (uint16_t)key->id[0]);
    g_autoptr(Partition) now = db_partition_get(comparison->after, (uint16_t)key->id[0]);
    g_autoptr(GString) sentence = g_string_new(NULL);

    if (old && now) {
        g_string_printf(sentence, "change %s (0x%04x):", now->name, now->pkey);
        describe_difference(sentence, old, now);
    } else if (now) {
        g_autofree char *classes = partition_format_classes(now);

        g_string_printf(sentence, "add %s (0x%04x) with %s%s%u GUID%s", now->name, now->pkey, classes,
                        *classes ? " and " : "", now->members->len, now->members->len == 1 ? "" : "s");
    } else if (old) {
        g_string_printf(sentence, "remove %s (0x%04x)", old->name, old->pkey);
    }
    json_array_append_new(comparison->sentences, json_text(sentence->str));
}

static void describe_options(const Comparison *comparison)
{
    FabricOptions defaults = fabric_options_default(), old = defaults, now = defaults;

    db_options_get(comparison->before, &old);
    db_options_get(comparison->after, &now);
    FOR_EACH_POLICY_OPTION (option) {
        if (option_is_equal(option, &old, &now))
            continue;
        g_autofree char *was = option_show(option, &old), *is = option_show(option, &now);
        bool is_key_removed = option->kind == KIND_SECRET && option_is_equal(option, &now, &defaults);

        /* The default SM_Key and SA key would show as "(hidden)", like any secret one. */
        json_array_append_new(comparison->sentences,
                              json_sprintf("change %s from %s to %s", option->key, was,
                                           is_key_removed && *option->fallback != '0' ? "the well-known default" : is));
    }
}

json_t *changes_describe(const DbView *before, const DbView *after)
{
    Comparison comparison = {before, after, json_array()};
    bool had_qos = db_get(before, DB_KEY(DB_QOS_POLICY, 0)), has_qos = db_get(after, DB_KEY(DB_QOS_POLICY, 0));

    describe_options(&comparison);
    db_compare(before, after, DB_KEY(DB_PARTITION, 0), 0, describe_partition, &comparison);
    if (db_policy_digest(before, FILE_QOS) != db_policy_digest(after, FILE_QOS))
        json_array_append_new(comparison.sentences, json_sprintf("%s the QoS policy", !had_qos  ? "add"
                                                                                      : has_qos ? "change"
                                                                                                : "remove"));
    return comparison.sentences;
}

static json_t *keys_json(const GArray *keys)
{
    json_t *list = json_array();

    for (unsigned i = 0; i < keys->len; i++)
        json_array_append_new(list, json_sprintf("0x%04x", g_array_index(keys, uint16_t, i)));
    return list;
}

static json_t *change_json(const PkeyChange *change)
{
    return json_pack("{so so so so so}", "guid", json_guid(change->guid), "node",
                     change->port ? json_text(change->port->node->description) : json_null(), "added",
                     keys_json(change->added), "removed", keys_json(change->removed), "index0",
                     change->new_index0 ? json_sprintf("0x%04x", change->new_index0) : json_null());
}

bool changes_forecast(Edit *edit, const Policy *after, GError **error)
{
    g_autoptr(GArray) changes = pkey_forecast(edit->fabric, edit->policy, after, edit->member_guids);
    EditResult *result = edit->result;
    const PkeyChange *first = NULL;
    json_t *ports = json_array(), *too_small = json_array();

    if (changes->len && !result->concerned)
        result->concerned = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (unsigned i = 0; i < changes->len; i++) {
        const PkeyChange *change = &g_array_index(changes, PkeyChange, i);

        json_array_append_new(ports, change_json(change));
        if (change->port)
            g_array_append_val(result->concerned, change->guid);
        if (change->overflows)
            json_array_append_new(too_small, json_guid(change->guid));
        if (change->overflows && !first)
            first = change;
    }
    if (result->concerned)
        guids_sort(result->concerned);
    edit_give(edit, "ports", ports);
    edit_give(edit, "overflowing_ports", too_small);
    return !first ||
           error_set(error,
                     "Refused: port 0x%016" PRIx64 " (%s) would need %u P_Keys, and it or its switch port has "
                     "room for %u (%zu such ports in all); take it out of some partitions.",
                     first->guid, first->port->node->description, first->wanted, first->room,
                     json_array_size(too_small));
}
