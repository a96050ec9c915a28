#include "api/cluster/backup.h"

#include "base/error.h"
#include "db/isolation.h"
#include "db/key_hold.h"
#include "db/machine.h"
#include "raft/seal.h"

static const SealFormat backup_format = {"QSM-BACK", 1};

GBytes *backup_encode(const DbView *view)
{
    g_autoptr(GBytes) snapshot = db_snapshot_encode(view);

    return seal(&backup_format, snapshot);
}

DbView *backup_decode(const char *name, GBytes *file, GError **error)
{
    size_t size = 0;
    const void *sealed = g_bytes_get_data(file, &size);
    g_autoptr(GError) cause = NULL;
    g_autoptr(GBytes) snapshot =
        seal_check(&backup_format, sealed, size, &cause) ? seal_open(sealed, size, &cause) : NULL;
    DbView *view = NULL;
    DbMachine machine;

    db_machine_init(&machine);
    if (snapshot && db_machine_restore(&machine, g_bytes_get_data(snapshot, NULL), g_bytes_get_size(snapshot)))
        view = db_view_ref(machine.view);
    else if (g_error_matches(cause, SEAL_ERROR, SEAL_ERROR_DAMAGED))
        error_set(error, "%s is damaged, or is no backup; use another file from qsmctl backup", name);
    else
        error_set(error, "%s is a backup of a newer format; use the version that wrote it", name);
    db_machine_clear(&machine);
    return view;
}

static void restore_record(const DbKey *key, GBytes *before G_GNUC_UNUSED, GBytes *value, void *batch)
{
    if (key->kind != DB_MASTERSHIP && key->kind != DB_ACCEPTED_FILES)
        db_view_set(((DbBatch *)batch)->view, key, value);
}

void backup_restore(DbBatch *batch, const DbView *backup)
{
    g_autoptr(DbView) nothing = db_view_new(NULL);

    db_compare_all(nothing, backup, restore_record, batch);
    db_delete(batch, DB_ISOLATION_KEY);         /* The new cluster may be of a format that does not keep it up. */
    if (db_key_hold_get(backup) != KEY_HOLD_ON) /* The policy may have changed since. */
        db_key_hold_put(batch, KEY_HOLD_RESTORED);
}
