/* config/rule.h: one rule of a partitions.conf while it is read, and the multicast groups that it defines. Private to
 * config/. */
#pragma once
#include "config/draft.h"

enum { IPOIB_QKEY = 0x0b1b }; /* Of an IP group that gives none. */

typedef enum {
    FLAG_MTU,
    FLAG_RATE,
    FLAG_SL,
    FLAG_SCOPE,
    FLAG_QKEY,
    FLAG_TCLASS,
    FLAG_FLOW_LABEL,
    GROUP_FLAGS, /* The rest are for a rule's heading only. */
    FLAG_IPOIB = GROUP_FLAGS,
    FLAG_INDEX0,
    FLAG_DEFMEMBER,
    FLAGS,
} Flag;

extern const char *const rule_flag_names[FLAGS];

typedef struct {
    uint32_t values[GROUP_FLAGS]; /* That of FLAG_SCOPE has a bit for each scope. */
} GroupFlags;

typedef struct {
    Scanner *scanner;
    Draft *draft;
    DraftPartition *entry;
    GroupFlags flags;
    Membership default_membership;
    uint16_t pkey; /* For a heading that gives none. 0 leaves that to the draft. */
    bool has_ipoib, wants_index0;
} Rule;

bool rule_is_ip_group(Gid mgid);
bool rule_set_group_flag(const Scanner *scanner, Flag flag, const Word *word, GroupFlags *flags);
bool rule_add_broadcast_group(const Rule *rule, const char *at);
bool rule_read_group(const Rule *rule, const Word *address); /* What follows "mgid=", up to the end of the line. */
