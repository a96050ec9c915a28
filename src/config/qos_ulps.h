/* config/qos_ulps.h: the simple form of a qos-policy.conf: a service level for each protocol. Private to config/. */
#pragma once
#include "config/scanner.h"
#include "model/qos.h"

/* Reads the rest of a line of qos-ulps that starts with `protocol`. It appends a rule, or sets the fallback. */
bool qos_read_ulp(Scanner *scanner, const Word *protocol, QosPolicy *policy);
