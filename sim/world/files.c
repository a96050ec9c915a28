#include "world/files.h"

#include <errno.h>
#include <sqlite3.h>

#include "world/nodes.h"

#define MOUNT_PREFIX "/simulated-disk-"

struct FileSystem {
    Agenda *agenda;
    char *path;
    Node *root;
    FileFault fault;
    uint64_t calls, changes, failed_reads;
    bool is_killed, is_stalled, is_observing;
    const char *unsynced_ending;
};

static GPtrArray *mounts; /* By their numbers. */

FileSystem *files_new(Agenda *agenda)
{
    FileSystem *files = g_new(FileSystem, 1);
    unsigned number = 0;

    if (!mounts)
        mounts = g_ptr_array_new();
    if (!g_ptr_array_find(mounts, NULL, &number)) {
        number = mounts->len;
        g_ptr_array_add(mounts, NULL);
    }
    *files = (FileSystem){agenda, g_strdup_printf(MOUNT_PREFIX "%u", number), node_new(true), .fault.kind = FAULT_OFF};
    mounts->pdata[number] = files;
    sqlite3_test_control(SQLITE_TESTCTRL_PRNG_SEED, 1, NULL); /* It salts its files. */
    return files;
}

void files_free(FileSystem *files)
{
    unsigned number = 0;

    g_ptr_array_find(mounts, files, &number);
    mounts->pdata[number] = NULL;
    node_unref(files->root);
    g_free(files->path);
    g_free(files);
}

const char *files_path(const FileSystem *files)
{
    return files->path;
}

Place files_find(const char *path)
{
    if (!path || strncmp(path, MOUNT_PREFIX, strlen(MOUNT_PREFIX)) != 0)
        return (Place){0};
    g_autofree char *plain = g_canonicalize_filename(path, NULL);
    char *rest = NULL;
    FileSystem *files = mounts->pdata[strtoul(plain + strlen(MOUNT_PREFIX), &rest, 10)];
    Place place = {files, files->root, files->root, ""};

    for (const char *name; (name = strsep(&rest, "/"));) {
        if (!*name)
            continue;
        place.folder = place.node && place.node->is_folder ? place.node : NULL;
        place.node = place.folder ? g_tree_lookup(place.folder->names, name) : NULL;
        g_strlcpy(place.name, name, sizeof place.name);
    }
    return place;
}

static int strike(FileSystem *files, CallKind kind)
{
    FileFault *fault = &files->fault;
    bool is_first = files->calls == fault->call;

    files->changes += (kind & CALLS_THAT_CHANGE) != 0;
    if (files->calls++ < fault->call)
        return 0;
    files->is_killed = fault->kind == FAULT_KILL && is_first;
    files->is_stalled = fault->kind == FAULT_STALL;
    if (fault->kind == FAULT_FOR_GOOD && !fault->calls)
        fault->calls = kind;
    if ((fault->kind == FAULT_ONCE && is_first) || (fault->kind == FAULT_FOR_GOOD && (fault->calls & kind)))
        return fault->number;
    return files->is_killed ? EIO : 0;
}

bool files_admit(FileSystem *files, CallKind kind)
{
    int number = files->is_observing ? 0 : files->is_killed ? EIO : strike(files, kind);

    files->failed_reads += number && kind == CALL_READ && !files->is_killed;
    if (number)
        errno = number;
    return number == 0;
}

int files_sync(FileSystem *files, Node *node, const char *name)
{
    if (!files_admit(files, CALL_SYNC)) {
        int number = errno;

        if (!files->is_killed)
            node_fail_sync(node, files->agenda);
        errno = number;
        return -1;
    }
    if (!files->unsynced_ending || !g_str_has_suffix(name, files->unsynced_ending))
        node_sync(node);
    return 0;
}

size_t files_tear(FileSystem *files, size_t size)
{
    bool lands = !files->is_killed && files->fault.kind == FAULT_ONCE && agenda_random(files->agenda, 0, 1);

    return lands ? (size_t)agenda_random(files->agenda, 0, (int)size) : 0;
}

void files_set_fault(FileSystem *files, FileFault fault)
{
    files->fault = fault;
    files->is_stalled = false;
}

uint64_t files_calls(const FileSystem *files)
{
    return files->calls;
}

uint64_t files_changes(const FileSystem *files)
{
    return files->changes;
}

uint64_t files_failed_reads(const FileSystem *files)
{
    return files->failed_reads;
}

bool files_is_stalled(const FileSystem *files)
{
    return files->is_stalled;
}

void files_ignore_syncs(FileSystem *files, const char *ending)
{
    files->unsynced_ending = ending;
}

void files_set_killed(FileSystem *files, bool is_killed)
{
    files->is_killed = is_killed;
}

bool files_is_killed(const FileSystem *files)
{
    return files->is_killed;
}

void files_lose_power(FileSystem *files)
{
    node_lose_power(files->root, files->agenda);
}

void files_set_observing(FileSystem *files, bool is_observing)
{
    files->is_observing = is_observing;
}

void files_erase(FileSystem *files)
{
    node_unref(files->root);
    files->root = node_new(true);
}

void files_copy(FileSystem *to, const FileSystem *from)
{
    node_unref(to->root);
    to->root = node_copy(from->root);
}

static Node *find_file(const FileSystem *files, const char *path)
{
    g_autofree char *whole = g_build_filename(files->path, path, NULL);

    return files_find(whole).node;
}

GByteArray *files_contents(FileSystem *files, const char *path)
{
    Node *file = find_file(files, path);

    return file ? file->cached.bytes : NULL;
}

void files_settle(FileSystem *files, const char *path)
{
    node_settle(find_file(files, path));
}
