#include "config/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"

/* Not g_file_get_contents(), which has no limit: the path may be a pipe or a device. */
GBytes *text_file_read(const char *path, size_t max_bytes, GError **error)
{
    g_autofree char *data = g_malloc(max_bytes + 1);
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(data, 1, max_bytes + 1, file) : 0;
    int failure = !file || ferror(file) ? errno : 0;

    if (file)
        fclose(file);
    if (failure)
        error_set(error, "cannot read %s: %s; check the path and its permissions", path, g_strerror(failure));
    else if (size > max_bytes)
        error_set(error, "%s is larger than %zu MiB; check that it is the right file", path, max_bytes >> 20);
    return failure || size > max_bytes ? NULL : g_bytes_new(data, size);
}

bool text_file_is_absent(const char *path)
{
    struct stat status;

    return lstat(path, &status) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

bool text_file_write(const char *path, const char *text, GError **error)
{
    g_autoptr(GError) cause = NULL;
    struct stat status;
    /* What is no plain file, such as /dev/stdout, must be written to and not replaced. */
    bool is_plain = lstat(path, &status) != 0 || S_ISREG(status.st_mode);
    FILE *stream = NULL;

    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        chmod(path, 0600); /* The new contents may inherit the mode. */
    if (is_plain)
        return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &cause) ||
               error_set(error, "cannot write %s: %s; check the folder and its permissions", path, cause->message);
    mode_t mask = umask(0077);
    bool is_written = (stream = fopen(path, "we")) && fputs(text, stream) >= 0;

    umask(mask);
    return (stream && fclose(stream) == 0 && is_written) ||
           error_set(error, "cannot write %s: %s; name a plain file", path, g_strerror(errno));
}
