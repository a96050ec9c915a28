/* sa/aliases.h: GUIDInfoRecord: lists a port's GUIDs, and sets and deletes its aliases. */
#pragma once
#include "sa/query.h"

SaRead aliases_read;
SaWrite aliases_set, aliases_delete;
