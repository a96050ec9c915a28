/* api/fabric/inquirer.h: carries out the commands that need the master's subnet manager. A core, owned by the Sm's
 * owner. */
#pragma once
#include "sm/sm.h"

typedef struct Inquirer Inquirer;

/* Borrows the reply. A request whose time is up gets none. */
typedef void (*InquiryAnswered)(void *user, uint64_t id, GBytes *reply);

Inquirer *inquirer_new(Sm *sm, InquiryAnswered answered, void *user);
void inquirer_free(Inquirer *inquirer);

void inquirer_submit(Inquirer *inquirer, int64_t now_ms, uint64_t id, GBytes *request); /* One of `fabric_verbs`. */
/* Call after sm_run(). True if it has left the Sm work, so that both must run again. */
bool inquirer_run(Inquirer *inquirer, int64_t now_ms);
