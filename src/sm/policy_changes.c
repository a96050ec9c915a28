#include "sm/policy_changes.h"

#include "db/format.h"
#include "db/heirs.h"
#include "db/policy.h"
#include "model/pkey_grants.h"
#include "sm/m_keys.h"

static bool follow_members(Sm *sm)
{
    const DbKey *key = DB_KEY(DB_MASTERSHIP, 0);

    if (sm->policy_view && db_get(sm->policy_view, key) == db_get(sm->view, key))
        return false;
    g_autoptr(GArray) before = g_steal_pointer(&sm->member_guids);

    sm->member_guids = db_member_guids(sm->view);
    return before->len != sm->member_guids->len ||
           (before->len && memcmp(before->data, sm->member_guids->data, before->len * sizeof(uint64_t)) != 0);
}

static int against_partition(const void *pkey, const void *element)
{
    return *(const uint16_t *)pkey - (*(Partition *const *)element)->pkey;
}

static const Partition *find_partition(const Sm *sm, uint16_t pkey)
{
    const GPtrArray *all = sm->policy.partitions;
    Partition **found = all->len ? bsearch(&pkey, all->pdata, all->len, sizeof *all->pdata, against_partition) : NULL;

    return found ? *found : NULL;
}

typedef struct {
    const Sm *sm;
    GPtrArray *partitions;
} Snapshot;

/* A partition that is yet to come has no ports. */
static void keep_old_version(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *after G_GNUC_UNUSED, void *user)
{
    const Snapshot *snapshot = user;
    const Partition *old = find_partition(snapshot->sm, (uint16_t)key->id[0]);
    Partition *copy = partition_new("", (uint16_t)key->id[0]);

    if (old) {
        copy->wants_index0 = old->wants_index0;
        memcpy(copy->classes, old->classes, sizeof copy->classes);
        g_array_append_vals(copy->members, old->members->data, old->members->len);
    }
    g_ptr_array_add(snapshot->partitions, copy);
}

static void note_tenants(Sm *sm, const GPtrArray *old_versions)
{
    for (unsigned i = 0; i < old_versions->len && sm->tenant_ports; i++) {
        const Partition *old = old_versions->pdata[i];

        if (!partition_list_changes(old, find_partition(sm, old->pkey), sm->tenant_ports))
            g_clear_pointer(&sm->tenant_ports, g_array_unref);
    }
}

bool policy_follow(Sm *sm)
{
    if (sm->policy_view == sm->view)
        return false;
    g_autoptr(GPtrArray) old_versions = partitions_new();
    uint8_t old_options[sizeof sm->policy.options];
    bool was_isolating = partitions_isolate(sm->policy.partitions);

    memcpy(old_options, &sm->policy.options, sizeof old_options);
    if (sm->tenant_ports)
        db_compare(sm->policy_view, sm->view, DB_KEY(DB_PARTITION, 0), 0, keep_old_version,
                   &(Snapshot){sm, old_versions});

    bool has_new_members = follow_members(sm);
    bool has_new_policy = db_policy_follow(&sm->policy, sm->policy_view, sm->view);
    bool has_new_options = memcmp(old_options, (const uint8_t *)&sm->policy.options, sizeof old_options) != 0;
    bool has_new_heirs = has_new_policy && db_heirs_digest(sm->policy_view) != db_heirs_digest(sm->view);
    bool has_new_format = db_format_differs(sm->policy_view, sm->view);
    bool has_new_isolation = has_new_policy && was_isolating != partitions_isolate(sm->policy.partitions);
    bool awaited_secret =
        sm->policy_view && sm->policy_view->holdover.stripes && !db_get(sm->policy_view, DB_KEY(DB_KEY_SECRET, 0));
    bool wants_other_m_keys =
        sm->policy.options.is_m_key_auto &&
        (has_new_isolation || (awaited_secret && (!sm->view->holdover.stripes || m_keys_secret(sm)->exists)));

    g_clear_pointer(&sm->policy_view, db_view_unref);
    sm->policy_view = db_view_ref(sm->view);
    note_tenants(sm, old_versions);
    if (has_new_isolation) /* What it says of strangers is out of date. */
        g_clear_pointer(&sm->report, fabric_report_unref);
    if (has_new_members) {
        g_clear_pointer(&sm->tenant_ports, g_array_unref);
        g_clear_pointer(&sm->report, fabric_report_unref);
    }
    sm->wants_pkeys |= has_new_members || has_new_policy;
    if (has_new_heirs)
        sm->wants_survey = sm->wants_plan = true;
    if (has_new_options || has_new_format || wants_other_m_keys || (has_new_policy && sm->is_blocked))
        sm->replans_ports = sm->wants_survey = sm->wanted_scope.asks_every_switch = true;
    return has_new_members || has_new_policy || has_new_format;
}
