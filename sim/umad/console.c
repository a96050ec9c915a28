#include "umad/console.h"

#include "base/error.h"
#include "fabric/breach.h"
#include "fabric/faults.h"
#include "fabric/hosts.h"
#include "fabric/outside.h"
#include "umad/command.h"

#include <string.h>

enum { HOUR_MS = 3600000 };

static bool for_ports(Command *command, void (*act)(FabPort *port))
{
    g_autoptr(GPtrArray) ports = target_ports(command);

    if (!is_finished(command))
        return false;
    for (unsigned i = 0; i < ports->len; i++)
        act(ports->pdata[i]);
    return true;
}

static bool unlink_ports(Command *command)
{
    return for_ports(command, fab_unlink);
}

static bool clear_ports(Command *command)
{
    return for_ports(command, fab_port_clear);
}

static bool unlink_after_get(Command *command)
{
    return for_ports(command, fab_unlink_after_switch_info);
}

static bool relink_ports(Command *command)
{
    g_autoptr(GPtrArray) ports = target_ports(command);
    bool has_linked = false;

    if (!is_finished(command))
        return false;
    for (unsigned i = 0; i < ports->len; i++)
        has_linked |= fab_relink(ports->pdata[i]);
    return has_linked || error_set(command->error, "no cable there is waiting to be put back; use Link for a new one");
}

static bool link_ports(Command *command)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    FabPort *far = NULL;

    return read_target(command, nodes, &far) && is_finished(command) &&
           ((far && fab_link(command->port, far)) ||
            error_set(command->error, "a cable needs two free ports; name both, and Unlink them first"));
}

static bool set_error_rate(Command *command)
{
    g_autoptr(GPtrArray) ports = target_ports(command);
    uint64_t percent = 0, attribute = 0;

    if (!next_number(command, 100, &percent) || !optional_number(command, UINT16_MAX, &attribute) ||
        !is_finished(command))
        return false;
    FabNoise noise = {.lose = (double)percent, .scope = FAB_NOISE_REQUESTS, .attribute = (uint16_t)attribute};
    for (unsigned i = 0; i < ports->len; i++)
        fab_port_set_noise(ports->pdata[i], percent ? &noise : NULL);
    return true;
}

static bool set_noise(Command *command)
{
    static const char *const scopes[] = {"all", "requests", "answers", "traps", NULL};
    static const char *const names[] = {"lose", "late", "duplicate", "garble", "late_ms", "attribute", NULL};
    uint64_t values[] = {0, 0, 0, 0, 1000, 0};
    unsigned scope = FAB_NOISE_ALL;

    if ((*command->words && !strchr(*command->words, '=') && !next_choice(command, scopes, &scope)) ||
        !read_fields(command, names, UINT16_MAX, values))
        return false;
    if (MAX(MAX(values[0], values[1]), MAX(values[2], values[3])) > 100)
        return error_set(command->error, "a share is too large; use a percentage from 0 to 100");
    fab_set_noise(command->fab, &(FabNoise){(double)values[0], (double)values[1], (double)values[2], (double)values[3],
                                            (int64_t)values[4] * FAB_MS, scope, (uint16_t)values[5]});
    return true;
}

static bool flap(Command *command)
{
    uint64_t period_ms = 0, count = 0;

    if (!next_number(command, HOUR_MS, &period_ms) || !next_number(command, 1000000, &count) || !is_finished(command))
        return false;
    fab_flap(command->port, (int64_t)period_ms * FAB_MS, (unsigned)count);
    return true;
}

static bool mute(Command *command)
{
    static const char *const choices[] = {"off", "on", NULL};
    unsigned is_mute = 0;

    if (!next_choice(command, choices, &is_mute) || !is_finished(command))
        return false;
    for (unsigned i = 0; i < command->nodes->len; i++)
        fab_node_mute(command->nodes->pdata[i], is_mute);
    return true;
}

static bool reboot(Command *command)
{
    uint64_t down_ms = 0;

    if (!optional_number(command, HOUR_MS, &down_ms) || !is_finished(command))
        return false;
    for (unsigned i = 0; i < command->nodes->len; i++)
        fab_node_reboot(command->nodes->pdata[i], (int64_t)down_ms * FAB_MS);
    return true;
}

static bool set_device(Command *command)
{
    static const char *const states[] = {"present", "denied", "absent", NULL};
    unsigned state = 0;

    if (!next_choice(command, states, &state) || !is_finished(command))
        return false;
    for (unsigned i = 0; i < command->nodes->len; i++)
        fab_node_set_device(command->nodes->pdata[i], state);
    return true;
}

static bool set_guid(Command *command)
{
    uint64_t guid = 0;

    if (!next_number(command, UINT64_MAX, &guid) || !is_finished(command))
        return false;
    if (command->port)
        fab_port_set_guid(command->port, guid);
    for (unsigned i = 0; !command->port && i < command->nodes->len; i++)
        fab_node_set_guid(command->nodes->pdata[i], guid);
    return true;
}

static bool copy_guids(Command *command)
{
    g_autoptr(GPtrArray) originals = g_ptr_array_new();

    if (!read_target(command, originals, &(FabPort *){NULL}) || !is_finished(command))
        return false;
    for (unsigned i = 0; i < command->nodes->len; i++)
        fab_node_copy_guids(command->nodes->pdata[i], originals->pdata[0]);
    return true;
}

static bool set_lid(Command *command)
{
    uint64_t lid = 0, lmc = 0;

    if (!next_number(command, 0xBFFF, &lid) || !optional_number(command, 7, &lmc) || !is_finished(command))
        return false;
    fab_port_set_lid(command->port, (uint16_t)lid, (uint8_t)lmc);
    return true;
}

static bool set_mkey(Command *command)
{
    uint64_t key = 0, level = 0, lease_s = 0;

    if (!next_number(command, UINT64_MAX, &key) || !optional_number(command, 3, &level) ||
        !optional_number(command, UINT16_MAX, &lease_s) || !is_finished(command))
        return false;
    fab_port_set_mkey(command->port, key, (uint8_t)level, (uint16_t)lease_s);
    return true;
}

static bool raise_trap(Command *command)
{
    uint64_t number = 0;

    if (!next_number(command, UINT16_MAX, &number) || !is_finished(command))
        return false;
    fab_port_raise_trap(command->port, (uint16_t)number);
    return true;
}

static bool set_limits(Command *command)
{
    for (unsigned i = 0; i < command->nodes->len; i++) {
        FabLimits limits = fab_node_limits(command->nodes->pdata[i]);

        for (char **word = command->words; *word; word++)
            if (!fab_limits_assign(&limits, *word, command->error))
                return false;
        if (!fab_node_set_limits(command->nodes->pdata[i], &limits, command->error))
            return false;
    }
    return true;
}

static bool set_timing(Command *command)
{
    static const char *const names[] = {"hop_us", "train_us", NULL};
    FabSettings *settings = fab_settings(command->fab);
    uint64_t values[] = {settings->hop_us, settings->train_us};

    if (!read_fields(command, names, UINT32_MAX, values))
        return false;
    settings->hop_us = (uint32_t)values[0];
    settings->train_us = (uint32_t)values[1];
    return true;
}

static bool set_sa_key(Command *command)
{
    uint64_t key = 0;

    if (!next_number(command, UINT64_MAX, &key) || !is_finished(command))
        return false;
    fab_settings(command->fab)->sa_key = key;
    return true;
}

static bool start_hosts(Command *command)
{
    static const char *const names[] = {"old_kernel", "children", "ipv6", "grh", "path_ms", NULL};
    g_autoptr(GPtrArray) ports = target_ports(command);
    uint64_t values[5] = {0};

    if (!read_fields(command, names, HOUR_MS, values))
        return false;
    FabHostOptions options = {values[0], values[1], values[2], values[3], (int64_t)values[4] * FAB_MS};
    for (unsigned i = 0; i < ports->len; i++)
        if (fab_node_is_host(fab_port_node(ports->pdata[i])) && !fab_port_has_outside_kernel(ports->pdata[i]))
            fab_host_start(ports->pdata[i], &options);
    return true;
}

static bool forgive(Command *command)
{
    fab_breaches_clear(command->fab);
    return true;
}

static bool help(Command *command);

/* A usage that starts with NODES or PORT says what the first argument must be. */
static const struct {
    const char *name, *usage;
    bool (*run)(Command *command);
} commands[] = {
    {"Unlink", "NODES[PORT]", unlink_ports},
    {"ReLink", "NODES[PORT]", relink_ports},
    {"Clear", "NODES[PORT]", clear_ports},
    {"Link", "PORT PORT", link_ports},
    {"Error", "NODES[PORT] PERCENT [ATTRIBUTE]", set_error_rate},
    {"Guid", "NODES[PORT] GUID", set_guid},
    {"Baselid", "PORT LID [LMC]", set_lid},
    {"Noise", "[requests|answers|traps] [lose=%] [late=%] [duplicate=%] [garble=%] [late_ms=N] [attribute=N]",
     set_noise},
    {"Flap", "PORT PERIOD_MS COUNT", flap},
    {"UnlinkAfterGet", "PORT", unlink_after_get},
    {"Mute", "NODES on|off", mute},
    {"Reboot", "NODES [DOWN_MS]", reboot},
    {"Device", "NODES present|denied|absent", set_device},
    {"Twin", "NODES ORIGINAL", copy_guids},
    {"MKey", "PORT KEY [LEVEL [LEASE_S]]", set_mkey},
    {"Trap", "PORT NUMBER", raise_trap},
    {"Limit", "NODES NAME=VALUE...", set_limits},
    {"Timing", "[hop_us=N] [train_us=N]", set_timing},
    {"SaKey", "KEY", set_sa_key},
    {"Hosts", "NODES[PORT] [old_kernel=1] [children=1] [ipv6=1] [grh=1] [path_ms=N]", start_hosts},
    {"HostStatus", "NODES[PORT]", show_hosts},
    {"Dump", "NODES[PORT]", show_ports},
    {"Verify", "", show_verdict},
    {"Counters", "", show_summary},
    {"Writers", "", show_writers},
    {"Breaches", "", show_breaches},
    {"Forgive", "", forgive},
    {"Help", "", help},
};

static bool help(Command *command)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        g_string_append_printf(command->output, "%s %s\n", commands[i].name, commands[i].usage);
    g_string_append(
        command->output,
        "Aside COMMAND\nQuit\nPORT is \"name\"[number]. NODES is \"name\", or a pattern such as \"leaf*\".\n");
    return true;
}

bool console_run(Fab *fab, const Writers *writers, const char *line, GString *output, GError **error)
{
    g_auto(GStrv) words = NULL;
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();

    if (!g_shell_parse_argv(line, NULL, &words, NULL))
        return error_set(error, "this line cannot be split into words; close its quotes");
    Command command = {
        .fab = fab, .writers = writers, .words = words + 1, .nodes = nodes, .output = output, .error = error};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        bool needs_port = g_str_has_prefix(commands[i].usage, "PORT");

        if (g_ascii_strcasecmp(words[0], commands[i].name) != 0)
            continue;
        if ((needs_port || g_str_has_prefix(commands[i].usage, "NODES")) &&
            !read_target(&command, nodes, &command.port))
            return false;
        if (needs_port && !command.port)
            return error_set(error, "%s needs a port; write \"name\"[number]", commands[i].name);
        return commands[i].run(&command);
    }
    return error_set(error, "\"%s\" is not a command; see Help", words[0]);
}
