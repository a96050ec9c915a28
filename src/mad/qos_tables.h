/* mad/qos_tables.h: the SL-to-VL and VL arbitration attributes. */
#pragma once
#include "mad/smp.h"

enum { SL2VL_BYTES = 8, ARBITRATION_BLOCK_ENTRIES = 32 };

/* Each priority has two blocks. */
enum { ARBITRATION_LOW_BLOCK = 1, ARBITRATION_HIGH_BLOCK = 3, ARBITRATION_BLOCKS = 4 };

/* Ports are 0 except on a switch. */
uint32_t sl2vl_modifier(uint8_t input, uint8_t output);
uint32_t sl2vl_modifier_for_all_inputs(uint8_t output);
bool sl2vl_modifier_has_all_inputs(uint32_t modifier);
uint8_t sl2vl_modifier_input(uint32_t modifier);
uint32_t arbitration_modifier(unsigned block, uint8_t port);
unsigned arbitration_modifier_block(uint32_t modifier);

/* `vls` is the port's code for its operational VLs. A VL beyond them is folded onto them, except 15, which drops. */
SmpData sl2vl_encode(const uint8_t vl_by_sl[16], uint8_t vls);
void arbitration_set_entry(SmpData *block, unsigned index, uint8_t vl, uint8_t weight, uint8_t vls);
bool arbitration_equal(const SmpData *a, const SmpData *b, unsigned entries);
