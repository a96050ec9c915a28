/* world/files.h: a file system in memory, which keeps apart what the kernel has cached and what the disk holds.
 * The C library's calls reach it by its path (calls.c), so the product and its libraries run on it unchanged. */
#pragma once
#include "world/agenda.h"

typedef struct FileSystem FileSystem;

typedef enum {
    CALL_LOOK = 1 << 0, /* open, stat and the like */
    CALL_READ = 1 << 1,
    CALL_WRITE = 1 << 2,
    CALL_SYNC = 1 << 3,
    CALL_NAME = 1 << 4, /* Creates, renames or removes. */
    CALLS_THAT_NEED_ROOM = CALL_WRITE | CALL_NAME,
    CALLS_THAT_CHANGE = CALL_WRITE | CALL_SYNC | CALL_NAME,
    CALLS_ALL = CALL_LOOK | CALL_READ | CALLS_THAT_CHANGE,
} CallKind;

typedef struct {
    enum { FAULT_OFF, FAULT_KILL, FAULT_STALL, FAULT_ONCE, FAULT_FOR_GOOD } kind;
    uint64_t call;  /* It strikes there, as files_calls() counts. */
    int number;     /* The errno. */
    unsigned calls; /* Of CallKind: those that fail for good, or 0 for the kind that it strikes. */
} FileFault;

FileSystem *files_new(Agenda *agenda);
void files_free(FileSystem *files);
const char *files_path(const FileSystem *files);

void files_set_fault(FileSystem *files, FileFault fault);
uint64_t files_calls(const FileSystem *files);
uint64_t files_changes(const FileSystem *files);                /* The calls that tried to change something. */
uint64_t files_failed_reads(const FileSystem *files);           /* By a fault. */
bool files_is_stalled(const FileSystem *files);                 /* Until another fault is set. */
void files_ignore_syncs(FileSystem *files, const char *ending); /* A planted bug, for names with this ending. */

/* The calls of a killed process fail, and change nothing. */
void files_set_killed(FileSystem *files, bool is_killed);
bool files_is_killed(const FileSystem *files);
/* What was not synced is lost, torn or kept, in any order. */
void files_lose_power(FileSystem *files);

/* For whoever looks on: while this is set, no call is counted and no fault strikes. */
void files_set_observing(FileSystem *files, bool is_observing);
void files_erase(FileSystem *files);
void files_copy(FileSystem *to, const FileSystem *from);
/* The bytes up to the last that was ever written. Changes to them reach the disk with files_settle(). */
GByteArray *files_contents(FileSystem *files, const char *path); /* NULL if there is no such file. */
void files_settle(FileSystem *files, const char *path);
size_t files_memory_bytes(void); /* Of the heap, for all file systems. */

/* calls.c. A program must use one of these, or the linker leaves that file out. */
bool files_are_closed(const FileSystem *files);
/* If set, it is called before each call that changes a real file. */
extern void (*files_before_real_change)(void);
