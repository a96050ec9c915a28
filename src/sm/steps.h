/* sm/steps.h: the steps that jobs are made of, by the file that has them. */
#pragma once
#include "sm/sweep.h"

/* survey.c. It ends the job if it finds nothing to do. */
extern const Step step_survey;

/* plan.c. A plan is committed before the next step. */
extern const Step step_plan_all, step_plan_pkeys, step_plan_trees, step_finish;

/* pkeys.c */
extern const Step step_read_pkeys, step_write_pkeys;

/* ports.c */
extern const Step step_repoint_self, step_repoint_switches, step_repoint_hosts;
extern const Step step_write_own_port, step_write_ports;
extern const Step step_arm_trunks, step_activate_trunks, step_arm_ends, step_activate_ends;

/* lft.c */
extern const Step step_read_lfts, step_write_unused_lft_blocks, step_write_lft_waves;

/* mft.c */
extern const Step step_read_mfts, step_shrink_mfts, step_grow_mfts;

/* switches.c */
extern const Step step_open_dark_switches, step_open_switches;

/* audit.c */
extern const Step step_audit;
