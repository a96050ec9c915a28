#include "world/disk.h"

#include "base/error.h"

typedef struct {
    raft_term term;
    enum raft_entry_type type;
    GBytes *data;
} StoredEntry;

typedef struct {
    raft_index index, configuration_index;
    raft_term term;
    GBytes *configuration, *data; /* NULL if there is no snapshot. */
} StoredSnapshot;

typedef struct {
    LogIdentity identity;
    raft_term term;
    raft_id vote;
    raft_index first_index;
    GArray *entries;
    StoredSnapshot snapshot;
    bool is_log_damaged;
} Contents;

typedef struct {
    enum { APPEND, TRUNCATE, PUT, GET, JOB, CLOSE } kind;
    void *request;
    void (*done)(void *data);
    GArray *entries;
    raft_index index; /* To truncate from, or how many entries a snapshot leaves. */
    StoredSnapshot snapshot;
} Operation;

struct Disk {
    LogStore store; /* First, so that the store is the disk. */
    Agenda *agenda;
    Contents contents;
    LogMark mark;
    DiskHealth health;
    int sync_us;
    uint64_t writes;

    Actor *actor; /* NULL while it is detached. */
    struct raft_io *io;
    raft_io_close_cb closed;
    GQueue operations;
    bool is_planned, is_closing;
};

static void clear_entry(void *entry)
{
    g_bytes_unref(((StoredEntry *)entry)->data);
}

static GArray *entries_new(void)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(StoredEntry));

    g_array_set_clear_func(entries, clear_entry);
    return entries;
}

static void append_entries(GArray *to, const GArray *from)
{
    for (unsigned i = 0; i < from->len; i++)
        g_bytes_ref(g_array_index(from, StoredEntry, i).data);
    g_array_append_vals(to, from->data, from->len);
}

static void set_snapshot(StoredSnapshot *to, const StoredSnapshot *from)
{
    g_bytes_unref(to->configuration);
    g_bytes_unref(to->data);
    *to = *from;
    if (to->data) {
        g_bytes_ref(to->configuration);
        g_bytes_ref(to->data);
    }
}

static void erase_log(Contents *contents)
{
    g_array_set_size(contents->entries, 0);
    set_snapshot(&contents->snapshot, &(StoredSnapshot){0});
    *contents = (Contents){.identity = contents->identity, .first_index = 1, .entries = contents->entries};
}

static GBytes *encode_configuration(const struct raft_configuration *configuration)
{
    struct raft_buffer buffer;

    if (raft_configuration_encode(configuration, &buffer))
        g_error("out of memory");
    return g_bytes_new_with_free_func(buffer.base, buffer.len, raft_free, buffer.base);
}

static struct raft_buffer copy_for_raft(GBytes *bytes)
{
    size_t size = g_bytes_get_size(bytes);

    return (struct raft_buffer){memcpy(raft_malloc(size + 1), g_bytes_get_data(bytes, NULL), size), size};
}

static struct raft_snapshot *load_snapshot(const StoredSnapshot *stored)
{
    if (!stored->data)
        return NULL;
    struct raft_snapshot *snapshot = raft_malloc(sizeof *snapshot);
    struct raft_buffer configuration = {(void *)g_bytes_get_data(stored->configuration, NULL),
                                        g_bytes_get_size(stored->configuration)};

    *snapshot = (struct raft_snapshot){.index = stored->index,
                                       .term = stored->term,
                                       .configuration_index = stored->configuration_index,
                                       .bufs = raft_malloc(sizeof *snapshot->bufs),
                                       .n_bufs = 1};
    raft_configuration_decode(&configuration, &snapshot->configuration);
    snapshot->bufs[0] = copy_for_raft(stored->data);
    return snapshot;
}

static void take_effect(Disk *disk, const Operation *operation)
{
    Contents *contents = &disk->contents;
    GArray *entries = contents->entries;

    if (operation->kind == APPEND) {
        append_entries(entries, operation->entries);
    } else if (operation->kind == TRUNCATE && operation->index < contents->first_index + entries->len) {
        g_array_set_size(entries, (unsigned)(MAX(operation->index, contents->first_index) - contents->first_index));
    } else if (operation->kind == PUT) {
        raft_index first = operation->snapshot.index + 1 - MIN(operation->index, operation->snapshot.index);

        first = operation->index ? CLAMP(first, contents->first_index, contents->first_index + entries->len) : first;
        g_array_remove_range(entries, 0, operation->index ? (unsigned)(first - contents->first_index) : entries->len);
        contents->first_index = first;
        set_snapshot(&contents->snapshot, &operation->snapshot);
    }
    disk->writes += operation->kind == APPEND || operation->kind == PUT;
}

static void complete(Disk *disk, const Operation *operation, int status)
{
    struct raft_io_append *append = operation->request;
    struct raft_io_snapshot_put *put = operation->request;
    struct raft_io_snapshot_get *get = operation->request;

    if (operation->kind == APPEND)
        append->cb(append, status);
    else if (operation->kind == PUT)
        put->cb(put, status);
    else if (operation->kind == GET && disk->contents.snapshot.data)
        get->cb(get, load_snapshot(&disk->contents.snapshot), 0);
    else if (operation->kind == GET)
        get->cb(get, NULL, RAFT_NOTFOUND);
    else if (operation->kind == JOB)
        operation->done(operation->request);
    else if (operation->kind == CLOSE)
        disk->closed(disk->io);
}

static bool is_write(const Operation *operation)
{
    return operation->kind == APPEND || operation->kind == TRUNCATE || operation->kind == PUT;
}

bool disk_drain(Disk *disk)
{
    g_autofree Operation *operation = g_queue_pop_head(&disk->operations);

    if (!operation)
        return false;
    int status = !disk->actor || disk->is_closing ? RAFT_CANCELED : disk->health == DISK_BROKEN ? RAFT_IOERR : 0;

    if (!status)
        take_effect(disk, operation);
    complete(disk, operation, status);
    g_clear_pointer(&operation->entries, g_array_unref);
    set_snapshot(&operation->snapshot, &(StoredSnapshot){0});
    return true;
}

static void plan_next(Disk *disk);

static void on_due(void *target, void *data G_GNUC_UNUSED)
{
    Disk *disk = target;

    disk->is_planned = false;
    if (disk->health == DISK_FULL && !disk->is_closing && is_write(g_queue_peek_head(&disk->operations)))
        return;
    /* One sync covers all that was queued before it. */
    for (unsigned count = disk->operations.length; count > 0; count--)
        if (disk->health != DISK_FULL || disk->is_closing || !is_write(g_queue_peek_head(&disk->operations)))
            disk_drain(disk);
    plan_next(disk);
}

static void plan_next(Disk *disk)
{
    if (disk->is_planned || !disk->actor || !disk->operations.length)
        return;
    disk->is_planned = true;
    agenda_plan(disk->agenda, agenda_now(disk->agenda) + agenda_random(disk->agenda, disk->sync_us / 2, disk->sync_us),
                (Event){on_due, disk, .actor = disk->actor});
}

static int submit(Disk *disk, Operation operation)
{
    g_queue_push_tail(&disk->operations, g_memdup2(&operation, sizeof operation));
    plan_next(disk);
    return 0;
}

/* For the writes that the caller waits for. */
static int write_now(Disk *disk)
{
    disk->writes++;
    return disk->health == DISK_BROKEN ? RAFT_IOERR : 0;
}

static int io_set_term(struct raft_io *io, raft_term term)
{
    Disk *disk = io->impl;

    if (disk->actor && disk->health != DISK_BROKEN) {
        disk->contents.term = term;
        disk->contents.vote = 0;
    }
    return write_now(disk);
}

static int io_set_vote(struct raft_io *io, raft_id vote)
{
    Disk *disk = io->impl;

    if (disk->actor && disk->health != DISK_BROKEN)
        disk->contents.vote = vote;
    return write_now(disk);
}

static int io_bootstrap(struct raft_io *io, const struct raft_configuration *configuration)
{
    Disk *disk = io->impl;

    if (disk->actor && disk->health != DISK_BROKEN)
        g_array_append_val(disk->contents.entries,
                           ((StoredEntry){1, RAFT_CHANGE, encode_configuration(configuration)}));
    return io_set_term(io, 1);
}

static int io_recover(struct raft_io *io, const struct raft_configuration *configuration)
{
    Disk *disk = io->impl;
    GArray *entries = disk->contents.entries;
    raft_term term =
        entries->len ? g_array_index(entries, StoredEntry, entries->len - 1).term : disk->contents.snapshot.term;

    if (disk->actor && disk->health != DISK_BROKEN)
        g_array_append_val(entries, ((StoredEntry){term, RAFT_CHANGE, encode_configuration(configuration)}));
    return write_now(disk);
}

static int io_load(struct raft_io *io, raft_term *term, raft_id *vote, struct raft_snapshot **snapshot,
                   raft_index *first_index, struct raft_entry **entries, size_t *count)
{
    const Contents *contents = &((Disk *)io->impl)->contents;

    if (contents->is_log_damaged) {
        g_strlcpy(io->errmsg, "a segment is corrupt", sizeof io->errmsg);
        return RAFT_CORRUPT;
    }
    *term = contents->term;
    *vote = contents->vote;
    *snapshot = load_snapshot(&contents->snapshot);
    *first_index = contents->first_index;
    *count = contents->entries->len;
    *entries = *count ? raft_calloc(*count, sizeof **entries) : NULL;
    for (size_t i = 0; i < *count; i++) {
        const StoredEntry *stored = &g_array_index(contents->entries, StoredEntry, i);
        struct raft_buffer buffer = copy_for_raft(stored->data);

        (*entries)[i] = (struct raft_entry){stored->term, stored->type, buffer, buffer.base};
    }
    return 0;
}

static int io_start(struct raft_io *io G_GNUC_UNUSED, unsigned tick_ms G_GNUC_UNUSED,
                    raft_io_tick_cb tick G_GNUC_UNUSED, raft_io_recv_cb receive G_GNUC_UNUSED)
{
    return 0;
}

static int io_append(struct raft_io *io, struct raft_io_append *request, const struct raft_entry entries[],
                     unsigned count, raft_io_append_cb done)
{
    GArray *stored = entries_new();

    for (unsigned i = 0; i < count; i++)
        g_array_append_val(stored, ((StoredEntry){entries[i].term, entries[i].type,
                                                  g_bytes_new(entries[i].buf.base, entries[i].buf.len)}));
    request->cb = done;
    return submit(io->impl, (Operation){APPEND, request, .entries = stored});
}

static int io_truncate(struct raft_io *io, raft_index index)
{
    return submit(io->impl, (Operation){TRUNCATE, .index = index});
}

static int io_snapshot_put(struct raft_io *io, unsigned trailing, struct raft_io_snapshot_put *request,
                           const struct raft_snapshot *snapshot, raft_io_snapshot_put_cb done)
{
    StoredSnapshot stored = {snapshot->index, snapshot->configuration_index, snapshot->term,
                             encode_configuration(&snapshot->configuration),
                             g_bytes_new(snapshot->bufs[0].base, snapshot->bufs[0].len)};

    request->cb = done;
    return submit(io->impl, (Operation){PUT, request, .index = trailing, .snapshot = stored});
}

static int io_snapshot_get(struct raft_io *io, struct raft_io_snapshot_get *request, raft_io_snapshot_get_cb done)
{
    request->cb = done;
    return submit(io->impl, (Operation){GET, .request = request});
}

static void io_close(struct raft_io *io, raft_io_close_cb done)
{
    Disk *disk = io->impl;

    disk->closed = done;
    disk->is_closing = true;
    submit(disk, (Operation){.kind = CLOSE});
}

static LogIdentity load_identity(LogStore *store)
{
    return ((Disk *)store)->contents.identity;
}

static bool save_identity(LogStore *store, const LogIdentity *identity, GError **error)
{
    Disk *disk = (Disk *)store;

    if (write_now(disk))
        return error_set(error, "cannot write the identity; check the disk");
    if (disk->actor)
        disk->contents.identity = *identity;
    return true;
}

static void save_mark(LogStore *store, const LogMark *mark)
{
    Disk *disk = (Disk *)store;

    if (disk->actor)
        disk->mark = *mark;
}

static LogMark load_mark(LogStore *store)
{
    return ((Disk *)store)->mark;
}

static uint64_t draw(LogStore *store)
{
    Agenda *agenda = ((Disk *)store)->agenda;
    uint64_t high = (uint64_t)agenda_random(agenda, 0, INT32_MAX - 1);

    return high << 31 | (uint64_t)agenda_random(agenda, 0, INT32_MAX - 1);
}

static bool open_disk(LogStore *store, struct raft_io *io, uint64_t id G_GNUC_UNUSED, bool erase,
                      GError **error G_GNUC_UNUSED)
{
    Disk *disk = (Disk *)store;

    if (erase && disk->actor)
        erase_log(&disk->contents);
    disk->io = io;
    disk->is_closing = false;
    *io = (struct raft_io){.impl = disk,
                           .bootstrap = io_bootstrap,
                           .recover = io_recover,
                           .load = io_load,
                           .start = io_start,
                           .set_term = io_set_term,
                           .set_vote = io_set_vote,
                           .append = io_append,
                           .truncate = io_truncate,
                           .snapshot_put = io_snapshot_put,
                           .snapshot_get = io_snapshot_get,
                           .close = io_close};
    return true;
}

static void release_disk(LogStore *store G_GNUC_UNUSED, struct raft_io *io G_GNUC_UNUSED)
{
}

/* A job does not queue behind writes, as it runs on a thread of its own. */
static void run_job(LogStore *store, void (*work)(void *data), void (*done)(void *data), void *data)
{
    Disk *disk = (Disk *)store;

    if (work)
        work(data);
    g_queue_push_head(&disk->operations, g_memdup2(&(Operation){JOB, data, .done = done}, sizeof(Operation)));
    plan_next(disk);
}

Disk *disk_new(Agenda *agenda)
{
    Disk *disk = g_new0(Disk, 1);

    disk->store = (LogStore){.name = "the simulated folder",
                             .load_identity = load_identity,
                             .save_identity = save_identity,
                             .save_mark = save_mark,
                             .load_mark = load_mark,
                             .random = draw,
                             .open_disk = open_disk,
                             .release_disk = release_disk,
                             .run_job = run_job};
    disk->agenda = agenda;
    disk->contents = (Contents){.first_index = 1, .entries = entries_new()};
    disk->sync_us = US_PER_MS;
    return disk;
}

void disk_free(Disk *disk)
{
    erase_log(&disk->contents);
    g_array_unref(disk->contents.entries);
    g_free(disk);
}

LogStore *disk_attach(Disk *disk, Actor *actor)
{
    disk->actor = actor;
    disk->is_planned = false;
    return &disk->store;
}

void disk_detach(Disk *disk)
{
    int landed = agenda_random(disk->agenda, 0, (int)disk->operations.length);

    for (GList *link = disk->operations.head; landed-- && disk->health == DISK_WORKING; link = link->next)
        take_effect(disk, link->data);
    disk->actor = NULL;
}

void disk_set_health(Disk *disk, DiskHealth health)
{
    disk->health = health;
    plan_next(disk);
}

void disk_set_sync_us(Disk *disk, int sync_us)
{
    disk->sync_us = sync_us;
}

uint64_t disk_writes(const Disk *disk)
{
    return disk->writes;
}

uint64_t disk_bytes(const Disk *disk)
{
    const Contents *contents = &disk->contents;
    uint64_t bytes = contents->snapshot.data ? g_bytes_get_size(contents->snapshot.data) : 0;

    for (unsigned i = 0; i < contents->entries->len; i++)
        bytes += g_bytes_get_size(g_array_index(contents->entries, StoredEntry, i).data);
    return bytes;
}

DiskSnapshot disk_snapshot(const Disk *disk)
{
    return (DiskSnapshot){disk->contents.snapshot.index, disk->contents.snapshot.configuration_index};
}

void disk_wipe(Disk *disk)
{
    erase_log(&disk->contents);
    disk->contents.identity = (LogIdentity){0};
    disk->mark = (LogMark){0};
}

void disk_copy(Disk *to, const Disk *from)
{
    GArray *entries = to->contents.entries;

    erase_log(&to->contents);
    to->contents = from->contents;
    to->contents.entries = entries;
    to->contents.snapshot = (StoredSnapshot){0};
    append_entries(entries, from->contents.entries);
    set_snapshot(&to->contents.snapshot, &from->contents.snapshot);
}

bool disk_damage_snapshot(Disk *disk)
{
    StoredSnapshot *snapshot = &disk->contents.snapshot;
    size_t size = 0;

    if (!snapshot->data)
        return false;
    uint8_t *data = g_bytes_unref_to_data(snapshot->data, &size);

    data[agenda_random(disk->agenda, (int)size / 2, (int)size - 1)] ^= 0x10;
    snapshot->data = g_bytes_new_take(data, size);
    return true;
}

void disk_damage_log(Disk *disk)
{
    disk->contents.is_log_damaged = true;
}
