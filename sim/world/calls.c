/* Stands in front of the C library's calls on files. Those for a FileSystem end here, and the rest go on. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "preload/next.h"
#include "world/nodes.h"

enum { FIRST_FD = 1 << 24, MAX_FILES = 256 };

typedef struct {
    Place place;
    char *path; /* NULL for a free slot. */
    size_t offset;
    struct dirent entry; /* The last that was listed. */
} OpenFile;

static OpenFile open_files[MAX_FILES];

void (*files_before_real_change)(void);

/* The headers declare these with other attributes, and libraries call most of them by a second name. */
#define CALL(type, name, ...)                                                                                          \
    type simulated_##name(__VA_ARGS__) __asm__(#name);                                                                 \
    type simulated_##name(__VA_ARGS__)
#define CALL_AND_64(type, name, ...)                                                                                   \
    type simulated_##name##64(__VA_ARGS__) __asm__(#name "64") __attribute__((alias(#name)));                          \
    CALL(type, name, __VA_ARGS__)
#define REAL_CHANGE(name) (files_before_real_change ? files_before_real_change() : (void)0, NEXT(name))

static OpenFile *find_open(int fd)
{
    return fd >= FIRST_FD && fd < FIRST_FD + MAX_FILES ? &open_files[fd - FIRST_FD] : NULL;
}

bool files_are_closed(const FileSystem *files)
{
    for (int i = 0; i < MAX_FILES; i++)
        if (open_files[i].path && open_files[i].place.files == files)
            return false;
    return true;
}

static int refuse(int number)
{
    errno = number;
    return -1;
}

static int look(Place place)
{
    if (!files_admit(place.files, CALL_LOOK))
        return -1;
    return place.node ? 0 : refuse(ENOENT);
}

static int create(Place *place, bool is_folder)
{
    if (!place->folder || place->node)
        return refuse(place->node ? EEXIST : ENOENT);
    if (!files_admit(place->files, CALL_NAME))
        return -1;
    place->node = node_new(is_folder);
    node_rename(place->folder, NULL, place->name, place->node);
    node_unref(place->node);
    return 0;
}

static int open_place(Place place, const char *path, int flags)
{
    bool is_new = (flags & O_CREAT) && (!place.node || (flags & O_EXCL));

    if ((is_new ? create(&place, false) : look(place)) != 0)
        return -1;
    for (int i = 0; i < MAX_FILES; i++) {
        if (!open_files[i].path) {
            open_files[i] = (OpenFile){.place = place, .path = g_strdup(path)};
            node_ref(place.node);
            return FIRST_FD + i;
        }
    }
    g_error("descriptors leak");
}

static mode_t read_mode(int flags, va_list arguments)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
}

CALL_AND_64(int, open, const char *path, int flags, ...)
{
    Place place = files_find(path);
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = read_mode(flags, arguments);
    va_end(arguments);
    return place.files ? open_place(place, path, flags) : REAL_CHANGE(open)(path, flags, mode);
}

CALL_AND_64(int, openat, int folder_fd, const char *name, int flags, ...)
{
    const OpenFile *folder = find_open(folder_fd);
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = read_mode(flags, arguments);
    va_end(arguments);
    if (!folder)
        return NEXT(openat)(folder_fd, name, flags, mode);
    g_autofree char *path = g_build_filename(folder->path, name, NULL);

    return open_place(files_find(path), path, flags);
}

CALL(int, close, int fd)
{
    OpenFile *file = find_open(fd);

    if (!file)
        return NEXT(close)(fd);
    node_unref(file->place.node);
    g_clear_pointer(&file->path, g_free);
    return 0;
}

CALL_AND_64(ssize_t, pread, int fd, void *data, size_t size, off_t offset)
{
    const OpenFile *file = find_open(fd);

    if (!file)
        return NEXT(pread)(fd, data, size, offset);
    if (!files_admit(file->place.files, CALL_READ))
        return -1;
    return (ssize_t)node_read(file->place.node, data, size, (size_t)offset);
}

CALL_AND_64(ssize_t, pwrite, int fd, const void *data, size_t size, off_t offset)
{
    const OpenFile *file = find_open(fd);

    if (!file)
        return REAL_CHANGE(pwrite)(fd, data, size, offset);
    int number = files_admit(file->place.files, CALL_WRITE) ? 0 : errno;

    node_write(file->place.node, data, number ? files_tear(file->place.files, size) : size, (size_t)offset);
    return number ? refuse(number) : (ssize_t)size;
}

static ssize_t advance(OpenFile *file, ssize_t size)
{
    file->offset += (size_t)MAX(size, 0);
    return size;
}

CALL(ssize_t, read, int fd, void *data, size_t size)
{
    OpenFile *file = find_open(fd);

    return file ? advance(file, simulated_pread(fd, data, size, (off_t)file->offset)) : NEXT(read)(fd, data, size);
}

CALL(ssize_t, write, int fd, const void *data, size_t size)
{
    OpenFile *file = find_open(fd);

    return file ? advance(file, simulated_pwrite(fd, data, size, (off_t)file->offset))
                : REAL_CHANGE(write)(fd, data, size);
}

static int sync_file(const OpenFile *file)
{
    return files_sync(file->place.files, file->place.node, file->path);
}

CALL(int, fsync, int fd)
{
    return find_open(fd) ? sync_file(find_open(fd)) : REAL_CHANGE(fsync)(fd);
}

CALL(int, fdatasync, int fd)
{
    return find_open(fd) ? sync_file(find_open(fd)) : REAL_CHANGE(fdatasync)(fd);
}

static int resize(const OpenFile *file, size_t size)
{
    if (!files_admit(file->place.files, CALL_WRITE))
        return -1;
    node_resize(file->place.node, size);
    return 0;
}

static int grow(const OpenFile *file, off_t end)
{
    return resize(file, MAX((size_t)end, file->place.node->cached.size));
}

CALL_AND_64(int, ftruncate, int fd, off_t size)
{
    return find_open(fd) ? resize(find_open(fd), (size_t)size) : REAL_CHANGE(ftruncate)(fd, size);
}

CALL_AND_64(int, fallocate, int fd, int mode, off_t offset, off_t size)
{
    return find_open(fd) ? grow(find_open(fd), offset + size) : REAL_CHANGE(fallocate)(fd, mode, offset, size);
}

CALL_AND_64(int, posix_fallocate, int fd, off_t offset, off_t size)
{
    if (!find_open(fd))
        return REAL_CHANGE(posix_fallocate)(fd, offset, size);
    return grow(find_open(fd), offset + size) == 0 ? 0 : errno;
}

static int describe(Place place, struct stat *status)
{
    if (look(place) != 0)
        return -1;
    *status = (struct stat){.st_ino = (uintptr_t)place.node,
                            .st_mode = place.node->is_folder ? S_IFDIR | 0700 : S_IFREG | 0600,
                            .st_nlink = 1,
                            .st_size = (off_t)place.node->cached.size,
                            .st_blksize = 4096};
    return 0;
}

CALL_AND_64(int, fstat, int fd, struct stat *status)
{
    return find_open(fd) ? describe(find_open(fd)->place, status) : NEXT(fstat)(fd, status);
}

CALL_AND_64(int, stat, const char *path, struct stat *status)
{
    Place place = files_find(path);

    return place.files ? describe(place, status) : NEXT(stat)(path, status);
}

CALL_AND_64(int, lstat, const char *path, struct stat *status)
{
    Place place = files_find(path);

    return place.files ? describe(place, status) : NEXT(lstat)(path, status);
}

CALL(int, access, const char *path, int mode)
{
    Place place = files_find(path);

    return place.files ? look(place) : NEXT(access)(path, mode);
}

CALL(int, faccessat, int folder_fd, const char *path, int mode, int flags)
{
    Place place = files_find(path);

    return place.files ? look(place) : NEXT(faccessat)(folder_fd, path, mode, flags);
}

CALL(int, flock, int fd, int operation)
{
    return find_open(fd) ? look(find_open(fd)->place) : NEXT(flock)(fd, operation);
}

CALL(int, mkdir, const char *path, mode_t mode)
{
    Place place = files_find(path);

    return place.files ? create(&place, true) : REAL_CHANGE(mkdir)(path, mode);
}

static int move(Place from, const Place *to)
{
    const Node *lost = to ? to->node : from.node;

    if (!from.node || (lost && g_tree_nnodes(lost->names) > 0))
        return refuse(from.node ? ENOTEMPTY : ENOENT);
    g_assert(!to || to->folder == from.folder);
    if (!files_admit(from.files, CALL_NAME))
        return -1;
    node_rename(from.folder, from.name, to ? to->name : NULL, from.node);
    return 0;
}

CALL(int, rename, const char *from, const char *to)
{
    Place source = files_find(from), target = files_find(to);

    return source.files ? move(source, &target) : REAL_CHANGE(rename)(from, to);
}

CALL(int, unlink, const char *path)
{
    Place place = files_find(path);

    return place.files ? move(place, NULL) : REAL_CHANGE(unlink)(path);
}

CALL(int, rmdir, const char *path)
{
    Place place = files_find(path);

    return place.files ? move(place, NULL) : REAL_CHANGE(rmdir)(path);
}

static OpenFile *find_listing(DIR *listing)
{
    return (uintptr_t)listing - (uintptr_t)open_files < sizeof open_files ? (OpenFile *)listing : NULL;
}

CALL(DIR *, opendir, const char *path)
{
    Place place = files_find(path);

    return place.files ? (DIR *)find_open(open_place(place, path, O_RDONLY)) : NEXT(opendir)(path);
}

CALL_AND_64(struct dirent *, readdir, DIR *listing)
{
    OpenFile *folder = find_listing(listing);

    if (!folder)
        return NEXT(readdir)(listing);
    GTreeNode *next = g_tree_upper_bound(folder->place.node->names, folder->entry.d_name);

    if (next)
        g_strlcpy(folder->entry.d_name, g_tree_node_key(next), sizeof folder->entry.d_name);
    return next ? &folder->entry : NULL;
}

CALL(int, closedir, DIR *listing)
{
    const OpenFile *folder = find_listing(listing);

    return folder ? simulated_close(FIRST_FD + (int)(folder - open_files)) : NEXT(closedir)(listing);
}
