/* config/partitions.h: OpenSM's partitions.conf. The results are as partitions_new() describes, and always hold the
 * default partition, with every port in it and SELF a full member: hosts reach the SA through it. */
#pragma once
#include "model/policy.h"

enum { PARTITIONS_MAX_BYTES = 16 << 20 };

GBytes *partitions_read_file(const char *path, GError **error);
/* `name` is for messages: "NAME:LINE:COLUMN: cause; remedy". */
GPtrArray *partitions_parse(const char *name, GBytes *text, GError **error);
GPtrArray *partitions_default(void); /* With no file: everyone a full member, with IPoIB. */
