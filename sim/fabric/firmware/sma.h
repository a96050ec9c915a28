/* fabric/firmware/sma.h: one Get or Set as a device's firmware sees it. Private to the three sma files. */
#pragma once
#include "fabric/core/processes.h"
#include "fabric/hardware/devices.h"

enum { ALL_OUTPUTS = 1 << 16, ALL_INPUTS = 1 << 17 }; /* In the modifier of a switch's SL-to-VL table. */

typedef struct {
    FabNode *node;
    FabPort *entry;     /* The port that it came in by. */
    FabProcess *blamed; /* NULL if the sender is not to blame. */
    FabProcess *sender;
    bool is_set, hides_mkey;
    uint32_t modifier;
    const uint8_t *in;
    uint8_t *out; /* Zeroed. */
    uint16_t status;
} FabSmp;

/* Answers "invalid", and records the breach. */
#define REFUSE(smp, ...) ((smp)->status = STATUS_INVALID, fab_blame((smp)->blamed, __VA_ARGS__))

/* The port that a modifier names. NULL, with the status set, if there is none or it cannot be set from here. */
FabPort *fab_smp_port(FabSmp *smp, unsigned number);

void fab_sma_port_info(FabSmp *smp);
void fab_sma_ext_port_info(FabSmp *smp);
void fab_sma_switch_info(FabSmp *smp);
void fab_sma_lft(FabSmp *smp);
void fab_sma_mft(FabSmp *smp);
void fab_sma_pkeys(FabSmp *smp);
void fab_sma_guids(FabSmp *smp);
void fab_sma_sl2vl(FabSmp *smp);
void fab_sma_vl_arbitration(FabSmp *smp);
