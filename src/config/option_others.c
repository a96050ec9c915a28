/* The options of OpenSM 3.3.23, and of NVIDIA's build, that are not honoured. Where one option turns a feature on,
 * that one is unsupported, and those that only tune the feature are needless. */
#include "config/option_table.h"

#define NO_FLAG NULL, 0
#define NEEDLESS(placeholder) SCOPE_NEEDLESS, 0, KIND_ANY, placeholder, NULL, 0, 0
#define UNSUPPORTED(placeholder, silent) SCOPE_UNSUPPORTED, 0, KIND_ANY, placeholder, silent, 0, 0
#define UNSUPPORTED_FILE(silent) SCOPE_UNSUPPORTED, 0, KIND_PATH, "FILE", silent, 0, 0
#define REFUSED(silent) SCOPE_REFUSED, 0, KIND_ANY, NULL, silent, 0, 0
#define REFUSED_FILE SCOPE_REFUSED, 0, KIND_PATH, "FILE", NULL, 0, 0

#define ONE_ENGINE "one engine routes every fabric, and does not use this file"
#define TUNES_ENGINE "it tunes one of OpenSM's routing engines"
#define TUNES_ABSENT "it tunes a feature that is absent"
#define IN_DATABASE "the database holds this state"
#define NO_CONSOLE "qsmctl takes the console's place"

const Option other_options[] = {
    {"routing_engine", "routing_engine", 'R', SCOPE_UNSUPPORTED, 0, KIND_LIST, "NAMES",
     "minhop updn dnup ftree dor lash sssp dfsssp nue no_fallback", 0, 0,
     "one engine gives fixed routes on one lane, free of credit loops on any fabric"},
    {"ids_guid_file", "ids_guid_file", 'm', UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"guid_routing_order_file", "guid_routing_order_file", 'X', UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"port_prof_ignore_file", "ignore_guids", 'i', UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"hop_weights_file", "hop_weights_file", 'w', UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"port_search_ordering_file", "port_search_ordering_file", 'O', UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"dimn_ports_file", "dimn_ports_file", 0, UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"lid_matrix_dump_file", "lid_matrix_file", 'M', UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"lfts_file", "lfts_file", 'U', UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"mc_roots_file pgrp_policy_file topo_policy_file rch_policy_file held_back_sw_file", NO_FLAG,
     UNSUPPORTED_FILE(NULL), ONE_ENGINE},
    {"mc_primary_root_guid mc_secondary_root_guid", NO_FLAG, UNSUPPORTED(NULL, "0"), ONE_ENGINE},
    {"avoid_throttled_links", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "routes take no account of a link's speed"},
    {"prefix_routes_file", "prefix_routes_file", 0, UNSUPPORTED_FILE("prefix-routes.conf"),
     "there is no routing between subnets"},
    {"rtr_aguid_enable router_policy_enabled", NO_FLAG, UNSUPPORTED(NULL, "0 FALSE"),
     "there is no routing between subnets"},
    {"reassign_lids", "reassign_lids", 'r', UNSUPPORTED(NULL, "FALSE"), "a port keeps the LID that it has"},
    {"honor_guid2lid_file", "honor_guid2lid", 'x', UNSUPPORTED(NULL, "FALSE"),
     "guid2lid is read once, for a new cluster, and a live LID outranks it"},
    {"keep_pkey_indexes", NO_FLAG, UNSUPPORTED(NULL, "TRUE"), "a P_Key always keeps its index"},
    {"ignore_other_sm", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "other subnet managers always take part in the election"},
    {NULL, "debug", 'd', UNSUPPORTED("N", "2"), "use -v, or qsmctl trace on"},
    {"force_heavy_sweep", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "send SIGCONT for a sweep"},
    {"fdr10", NO_FLAG, UNSUPPORTED(NULL, "0 1 255"), "vendors' link speeds are left as they are"},
    {"max_op_vls_ca max_op_vls_sw max_op_vls_rtr", NO_FLAG, UNSUPPORTED(NULL, "0"), "max_op_vls holds for all ports"},
    {"force_link_speed_ext2", NO_FLAG, UNSUPPORTED(NULL, "0 7"), "XDR speeds are left as they are"},
    {"max_neighbor_mtu", NO_FLAG, UNSUPPORTED(NULL, "0"), "a link gets the largest MTU that both ends have"},
    {"default_mcg_mtu default_mcg_rate", NO_FLAG, UNSUPPORTED(NULL, "0"), "give mtu and rate in partitions.conf"},
    {"override_create_mcg_sl", NO_FLAG, UNSUPPORTED(NULL, "0xff"), "give sl in partitions.conf"},
    {"sm_assigned_guid", NO_FLAG, UNSUPPORTED(NULL, "0"), "the form of assigned alias GUIDs is fixed"},
    {"disable_multicast", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "multicast is always on"},
    {"ipoib_mcgroup_creation_validation mcgroup_join_validation", NO_FLAG, UNSUPPORTED(NULL, "TRUE"),
     "joins are always checked"},
    {"consolidate_ipv4_mask", NO_FLAG, UNSUPPORTED(NULL, "0xffffffff"), "IPv4 groups do not share multicast LIDs"},
    {"consolidate_ipv6_snm_req", "consolidate_ipv6_snm_req", 0, UNSUPPORTED(NULL, "FALSE"),
     "the SA decides which groups share a multicast LID"},
    {"use_original_extended_sa_rates_only", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "the SA reports each link's own rate"},
    {"max_rate_enum", NO_FLAG, UNSUPPORTED(NULL, "63"), "the SA reports each link's own rate"},
    {"sa_pr_full_world_queries_allowed sa_check_sgid_spoofing", NO_FLAG, UNSUPPORTED(NULL, "TRUE"),
     "the SA's checks and limits are fixed"},
    {"sa_rate_threshold", NO_FLAG, UNSUPPORTED(NULL, "0"), "the SA's checks and limits are fixed"},
    {"sa_db_file", "sadb_file", 'S', UNSUPPORTED_FILE(NULL), "hosts register again when the cluster first takes over"},
    {"babbling_port_policy", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "no port is disabled for its traps"},
    {"hm_ports_health_policy_file", NO_FLAG, UNSUPPORTED_FILE(NULL), "there is no health monitor"},
    {"enable_quirks", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "paths of Tavor adapters are not limited to an MTU of 1024"},
    {"perfmgr", "perfmgr", 0, UNSUPPORTED(NULL, "FALSE"), "port counters are not collected"},
    {"congestion_control", "congestion_control", 0, UNSUPPORTED(NULL, "FALSE"), "congestion control is left as it is"},
    {"mlnx_congestion_control", NO_FLAG, UNSUPPORTED(NULL, "0 1"), "congestion control is left as it is"},
    {"virt_enabled", NO_FLAG, UNSUPPORTED(NULL, "0 1"), "virtual ports are not managed"},
    {"sharp_enabled", NO_FLAG, UNSUPPORTED(NULL, "0 1"), "SHARP is left as it is"},
    {"fast_recovery_enabled", NO_FLAG, UNSUPPORTED(NULL, "0 1"), "switches' fast recovery is left as it is"},
    {"enable_sm_port_failover", NO_FLAG, UNSUPPORTED(NULL, "FALSE"), "another member takes over from a failed port"},
    {"enhanced_qos_policy_file device_configuration_file", NO_FLAG, UNSUPPORTED_FILE(NULL),
     "no vendor's attribute is written"},
    {"event_plugin_name plugin_name", NO_FLAG, UNSUPPORTED(NULL, NULL), "there are no plugins"},
    {"console", "console", 'q', UNSUPPORTED("MODE", "off"), NO_CONSOLE},
    {"log_prefix", "log_prefix", 0, UNSUPPORTED("TEXT", NULL), "log lines have no prefix"},

    {"sm_inactive", "inactive", 'I', REFUSED("FALSE"), "qsmd would manage the fabric, which --observe does not"},
    {"m_key_per_port", NO_FLAG, REFUSED("FALSE"), "all ports would share one M_Key, unless m_key is auto"},
    {"cc_key_enable vs_key_enable n2n_key_enable", NO_FLAG, REFUSED("0 1"), "new ports would not get that key"},
    {"sa_enhanced_trust_model", NO_FLAG, REFUSED("FALSE"), "untrusted hosts could ask the SA for more"},
    {"service_name2key_map_file", NO_FLAG, REFUSED_FILE, "any host could register those services"},
    {"tenants_policy_enabled", NO_FLAG, REFUSED("FALSE"), "only partitions keep tenants apart"},
    {"topo_config_enabled", NO_FLAG, REFUSED("FALSE"), "links that the file forbids would come up"},
    {"master_sm_lid lids_per_rtr", NO_FLAG, REFUSED("0"), "ports would get other LIDs"},

    {"connect_roots", "connect_roots", 'z', NEEDLESS(NULL), "all switches reach each other"},
    {"use_ucast_cache", "ucast_cache", 'A', NEEDLESS(NULL), "routes change only where they must"},
    {"port_shifting", "port-shifting", 0, NEEDLESS(NULL), TUNES_ENGINE},
    {"scatter_ports", "scatter-ports", 0, NEEDLESS("SEED"), TUNES_ENGINE},
    {"max_reverse_hops", "max_reverse_hops", 'H', NEEDLESS("N"), TUNES_ENGINE},
    {"guid_routing_order_no_scatter", "guid_routing_order_no_scatter", 0, NEEDLESS(NULL), TUNES_ENGINE},
    {"do_mesh_analysis", "do_mesh_analysis", 0, NEEDLESS(NULL), TUNES_ENGINE},
    {"lash_start_vl", "lash_start_vl", 0, NEEDLESS("VL"), TUNES_ENGINE},
    {"nue_max_num_vls", "nue_max_num_vls", 0, NEEDLESS("N"), TUNES_ENGINE},
    {"torus_config", "torus_config", 0, NEEDLESS("FILE"), TUNES_ENGINE},
    {"port_profile_switch_nodes quasi_ftree_indexing nue_include_switches calculate_missing_routes max_cas_on_spine "
     "find_roots_color_algorithm dfp_find_roots_color_algorithm dfp_max_cas_on_spine dfp_down_up_turns_mode "
     "offsweep_balancing_enabled offsweep_balancing_window pqft_structure updn_lid_tracking_mode "
     "updn_lid_tracking_converge_routes updn_lid_tracking_prefer_total_routes multicast_optimization "
     "use_scatter_for_switch_lid improved_lmc_path_distribution dor_hyper_cube_mode routing_flags "
     "enable_inc_mc_routing "
     "max_topologies_per_sw auto_join_hca_wo_topo enable_vl_packing adv_routing_engine ar_sl_mask ar_mode "
     "enable_ar_by_device_cap ar_tree_asymmetric_flow ar_transport_mask cache_ar_group_id adaptive_timeout_sl_mask "
     "shield_mode pfrn_sl pfrn_mask_clear_timeout pfrn_mask_force_clear_timeout hbf_sl_mask hbf_hash_type "
     "hbf_seed_type hbf_seed hbf_hash_fields hbf_weights",
     NO_FLAG, NEEDLESS(NULL), TUNES_ENGINE},
    {"exit_on_fatal", "stay_on_fatal", 'y', NEEDLESS(NULL), "a fault of the fabric never ends qsmd"},
    {"console_port", "console-port", 'C', NEEDLESS("PORT"), NO_CONSOLE},
    {"dump_files_dir", "dump_files_dir", 0, NEEDLESS("DIR"), IN_DATABASE},
    {"sa_db_dump sa_db_dump_file sm_db_dump load_inform_info_from_sadb fsync_high_avail_files enable_subnet_lst "
     "subnet_lst_file ftree_ca_order_dump_file dump_ar virt_dump_file get_mft_tables",
     NO_FLAG, NEEDLESS(NULL), IN_DATABASE},
    {"m_key_lookup use_mfttop max_wire_smps2 max_smps_timeout long_transaction_timeout max_msg_fifo_timeout "
     "max_msg_fifo_len single_thread smp_threads gmp_threads gmp_traps_threads_num routing_threads_num "
     "max_threads_per_core use_optimized_slvl use_optimized_port_mask_slvl drop_event_subscriptions "
     "drop_subscr_on_report_fail reports max_sa_reports_queued max_sa_reports_on_wire enable_queries_during_routing "
     "force_heavy_sweep_window sweep_every_hup_signal max_seq_redisc max_alt_dr_path_retries validate_smps "
     "client_rereg_mode rereg_on_guid_migr aguid_inout_notice aguid_default_hop_limit sm_assign_guid_func "
     "suppress_mc_pkey_traps allow_sm_port_reset port_speed_change_action port_ext_speed_change_action "
     "port_ext_speed2_change_action port_mtu_change_action port_vl_change_action standalone enable_crashd",
     NO_FLAG, NEEDLESS(NULL), "it tunes OpenSM's own workings"},
    {"force_log_flush per_module_logging_file suppress_sl2vl_mad_status_errors syslog_log_flags osm_stats_interval "
     "osm_stats_dump_limit osm_stats_dump_per_sm_port osm_perflog_dump_limit enable_performance_logging "
     "verbose_bypass_policy_file activity_report_subjects",
     NO_FLAG, NEEDLESS(NULL), "it tunes OpenSM's logs"},
    {"perfmgr_sweep_time_s", "perfmgr_sweep_time_s", 0, NEEDLESS("SECONDS"), TUNES_ABSENT},
    {"cc_key", "cc_key", 0, NEEDLESS("KEY"), TUNES_ABSENT},
    {"perfmgr_redir perfmgr_max_outstanding_queries perfmgr_ignore_cas perfmgr_rm_nodes perfmgr_log_errors "
     "perfmgr_query_cpi perfmgr_xmit_wait_log perfmgr_xmit_wait_threshold event_db_dump_file event_plugin_options "
     "cc_max_outstanding_mads cc_sw_cong_setting_control_map cc_sw_cong_setting_victim_mask "
     "cc_sw_cong_setting_credit_mask cc_sw_cong_setting_threshold cc_sw_cong_setting_packet_size "
     "cc_sw_cong_setting_credit_starvation_threshold cc_sw_cong_setting_credit_starvation_return_delay "
     "cc_sw_cong_setting_marking_rate cc_ca_cong_setting_port_control cc_ca_cong_setting_control_map "
     "cc_ca_cong_setting_ccti_timer cc_ca_cong_setting_ccti_increase cc_ca_cong_setting_trigger_threshold "
     "cc_ca_cong_setting_ccti_min cc_cct congestion_control_policy_file ppcc_algo_dir cc_key_lease_period "
     "cc_key_protect_bit vs_key_lease_period vs_key_ci_protect_bits vs_max_outstanding_mads n2n_key_lease_period "
     "n2n_key_protect_bit n2n_max_outstanding_mads key_mgr_seed",
     NO_FLAG, NEEDLESS(NULL), TUNES_ABSENT},
    {"hm_unhealthy_ports_checks hm_ca_reboot_action hm_sw_reboot_action hm_num_reboots hm_reboots_period_secs "
     "hm_ca_unresponsive_action hm_sw_unresponsive_action hm_num_no_resp_sweeps hm_num_no_resp_sweeps_window "
     "hm_ca_noisy_action hm_sw_noisy_action hm_num_traps hm_num_traps_period_secs hm_ca_seterr_action "
     "hm_sw_seterr_action hm_num_set_err_sweeps hm_num_set_err_sweeps_window hm_ca_flapping_action "
     "hm_sw_flapping_action hm_num_flapping_sweeps hm_num_flapping_sweeps_window hm_ca_illegal_action "
     "hm_sw_illegal_action hm_num_illegal hm_ca_manual_action hm_sw_manual_action",
     NO_FLAG, NEEDLESS(NULL), TUNES_ABSENT},
    {"sa_etm_allow_untrusted_proxy_requests sa_etm_allow_untrusted_guidinfo_rec sa_etm_allow_guidinfo_rec_by_vf "
     "sa_etm_max_num_mcgs sa_etm_max_num_srvcs sa_etm_max_num_event_subs tenants_policy_file topo_config_file "
     "fast_recovery_conf_file enhanced_qos_vport0_unlimit_default_rl virt_max_ports_in_process virt_default_hop_limit "
     "enable_virt_rec_ext router_policy_file rtr_pr_flow_label rtr_pr_tclass rtr_pr_sl rtr_pr_mtu rtr_pr_rate "
     "rtr_selection_function rtr_selection_seed rtr_selection_algo_parameters support_mepi_speeds mepi_enabled_speeds "
     "mepi_cache_enabled port_mepi_speed_change_action additional_mepi_force_devices support_mlnx_enhanced_link "
     "mlnx_enhanced_link_enable port_ame_bit_change_action additional_gi_supporting_devices disable_default_gi_support",
     NO_FLAG, NEEDLESS(NULL), TUNES_ABSENT},
    {0},
};
