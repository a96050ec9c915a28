/* The options that are honoured. */
#include "config/option_table.h"

#define LOCAL(field) SCOPE_LOCAL, offsetof(Options, field)
#define POLICY(field) SCOPE_POLICY, offsetof(FabricOptions, field)
#define NUMBER(placeholder, fallback, min, max) KIND_NUMBER, placeholder, #fallback, min, max
#define HEX(placeholder, fallback) KIND_HEX, placeholder, fallback, 0, 0
#define SECRET(fallback) KIND_SECRET, "KEY", #fallback, 0, 0
#define TEXT(placeholder, fallback) KIND_TEXT, placeholder, fallback, 0, 0
#define OFF KIND_BOOLEAN, NULL, "FALSE", 0, 0
#define ON KIND_BOOLEAN, NULL, "TRUE", 0, 0

/* clang-format off */
#define QOS(prefix, kind, ports)                                                                                       \
    {prefix "max_vls", NULL, 0, POLICY(qos_options[kind].max_vls), NUMBER("N", 0, 0, 15),                              \
     "Virtual lanes on " ports "; 0 is not set"},                                                                      \
    {prefix "high_limit", NULL, 0, POLICY(qos_options[kind].high_limit), KIND_LIMIT, "N", "-1", 0, 255,                \
     "The limit of high priority on " ports "; -1 is not set"},                                                        \
    {prefix "vlarb_high", NULL, 0, POLICY(qos_options[kind].vlarb_high), KIND_WEIGHTS, "LIST", NULL, 0, 0,             \
     "VL:WEIGHT pairs of high priority on " ports},                                                                    \
    {prefix "vlarb_low", NULL, 0, POLICY(qos_options[kind].vlarb_low), KIND_WEIGHTS, "LIST", NULL, 0, 0,               \
     "VL:WEIGHT pairs of low priority on " ports},                                                                     \
    {prefix "sl2vl", NULL, 0, POLICY(qos_options[kind].sl2vl), KIND_LANES, "LIST", NULL, 0, 0,                         \
     "The lane of each service level on " ports}
/* clang-format on */

const Option honoured_options[] = {
    {NULL, "config", 'F', LOCAL(config_file), TEXT("FILE", NULL),
     "The options (default: opensm.conf in /etc/opensm or /etc/rdma)"},
    {NULL, "create-config", 'c', LOCAL(config_to_create), TEXT("FILE", NULL), "Write the options to a file and exit"},
    {"partition_config_file", "Pconfig", 'P', LOCAL(partition_file), TEXT("FILE", NULL),
     "The partitions (default: partitions.conf in /etc/opensm or /etc/rdma)"},
    {"qos_policy_file", "qos_policy_file", 'Y', LOCAL(qos_policy_file), TEXT("FILE", NULL),
     "The QoS policy, read if qos is on (default: qos-policy.conf in /etc/opensm or /etc/rdma)"},
    {"root_guid_file", "root_guid_file", 'a', LOCAL(hint_files[HINT_ROOT]), TEXT("FILE", NULL),
     "A hint for routing: switches that are not leaves"},
    {"cn_guid_file", "cn_guid_file", 'u', LOCAL(hint_files[HINT_COMPUTE]), TEXT("FILE", NULL),
     "A hint for routing: the only hosts that make their switch a leaf"},
    {"io_guid_file", "io_guid_file", 'G', LOCAL(hint_files[HINT_IO]), TEXT("FILE", NULL),
     "A hint for routing: hosts that do not make their switch a leaf"},
    {"node_name_map_name", "node-name-map", 0, LOCAL(node_name_map), TEXT("FILE", NULL),
     "Names for nodes (default: ib-node-name-map in /etc/infiniband-diags, /etc/rdma or /etc/opensm)"},
    {"import_dir", "import-dir", 0, LOCAL(import_dir), TEXT("DIR", NULL),
     "OpenSM's guid2lid and guid2mkey, for a new cluster (default: $OSM_CACHE_DIR or /var/cache/opensm)"},
    {"sm_priority", "priority", 'p', LOCAL(sm_priority), NUMBER("N", 0, 0, 15), "Rank in the election; higher wins"},
    {"master_sm_priority", "master-priority", 0, LOCAL(master_sm_priority), NUMBER("N", 0, 0, 15),
     "Its rank while it is master, so that a returning member does not take the role back"},
    {"guid", "guid", 'g', LOCAL(guid), HEX("GUID", NULL), "The local port (default: the first with a link)"},
    {"ca_name", "ca", 0, LOCAL(ca_name), TEXT("NAME", NULL), "The local adapter, such as mlx5_0"},
    {"ca_port", "port", 0, LOCAL(ca_port), NUMBER("NUMBER", 0, 0, 254), "The port on that adapter; 0 is any"},
    {"transaction_timeout", "timeout", 't', LOCAL(transaction_timeout), NUMBER("MS", 200, 1, 600000),
     "How long an SMP waits for its answer"},
    {"transaction_retries", "retries", 0, LOCAL(transaction_retries), NUMBER("N", 3, 0, 1000),
     "How often an SMP is sent again"},
    {"max_wire_smps", "maxsmps", 'n', LOCAL(max_wire_smps), NUMBER("N", 128, 0, INT32_MAX),
     "The most SMPs that may await an answer; 0 is no limit; it starts at 32, and widens while none is lost"},
    {"max_switch_smps", "max-switch-smps", 0, LOCAL(max_switch_smps), NUMBER("N", 4, 0, INT32_MAX),
     "The same for any one switch, starting at 2"},
    {"max_wire_smps_per_device", NULL, 0, LOCAL(max_switch_smps), NUMBER("N", 4, 0, INT32_MAX), NULL},
    {"member_name", "name", 0, LOCAL(member_name), TEXT("NAME", NULL),
     "This member (default: the short host name, or \"local\" if alone)"},
    {"cluster", "cluster", 0, LOCAL(member_list), TEXT("NAME=HOST:PORT,...", NULL),
     "All members, with IPv6 addresses in brackets (default: run alone)"},
    {"key_file", "key-file", 0, LOCAL(key_file), TEXT("FILE", NULL), "The cluster key, from qsmctl keygen"},
    {"data_dir", "data-dir", 0, LOCAL(data_dir), TEXT("DIR", DEFAULT_DATA_DIR), "The log and the snapshots"},
    {"socket", "socket", 0, LOCAL(socket), TEXT("PATH", DEFAULT_SOCKET), "Where qsmctl connects"},
    {"http", "http", 0, LOCAL(http), TEXT("HOST:PORT", NULL), "Where to serve metrics and the status page"},
    {NULL, "observe", 0, LOCAL(is_observer), OFF, "Send only Gets, and report what a takeover would change"},
    {NULL, "once", 'o', LOCAL(runs_once), OFF, "Exit when the subnet is up, or after the observer's report"},
    {"daemon", "daemon", 'B', LOCAL(is_daemon), OFF, "Go into the background once started"},
    {NULL, "pidfile", 'J', LOCAL(pid_file), TEXT("FILE", NULL), "Write the process id to a file"},
    {"log_file", "log_file", 'f', LOCAL(log_file), TEXT("FILE", NULL),
     "Log there as well as to standard error (default in the background: " BACKGROUND_LOG ")"},
    {"log_max_size", "log_limit", 'L', LOCAL(log_max_mib), NUMBER("MIB", 0, 0, INT32_MAX),
     "At this size the log file is renamed to FILE.old; 0 is never"},
    {"accum_log_file", "erase_log_file", 'e', LOCAL(keeps_log), ON,
     "The log file is kept from run to run; the flag empties it at the start"},
    {"log_flags", "D", 'D', LOCAL(log_flags), NUMBER("FLAGS", 3, 0, 255), "Any bit above 0x03 logs details too"},
    {NULL, "verbose", 'v', LOCAL(is_verbose), OFF, "Log details too"},
    {NULL, "V", 'V', LOCAL(is_verbose), OFF, NULL},
    {NULL, "version", 0, LOCAL(wants_version), OFF, "Print the version and exit"},
    {NULL, "help", 'h', LOCAL(wants_help), OFF, "Print the flags and exit"},

    {"subnet_prefix", "subnet_prefix", 0, POLICY(subnet_prefix), HEX("PREFIX", "0xfe80000000000000"),
     "The upper half of every GID"},
    {"m_key", NULL, 0, POLICY(m_key), SECRET(0),
     "The key that guards each port's management; auto gives each port its own while the policy isolates"},
    {"m_key_lease_period", NULL, 0, POLICY(m_key_lease_period), NUMBER("SECONDS", 0, 0, UINT16_MAX),
     "After a wrong M_Key, a port that hears no right one for so long drops its guard; 0 is never, or 60 for auto"},
    {"m_key_protection_level", NULL, 0, POLICY(m_key_protection_level), NUMBER("N", 0, 0, 3),
     "Without the M_Key, 0 lets anyone read all, 1 hides the key, and 2 and 3 refuse reads"},
    {"sm_key", "smkey", 'k', POLICY(sm_key), SECRET(1),
     "The key that subnet managers show each other; auto is a secret one once every port has its own M_Key"},
    {"allowed_sm_guids", NULL, 0, POLICY(allowed_sm_guids), KIND_GUIDS, "LIST", NULL, 0, 0,
     "The ports of other subnet managers that may be given the role while the policy isolates"},
    {"sa_key", NULL, 0, POLICY(sa_key), SECRET(1),
     "The key of trusted SA requests; while the policy isolates, 1 counts only from members' ports"},
    {"lmc", "lmc", 'l', POLICY(lmc), NUMBER("N", 0, 0, 7), "Each end port gets 2^N LIDs"},
    {"lmc_esp0", NULL, 0, POLICY(lmc_esp0), OFF, "So does a switch's enhanced port 0"},
    {"sm_sl", "sm_sl", 0, POLICY(sm_sl), NUMBER("SL", 0, 0, 15), "The service level on which hosts reach the SA"},
    {"part_enforce", "part_enforce", 'Z', POLICY(part_enforce), KIND_ENFORCE, "WAY", "both", 0, 0,
     "Where switches check P_Keys: both, in, out or off"},
    {"no_partition_enforcement", "no_part_enforce", 'N', POLICY(no_partition_enforcement), OFF,
     "The same as part_enforce off"},
    {"allow_both_pkeys", "allow_both_pkeys", 'W', POLICY(allow_both_pkeys), OFF,
     "A port may hold a partition's full and limited keys side by side"},
    {"subnet_timeout", NULL, 0, POLICY(subnet_timeout), NUMBER("N", 18, 0, 31),
     "A packet crosses the subnet in 4.096 us x 2^N"},
    {"packet_life_time", NULL, 0, POLICY(packet_life_time), NUMBER("N", 18, 0, 31),
     "A packet may stay in a switch for 4.096 us x 2^N; above 19 is for ever"},
    {"head_of_queue_lifetime", NULL, 0, POLICY(head_of_queue_lifetime), NUMBER("N", 18, 0, 31),
     "The same at the head of a queue toward a switch"},
    {"leaf_head_of_queue_lifetime", NULL, 0, POLICY(leaf_head_of_queue_lifetime), NUMBER("N", 16, 0, 31),
     "The same toward an end port"},
    {"vl_stall_count", NULL, 0, POLICY(vl_stall_count), NUMBER("N", 7, 0, 7),
     "Packets dropped in a row that stall a lane toward a switch"},
    {"leaf_vl_stall_count", NULL, 0, POLICY(leaf_vl_stall_count), NUMBER("N", 7, 0, 7), "The same toward an end port"},
    {"local_phy_errors_threshold", NULL, 0, POLICY(local_phy_errors_threshold), NUMBER("N", 8, 0, 15),
     "Physical errors at which a port sends a trap"},
    {"overrun_errors_threshold", NULL, 0, POLICY(overrun_errors_threshold), NUMBER("N", 8, 0, 15),
     "The same for buffer overruns"},
    {"max_op_vls", NULL, 0, POLICY(max_op_vls), NUMBER("CODE", 5, 1, 5),
     "The most lanes on a link: 1 to 5 mean 1, 2, 4, 8 and 15"},
    {"force_link_speed", NULL, 0, POLICY(force_link_speed), NUMBER("CODE", 15, 0, 15),
     "LinkSpeedEnabled; 15 is all that a port supports, and 0 leaves it alone"},
    {"force_link_speed_ext", NULL, 0, POLICY(force_link_speed_ext), NUMBER("CODE", 31, 0, 31),
     "LinkSpeedExtEnabled; 31 is all, 30 is none, and 0 leaves it alone"},
    {"force_link_width", NULL, 0, POLICY(force_link_width), NUMBER("CODE", 255, 0, 255),
     "LinkWidthEnabled; 255 is all, and 0 leaves it alone"},
    {"no_clients_rereg", NULL, 0, POLICY(no_clients_rereg), OFF,
     "Do not ask hosts to register again when a manager starts at the same LID"},
    {"sweep_interval", "sweep", 's', POLICY(sweep_interval), NUMBER("SECONDS", 10, 0, 1000000),
     "Time between light sweeps; 0 turns them off"},
    {"sweep_on_trap", NULL, 0, POLICY(sweep_on_trap), ON, "A trap starts a sweep"},
    {"sminfo_polling_timeout", NULL, 0, POLICY(sminfo_polling_timeout), NUMBER("MS", 10000, 1, INT32_MAX),
     "Time between polls of a foreign master"},
    {"polling_retry_number", NULL, 0, POLICY(polling_retry_number), NUMBER("N", 4, 1, 1000),
     "Unanswered polls after which a foreign master counts as dead"},
    {"qos", "qos", 'Q', POLICY(qos), OFF, "Set SL-to-VL and VL arbitration tables, and follow the QoS policy"},
    QOS("qos_", QOS_ANY, "all ports"),
    QOS("qos_ca_", QOS_CA, "adapters"),
    QOS("qos_sw0_", QOS_SW0, "switches' port 0"),
    QOS("qos_swe_", QOS_SWE, "switches' cabled ports"),
    QOS("qos_rtr_", QOS_RTR, "routers"),
    {0},
};
