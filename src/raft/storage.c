#include "raft/storage.h"

#include <fcntl.h>
#include <unistd.h>

#include "raft/wire.h"

bool snapshot_is_written(const SnapshotWrite *write)
{
    return write->stored_bytes == g_bytes_get_size(write->snapshot.data);
}

void stored_snapshot_clear(StoredSnapshot *snapshot)
{
    g_bytes_unref(snapshot->configuration);
    g_bytes_unref(snapshot->data);
    *snapshot = (StoredSnapshot){0};
}

GBytes *configuration_encode(const struct raft_configuration *configuration)
{
    struct raft_buffer buffer;

    if (raft_configuration_encode(configuration, &buffer) != 0)
        g_error("out of memory");
    return g_bytes_new_with_free_func(buffer.base, buffer.len, raft_free, buffer.base);
}

StoredSnapshot stored_snapshot_of(const struct raft_snapshot *snapshot)
{
    return (StoredSnapshot){snapshot->index, snapshot->configuration_index, snapshot->term,
                            configuration_encode(&snapshot->configuration),
                            g_bytes_new_static(snapshot->bufs[0].base, snapshot->bufs[0].len)};
}

/* An empty one for no snapshot. */
struct raft_snapshot *stored_snapshot_for_raft(const StoredSnapshot *stored)
{
    struct raft_snapshot *snapshot = wire_allocate(sizeof *snapshot);

    *snapshot = (struct raft_snapshot){.index = stored->index,
                                       .term = stored->term,
                                       .configuration_index = stored->configuration_index,
                                       .bufs = wire_allocate(sizeof *snapshot->bufs),
                                       .n_bufs = 1};
    snapshot->bufs[0] = (struct raft_buffer){0};
    if (!stored->data)
        return snapshot;
    struct raft_buffer configuration = {(void *)g_bytes_get_data(stored->configuration, NULL),
                                        g_bytes_get_size(stored->configuration)};

    if (raft_configuration_decode(&configuration, &snapshot->configuration) != 0)
        g_error("out of memory");
    snapshot->bufs[0] = wire_buffer(g_bytes_get_data(stored->data, NULL), g_bytes_get_size(stored->data));
    return snapshot;
}

void log_contents_add(LogContents *contents, raft_term term, enum raft_entry_type type, const void *data, size_t size)
{
    struct raft_entry entry = {.term = term, .type = type, .buf = wire_buffer(data, size)};

    if (!contents->entries)
        contents->entries = g_array_new(false, false, sizeof entry);
    g_array_append_val(contents->entries, entry);
}

unsigned log_contents_count(const LogContents *contents)
{
    return contents->entries ? contents->entries->len : 0;
}

struct raft_entry *log_contents_entry(const LogContents *contents, unsigned position)
{
    return contents->entries ? &g_array_index(contents->entries, struct raft_entry, position) : NULL;
}

void log_contents_clear(LogContents *contents)
{
    for (unsigned i = 0; i < log_contents_count(contents); i++)
        raft_free(log_contents_entry(contents, i)->buf.base);
    g_clear_pointer(&contents->entries, g_array_unref);
    stored_snapshot_clear(&contents->snapshot);
    *contents = (LogContents){0};
}

void file_drop_from_cache(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd >= 0) {
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
}

bool storage_fill(Storage *storage, const LogContents *contents, GError **error)
{
    g_auto(LogContents) nothing = {0};
    SnapshotWrite write = {.snapshot = contents->snapshot};
    raft_index first = contents->snapshot.index + 1, end = contents->first_index + log_contents_count(contents);

    if (!storage->load(storage, &nothing, error) || !storage->set_ballot(storage, contents->ballot, error))
        return false;
    while (write.snapshot.data && !snapshot_is_written(&write))
        if (!storage->write_snapshot(storage, &write, error))
            return false;
    return first >= end ||
           storage->append(storage, first, log_contents_entry(contents, (unsigned)(first - contents->first_index)),
                           (unsigned)(end - first), error);
}
