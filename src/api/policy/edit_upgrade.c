/* What finalizing an upgrade will change. It reads the whole database, so it is the editor's work. */
#include <inttypes.h>

#include "api/policy/edit.h"
#include "db/format.h"
#include "db/history.h"
#include "db/isolation.h"
#include "model/pkey_grants.h"
#include "sa/configured.h"

static void describe_trust(const Edit *edit, json_t *lines)
{
    switch (db_policy_past(edit->batch->base)) {
    case PAST_OPEN:
        json_array_append_new(lines, json_string("a member that starts alone trusts the policy, which has never "
                                                 "isolated; the first change that does needs every member"));
        break;
    case PAST_FORGOTTEN:
        json_array_append_new(lines, json_sprintf("a member that starts alone still withholds keys, since the policy "
                                                  "may have isolated before its last %d revisions",
                                                  HISTORY_REVISIONS));
        break;
    case PAST_ISOLATING:
        break;
    }
}

static void describe_strangers(const Edit *edit, json_t *lines)
{
    if (policy_limits_only_by_guid(edit->policy))
        json_array_append_new(lines, json_string("an Active link to a device that is left out is reset, since the "
                                                 "policy has limited members"));
    if (!partitions_isolate(edit->policy->partitions))
        return;
    json_array_append_new(lines, json_string("no other subnet manager gets or keeps the role unless allowed_sm_guids "
                                             "lists it, since the policy isolates"));
    if (edit->policy->options.sa_key == WELL_KNOWN_KEY)
        json_array_append_new(lines, json_string("sa_key 1 is trusted only from the members' ports"));
    if (edit->policy->options.is_m_key_auto)
        json_array_append_new(lines, json_string("each port gets an M_Key of its own"));
}

static bool will_change_index0(const Port *port, const GArray *wanted)
{
    if (!port->guid || !port->pkey_count || (port->pkeys[0] & PKEY_BASE) == PKEY_DEFAULT)
        return false;
    for (unsigned i = 0; i < wanted->len; i++)
        if (g_array_index(wanted, PkeyGrant, i).wants_index0)
            return false;
    return true;
}

static void describe_index0(const Edit *edit, json_t *lines)
{
    g_autoptr(PkeyGrants) grants = pkey_grants_new(edit->policy, edit->member_guids, NULL);
    g_autoptr(GArray) wanted = g_array_new(FALSE, FALSE, sizeof(PkeyGrant));
    unsigned count = 0;
    uint64_t first = 0;

    FOR_EACH_NODE (node, edit->fabric) {
        FOR_EACH_PORT (port, node) {
            if (port->guid)
                pkey_grants_for(grants, port->guid, node->info.type, wanted);
            if (will_change_index0(port, wanted) && !count++)
                first = port->guid;
        }
    }
    if (count)
        json_array_append_new(lines, json_sprintf("the default key returns to index 0 on %u %s, first 0x%016" PRIx64
                                                  ", where no indx0 partition asks for it",
                                                  count, count == 1 ? "port" : "ports", first));
}

static void describe_groups(const Edit *edit, json_t *lines)
{
    unsigned count = configured_count_strays(edit->batch->base);

    if (count)
        json_array_append_new(lines, json_sprintf("%u IPoIB %s the parameters of the broadcast group, and the "
                                                  "members rejoin",
                                                  count, count == 1 ? "group takes" : "groups take"));
}

/* A row for each thing that waits for a format. */
static const struct {
    unsigned format;
    void (*describe)(const Edit *edit, json_t *lines);
} novelties[] = {
    {FORMAT_WITH_HOST_CARE, describe_trust},
    {FORMAT_WITH_HOST_CARE, describe_strangers},
    {FORMAT_WITH_HOST_CARE, describe_index0},
    {FORMAT_WITH_HOST_CARE, describe_groups},
};

static bool preview(Edit *edit, GError **error G_GNUC_UNUSED)
{
    json_t *lines = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(novelties); i++)
        if (db_format(edit->batch->base) < novelties[i].format)
            novelties[i].describe(edit, lines);
    edit_give(edit, "changes", lines);
    return true;
}

const EditVerb upgrade_edits[] = {
    {VERB_PREVIEW_UPGRADE, 0, false, preview},
    {0},
};
