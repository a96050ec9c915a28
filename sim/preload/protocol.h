/* preload/protocol.h: what the preloaded library and qsm-fabric say to each other.
 * An open device is a SOCK_SEQPACKET connection. The server sends nothing on it but received MADs, so poll works as it
 * is. Each request brings a pipe for its reply, so the library needs no state that an exec or a fork could lose.
 * Only a write that cannot fail comes without one (preload/posting.h). */
#pragma once
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#define FABRIC_SOCKET_VARIABLE "QSM_FABRIC_SOCKET"

enum {
    UMAD_HEADER_BYTES = 64,
    UMAD_BYTES = UMAD_HEADER_BYTES + 256,
    /* Of a longer MAD, a message has this much, and a memfd that comes with it has the whole. */
    INLINE_BYTES = 16384,
};

typedef enum {
    /* The first request of a connection. Its data is the host's name and a path, each with its NUL. */
    REQUEST_OPEN,   /* The value is open's flags. A file's text follows the reply. */
    REQUEST_ACCESS, /* Opens nothing. */
    REQUEST_LIST,   /* The path of a real folder with the same names in it follows the reply. */
    /* Later ones. */
    REQUEST_WRITE,
    REQUEST_REGISTER,   /* The data is a Registration, and the reply's value is the agent's id. */
    REQUEST_UNREGISTER, /* The value is the agent's id. */
    REQUEST_SHORT_READ,
} RequestKind;

typedef struct {
    uint32_t kind, value;
    uint64_t length; /* Of the data that follows. */
} RequestHeader;

typedef struct {
    uint64_t methods[2];
    uint8_t mgmt_class, class_version, rmpp_version, padding[5];
} Registration;

typedef struct {
    int32_t error;
    uint32_t value;
} Reply;

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
} Attachments;

/* Attaches one or two descriptors. */
static inline void attach(struct msghdr *message, Attachments *space, const int *fds, size_t count)
{
    memset(space, 0, sizeof *space);
    space->header.cmsg_level = SOL_SOCKET;
    space->header.cmsg_type = SCM_RIGHTS;
    space->header.cmsg_len = CMSG_LEN(count * sizeof(int));
    memcpy(space->bytes + CMSG_LEN(0), fds, count * sizeof(int));
    message->msg_control = space;
    message->msg_controllen = CMSG_SPACE(count * sizeof(int));
}

/* Returns -1 if the message came with fewer. */
static inline int attachment(struct msghdr *message, size_t index)
{
    int fd = -1;

    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part))
        if (part->cmsg_type == SCM_RIGHTS && part->cmsg_len >= CMSG_LEN((index + 1) * sizeof(int)))
            memcpy(&fd, CMSG_DATA(part) + index * sizeof(int), sizeof fd);
    return fd;
}
