#include "replica/replica.h"

#include <inttypes.h>

#include "db/cluster.h"
#include "db/format.h"

static void apply(void *user, uint64_t index, const uint8_t *data, size_t size)
{
    Journal *journal = user;
    DbVerdict verdict = journal->unreadable_index ? DB_REJECTED : db_machine_apply(&journal->machine, data, size);

    journal->has_progress |= verdict == DB_APPLIED;
    if (verdict == DB_UNREADABLE) {
        journal->unreadable_index = index;
        g_warning("log entry unreadable index=%" PRIu64 " remedy=\"run the newest build on this member\"", index);
    }
    if (!journal->unreadable_index) {
        digests_note_own(&journal->watch.digests, (DigestAt){index, journal->machine.view->digest});
        digests_note_logged(&journal->watch.digests, db_entry_agreed(data, size));
    }
}

/* A claim rewrites the whole record, so one that was built on an older record would undo what operators did since.
 * Whatever commits before it is in the leader's log by now. */
static bool admits(void *user, const uint8_t *data, size_t size)
{
    Journal *journal = user;
    uint64_t basis = db_entry_basis(data, size);

    if (!basis || journal->unreadable_index || journal->watch.told == PB__HEARTBEAT__REPLICA__WRONG)
        return true;
    g_autoptr(DbView) last = replica_view_with_tail(journal);

    return db_claim_basis(last) == basis;
}

static void *capture(void *user)
{
    Journal *journal = user;

    if (journal->machine.staged || journal->unreadable_index ||
        !soundness_allows_snapshot(&journal->watch, journal->machine.view))
        return NULL;
    return db_view_ref(journal->machine.view);
}

static GBytes *encode(void *captured)
{
    g_autoptr(DbView) view = captured;

    return db_snapshot_encode(view);
}

static bool restore(void *user, uint64_t index, const uint8_t *data, size_t size)
{
    Journal *journal = user;

    if (!db_machine_restore(&journal->machine, data, size))
        return false;
    journal->unreadable_index = 0;
    soundness_note_snapshot(&journal->watch, (DigestAt){index, journal->machine.view->digest});
    return true;
}

/* A master goes on from what it had, and needs a new claim: it no longer knows which of its entries landed. */
static void reset(void *user)
{
    Journal *journal = user;

    journal->tenure.epoch = 0;
    if (journal->tenure.id)
        journal_hold_over(journal);
    db_machine_clear(&journal->machine);
    db_machine_init(&journal->machine);
    journal->unreadable_index = 0;
    soundness_note_reset(&journal->watch);
    journal->resets++;
}

static void note_epoch(void *user, const uint8_t *data, size_t size)
{
    Journal *journal = user;
    uint64_t epoch = db_entry_epoch(data, size);

    journal->logged_epoch = MAX(journal->logged_epoch, epoch);
}

static void changed(void *user, const LogStatus *status)
{
    Journal *journal = user;

    if (status->is_loaded && !journal->log.is_loaded && journal->consensus)
        consensus_read_tail(journal->consensus, note_epoch, journal);
    journal->log = *status;
    journal->is_news = true;
}

static void members_changed(void *user, ListVerdict verdict, const Cluster *cluster)
{
    Journal *journal = user;

    journal->cluster = *cluster;
    journal->hooks.members_changed(journal->hooks.user, verdict, cluster);
}

static void send_to_member(void *user, unsigned member, GBytes *message)
{
    const JournalHooks *hooks = &((Journal *)user)->hooks;

    hooks->send(hooks->user, member, message);
}

static void wake(void *user)
{
    const JournalHooks *hooks = &((Journal *)user)->hooks;

    hooks->wake(hooks->user);
}

void replica_open(Journal *journal, int64_t now_ms, LogStore *store)
{
    journal->consensus = consensus_new(now_ms, &journal->cluster, store,
                                       &(ConsensusHooks){.apply = apply,
                                                         .admits = admits,
                                                         .capture = capture,
                                                         .encode = encode,
                                                         .restore = restore,
                                                         .reset = reset,
                                                         .changed = changed,
                                                         .members_changed = members_changed,
                                                         .send = send_to_member,
                                                         .wake = wake,
                                                         .user = journal});
}

/* True if it differs from `last`, which it then replaces. */
static bool has_new_record(const Journal *journal, const DbKey *key, GBytes **last)
{
    GBytes *record = db_get(journal->machine.view, key);

    if (record == *last)
        return false;
    g_bytes_unref(*last);
    *last = record ? g_bytes_ref(record) : NULL;
    return true;
}

void replica_follow_members(Journal *journal, int64_t now_ms)
{
    Cluster listed;

    if (has_new_record(journal, DB_KEY(DB_MEMBERS, 0), &journal->members_record) &&
        db_cluster_get(journal->machine.view, &listed))
        consensus_hear_members(journal->consensus, now_ms, &listed);
}

void replica_follow_isolation(Journal *journal, int64_t now_ms)
{
    if (has_new_record(journal, DB_ISOLATION_KEY, &journal->isolation_record))
        journal->isolation = db_isolation_get(journal->machine.view);

    LogTrust wanted = {journal->isolation.stage == ISOLATION_NEVER ? TRUST_STORED : TRUST_ERASED,
                       journal->isolation.round};

    consensus_keep_trust(journal->consensus, now_ms, journal->unreadable_index ? (LogTrust){0} : wanted);
}

void replica_follow_format(Journal *journal)
{
    const DbView *view = journal->machine.view;

    if (db_get(view, DB_KEY(DB_MASTERSHIP, 0)) && !journal->unreadable_index)
        consensus_keep_format(journal->consensus, replica_format(journal) < FORMAT_WITH_HOST_CARE);
}

void replica_watch(Journal *journal, int64_t now_ms)
{
    if (!journal->unreadable_index)
        journal->is_news |= soundness_run(&journal->watch, now_ms, journal->consensus, &journal->log, &journal->cluster,
                                          journal->machine.view, journal->tenure.id != 0);
}

unsigned replica_format(Journal *journal)
{
    if (has_new_record(journal, DB_KEY(DB_MASTERSHIP, 0), &journal->format_record) || !journal->format)
        journal->format = db_stored_format(journal->machine.view);
    return journal->format;
}

static void apply_tentatively(void *machine, const uint8_t *data, size_t size)
{
    db_machine_apply(machine, data, size);
}

DbView *replica_view_with_tail(Journal *journal)
{
    const DbMachine *machine = &journal->machine;
    DbMachine copy = {db_view_ref(machine->view), machine->staged ? db_view_ref(machine->staged) : NULL};

    if (journal->consensus && !journal->unreadable_index)
        consensus_read_tail(journal->consensus, apply_tentatively, &copy);

    DbView *view = db_view_ref(copy.view);

    db_machine_clear(&copy);
    return view;
}
