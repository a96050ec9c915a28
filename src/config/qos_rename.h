/* config/qos_rename.h: one port in place of another in the text of a QoS policy. Any thread. */
#pragma once
#include <glib.h>
#include <stdint.h>

/* The rest of the text stays as written. NULL if the new GUID would not be in just the groups that the old one was. */
GBytes *qos_rename_port(GBytes *text, uint64_t old_guid, uint64_t new_guid, GError **error);
