/* preload/request.h: the library's side of the protocol. Any thread may call. Failures give -1 and errno. */
#pragma once
#include "preload/protocol.h"

#include <stdbool.h>
#include <sys/types.h>

bool path_is_modelled(const char *path);
uint64_t device_of(int fd); /* A number for each open of a device, and 0 for all else. Leaves errno alone. */

int request_open(const char *path, int flags);
int request_access(const char *path);
int request_list(const char *path, char *real_path, size_t size);
int request_call(int fd, RequestKind kind, uint32_t value, const void *data, size_t length); /* The reply's value. */
ssize_t request_write(int fd, uint64_t device, const void *buffer, size_t count);
ssize_t request_read(int fd, void *buffer, size_t count);
