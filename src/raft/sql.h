/* raft/sql.h: one SQLite database with a write-ahead log, for one thread at a time. It takes no lock, and maps no
 * file, so a failing disk gives errors and not signals. Damage gives SEAL_ERROR_DAMAGED. */
#pragma once
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Sql Sql;
typedef enum { SQL_READ, SQL_WRITE, SQL_CREATE } SqlAccess;

/* Parameters, or a row: numbers, and then at most one blob. */
typedef struct {
    const uint64_t *numbers;
    size_t count;
    const void *blob;
    size_t size;
} SqlValues;

#define SQL_NOTHING ((SqlValues){0})
#define SQL_NUMBERS(...)                                                                                               \
    ((SqlValues){.numbers = (const uint64_t[]){__VA_ARGS__}, .count = G_N_ELEMENTS(((uint64_t[]){__VA_ARGS__}))})

/* The file grows by `step_bytes`. A crash may leave one that is being created in any state. */
Sql *sql_open(const char *path, SqlAccess access, int step_bytes, GError **error);
void sql_close(Sql *sql);

/* `text` is a constant: its address finds the compiled statement. */
bool sql_query(Sql *sql, const char *text, SqlValues values, void (*take)(void *user, SqlValues row), void *user,
               GError **error);
bool sql_run(Sql *sql, const char *text, SqlValues values, GError **error);
bool sql_run_script(Sql *sql, const char *script, GError **error);

int sql_pending_pages(const Sql *sql); /* In the write-ahead log. Only sql_checkpoint() moves them to the file. */
bool sql_checkpoint(Sql *sql, GError **error);
