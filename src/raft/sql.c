#include "raft/sql.h"

#include <errno.h>
#include <sqlite3.h>

#include "base/error.h"
#include "raft/seal.h"

enum { MAX_COLUMNS = 16 };

struct Sql {
    sqlite3 *database;
    GHashTable *statements;
    int pending_pages;
};

static bool check(const Sql *sql, int result, GError **error)
{
    int number = sqlite3_system_errno(sql->database);

    if (result == SQLITE_OK || result == SQLITE_DONE)
        return true;
    if (result == SQLITE_CANTOPEN && number == ENOENT)
        g_set_error_literal(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, "a file is missing");
    else if (result == SQLITE_FULL)
        error_set(error, "%s", g_strerror(ENOSPC));
    else if (result == SQLITE_IOERR || result == SQLITE_CANTOPEN || result == SQLITE_READONLY)
        error_set(error, "%s", number ? g_strerror(number) : sqlite3_errstr(result));
    else
        g_set_error_literal(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, "a file is damaged");
    return false;
}

bool sql_run_script(Sql *sql, const char *script, GError **error)
{
    return check(sql, sqlite3_exec(sql->database, script, NULL, NULL, NULL), error);
}

static void pass_row(sqlite3_stmt *statement, void (*take)(void *user, SqlValues row), void *user)
{
    uint64_t numbers[MAX_COLUMNS];
    SqlValues row = {.numbers = numbers};

    for (int i = 0; i < MIN(sqlite3_column_count(statement), MAX_COLUMNS); i++) {
        if (sqlite3_column_type(statement, i) == SQLITE_BLOB) {
            row.blob = sqlite3_column_blob(statement, i);
            row.size = (size_t)sqlite3_column_bytes(statement, i);
        } else {
            numbers[row.count++] = (uint64_t)sqlite3_column_int64(statement, i);
        }
    }
    take(user, row);
}

bool sql_query(Sql *sql, const char *text, SqlValues values, void (*take)(void *user, SqlValues row), void *user,
               GError **error)
{
    sqlite3_stmt *statement = g_hash_table_lookup(sql->statements, text);
    int result = 0;

    if (!statement) {
        if (!check(sql, sqlite3_prepare_v2(sql->database, text, -1, &statement, NULL), error))
            return false;
        g_hash_table_insert(sql->statements, (char *)text, statement);
    }
    for (int i = 0; i < (int)values.count; i++)
        sqlite3_bind_int64(statement, i + 1, (sqlite3_int64)values.numbers[i]);
    if (sqlite3_bind_parameter_count(statement) > (int)values.count)
        sqlite3_bind_blob64(statement, (int)values.count + 1, values.size ? values.blob : "", values.size,
                            SQLITE_STATIC);
    while ((result = sqlite3_step(statement)) == SQLITE_ROW && take)
        pass_row(statement, take, user);
    bool is_done = check(sql, result, error);

    sqlite3_reset(statement);
    return is_done;
}

bool sql_run(Sql *sql, const char *text, SqlValues values, GError **error)
{
    return sql_query(sql, text, values, NULL, NULL, error);
}

/* In place of SQLite's own, which would checkpoint inside a commit and ignore the errors. */
static int on_committed(void *sql, sqlite3 *database G_GNUC_UNUSED, const char *name G_GNUC_UNUSED, int pages)
{
    ((Sql *)sql)->pending_pages = pages;
    return SQLITE_OK;
}

int sql_pending_pages(const Sql *sql)
{
    return sql->pending_pages;
}

bool sql_checkpoint(Sql *sql, GError **error)
{
    return check(sql, sqlite3_wal_checkpoint_v2(sql->database, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL), error);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static bool set_up(Sql *sql, SqlAccess access, int step_bytes, GError **error)
{
    sqlite3_db_config(sql->database, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_wal_hook(sql->database, on_committed, sql);
    if (!sql_run_script(sql,
                        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; PRAGMA cell_size_check = ON;"
                        "PRAGMA secure_delete = OFF; PRAGMA temp_store = MEMORY",
                        error) ||
        (access == SQL_CREATE && !sql_run_script(sql, "PRAGMA journal_mode = OFF; PRAGMA journal_mode = WAL", error)))
        return false;
    sqlite3_file_control(sql->database, NULL, SQLITE_FCNTL_CHUNK_SIZE, &step_bytes);
    return true;
}

Sql *sql_open(const char *path, SqlAccess access, int step_bytes, GError **error)
{
    static const int flags[] = {[SQL_READ] = SQLITE_OPEN_READONLY,
                                [SQL_WRITE] = SQLITE_OPEN_READWRITE,
                                [SQL_CREATE] = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE};
    Sql *sql = g_new0(Sql, 1);
    /* SQLite takes a path that starts with "file:" for a URI. */
    g_autofree char *plain = g_path_is_absolute(path) ? g_strdup(path) : g_strconcat("./", path, NULL);
    int result = sqlite3_open_v2(plain, &sql->database, flags[access] | SQLITE_OPEN_NOMUTEX, "unix-none");

    sql->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    if (check(sql, result, error) && set_up(sql, access, step_bytes, error))
        return sql;
    sql_close(sql);
    return NULL;
}

void sql_close(Sql *sql)
{
    g_hash_table_unref(sql->statements);
    sqlite3_close(sql->database);
    g_free(sql);
}
