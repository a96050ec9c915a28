#include "peer/key.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

enum { KEY_DIGITS = 2 * sizeof(ClusterKey), MAX_FILE_BYTES = 1024 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define GET_A_KEY "copy it from another member, or make one for a new cluster with \"qsmctl keygen FILE\""

static bool fail(GError **error, const char *path, const char *cause, const char *remedy)
{
    g_autofree char *shown = text_printable(path);

    return error_set(error, "key file %s: %s; %s", shown, cause, remedy);
}

static bool write_new_key(int fd)
{
    ClusterKey key;
    char text[KEY_DIGITS + 1];
    size_t size = sizeof text;

    errno = EIO; /* For the failures that set none. */
    bool is_made = gnutls_rnd(GNUTLS_RND_KEY, key.bytes, sizeof key.bytes) == 0 &&
                   gnutls_hex_encode(&(gnutls_datum_t){key.bytes, sizeof key.bytes}, text, &size) == 0;
    text[KEY_DIGITS] = '\n';
    bool is_written = is_made && write(fd, text, sizeof text) == sizeof text && fsync(fd) == 0;
    explicit_bzero(&key, sizeof key);
    explicit_bzero(text, sizeof text);
    return is_written;
}

bool cluster_key_create(const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0 && errno == EEXIST)
        return fail(error, path, "it exists already", "choose another name, or remove it if no cluster uses it");
    if (fd < 0)
        return fail(error, path, g_strerror(errno), "choose a path in a folder that you can write to");
    bool is_written = write_new_key(fd);
    if (!is_written) {
        fail(error, path, g_strerror(errno), "check the disk and its free space");
        unlink(path);
    }
    close(fd);
    return is_written;
}

/* `text` has room for a terminator after its `size` bytes. */
static bool parse_key(char *text, size_t size, ClusterKey *key)
{
    size_t key_size = sizeof key->bytes;

    text[size] = '\0';
    if (size > MAX_FILE_BYTES || strlen(text) != size)
        return false;
    char *digits = g_strstrip(g_str_has_prefix(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text);
    return strlen(digits) == KEY_DIGITS && strspn(digits, "0123456789abcdefABCDEF") == KEY_DIGITS &&
           gnutls_hex_decode(&(gnutls_datum_t){(uint8_t *)digits, KEY_DIGITS}, key->bytes, &key_size) == 0;
}

static bool read_key(int fd, const char *path, ClusterKey *key, GError **error)
{
    struct stat file;
    char text[MAX_FILE_BYTES + 2];

    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode))
        return fail(error, path, "it is not a regular file", "name the file that \"qsmctl keygen\" wrote");
    if (file.st_mode & (S_IRWXG | S_IRWXO))
        return fail(error, path, "other users can read or change it", "run \"chmod 600\" on it");
    ssize_t size = read(fd, text, sizeof text - 1);
    if (size < 0)
        return fail(error, path, g_strerror(errno), "check the disk");
    bool is_key = parse_key(text, (size_t)size, key);
    explicit_bzero(text, sizeof text);
    return is_key || fail(error, path, "it does not hold a key of 64 hexadecimal digits", GET_A_KEY);
}

bool cluster_key_read(const char *path, ClusterKey *key, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A FIFO must not hang the start. */

    if (fd < 0)
        return fail(error, path, g_strerror(errno), errno == EACCES ? "give it to the user that runs qsmd" : GET_A_KEY);
    bool is_read = read_key(fd, path, key, error);
    close(fd);
    return is_read;
}
