/* sa/bounds.h: how much hosts may have the SA hold. A port is the physical one that sent the request. */
#pragma once

enum {
    SA_SURE_PORT_GROUPS = 64,
    SA_MAX_PORT_GROUPS = 16000, /* With IPv6 a host sends to one group for each of its peers. */
    SA_MAX_MEMBERSHIPS = 1 << 22,

    SA_SURE_PORT_SERVICES = 4,
    SA_MAX_PORT_SERVICES = 4096,
    SA_MAX_SERVICES = 1 << 17,

    SA_MAX_PORT_SUBSCRIPTIONS = 64,

    SA_SURE_PARTITION_MLIDS = 16, /* Beside those of its configured groups. */

    SA_CLEANUP_SLICE =
        2048, /* About how many memberships one batch looks at, of ports that may have to give them up. */
};
