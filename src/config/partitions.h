/* config/partitions.h: OpenSM's partitions.conf. The results are as partitions_new() describes, and always hold the
 * default partition, with every port in it and SELF a full member: hosts reach the SA through it. */
#pragma once
#include "model/policy.h"

enum { PARTITIONS_MAX_BYTES = 16 << 20 };

/* `name` is for messages: "NAME:LINE:COLUMN: cause; remedy". */
GPtrArray *partitions_parse(const char *name, GBytes *text, GError **error);
GPtrArray *partitions_default(void); /* With no file: everyone a full member, with IPoIB. */

/* Pieces of a rule, from a command line. */
typedef struct {
    uint64_t guid;         /* Or 0. */
    unsigned classes;      /* A bit for each PortClass. */
    Membership membership; /* MEMBERSHIP_NONE if it gives none. */
} PortMention;

bool partitions_parse_port(const char *word, PortMention *mention, GError **error);
/* NAME[=PKEY][,FLAG...], with `pkey` if it gives none. A defmember flag changes `default_membership`. */
Partition *partitions_parse_heading(const char *word, uint16_t pkey, Membership *default_membership, GError **error);
