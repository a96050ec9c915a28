/* api/commands.h: carries out operators' requests, or forwards them to the member that can. A core, owned by the thread
 * that owns the Role. */
#pragma once
#include "api/policy/editor.h"
#include "command/request.h"
#include "ha/role.h"

typedef struct Commands Commands;

typedef struct {
    void (*reply)(void *user, uint64_t client, GBytes *reply); /* Once for each request. Borrows the reply. */
    void (*send)(void *user, unsigned member, GBytes *message);
    void (*edit)(void *user, uint64_t id, GBytes *request);    /* For editor_apply(). */
    void (*inquire)(void *user, uint64_t id, GBytes *request); /* For inquirer_submit(). */
    void (*set_trace)(void *user, bool is_on);
    json_t *(*counters)(void *user);
    void *user;
} CommandHooks;

Commands *commands_new(const Cluster *cluster, Role *role, const CommandHooks *hooks);
void commands_free(Commands *commands);

void commands_submit(Commands *commands, int64_t now_ms, uint64_t client, GBytes *request);
void commands_cancel(Commands *commands, uint64_t client); /* The client has gone. It gets no reply. */
/* Takes the result of offers_new(), and sends it once there is a master. The outcome is logged. */
void commands_offer_files(Commands *commands, int64_t now_ms, Pb__Request *offer, bool only_records);

void commands_receive(Commands *commands, int64_t now_ms, unsigned member, GBytes *message);
void commands_link_lost(Commands *commands, unsigned member);
void commands_edited(Commands *commands, EditResult *result); /* Takes the result. */
void commands_answered(Commands *commands, uint64_t id, GBytes *reply);
void commands_take_report(Commands *commands, FabricReport *report);
void commands_describe_faults(Commands *commands, Pb__Heartbeat__Fabric *fabric); /* For RoleHooks. */

/* Call after role_run(). Returns when to call it next, at the latest. */
int64_t commands_run(Commands *commands, int64_t now_ms);
