/* sm/steps.h: the steps that jobs are made of, by the file that has them. */
#pragma once
#include "sm/sweep.h"

/* survey.c. It ends the job if it finds nothing to do. */
extern const Step step_survey;

/* focus.c */
extern const Step step_note_settled;

/* plan.c. A plan is committed before the next step. */
extern const Step step_plan_all, step_plan_pkeys, step_plan_trees, step_finish, step_finish_pkeys;

/* pkeys.c */
extern const Step step_read_pkeys, step_withdraw_pkeys, step_write_pkeys;

/* pkey_plan.c. It ends the job if a first takeover would take a key from a live port for lack of room. */
extern const Step step_check_pkey_room;

/* qos.c */
extern const Step step_write_qos;

/* m_key_plan.c. It commits as it goes. */
extern const Step step_change_m_keys;

/* preview.c */
extern const Step step_preview_ports, step_preview_routes;

/* vendor_features.c. The second ends the job if a first takeover would cut or misroute traffic that depends on them. */
extern const Step step_ask_features, step_check_features;

/* takeover.c */
extern const Step step_repoint_self, step_repoint;

/* resets.c. The first ends the job if it has reset a link. */
extern const Step step_reset_trunks, step_reset_ends;

/* paving.c */
extern const Step step_pave;

/* ports.c */
extern const Step step_write_own_port, step_write_ports;
extern const Step step_arm_trunks_early, step_activate_trunks_early;
extern const Step step_arm_trunks, step_activate_trunks, step_arm_ends, step_activate_ends;

/* confirm.c */
extern const Step step_confirm_switches, step_confirm_hosts;

/* reregister.c */
extern const Step step_reregister;

/* lft.c */
extern const Step step_read_lfts, step_write_unused_lft_blocks, step_write_lft_waves;

/* mft.c */
extern const Step step_read_mfts, step_shrink_mfts, step_grow_mfts;

/* old_trees.c */
extern const Step step_clear_old_trees;

/* switches.c */
extern const Step step_open_dark_switches, step_open_switches;

/* silence.c. It ends the job if a live switch that needs new tables has just fallen silent. */
extern const Step step_check_silence;

/* knock.c */
extern const Step step_knock;

/* audit.c */
extern const Step step_audit;

/* verify.c */
extern const Step step_verify;
