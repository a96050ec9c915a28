/* api/fabric/fault_board.h: brings the list of faults to every member. The control thread owns it.
 *
 * The master makes the list from its report and the acknowledgements. Its heartbeats carry only the counts and a digest
 * of the list, since a large fabric can have thousands of faults. A member whose copy has another digest asks for it.
 */
#pragma once
#include "api/fabric/fault_list.h"
#include "ha/role.h"
#include "proto/control.pb-c.h"

typedef struct FaultBoard FaultBoard;
typedef void (*ForwardSender)(void *user, unsigned member, const Pb__Forward *forward);

FaultBoard *fault_board_new(const Role *role, ForwardSender send, void *user);
void fault_board_free(FaultBoard *board);

/* On the master. */
void fault_board_take_faults(FaultBoard *board, GPtrArray *faults);
void fault_board_describe(FaultBoard *board,
                          Pb__Heartbeat__Fabric *fabric); /* Valid until the next of these two calls. */

void fault_board_receive(FaultBoard *board, unsigned member, const Pb__Forward *forward);
int64_t fault_board_run(FaultBoard *board, int64_t now_ms); /* Returns when to call it next, at the latest. */

/* Whether the list that the master's last heartbeat stands for has yet to arrive. */
bool fault_board_is_behind(const FaultBoard *board);
FaultList *fault_board_list(const FaultBoard *board); /* NULL if it is behind or there is no master. Unref it. */
