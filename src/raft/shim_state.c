#include "raft/shim.h"

#include <string.h>

#include "raft/wire.h"

const SealFormat snapshot_format = {"QSM-SNAP", 1};

/* A snapshot is taken after either amount. Half as much stays in the log, for members that lag a little. */
enum { SNAPSHOT_ENTRIES = 4096, SNAPSHOT_BYTES = 32 << 20 };

typedef enum { ENTRY_DATA, ENTRY_EMPTY } EntryKind;

typedef struct {
    uint32_t kind, size; /* Little-endian. The data and its padding follow. */
} EntryHeader;

typedef struct {
    struct raft_apply request;
    raft_term term;
    size_t size;
} Submission;

void shim_submit(Shim *shim, GBytes *entry)
{
    size_t size = 0;
    const void *data = entry ? g_bytes_get_data(entry, &size) : NULL;
    size_t padding = log_store_defends(shim->store, DEFENCE_PAD_ENTRIES) ? -size % ENTRY_ALIGNMENT : 0;
    Submission *submission = g_new0(Submission, 1);

    submission->term = raft_current_term(&shim->raft);
    submission->size = sizeof(EntryHeader) + size + padding;
    EntryHeader *header = wire_allocate(submission->size);
    *header = (EntryHeader){GUINT32_TO_LE(entry ? ENTRY_DATA : ENTRY_EMPTY), GUINT32_TO_LE((uint32_t)size)};
    if (data)
        memset(mempcpy(header + 1, data, size), 0, padding);

    /* After a pause libraft would send it only with the next heartbeat. */
    raft_set_heartbeat_timeout(&shim->raft, 0);
    int result =
        raft_apply(&shim->raft, &submission->request, &(struct raft_buffer){header, submission->size}, 1, NULL);
    raft_set_heartbeat_timeout(&shim->raft, HEARTBEAT_MS);
    if (result != 0) {
        shim_fail(shim, FAULT_DISK, "cannot add to the log: %s; check this member's disk and memory",
                  raft_strerror(result));
        g_free(submission);
        return;
    }
    shim->submitted_bytes += submission->size;
    g_queue_push_tail(&shim->submissions, submission);
}

/* libraft points to a request until its entry is applied or the leadership ends. */
void shim_reap_submissions(Shim *shim)
{
    for (Submission *oldest; (oldest = g_queue_peek_head(&shim->submissions));) {
        if (shim->stage != SHIM_CLOSED && shim->raft.state == RAFT_LEADER &&
            oldest->term == raft_current_term(&shim->raft) && oldest->request.index > raft_last_applied(&shim->raft))
            return;
        shim->submitted_bytes -= oldest->size;
        g_free(g_queue_pop_head(&shim->submissions));
    }
}

static unsigned snapshot_entries(const Shim *shim)
{
    return shim->store->snapshot_entries ? shim->store->snapshot_entries : SNAPSHOT_ENTRIES;
}

static void count_from_snapshot(Shim *shim)
{
    g_array_set_size(shim->applied_sizes, 0);
    shim->applied_bytes = 0;
    raft_set_snapshot_threshold(&shim->raft, snapshot_entries(shim));
}

/* False if the format is unknown. */
static bool read_header(const void *entry, size_t size, EntryHeader *header)
{
    if (size < sizeof *header)
        return false;
    memcpy(header, entry, sizeof *header);
    *header = (EntryHeader){GUINT32_FROM_LE(header->kind), GUINT32_FROM_LE(header->size)};
    return header->kind <= ENTRY_EMPTY && header->size <= size - sizeof *header;
}

void shim_read_tail(Shim *shim, void (*entry)(void *user, const uint8_t *data, size_t size), void *user)
{
    for (const GList *link = shim->tail.entries.head; link; link = link->next) {
        size_t size = 0;
        const TailEntry *copy = link->data;
        const uint8_t *bytes = g_bytes_get_data(copy->entry, &size);
        EntryHeader header;

        if (!read_header(bytes, size, &header) || !crashes_enter(&shim->crashes, copy->index))
            return;
        if (header.kind == ENTRY_DATA)
            entry(user, bytes + sizeof header, header.size);
        crashes_leave(&shim->crashes, false);
    }
}

void shim_reset_state(Shim *shim)
{
    shim->applied_index = 0;
    tail_drop_from(&shim->tail, 0);
    if (shim->hooks.reset)
        shim->hooks.reset(shim->hooks.user);
}

static bool begin_to_apply(Shim *shim, raft_index index)
{
    if (!crashes_enter(&shim->crashes, index))
        shim_fail(shim, FAULT_FINAL,
                  "this member crashed twice at entry %llu of the log; report it, then upgrade or restart", index);
    return !*shim->failure;
}

static void finish_applying(Shim *shim, raft_index index)
{
    crashes_leave(&shim->crashes, true);
    if (*shim->failure)
        return;
    shim->applied_index = index;
    tail_drop_through(&shim->tail, index);
}

/* Always succeeds: after an error libraft would silently stop applying. */
static int fsm_apply(struct raft_fsm *fsm, const struct raft_buffer *entry, void **result)
{
    Shim *shim = SHIM_OF(fsm, fsm);
    raft_index index = raft_last_applied(&shim->raft) + 1;
    EntryHeader header;

    *result = NULL;
    if (!read_header(entry->base, entry->len, &header)) {
        shim_fail(shim, FAULT_FINAL, "entry %llu of the log has an unknown format; upgrade this member", index);
    } else if (shim_is_running(shim) && index > shim->applied_index && begin_to_apply(shim, index)) {
        if (header.kind == ENTRY_DATA)
            shim->hooks.apply(shim->hooks.user, index, (const uint8_t *)entry->base + sizeof header, header.size);
        finish_applying(shim, index);
    }

    g_array_append_val(shim->applied_sizes, entry->len);
    shim->applied_bytes += entry->len;
    if (shim->applied_bytes >= SNAPSHOT_BYTES)
        raft_set_snapshot_threshold(&shim->raft, 1);
    return 0;
}

/* A leader can mend most damage in place, and a lone member has no other cure. The rest copy the log anew. */
void shim_note_damage(Shim *shim, const char *what)
{
    if (shim->soundness == STORED_REWRITING || shim->soundness == STORED_LOST)
        return;
    if (shim->soundness == STORED_SOUND)
        g_warning("stored log is damaged reason=\"%s; check the disk of %s\"", what, shim->store->name);
    g_strlcpy(shim->damage, what, sizeof shim->damage);
    shim->soundness = shim_leads(shim) && shim->soundness != STORED_REWRITTEN ? STORED_DAMAGED : STORED_LOST;
}

/* The state in memory is sound. libraft takes a snapshot only after another entry. */
void shim_replace_snapshot(Shim *shim)
{
    if (shim->soundness != STORED_DAMAGED || shim->snapshot_puts > 0)
        return;
    shim->soundness = STORED_REWRITING;
    g_array_set_size(shim->applied_sizes, 0); /* So that no older entry stays. */
    raft_set_snapshot_threshold(&shim->raft, 1);
    shim_submit(shim, NULL);
}

static unsigned count_trailing_entries(const Shim *shim)
{
    const GArray *sizes = shim->applied_sizes;
    unsigned count = 0;

    for (size_t bytes = 0; count < MIN(sizes->len, snapshot_entries(shim) / 2) && bytes < SNAPSHOT_BYTES / 2; count++)
        bytes += g_array_index(sizes, size_t, sizes->len - 1 - count);
    return MAX(count, 1); /* 0 would mean "discard the log". */
}

/* Only captures the state. The buffer is filled on the way to the disk, off the loop. */
static int fsm_snapshot(struct raft_fsm *fsm, struct raft_buffer **buffers, unsigned *count)
{
    Shim *shim = SHIM_OF(fsm, fsm);

    if (!shim_is_running(shim) || shim->applied_index > raft_last_applied(&shim->raft) ||
        (shim->raft.configuration_uncommitted_index != 0 &&
         log_store_defends(shim->store, DEFENCE_SNAPSHOT_MEMBERSHIP)))
        return RAFT_BUSY;
    shim->captured = shim->hooks.capture(shim->hooks.user);
    if (!shim->captured)
        return RAFT_BUSY;
    raft_set_snapshot_trailing(&shim->raft, count_trailing_entries(shim));
    count_from_snapshot(shim);
    *buffers = wire_allocate(sizeof **buffers);
    **buffers = (struct raft_buffer){0};
    *count = 1;
    return 0;
}

static void restore(Shim *shim, const struct raft_buffer *sealed)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) state = NULL;
    raft_index index = shim->restore_index;

    if (seal_check(&snapshot_format, sealed->base, sealed->len, &error))
        state = seal_open(sealed->base, sealed->len, &error);
    if (g_error_matches(error, SEAL_ERROR, SEAL_ERROR_NEWER)) {
        shim_fail(shim, FAULT_FINAL, "the snapshot in %s %s; upgrade this member", shim->store->name, error->message);
    } else if (!state) {
        shim_fail(shim, FAULT_DAMAGE, "the snapshot is damaged");
    } else if (index > shim->applied_index && begin_to_apply(shim, index)) {
        if (!shim->hooks.restore(shim->hooks.user, index, g_bytes_get_data(state, NULL), g_bytes_get_size(state)))
            shim_fail(shim, FAULT_FINAL, "the snapshot in %s is not one that this qsmd reads; upgrade this member",
                      shim->store->name);
        finish_applying(shim, index);
    }
}

static int fsm_restore(struct raft_fsm *fsm, struct raft_buffer *sealed)
{
    Shim *shim = SHIM_OF(fsm, fsm);

    if (shim_is_running(shim))
        restore(shim, sealed);
    if (shim->restore_index > shim->applied_index) /* What follows a snapshot means nothing without it. */
        tail_drop_from(&shim->tail, 0);
    raft_free(sealed->base);
    count_from_snapshot(shim);
    return 0;
}

static bool restore_salvaged(Shim *shim, const LogContents *contents)
{
    size_t size = 0;
    const void *sealed = g_bytes_get_data(contents->snapshot.data, &size);
    g_autoptr(GBytes) state = seal_check(&snapshot_format, sealed, size, NULL) ? seal_open(sealed, size, NULL) : NULL;

    if (!state || !crashes_enter(&shim->crashes, contents->snapshot.index))
        return false;
    bool is_restored = shim->hooks.restore(shim->hooks.user, contents->snapshot.index, g_bytes_get_data(state, NULL),
                                           g_bytes_get_size(state));

    crashes_leave(&shim->crashes, true);
    return is_restored;
}

void shim_salvage(Shim *shim)
{
    g_autoptr(GError) error = NULL;
    g_auto(LogContents) contents = {0};

    if (shim->applied_index || shim->tail.entries.length)
        return;
    if (shim->store->read_log(shim->store, &contents, &error) &&
        (!contents.snapshot.data || restore_salvaged(shim, &contents))) {
        shim->applied_index = contents.snapshot.index;
        tail_append(&shim->tail, contents.first_index, log_contents_entry(&contents, 0), log_contents_count(&contents));
        tail_drop_through(&shim->tail, shim->applied_index);
    } else {
        g_warning("log not read reason=\"%s\"", error ? error->message : "its snapshot is damaged, or too new");
    }
}

void shim_state_attach(Shim *shim)
{
    shim->fsm.apply = fsm_apply;
    shim->fsm.snapshot = fsm_snapshot;
    shim->fsm.restore = fsm_restore;
    shim->applied_sizes = g_array_new(false, false, sizeof(size_t));
    count_from_snapshot(shim);
}
