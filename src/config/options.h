/* config/options.h: qsmd's options, from opensm.conf and then the flags. config/option_table.h lists them. */
#pragma once
#include "model/cluster.h"
#include "model/policy.h"
#include "model/route_hints.h"

#define DEFAULT_SOCKET "/run/quorumsm/qsmd.sock"
#define DEFAULT_DATA_DIR "/var/lib/quorumsm"
#define BACKGROUND_LOG "/var/log/opensm.log"

typedef struct {
    /* Local to this member. */
    uint32_t sm_priority, master_sm_priority;
    uint64_t guid; /* 0: any port. */
    char *ca_name; /* NULL: any adapter. */
    uint32_t ca_port;
    uint32_t max_wire_smps, max_switch_smps, transaction_timeout, transaction_retries; /* A limit of 0 is none. */
    /* NULL: none was named, and none is in a usual place. */
    char *config_file, *partition_file, *qos_policy_file;
    char *node_name_map;
    char *hint_files[HINT_KINDS];
    RouteHints hints; /* From those of `hint_files` that could be read. */
    char *key_file, *data_dir, *import_dir, *socket;
    char *http;                      /* HOST:PORT, or NULL. */
    char *member_name, *member_list; /* As typed, or NULL. `cluster` is what they mean. */
    Cluster cluster;                 /* Of one, for a lone member. */
    char *log_file, *pid_file, *config_to_create;
    uint32_t log_flags, log_max_mib;
    bool is_observer; /* It sends only Gets, and reports what a takeover would change. */
    bool is_verbose, keeps_log, is_daemon, runs_once, wants_version, wants_help;

    FabricOptions fabric; /* What it proposes to the cluster. */
    bool has_settings;    /* The file has any at all. */
    bool has_policy_flags;

    char **arguments;    /* To read it all again. */
    GPtrArray *warnings; /* A sentence for each option that is ignored, or does not do what it says. */
} Options;

/* `arguments` are as main() gets them. It uses getopt(), so one thread at a time may call it. */
Options *options_parse(char **arguments, GError **error);
/* The same from the text of an opensm.conf alone, with no look for other files. `name` is for messages. */
Options *options_parse_text(const char *name, GBytes *text, GError **error);
void options_free(Options *options);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Options, options_free)

FabricOptions fabric_options_default(void);
