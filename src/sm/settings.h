/* sm/settings.h: what each port's PortInfo and each switch's SwitchInfo should say. Pure functions of the plan. */
#pragma once
#include "sm/sweep.h"

bool port_carries_data(const Port *port); /* It has a cable, or is an enhanced port 0. */
uint8_t agreed_mtu(const Port *port);
uint8_t agreed_vls(const Sm *sm, const Port *port);
PortSettings port_settings_wanted(const Sm *sm, const Port *port);
/* Writing them again would change nothing: the port shows them, or they were the last that it accepted. */
bool port_has_settings(const Port *port, const PortSettings *wanted);

uint16_t planned_lft_top(const Sm *sm, const Switch *sw);
uint16_t planned_mft_top(const Sm *sm, const Switch *sw);
/* The MulticastFDBTop that a switch has refused or not kept, so that it is left with none. Otherwise 0. */
uint16_t declined_mft_top(const Switch *sw);
SwitchSettings switch_settings_wanted(const Sm *sm, Node *node);
bool switch_has_settings(const Switch *sw, const SwitchSettings *wanted);

/* How many blocks of its tables are in use. */
unsigned lft_blocks(const Sm *sm, const Switch *sw);
unsigned mft_blocks(const Sm *sm, const Switch *sw);
bool holds_blocks(const uint8_t *held, unsigned count);
