/* sm/pkey_reuse.h: keeps a P_Key from its new partition's ports while a link of its last one may still pass it. See
 * db/retired_pkeys.h. Private to sm/. */
#pragma once
#include "sm/sweep.h"

/* Takes such keys out of `wanted`, unless the port has them already. The next plan then looks at the port again. */
void pkey_reuse_withhold(Sm *sm, Port *port, GArray *wanted);
void pkey_reuse_note_written(Sm *sm); /* A port has taken its table, which may be what others were waiting for. */
