/* What finalizing an upgrade will change. It reads the whole database, so it is the editor's work. */
#include "api/edit.h"
#include "db/format.h"
#include "db/history.h"
#include "db/isolation.h"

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
}

/* A row for each thing that waits for a format. */
static const struct {
    unsigned format;
    void (*describe)(const Edit *edit, json_t *lines);
} novelties[] = {
    {FORMAT_WITH_HOST_CARE, describe_trust},
    {FORMAT_WITH_HOST_CARE, describe_strangers},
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
