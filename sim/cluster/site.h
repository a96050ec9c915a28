/* cluster/site.h: what a random story's site is like, and the events that its hosts feel. */
#pragma once
#include "cluster/sim.h"

void site_vary_hosts(Sim *sim);    /* Child interfaces, IPv6, old kernels and late joins, before the story begins. */
void site_vary_firmware(Sim *sim); /* Likewise: some devices are slow, busy or odd. */
void site_change_parameter(Sim *sim, const char *asked);
void site_move_index0(Sim *sim, const char *asked); /* Hosts enter or leave a tenant whose key is at index 0. */
void site_reboot_host(Sim *sim);
/* Every device and member loses power. The devices and most members return, in any order. */
void site_lose_power(Sim *sim);
void site_limit_default(Sim *sim, const char *name); /* Makes some hosts limited members of the default partition. */
