#include "mad/qos_tables.h"

enum { VL_DROP = 15, ALL_INPUTS = 1 << 17 };

uint32_t sl2vl_modifier(uint8_t input, uint8_t output)
{
    return (uint32_t)input << 8 | output;
}

uint32_t sl2vl_modifier_for_all_inputs(uint8_t output)
{
    return ALL_INPUTS | output;
}

bool sl2vl_modifier_has_all_inputs(uint32_t modifier)
{
    return modifier & sl2vl_modifier_for_all_inputs(0);
}

uint8_t sl2vl_modifier_input(uint32_t modifier)
{
    return (uint8_t)(modifier >> 8);
}

uint32_t arbitration_modifier(unsigned block, uint8_t port)
{
    return block << 16 | port;
}

unsigned arbitration_modifier_block(uint32_t modifier)
{
    return modifier >> 16;
}

static uint8_t fold(uint8_t vl, uint8_t vls)
{
    return (uint8_t)(vl & ((1U << vls) - 1) >> 1 & 0xf);
}

SmpData sl2vl_encode(const uint8_t vl_by_sl[16], uint8_t vls)
{
    SmpData data = {0};

    for (unsigned sl = 0; sl < 2 * SL2VL_BYTES; sl++)
        data.bytes[sl / 2] |=
            (uint8_t)((vl_by_sl[sl] == VL_DROP ? VL_DROP : fold(vl_by_sl[sl], vls)) << (sl % 2 ? 0 : 4));
    return data;
}

void arbitration_set_entry(SmpData *block, unsigned index, uint8_t vl, uint8_t weight, uint8_t vls)
{
    block->bytes[2 * index] = fold(vl, vls);
    block->bytes[2 * index + 1] = weight;
}

bool arbitration_equal(const SmpData *a, const SmpData *b, unsigned entries)
{
    for (unsigned i = 0; i < entries; i++)
        if ((a->bytes[2 * i] ^ b->bytes[2 * i]) & 0xf || a->bytes[2 * i + 1] != b->bytes[2 * i + 1])
            return false;
    return true;
}
