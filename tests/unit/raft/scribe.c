#include "unit/raft/scribe.h"

#include <xxhash.h>

static const Cluster lone = {.members = {{.name = "sm0"}}, .count = 1};

static unsigned draw(const Scribe *scribe, unsigned least, unsigned most)
{
    return (unsigned)g_rand_int_range(scribe->random, (int)least, (int)most + 1);
}

static GBytes *draw_bytes(const Scribe *scribe, size_t size)
{
    uint64_t *words = g_new(uint64_t, size / sizeof *words + 1), word = g_rand_int(scribe->random);

    for (size_t i = 0; i <= size / sizeof *words; i++)
        words[i] = word = word * 6364136223846793005 + 1;
    return g_bytes_new_take(words, size);
}

static uint64_t hash_entry(const struct raft_entry *entry)
{
    return XXH3_64bits_withSeed(entry->buf.base, entry->buf.len, entry->term << 8 | entry->type);
}

static uint64_t hash_snapshot(const StoredSnapshot *snapshot)
{
    if (!snapshot->data)
        return 0;
    return XXH3_64bits_withSeed(g_bytes_get_data(snapshot->data, NULL), g_bytes_get_size(snapshot->data),
                                g_bytes_hash(snapshot->configuration) + snapshot->term + snapshot->configuration_index);
}

static Holdings describe(LogIdentity identity, const LogContents *contents)
{
    Holdings found = {identity.id,
                      identity.lineage.founders[0] != 0,
                      identity.has_trust,
                      contents->ballot,
                      contents->snapshot.index,
                      contents->first_index,
                      hash_snapshot(&contents->snapshot),
                      .count = log_contents_count(contents)};

    for (unsigned i = 0; i < MIN(found.count, G_N_ELEMENTS(found.hashes)); i++)
        found.hashes[i] = hash_entry(log_contents_entry(contents, i));
    return found;
}

/* A log without founders is erased at the next start, so nothing of it counts. */
static bool is_same(const Holdings *a, const Holdings *b)
{
    if (!a->is_formed || !b->is_formed)
        return a->is_formed == b->is_formed;
    return a->id == b->id && a->has_trust == b->has_trust && a->ballot.term == b->ballot.term &&
           a->ballot.vote == b->ballot.vote && a->snapshot_index == b->snapshot_index &&
           a->first_index == b->first_index && a->snapshot_hash == b->snapshot_hash && a->count == b->count &&
           memcmp(a->hashes, b->hashes, a->count * sizeof *a->hashes) == 0;
}

static void compare(Scribe *scribe, const Holdings *found)
{
    if (!is_same(found, &scribe->held) && !is_same(found, &scribe->proposed))
        g_snprintf(scribe->complaint, sizeof scribe->complaint,
                   "it holds %u entries from %llu in term %llu, not %u from %llu in %llu", found->count,
                   found->first_index, found->ballot.term, scribe->held.count, scribe->held.first_index,
                   scribe->held.ballot.term);
}

static bool save_identity(Scribe *scribe)
{
    const Holdings *proposed = &scribe->proposed;
    LogIdentity identity = {.id = proposed->id, .cluster = lone, .has_trust = proposed->has_trust};

    identity.lineage.founders[0] = proposed->is_formed ? proposed->id : 0;
    return scribe->store->save_identity(scribe->store, &identity, NULL);
}

static bool acknowledge(Scribe *scribe, bool is_done)
{
    if (is_done)
        scribe->held = scribe->proposed;
    return is_done;
}

static void close_log(Scribe *scribe)
{
    if (scribe->storage)
        scribe->storage->close(scribe->storage);
    scribe->storage = NULL;
}

static bool load(Scribe *scribe, OpenMode mode)
{
    g_auto(LogContents) contents = {0};
    g_autoptr(GError) error = NULL;

    scribe->storage = scribe->store->open_log(scribe->store, LOG_IN_SQLITE, mode, &error);
    if (!scribe->storage || !scribe->storage->load(scribe->storage, &contents, &error)) {
        g_assert_nonnull(error);
        g_debug("%s", error->message);
        return false;
    }
    Holdings found = describe(scribe->store->load_identity(scribe->store), &contents);

    compare(scribe, &found);
    scribe->held = scribe->proposed = found;
    return true;
}

static bool found_anew(Scribe *scribe)
{
    close_log(scribe);
    scribe->proposed = (Holdings){.id = draw(scribe, 1, 1000)};
    if (!acknowledge(scribe, save_identity(scribe)) || !load(scribe, OPEN_AFRESH))
        return false;
    scribe->proposed.is_formed = true;
    return acknowledge(scribe, save_identity(scribe));
}

bool scribe_open(Scribe *scribe)
{
    Cluster cluster = lone;

    scribe->store = disk_attach(scribe->disk, &scribe->actor, &cluster);
    if (!scribe->store)
        return false;
    if (scribe->store->load_identity(scribe->store).lineage.founders[0])
        return load(scribe, OPEN_EXISTING);
    compare(scribe, &(Holdings){0});
    scribe->held = (Holdings){0};
    return found_anew(scribe);
}

void scribe_check_salvage(Scribe *scribe)
{
    g_auto(LogContents) contents = {0};
    LogIdentity identity = disk_identity(scribe->disk);

    if (scribe->store && identity.lineage.founders[0] && scribe->store->read_log(scribe->store, &contents, NULL)) {
        Holdings found = describe(identity, &contents);

        compare(scribe, &found);
    }
}

static bool append(Scribe *scribe, unsigned dropped)
{
    Holdings *log = &scribe->proposed;
    raft_index end = log->first_index + log->count, first = end - MIN(dropped, end - log->snapshot_index - 1);
    g_auto(LogContents) batch = {0};

    log->count -= (unsigned)(end - first);
    for (unsigned i = 0, count = draw(scribe, 1, 4); i < count; i++) {
        g_autoptr(GBytes) data = draw_bytes(scribe, (size_t)8 << draw(scribe, 0, 10));

        log_contents_add(&batch, log->ballot.term, RAFT_COMMAND, g_bytes_get_data(data, NULL), g_bytes_get_size(data));
        log->hashes[log->count++] = hash_entry(log_contents_entry(&batch, i));
    }
    return scribe->storage->append(scribe->storage, first, log_contents_entry(&batch, 0), log_contents_count(&batch),
                                   NULL);
}

static bool write_snapshot(Scribe *scribe, bool is_own)
{
    Holdings *log = &scribe->proposed;
    raft_index index = log->first_index + log->count - 1 + (is_own ? 0 : draw(scribe, 1, 9));
    size_t size = scribe->has_large_snapshots ? draw(scribe, 1 << 20, 5 << 19) : draw(scribe, 1, 20000);
    g_auto(StoredSnapshot) snapshot = {index, 1, log->ballot.term, draw_bytes(scribe, 40), draw_bytes(scribe, size)};
    SnapshotWrite write = {snapshot, .trailing = is_own ? draw(scribe, 1, 3) : 0};
    unsigned kept = MIN(write.trailing, log->count);

    if (index == log->snapshot_index)
        return true;
    memmove(log->hashes, log->hashes + log->count - kept, kept * sizeof *log->hashes);
    log->count = kept;
    log->first_index = index + 1 - kept;
    log->snapshot_index = index;
    log->snapshot_hash = hash_snapshot(&snapshot);
    while (!snapshot_is_written(&write))
        if (!scribe->storage->write_snapshot(scribe->storage, &write, NULL))
            return false;
    return true;
}

bool scribe_change(Scribe *scribe)
{
    enum { BALLOT, TRUNCATE, SNAPSHOT, INSTALL, TIDY, IDENTITY, RESTART, DISCARD, APPEND = 11 };
    Storage *storage = scribe->storage;
    Holdings *proposed = &scribe->proposed;
    unsigned change = draw(scribe, 0, APPEND);

    if (scribe->has_large_snapshots && change == APPEND)
        change = INSTALL;
    switch (change) {
    case BALLOT:
        proposed->ballot = (Ballot){proposed->ballot.term + 1, draw(scribe, 0, 3)};
        return acknowledge(scribe, storage->set_ballot(storage, proposed->ballot, NULL));
    case SNAPSHOT:
    case INSTALL:
        return acknowledge(scribe, write_snapshot(scribe, change == SNAPSHOT));
    case TIDY:
        return storage->tidy(storage, NULL);
    case IDENTITY:
        proposed->has_trust = !proposed->has_trust;
        return acknowledge(scribe, save_identity(scribe));
    case RESTART:
        close_log(scribe);
        return scribe_open(scribe);
    case DISCARD:
        return draw(scribe, 0, 2) || found_anew(scribe);
    default:
        return acknowledge(scribe, append(scribe, change == TRUNCATE ? draw(scribe, 1, 5) : 0));
    }
}

void scribe_kill(Scribe *scribe, bool loses_power)
{
    disk_detach(scribe->disk);
    close_log(scribe);
    if (loses_power)
        disk_lose_power(scribe->disk);
}

Scribe *scribe_new(uint32_t seed, uint32_t luck)
{
    Scribe *scribe = g_new(Scribe, 1);

    *scribe = (Scribe){agenda_new(luck), .random = g_rand_new_with_seed(seed)};
    scribe->disk = disk_new(scribe->agenda);
    return scribe;
}

void scribe_free(Scribe *scribe)
{
    close_log(scribe);
    disk_free(scribe->disk);
    agenda_free(scribe->agenda);
    g_rand_free(scribe->random);
    g_free(scribe);
}
