/* mad/node_info.h: the NodeInfo of a node that is only described, and was never asked. */
#pragma once
#include "mad/attributes.h"

SmpData node_info_make(NodeType type, uint64_t guid, uint8_t port_count);
