#include "peer/key.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

enum { KEY_DIGITS = 2 * KEY_BYTES, MAX_FILE_BYTES = 1024 };

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define GET_A_KEY "copy it from another member, or make one for a new cluster with \"qsmctl keygen FILE\""

static const char *const labels[] = {[KEY_ALONE] = "", [KEY_WITH_NEXT] = "next ", [KEY_WITH_PREVIOUS] = "previous "};

static bool fail(GError **error, const char *path, const char *cause, const char *remedy)
{
    g_autofree char *shown = text_printable(path);

    return error_set(error, "key file %s: %s; %s", shown, cause, remedy);
}

static bool draw_key(uint8_t bytes[KEY_BYTES])
{
    errno = EIO; /* For the failures that set none. */
    return gnutls_rnd(GNUTLS_RND_KEY, bytes, KEY_BYTES) == 0;
}

static bool write_line(int fd, const char *label, const uint8_t bytes[KEY_BYTES])
{
    char digits[KEY_DIGITS + 1];
    bool is_written =
        gnutls_hex_encode(&(gnutls_datum_t){(uint8_t *)bytes, KEY_BYTES}, digits, &(size_t){sizeof digits}) == 0 &&
        dprintf(fd, "%s%s\n", label, digits) > 0;

    explicit_bzero(digits, sizeof digits);
    return is_written;
}

static bool write_key(int fd, const ClusterKey *key)
{
    return write_line(fd, "", key->bytes) &&
           (key->stage == KEY_ALONE || write_line(fd, labels[key->stage], key->other)) && fsync(fd) == 0;
}

static bool write_new_key(int fd)
{
    ClusterKey key = {0};
    bool is_written = draw_key(key.bytes) && write_key(fd, &key);

    explicit_bzero(&key, sizeof key);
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

/* Moves `text` past the digits and the blanks after them. */
static bool parse_digits(char **text, uint8_t bytes[KEY_BYTES])
{
    if (strspn(*text, "0123456789abcdefABCDEF") != KEY_DIGITS ||
        gnutls_hex_decode(&(gnutls_datum_t){(uint8_t *)*text, KEY_DIGITS}, bytes, &(size_t){KEY_BYTES}) != 0)
        return false;
    *text += KEY_DIGITS + strspn(*text + KEY_DIGITS, " \t\r\n");
    return true;
}

/* `text` has room for a terminator after its `size` bytes. */
static bool parse_key(char *text, size_t size, ClusterKey *key)
{
    text[size] = '\0';
    if (size > MAX_FILE_BYTES || strlen(text) != size)
        return false;
    char *rest = g_strstrip(g_str_has_prefix(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text);

    *key = (ClusterKey){0};
    if (!parse_digits(&rest, key->bytes))
        return false;
    for (KeyStage stage = KEY_WITH_NEXT; stage < KEY_STAGES; stage++)
        if (g_str_has_prefix(rest, labels[stage]))
            key->stage = stage;
    rest += strlen(labels[key->stage]);
    return (key->stage == KEY_ALONE || parse_digits(&rest, key->other)) && !*rest;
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

/* The file keeps its owner, who is seldom the operator. */
static bool replace_file(const char *path, const ClusterKey *key)
{
    g_autofree char *target = realpath(path, NULL);
    struct stat file;

    if (!target || stat(target, &file) != 0)
        return false;
    g_autofree char *draft = g_strconcat(target, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(draft, O_WRONLY | O_CLOEXEC, 0600);

    if (fd < 0)
        return false;
    bool is_replaced = fchown(fd, file.st_uid, (gid_t)-1) == 0 && write_key(fd, key) && rename(draft, target) == 0;
    int cause = errno;

    if (!is_replaced)
        unlink(draft);
    close(fd);
    errno = cause;
    return is_replaced;
}

bool cluster_key_advance(const char *path, ClusterKey *key, GError **error)
{
    key->stage = (key->stage + 1) % KEY_STAGES;
    for (unsigned i = 0; key->stage == KEY_WITH_PREVIOUS && i < KEY_BYTES; i++) {
        uint8_t old = key->bytes[i];

        key->bytes[i] = key->other[i];
        key->other[i] = old;
    }
    return ((key->stage != KEY_WITH_NEXT || draw_key(key->other)) && replace_file(path, key)) ||
           fail(error, path, g_strerror(errno), "run this as a user who may write to its folder, and check the disk");
}

void key_fingerprint(const uint8_t bytes[KEY_BYTES], char print[KEY_PRINT_BYTES])
{
    g_autofree char *hash = g_compute_hmac_for_string(G_CHECKSUM_SHA256, bytes, KEY_BYTES, "key fingerprint", -1);

    g_strlcpy(print, hash, KEY_PRINT_BYTES);
}

void cluster_key_id(const ClusterKey *key, char id[KEY_ID_BYTES])
{
    char first[KEY_PRINT_BYTES], other[KEY_PRINT_BYTES];

    key_fingerprint(key->bytes, first);
    key_fingerprint(key->other, other);
    g_snprintf(id, KEY_ID_BYTES, key->stage == KEY_ALONE ? "%s" : "%s %s%s", first, labels[key->stage], other);
}
