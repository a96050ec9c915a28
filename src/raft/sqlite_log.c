/* SQLite makes each change atomic, but takes damage on trust. So one row, the head, has a hash of all the others. And
 * it takes damage to its write-ahead log for a torn write, and goes back to an earlier transaction. So the number of
 * each transaction that was synced is then noted in a file of its own. */
#include "raft/sqlite_log.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "raft/seal.h"
#include "raft/sql.h"

#define ACKNOWLEDGED "acknowledged"
#define DATABASE "log.db"
#define WAL DATABASE "-wal"

enum {
    PIECE_BYTES = 1 << 20, /* Of a snapshot. A commit waits for at most one. */
    ROOM_BYTES = 8 << 20,  /* Set aside in each file, so that the log outlasts a disk that others fill. */
    TIDY_PAGES = 1500,     /* In the write-ahead log. They fit its room. */
};

/* The columns of the head. */
enum {
    SERIAL,
    TERM,
    VOTE,
    FIRST_INDEX,
    ENTRIES_HASH,
    SNAPSHOT_INDEX,
    SNAPSHOT_TERM,
    CONFIGURATION_INDEX,
    FIRST_PIECE, /* It holds the configuration, and the rest hold the data. */
    LAST_PIECE,
    SNAPSHOT_HASH,
    HEAD_HASH,
    COLUMNS
};

static const char schema[] =
    "CREATE TABLE head (serial, term, vote, first_index, entries_hash, snapshot_index, snapshot_term,"
    "                   configuration_index, first_piece, last_piece, snapshot_hash, head_hash);"
    "CREATE TABLE entries (position INTEGER PRIMARY KEY, term, type, data);"
    "CREATE TABLE pieces (number INTEGER PRIMARY KEY, data)";

typedef struct {
    Storage storage; /* First, so that the storage is the log. */
    char *folder;
    Sql *sql;
    int acknowledged_fd;
    uint64_t acknowledged; /* Before the database was opened, since a reader sees no later transaction. */
    uint64_t head[COLUMNS];
    GArray *hashes; /* Of each entry. */
} SqliteLog;

static uint64_t hash_numbers(const uint64_t numbers[], size_t count)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < count; i++)
        hash = XXH3_64bits_withSeed(&(uint64_t){GUINT64_TO_LE(numbers[i])}, sizeof *numbers, hash);
    return hash;
}

static uint64_t hash_entry(raft_index index, const struct raft_entry *entry)
{
    const uint64_t numbers[] = {index, entry->term, entry->type, XXH3_64bits(entry->buf.base, entry->buf.len)};

    return hash_numbers(numbers, G_N_ELEMENTS(numbers));
}

static uint64_t hash_snapshot(const StoredSnapshot *snapshot)
{
    return XXH3_64bits_withSeed(
        g_bytes_get_data(snapshot->data, NULL), g_bytes_get_size(snapshot->data),
        XXH3_64bits(g_bytes_get_data(snapshot->configuration, NULL), g_bytes_get_size(snapshot->configuration)));
}

static bool set_damaged(GError **error, const char *what)
{
    g_set_error_literal(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, what);
    return false;
}

static int open_file(const char *folder, const char *name, int flags)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);

    return open(path, flags | O_CLOEXEC, 0600);
}

/* The note is never synced, so a loss of power may tear it. It then says nothing. */
static uint64_t read_acknowledged(const SqliteLog *log)
{
    uint64_t note[2] = {0};

    if (pread(log->acknowledged_fd, note, sizeof note, 0) != sizeof note)
        return 0;
    note[0] = GUINT64_FROM_LE(note[0]);
    return GUINT64_FROM_LE(note[1]) == hash_numbers(note, 1) ? note[0] : 0;
}

static bool commit(SqliteLog *log, GError **error)
{
    uint64_t *head = log->head;

    head[SERIAL]++;
    head[HEAD_HASH] = hash_numbers(head, HEAD_HASH);
    if (!sql_run(log->sql,
                 "UPDATE head SET (serial, term, vote, first_index, entries_hash, snapshot_index,"
                 " snapshot_term, configuration_index, first_piece, last_piece, snapshot_hash, head_hash)"
                 " = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 (SqlValues){.numbers = head, .count = COLUMNS}, error) ||
        !sql_run(log->sql, "COMMIT", SQL_NOTHING, error))
        return false;
    const uint64_t note[] = {GUINT64_TO_LE(head[SERIAL]), GUINT64_TO_LE(hash_numbers(&head[SERIAL], 1))};

    log->storage.is_untidy = sql_pending_pages(log->sql) >= TIDY_PAGES;
    return pwrite(log->acknowledged_fd, note, sizeof note, 0) >= 0 || error_set(error, "%s", g_strerror(errno));
}

static bool begin(SqliteLog *log, GError **error)
{
    return sql_run(log->sql, "BEGIN", SQL_NOTHING, error);
}

/* The transaction starts the write-ahead log afresh, which costs a sync that no entry should wait for. */
static bool tidy(Storage *storage, GError **error)
{
    SqliteLog *log = (SqliteLog *)storage;

    return sql_checkpoint(log->sql, error) && begin(log, error) && commit(log, error);
}

static bool set_ballot(Storage *storage, Ballot ballot, GError **error)
{
    SqliteLog *log = (SqliteLog *)storage;

    log->head[TERM] = ballot.term;
    log->head[VOTE] = ballot.vote;
    return begin(log, error) && commit(log, error);
}

static raft_index end_index(const SqliteLog *log)
{
    return log->head[FIRST_INDEX] + log->hashes->len;
}

static bool drop_entries(SqliteLog *log, raft_index first, raft_index end, GError **error)
{
    unsigned position = (unsigned)(first - log->head[FIRST_INDEX]), count = (unsigned)(end - first);

    if (count == 0)
        return true;
    for (unsigned i = 0; i < count; i++)
        log->head[ENTRIES_HASH] ^= g_array_index(log->hashes, uint64_t, position + i);
    g_array_remove_range(log->hashes, position, count);
    return sql_run(log->sql, "DELETE FROM entries WHERE position >= ? AND position < ?", SQL_NUMBERS(first, end),
                   error);
}

static bool append(Storage *storage, raft_index first, const struct raft_entry entries[], unsigned count,
                   GError **error)
{
    SqliteLog *log = (SqliteLog *)storage;

    if (first < log->head[FIRST_INDEX] || first > end_index(log))
        return error_set(error, "entry %llu would leave a gap", first);
    if (!begin(log, error) || !drop_entries(log, first, end_index(log), error))
        return false;
    for (unsigned i = 0; i < count; i++) {
        uint64_t hash = hash_entry(first + i, &entries[i]);
        SqlValues values = SQL_NUMBERS(first + i, entries[i].term, entries[i].type);

        values.blob = entries[i].buf.base;
        values.size = entries[i].buf.len;
        if (!sql_run(log->sql, "INSERT INTO entries VALUES (?, ?, ?, ?)", values, error))
            return false;
        log->head[ENTRIES_HASH] ^= hash;
        g_array_append_val(log->hashes, hash);
    }
    return commit(log, error);
}

static bool add_piece(SqliteLog *log, uint64_t number, GBytes *bytes, size_t offset, size_t size, GError **error)
{
    SqlValues values = SQL_NUMBERS(number);

    values.blob = g_bytes_get_region(bytes, 1, offset, size);
    values.size = size;
    return sql_run(log->sql, "REPLACE INTO pieces VALUES (?, ?)", values, error);
}

static bool adopt_snapshot(SqliteLog *log, const SnapshotWrite *write, uint64_t last_piece, GError **error)
{
    const StoredSnapshot *snapshot = &write->snapshot;
    uint64_t *head = log->head;
    raft_index first = snapshot->index + 1 - MIN(write->trailing, snapshot->index);
    bool replaces_log = write->trailing == 0;

    head[SNAPSHOT_INDEX] = snapshot->index;
    head[SNAPSHOT_TERM] = snapshot->term;
    head[CONFIGURATION_INDEX] = snapshot->configuration_index;
    head[FIRST_PIECE] = head[LAST_PIECE] + 1;
    head[LAST_PIECE] = last_piece;
    head[SNAPSHOT_HASH] = hash_snapshot(snapshot);
    if (!replaces_log)
        first = CLAMP(first, head[FIRST_INDEX], end_index(log));
    if (!drop_entries(log, head[FIRST_INDEX], replaces_log ? end_index(log) : first, error))
        return false;
    head[FIRST_INDEX] = first;
    return add_piece(log, head[FIRST_PIECE], snapshot->configuration, 0, g_bytes_get_size(snapshot->configuration),
                     error) &&
           sql_run(log->sql, "DELETE FROM pieces WHERE number < ?", SQL_NUMBERS(head[FIRST_PIECE]), error) &&
           sql_run(log->sql, "DELETE FROM pieces WHERE number > ?", SQL_NUMBERS(head[LAST_PIECE]), error);
}

/* The new pieces follow those in use, and mean nothing until the head names them. */
static bool write_snapshot(Storage *storage, SnapshotWrite *write, GError **error)
{
    SqliteLog *log = (SqliteLog *)storage;
    size_t offset = write->stored_bytes, size = MIN(PIECE_BYTES, g_bytes_get_size(write->snapshot.data) - offset);
    uint64_t number = log->head[LAST_PIECE] + 2 + offset / PIECE_BYTES;

    write->stored_bytes += size;
    return begin(log, error) && add_piece(log, number, write->snapshot.data, offset, size, error) &&
           (!snapshot_is_written(write) || adopt_snapshot(log, write, number, error)) && commit(log, error);
}

typedef struct {
    GBytes *configuration;
    GByteArray *data;
} Pieces;

static void take_piece(void *user, SqlValues row)
{
    Pieces *pieces = user;

    if (pieces->configuration)
        g_byte_array_append(pieces->data, row.blob, (unsigned)row.size);
    else
        pieces->configuration = g_bytes_new(row.blob, row.size);
}

static bool read_snapshot(Storage *storage, StoredSnapshot *snapshot, GError **error)
{
    SqliteLog *log = (SqliteLog *)storage;
    const uint64_t *head = log->head;
    Pieces pieces = {.data = g_byte_array_new()};
    /* SQLite's cache would hide damage until the next start. */
    bool is_read = sql_run_script(log->sql, "PRAGMA shrink_memory", error) &&
                   sql_query(log->sql, "SELECT data FROM pieces WHERE number BETWEEN ? AND ? ORDER BY number",
                             SQL_NUMBERS(head[FIRST_PIECE], head[LAST_PIECE]), take_piece, &pieces, error);

    *snapshot = (StoredSnapshot){head[SNAPSHOT_INDEX], head[CONFIGURATION_INDEX], head[SNAPSHOT_TERM],
                                 pieces.configuration, g_byte_array_free_to_bytes(pieces.data)};
    return is_read && ((pieces.configuration && hash_snapshot(snapshot) == head[SNAPSHOT_HASH]) ||
                       set_damaged(error, "the snapshot is damaged"));
}

static void take_head(void *head, SqlValues row)
{
    memcpy(head, row.numbers, MIN(row.count, COLUMNS) * sizeof *row.numbers);
}

static void take_entry(void *contents, SqlValues row)
{
    if (row.count == 2)
        log_contents_add(contents, row.numbers[0], (enum raft_entry_type)row.numbers[1], row.blob, row.size);
}

static bool read_all(SqliteLog *log, LogContents *contents, GError **error)
{
    uint64_t entries_hash = 0, *head = log->head;

    if (!sql_query(log->sql, "SELECT * FROM head", SQL_NOTHING, take_head, head, error))
        return false;
    if (head[HEAD_HASH] != hash_numbers(head, HEAD_HASH))
        return set_damaged(error, "the term is damaged");
    if (head[SERIAL] < log->acknowledged)
        return set_damaged(error, "the disk has lost writes that it had synced");
    *contents = (LogContents){.ballot = {head[TERM], head[VOTE]}, .first_index = head[FIRST_INDEX]};
    if (!sql_query(log->sql, "SELECT term, type, data FROM entries ORDER BY position", SQL_NOTHING, take_entry,
                   contents, error))
        return false;
    g_array_set_size(log->hashes, log_contents_count(contents));
    for (unsigned i = 0; i < log->hashes->len; i++)
        entries_hash ^= g_array_index(log->hashes, uint64_t, i) =
            hash_entry(head[FIRST_INDEX] + i, log_contents_entry(contents, i));
    if (entries_hash != head[ENTRIES_HASH])
        return set_damaged(error, "entries are damaged");
    return !head[SNAPSHOT_INDEX] || read_snapshot(&log->storage, &contents->snapshot, error);
}

/* After a kill, or a sync that failed, what was read may be only in the kernel's cache. Tidying writes it anew. */
static bool load(Storage *storage, LogContents *contents, GError **error)
{
    return read_all((SqliteLog *)storage, contents, error) && tidy(storage, error);
}

static bool check(Storage *storage, GError **error);

static void close_log(Storage *storage)
{
    SqliteLog *log = (SqliteLog *)storage;

    g_clear_pointer(&log->sql, sql_close);
    if (log->acknowledged_fd >= 0)
        close(log->acknowledged_fd);
    g_array_unref(log->hashes);
    g_free(log->folder);
    g_free(log);
}

static SqliteLog *open_log(const char *folder, SqlAccess access, GError **error)
{
    g_autofree char *path = g_build_filename(folder, DATABASE, NULL);
    SqliteLog *log = g_new(SqliteLog, 1);

    *log = (SqliteLog){
        .storage = {load, set_ballot, append, write_snapshot, read_snapshot, close_log, false, tidy, check},
        .folder = g_strdup(folder),
        .acknowledged_fd = open_file(folder, ACKNOWLEDGED, access == SQL_READ ? O_RDONLY : O_RDWR | O_CREAT),
        .hashes = g_array_new(false, false, sizeof(uint64_t))};
    if (log->acknowledged_fd < 0 && (access != SQL_READ || errno != ENOENT)) {
        error_set(error, "%s", g_strerror(errno));
    } else {
        log->acknowledged = read_acknowledged(log);
        if ((log->sql = sql_open(path, access, ROOM_BYTES, error)))
            return log;
    }
    close_log(&log->storage);
    return NULL;
}

/* SQLite reads a database whose header asks for a newer writer, and refuses only the first write. */
static bool check_header(const char *folder, GError **error)
{
    enum { AT_WRITE_VERSION = 18, WAL_VERSION = 2 };
    int fd = open_file(folder, DATABASE, O_RDONLY);
    uint8_t version = 0;
    bool is_newer = fd >= 0 && pread(fd, &version, 1, AT_WRITE_VERSION) == 1 && version > WAL_VERSION;

    if (fd >= 0)
        close(fd);
    return !is_newer || set_damaged(error, "the database's header is damaged");
}

static void note_row(void *has_row, SqlValues row G_GNUC_UNUSED)
{
    *(bool *)has_row = true;
}

/* Only a write needs some parts, such as the list of free pages. */
static bool check_structure(SqliteLog *log, GError **error)
{
    bool has_flaw = false;

    return sql_query(log->sql, "SELECT 1 FROM pragma_quick_check WHERE quick_check != 'ok'", SQL_NOTHING, note_row,
                     &has_flaw, error) &&
           (!has_flaw || set_damaged(error, "the database's structure is damaged"));
}

static bool check(Storage *storage, GError **error)
{
    const char *folder = ((const SqliteLog *)storage)->folder, *const names[] = {DATABASE, WAL};
    g_auto(LogContents) contents = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(folder, names[i], NULL);

        file_drop_from_cache(path);
    }
    SqliteLog *log = open_log(folder, SQL_READ, error);
    bool is_sound = log && read_all(log, &contents, error) && check_structure(log, error);

    if (log)
        close_log(&log->storage);
    return is_sound && check_header(folder, error);
}

static bool set_room_aside(const char *folder, const char *name, GError **error)
{
    int fd = open_file(folder, name, O_RDWR), number = fd < 0 ? errno : posix_fallocate(fd, 0, ROOM_BYTES);

    if (fd >= 0)
        close(fd);
    return number == 0 || error_set(error, "%s", g_strerror(number));
}

/* SQLite would let all read it. The write-ahead log gets the same mode. */
static bool create_privately(const char *folder, GError **error)
{
    int fd = open_file(folder, DATABASE, O_RDWR | O_CREAT);

    if (fd < 0)
        return error_set(error, "%s", g_strerror(errno));
    close(fd);
    return true;
}

Storage *sqlite_log_create(const char *folder, GError **error)
{
    SqliteLog *log = create_privately(folder, error) ? open_log(folder, SQL_CREATE, error) : NULL;

    if (!log)
        return NULL;
    log->head[FIRST_INDEX] = 1;
    if (begin(log, error) && sql_run_script(log->sql, schema, error) &&
        sql_run(log->sql, "INSERT INTO head DEFAULT VALUES", SQL_NOTHING, error) && commit(log, error) &&
        set_room_aside(folder, DATABASE, error) && set_room_aside(folder, WAL, error))
        return &log->storage;
    close_log(&log->storage);
    return NULL;
}

Storage *sqlite_log_open(const char *folder, GError **error)
{
    return (Storage *)open_log(folder, SQL_WRITE, error);
}

bool sqlite_log_read(const char *folder, LogContents *contents, GError **error)
{
    SqliteLog *log = open_log(folder, SQL_READ, error);
    bool is_read = log && read_all(log, contents, error);

    if (log)
        close_log(&log->storage);
    return is_read;
}

bool sqlite_log_owns(const char *file_name)
{
    return g_str_equal(file_name, ACKNOWLEDGED) || g_str_has_prefix(file_name, DATABASE);
}
