/* sa/kinds.h: the attributes that the subnet administrator serves, and the code for each. */
#pragma once
#include "sa/query.h"

const RecordKind *record_kind(uint16_t attribute); /* NULL if it is not served. */
