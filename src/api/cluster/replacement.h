/* api/cluster/replacement.h: `member replace`. Private to api/.
 * The member that is asked sees it through, since the one that goes may be master. Once the old member may be leaving,
 * it goes on without its client, tries each step again until its time is up, and never says that nothing has changed.
 */
#pragma once
#include "api/command.h"

GBytes *replacement_advance(Commands *commands, Command *command);
