/* api/confirmation.h: keeps a forwarded change from landing after its sender has given up. Private to api/.
 * A link may hold a request back for any time, and members share no clock. So the receiver asks the sender whether it
 * still waits, and begins only on a prompt yes. Changes that came later wait meanwhile, so a change that an operator
 * makes after a timeout is never overtaken by the one that timed out. */
#pragma once
#include "api/command.h"

void confirmation_ask(Commands *commands, Command *command); /* Of a change that was forwarded to this member. */
void confirmation_receive(Commands *commands, unsigned member, const Pb__Forward *forward);
/* Until when the changes behind this command must wait for it. That may be past. */
int64_t confirmation_holds_until_ms(const Command *command);
