/* api/policy/opensm_cache.h: the files of OpenSM's cache that a new cluster imports. These block. */
#pragma once
#include "api/policy/editor.h"
#include "config/options.h"

/* Fills in `lids` and `m_keys`, from those of the files that exist. It fails if one gives nothing because it cannot be
 * read or understood. `warnings` gets a sentence about lines that are left out. */
bool opensm_cache_read(const Options *options, Heritage *heritage, GPtrArray *warnings, GError **error);
/* Whether a start would fail at the cache, which matters only with an empty data folder. */
bool opensm_cache_check(const Options *options, GError **error);
