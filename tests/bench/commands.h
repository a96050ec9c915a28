/* bench/commands.h: the console's commands for loading the SA. The model's other commands work as ever.
 *
 *   Storm groups=N paths=N window=N   each host joins N groups, then asks for N paths; `window` hosts ask at a time
 *   Calm                              hosts start nothing more
 *   Progress                          what the storm has got so far
 *   Reach                             checks where a packet to each group ends, against the acknowledged joins
 *   Tables count=N                    one host asks for all NodeRecords N times, while another asks for paths
 *   Timings                           of those, once they are done
 *   Ask PORT METHOD ATTRIBUTE MASK HEX, Heard     one host's requests from a QP of its own, and what came back
 */
#pragma once
#include "umad/command.h"
#include "umad/writers.h"

bool sa_console_run(Fab *fab, const Writers *writers, const char *line, GString *output, GError **error);

bool storm_start(Command *command);
bool storm_calm(Command *command);
bool storm_show_progress(Command *command);
bool storm_show_reach(Command *command);
bool tables_start(Command *command);
bool tables_show_timings(Command *command);
