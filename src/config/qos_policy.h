/* config/qos_policy.h: OpenSM's qos-policy.conf, in its full and its simple form. */
#pragma once
#include "model/qos.h"

/* NULL, with "NAME:LINE:COLUMN: cause; remedy", if the text is bad. A text of only comments gives a policy that sets
 * nothing. Call qos_policy_bind() before matching. */
QosPolicy *qos_policy_parse(const char *name, GBytes *text, GError **error);
