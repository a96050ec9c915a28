#include <err.h>
#include <stdio.h>
#include <string.h>

#include "probe.h"

static const struct {
    const char *name, *argument;
    int (*run)(int);
    const char *help;
} verbs[] = {
    {"check", NULL, run_check, "judge the ports and the tables of the whole fabric"},
    {"lids", NULL, run_lids, "list the LID of each port GUID"},
    {"reach", "MLID", run_reach, "list the ports that the switches' tables take a multicast packet to"},
    {"local", NULL, run_local, "show this port's GUID, LID, SM LID and P_Keys"},
    {"sm-state", NULL, run_sm_state, "ask the subnet manager on this port for its state"},
    {"path", NULL, run_path, "ask for one path"},
    {"paths", "COUNT", run_paths, "ask for paths to random hosts, and check them"},
    {"watch", "SECONDS", run_watch, "report each silence of the SA, until SIGTERM"},
    {"join-broadcast", "PKEY", run_join_broadcast, "join a partition's IPoIB broadcast group as Linux does"},
    {"join-group", "NUMBER", run_join_group, "join or create a multicast group"},
    {"leave-group", "NUMBER", run_leave_group, "leave it"},
    {"has-group", "NUMBER", run_has_group, "look it up"},
    {"add-service", "NUMBER", run_add_service, "register a service"},
    {"churn-services", "COUNT", run_churn_services, "register a service and delete it, in COUNT requests"},
    {"has-service", "NUMBER", run_has_service, "look it up"},
};

static int parse_number(const char *text)
{
    char *end = NULL;
    uint64_t number = g_ascii_strtoull(text, &end, 0);

    if (end == text || *end || number > G_MAXINT)
        errx(2, "\"%s\" is not a number from 0 to %d", text, G_MAXINT);
    return (int)number;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (argc != (verbs[i].argument ? 3 : 2) || strcmp(argv[1], verbs[i].name) != 0)
            continue;
        int number = verbs[i].argument ? parse_number(argv[2]) : 0;

        wire_open();
        return verbs[i].run(number);
    }
    fputs("usage: fabprobe VERB\n", stderr);
    for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
        fprintf(stderr, "  %-15s%-9s%s\n", verbs[i].name, verbs[i].argument ? verbs[i].argument : "", verbs[i].help);
    return 2;
}
