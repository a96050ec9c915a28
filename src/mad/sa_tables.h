/* mad/sa_tables.h: how a record's components are written down. Private to mad/.
 * A table lists them in the order of their bits in the mask. PLAIN is the record's plain struct. */
#pragma once
#include <glib.h>

#include "mad/sa_layout.h"

/* clang-format off */
#define FIELD(rule, bit, bits, member) {rule, bit, bits, offsetof(PLAIN, member), sizeof(((PLAIN *)0)->member)}
#define UNKEPT(rule, bit, bits) {rule, bit, bits, 0, 0}
#define RESERVED(bit, bits) UNKEPT(SA_IGNORED, bit, bits)
#define SELECTED(rule, bit, member) RESERVED(bit, 2), FIELD(rule, (bit) + 2, 6, member)
#define LAYOUT(wire_size, components) {wire_size, sizeof(PLAIN), components, G_N_ELEMENTS(components), {0}}
/* For a record that carries the first `bytes` of PLAIN's `attribute` from byte `at`. */
#define LAYOUT_AROUND(wire_size, components, at, bytes) \
    {wire_size, sizeof(PLAIN), components, G_N_ELEMENTS(components), {at, bytes, offsetof(PLAIN, attribute)}}
/* clang-format on */
