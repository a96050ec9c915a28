/* fabric/faults.h: what goes wrong in a fabric. */
#pragma once
#include "fabric/fabric.h"

typedef enum { FAB_NOISE_ALL, FAB_NOISE_REQUESTS, FAB_NOISE_ANSWERS, FAB_NOISE_TRAPS } FabNoiseScope;

/* Percentages of MADs. Only what a program receives is garbled, so that noise never writes to a device. */
typedef struct {
    double lose, late, duplicate, garble;
    int64_t late_us;
    FabNoiseScope scope;
    uint16_t attribute; /* 0 is any. */
} FabNoise;

void fab_set_noise(Fab *fab, const FabNoise *noise);           /* Drawn once for each MAD that leaves its node. */
void fab_port_set_noise(FabPort *port, const FabNoise *noise); /* For those that cross this port. NULL ends either. */

void fab_unlink(FabPort *port);
bool fab_relink(FabPort *port);        /* To its last peer. False if it had none, or either end is in use. */
bool fab_link(FabPort *a, FabPort *b); /* False if either is in use or is a port 0. */
void fab_port_clear(FabPort *port);    /* Unlinks it, and it forgets what it was told. */
/* The link is down for one period and up for the next, `count` times. A count of 0 stops it. */
void fab_flap(FabPort *port, int64_t period_us, unsigned count);
/* From its next training on, the link has one lane, or no extended speed, whatever its ends have enabled. */
void fab_port_degrade(FabPort *port, bool is_narrow, bool is_slow);
/* The cable is pulled just after its switch next answers a Get of SwitchInfo. */
void fab_unlink_after_switch_info(FabPort *port);

void fab_port_refuse_info(FabPort *port, bool refuses);  /* Each Get of its PortInfo gets the status 0x001C. */
void fab_node_refuse(FabNode *node, uint16_t attribute); /* So does each Set of that attribute. 0 ends it. */
void fab_node_mute(FabNode *node, bool is_mute); /* Its firmware answers nothing and sends no trap. It forwards. */
/* It is off for `down_us` (which may be FAB_NEVER) and loses all its settings. Clients on it see a removal. */
void fab_node_reboot(FabNode *node, int64_t down_us);
void fab_node_set_guid(FabNode *node, uint64_t guid);
void fab_port_set_guid(FabPort *port, uint64_t guid);
void fab_node_copy_guids(FabNode *node, const FabNode *original);
/* As an earlier SM might have left an end port. */
void fab_port_set_lid(FabPort *port, uint16_t lid, uint8_t lmc);
void fab_port_set_mkey(FabPort *port, uint64_t key, uint8_t protection, uint16_t lease_s);
/* The node reports trap `number`, such as 129, about this port. */
void fab_port_raise_trap(FabPort *port, uint16_t number);

typedef enum { FAB_DEVICE_PRESENT, FAB_DEVICE_DENIED, FAB_DEVICE_ABSENT } FabDeviceState;

/* The HCA as its host sees it. Denial affects new opens only. Absence ends the clients, and the links stay up. */
void fab_node_set_device(FabNode *node, FabDeviceState state);
FabDeviceState fab_node_device(const FabNode *node);
