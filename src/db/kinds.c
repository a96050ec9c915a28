#include "db/kinds.h"

#include "base/error.h"
#include "db/format.h"
#include "db/m_keys.h"

enum {
    SMALL = DB_SMALL_RECORD_BYTES, /* No input decides its size. */
    LARGE = DB_MAX_RECORD_BYTES,
    WRAPPED = LARGE + DB_WRAPPER_BYTES,
};

/* The rows name no field, so that the compiler refuses one that lacks a column. */
const KindInfo db_kinds[] = {
    /* kind, name, writer, merge, is_policy, since_format, max_bytes */
    {DB_MASTERSHIP, "the mastership", WRITER_ROLE, COMMITTED_WINS, false, 1, LARGE},
    {DB_MEMBERS, "the list of members", WRITER_ROLE, COMMITTED_WINS, false, FORMAT_WITH_MEMBERS, LARGE},
    {DB_ACKNOWLEDGEMENT, "an acknowledgement", WRITER_ROLE, COMMITTED_WINS, false, FORMAT_WITH_HOST_CARE, SMALL},

    {DB_POLICY, "the options", WRITER_EDITOR, COMMITTED_WINS, true, 1, LARGE},
    {DB_PARTITION, "a partition", WRITER_EDITOR, COMMITTED_WINS, true, 1, LARGE},
    {DB_QOS_POLICY, "the QoS policy", WRITER_EDITOR, COMMITTED_WINS, true, 1, LARGE},
    {DB_ACCEPTED_FILES, "the list of a member's files", WRITER_EDITOR, COMMITTED_WINS, false, 1, LARGE},
    {DB_REVISION, "a revision's note", WRITER_EDITOR, COMMITTED_WINS, false, 1, LARGE},
    {DB_REPLACED, "the history's copy of what is replaced", WRITER_EDITOR, COMMITTED_WINS, false, 1, WRAPPED},
    {DB_RETIRED_PKEY, "a removed partition's ports", WRITER_EDITOR, COMMITTED_WINS, false, FORMAT_WITH_HOST_CARE,
     LARGE},
    {DB_HEIR, "a port's replacement", WRITER_EDITOR, COMMITTED_WINS, false, 1, SMALL},

    {DB_QUARANTINE, "a link's isolation", WRITER_SWEEP, COMMITTED_CHANGE_WINS, false, 1, SMALL},
    {DB_ABSENCE, "a vanished switch or link", WRITER_SWEEP, COMMITTED_CHANGE_WINS, false, 1, SMALL},
    /* Only a new cluster has one, and needs it even if a founder is older. db_key_hold_merge() refines the rule. */
    {DB_KEY_HOLD, "the hold on live ports' keys", WRITER_SWEEP, COMMITTED_WINS, false, 1, SMALL},
    {DB_KEY_SECRET, "the secret of the keys", WRITER_SWEEP, COMMITTED_WINS, false, FORMAT_WITH_HOST_CARE, SMALL},
    {DB_LID, "a port's LID", WRITER_SWEEP, CHANGED_WINS, false, 1, SMALL},
    {DB_PKEY_HOMES, "a port's P_Key indexes", WRITER_SWEEP, CHANGED_WINS, false, 1, LARGE},
    {DB_NODE, "a node", WRITER_SWEEP, OVERLAY_WINS, false, 1, LARGE},
    {DB_LFT_PAGE, "a page of routes", WRITER_SWEEP, OVERLAY_WINS, false, 1, SMALL},
    {DB_MFT_BLOCK, "a block of multicast routes", WRITER_SWEEP, OVERLAY_WINS, false, 1, SMALL},
    {DB_HELD_BLOCKS, "a switch's written blocks", WRITER_SWEEP, OVERLAY_WINS, false, 1, LARGE},
    {DB_ROUTING, "the routing's settings", WRITER_SWEEP, OVERLAY_WINS, false, 1, LARGE},
    {DB_SWEEP, "the sweep's progress", WRITER_SWEEP, OVERLAY_WINS, false, 1, LARGE},
    {DB_QOS_TABLE, "a QoS table", WRITER_SWEEP, OVERLAY_WINS, false, 1, SMALL},
    {DB_M_KEY, "a port's M_Key", WRITER_SWEEP, OVERLAY_WINS, false, 1, SMALL},
    {DB_ROUTE_HISTORY, "the routes' history", WRITER_SWEEP, OVERLAY_WINS, false, 1, LARGE},
    {DB_ROUTE_SWITCH, "a switch's history", WRITER_SWEEP, OVERLAY_WINS, false, 1, LARGE},
    {DB_HOME_PAGE, "a page of former routes", WRITER_SWEEP, OVERLAY_WINS, false, 1, SMALL},

    {DB_GROUP, "a group", WRITER_SA, CHANGED_WINS, false, 1, SMALL},
    {DB_GROUP_MEMBER, "a membership", WRITER_SA, CHANGED_WINS, false, 1, SMALL},
    {DB_SERVICE, "a service", WRITER_SA, CHANGED_WINS, false, 1, SMALL},
    {DB_ALIAS_BLOCK, "a block of aliases", WRITER_SA, CHANGED_WINS, false, 1, SMALL},
    {DB_ALIAS, "an alias", WRITER_SA, CHANGED_WINS, false, 1, SMALL},
    {DB_SUBSCRIPTION, "a subscription", WRITER_SA, CHANGED_WINS, false, 1, SMALL},
    {DB_LAPSE, "a debt of ClientReregister", WRITER_SA, CHANGED_WINS, false, FORMAT_WITH_HOST_CARE, SMALL},

    /* Only a restore writes a kind that this build does not know. */
    {0, "a record of a newer version", WRITER_EDITOR, COMMITTED_WINS, false, CLUSTER_FORMAT + 1, LARGE},
};

const KindInfo *db_kind_info(uint32_t kind)
{
    const KindInfo *info = db_kinds;

    while (info->kind && info->kind != kind)
        info++;
    return info;
}

typedef struct {
    const KindInfo *info; /* Of the last record that was looked at. Records come sorted by kind. */
    const DbView *view;
    GError **error;
    bool fits;
} Measure;

static void measure_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    Measure *measure = user;
    size_t size = value ? g_bytes_get_size(value) : 0;

    if (!measure->fits)
        return;
    if (measure->info->kind != key->kind)
        measure->info = db_kind_info(key->kind);
    if (size > measure->info->max_bytes)
        measure->fits = error_set(measure->error, "%s would take %zu bytes, and may take %zu; make it shorter",
                                  measure->info->name, size, measure->info->max_bytes);
    else if (size > DB_MAX_RECORD_BYTES && db_format(measure->view) < FORMAT_WITH_HOST_CARE)
        measure->fits = error_set(measure->error,
                                  "%s would be too large for members of an older version; run qsmctl upgrade finalize "
                                  "first",
                                  measure->info->name);
}

bool db_batch_fits(const DbBatch *batch, GError **error)
{
    Measure measure = {db_kinds, batch->view, error, true};

    if (batch->view->large_puts != batch->base->large_puts)
        db_compare_all(batch->base, batch->view, measure_record, &measure);
    return measure.fits;
}

typedef struct {
    const DbView *view;
    Writer writer;
    uint32_t last_kind, trespass;
} Patrol;

static void check_writer(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *user)
{
    Patrol *patrol = user;

    if (patrol->trespass || key->kind == patrol->last_kind)
        return;
    const KindInfo *info = db_kind_info(key->kind);
    /* What a member has offered goes in the commit that removes the member. */
    bool is_own =
        info->writer == patrol->writer || (key->kind == DB_ACCEPTED_FILES && patrol->writer == WRITER_ROLE && !value);

    if (!is_own || (value && info->since_format > 1 && db_format(patrol->view) < info->since_format))
        patrol->trespass = key->kind;
    if (value)
        patrol->last_kind = key->kind;
}

static void check_kinds(const DbBatch *batch, uint32_t first, uint32_t last, Patrol *patrol)
{
    db_tree_compare(batch->base->records, batch->view->records, DB_KEY(first, 0),
                    DB_KEY(last, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX), check_writer, patrol);
}

/* A bit for each kind below 64 that this writer may change in any format. */
static uint64_t unconditional_kinds(Writer writer)
{
    uint64_t kinds = 0;

    FOR_EACH_KIND (info)
        if (info->writer == writer && info->since_format == 1 && info->kind < 64)
            kinds |= UINT64_C(1) << info->kind;
    return kinds;
}

uint32_t db_batch_trespass(const DbBatch *batch, Writer writer)
{
    Patrol patrol = {.view = batch->view, .writer = writer};
    uint32_t first = 0;

    /* The first policy comes with what OpenSM's files or a backup hold, before any other writer has started. */
    if (writer == WRITER_EDITOR && !db_get(batch->base, DB_KEY(DB_POLICY, 0)))
        return 0;
    /* Only the ranges between the writer's own kinds are compared, so a sound batch costs little whatever its size. */
    for (uint64_t own = unconditional_kinds(writer); own; own &= own - 1) {
        uint32_t kind = (uint32_t)__builtin_ctzll(own);

        if (first < kind)
            check_kinds(batch, first, kind - 1, &patrol);
        first = kind + 1;
    }
    check_kinds(batch, first, UINT32_MAX, &patrol);
    return patrol.trespass;
}
