/* story.h: what the scenarios share. The fixture owns the Sim, and prints its seed and trace if a test fails. */
#pragma once
#include "unit/testing.h"

#include "cluster/sim.h"

typedef struct {
    Sim *sim;
    bool has_ended;
} Story;

int story_setup(void **state);
int story_teardown(void **state);
#define STORY(name) cmocka_unit_test_setup_teardown(name, story_setup, story_teardown)

/* Replaces the story's Sim. A seed of 0 is test_seed(). */
Sim *story_new(void **state, SimSetup setup);
Sim *story_begin(void **state, SimSetup setup); /* Also starts every member, and settles with sm1 as master. */
void story_end(void **state);                   /* Settles, and fails the test if a promise was broken. */
/* Replaces the story's Sim by a whole random story, which must break no promise. */
void story_run_seed(void **state, Sim *(*run)(uint32_t seed), uint32_t seed);

#define assert_master(sim, name) assert_string_equal(sim_master(sim) ? sim_master(sim) : "none", name)
#define assert_reply(sim, member, line, status) assert_int_equal(sim_command(sim, member, line)->exit_status, status)
#define assert_says(text, part) assert_non_null(strstr(text, part))

bool story_hosts_get_paths(Sim *sim, const char *from, const char *to); /* Asks as IPoIB does, and waits 50 ms. */
FabPort *story_uplink(Sim *sim, const char *host);                      /* Of that host's leaf. */
void story_pull(Sim *sim, FabPort *port);
void story_replug(Sim *sim, FabPort *port);
bool story_can_reach(Sim *sim, const char *from, const char *to);
unsigned story_host(Sim *sim, const char *name);
