/* world/nodes.h: the files and folders of a FileSystem. Private to files.c and calls.c. */
#pragma once
#include "world/files.h"

typedef struct {
    GByteArray *bytes; /* Zeros follow, up to the size. */
    size_t size;
} Image;

typedef struct {
    bool is_folder;
    Image cached, stored;
    GTree *names, *stored_names; /* Of Node. */
    GArray *unsynced;            /* Ranges of a file, or changes of a folder's names. */
} Node;

Node *node_new(bool is_folder);
Node *node_ref(Node *node);
void node_unref(void *node);
Node *node_copy(const Node *node); /* Of what is cached, all synced. */

size_t node_read(const Node *file, void *data, size_t size, size_t offset);
void node_write(Node *file, const void *data, size_t size, size_t offset);
void node_resize(Node *file, size_t size);
/* One atomic change. `from` or `to` may be NULL. */
void node_rename(Node *folder, const char *from, const char *to, Node *node);

void node_sync(Node *node);
void node_fail_sync(Node *node, Agenda *agenda); /* As Linux does, it takes a file's pages for clean afterwards. */
void node_lose_power(Node *node, Agenda *agenda);
void node_settle(Node *file);

typedef struct {
    FileSystem *files; /* NULL for a real path. */
    Node *folder;      /* NULL if it is missing. */
    Node *node;        /* Likewise. */
    char name[NAME_MAX];
} Place;

/* files.c */
Place files_find(const char *path);
bool files_admit(FileSystem *files, CallKind kind); /* False with errno set. */
int files_sync(FileSystem *files, Node *node, const char *name);
size_t files_tear(FileSystem *files, size_t size); /* How much of a write that failed has landed. */
