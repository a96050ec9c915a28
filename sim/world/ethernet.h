/* world/ethernet.h: the links between members, as TCP makes them: in order, held up by a cut, and ended by a death at
 * once but by silence only after a time. */
#pragma once
#include "model/cluster.h"
#include "world/agenda.h"

typedef struct Ethernet Ethernet;

typedef struct {
    void (*received)(void *user, unsigned from, uint8_t channel, GBytes *message);
    void (*link_changed)(void *user, unsigned peer, bool is_up);
    void *user;
    Actor *actor;
} Station;

Ethernet *ethernet_new(Agenda *agenda, unsigned count);
void ethernet_free(Ethernet *ethernet);

void ethernet_attach(Ethernet *ethernet, unsigned member, const Station *station);
/* With `says_goodbye` the host lives on and resets the connections. The caller then forgets the actor's events. */
void ethernet_detach(Ethernet *ethernet, unsigned member, bool says_goodbye);
void ethernet_review(Ethernet *ethernet); /* Call after an actor stops or resumes. */

void ethernet_send(Ethernet *ethernet, unsigned from, unsigned to, uint8_t channel, GBytes *message);
void ethernet_cut(Ethernet *ethernet, unsigned from, unsigned to, bool is_cut); /* In that direction. */
bool ethernet_joins(const Ethernet *ethernet, unsigned a, unsigned b);          /* No cut either way. */
void ethernet_set_delay_us(Ethernet *ethernet, int most_us);
