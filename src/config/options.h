/* config/options.h: qsmd's options. One table in options.c gives the flags, the defaults, the limits and --help. */
#pragma once
#include "model/cluster.h"
#include "model/policy.h"

#define DEFAULT_SOCKET "/run/quorumsm/qsmd.sock"

typedef struct {
    /* Local to this member. */
    uint32_t sm_priority;
    uint64_t guid; /* 0: any port. */
    char *ca_name; /* NULL: any adapter. */
    uint32_t ca_port;
    uint32_t max_wire_smps, max_switch_smps, transaction_timeout, transaction_retries; /* A limit of 0 is none. */
    char *partition_file; /* NULL: none was named, and none is in a usual place. */
    char *key_file, *data_dir, *socket;
    char *member_name, *member_list; /* As typed, or NULL. `cluster` is what they mean. */
    Cluster cluster;                 /* Of one, for a lone member. */
    bool is_observer;                /* It sends only Gets, and reports what a takeover would change. */
    bool is_verbose, wants_version;

    FabricOptions fabric; /* What it proposes if it is the first master of a new cluster. */
} Options;

Options *options_parse(char **arguments, GError **error); /* As main() gets them. --help prints and exits. */
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

FabricOptions fabric_options_default(void);
