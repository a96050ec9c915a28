#include "cases.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CASE_SECONDS = 60, OPEN_FOLDERS = 8 };

typedef enum { SETTING_UP, AT_FAULT, FAULTY, AS_EXPECTED } Stage;

static struct {
    Stage stage;
    char text[200];
} * outcome; /* Shared with the child. */

void got(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(outcome->text, sizeof outcome->text, format, arguments);
    va_end(arguments);
    outcome->stage = FAULTY;
    _exit(0);
}

void reach_fault(void)
{
    outcome->stage = AT_FAULT;
}

void fail_setup(const char *file, int line, const char *condition)
{
    snprintf(outcome->text, sizeof outcome->text, "%s:%d: not %s", file, line, condition);
    outcome->stage = SETTING_UP;
    _exit(0);
}

static int remove_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* The case's working directory is a new folder. */
static Stage run(const Case *each, bool is_triggered)
{
    char folder[] = "/tmp/libraft-case-XXXXXX";
    int status = 0;

    *outcome = (__typeof__(*outcome)){SETTING_UP, "no folder or process for it"};
    pid_t child = mkdtemp(folder) ? fork() : -1;

    if (child == 0) {
        REQUIRE(chdir(folder) == 0 && setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
        alarm(CASE_SECONDS);
        each->run(is_triggered);
        outcome->stage = AS_EXPECTED;
        _exit(0);
    }
    if (child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status)) {
        snprintf(outcome->text, sizeof outcome->text, "%s", strsignal(WTERMSIG(status)));
        outcome->stage = outcome->stage == AT_FAULT && WTERMSIG(status) != SIGALRM ? FAULTY : SETTING_UP;
    }
    nftw(folder, remove_file, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return outcome->stage;
}

static bool reproduces(const Case *each)
{
    if (run(each, false) != AS_EXPECTED) {
        printf("%s: BROKEN without its trigger: %s\n", each->name, outcome->text);
        return false;
    }
    Stage stage = run(each, true);

    if (stage == FAULTY)
        printf("%s: expected %s; got %s\n", each->name, each->expected, outcome->text);
    else if (stage == AS_EXPECTED)
        printf("%s: NOT REPRODUCED: %s\n", each->name, each->expected);
    else
        printf("%s: BROKEN: %s\n", each->name, outcome->text);
    return stage == FAULTY;
}

int cases_main(const Case cases[], size_t count, int n_arguments, char **arguments)
{
    unsigned chosen = 0, reproduced = 0;

    outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED || setvbuf(stdout, NULL, _IOLBF, 0) != 0) {
        perror(arguments[0]);
        return 2;
    }
    for (size_t i = 0; i < count; i++) {
        if (n_arguments == 1 || (n_arguments == 2 && strcmp(arguments[1], cases[i].name) == 0)) {
            chosen++;
            reproduced += reproduces(&cases[i]);
        }
    }
    if (chosen)
        return reproduced < chosen;
    fprintf(stderr, "usage: %s [CASE], where the cases are:\n", arguments[0]);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %s\n", cases[i].name);
    return 2;
}

struct raft_configuration servers(const char *roles)
{
    struct raft_configuration configuration;

    raft_configuration_init(&configuration);
    for (unsigned i = 0; roles[i]; i++)
        REQUIRE(raft_configuration_add(&configuration, i + 1, (char[]){(char)('1' + i), 0},
                                       roles[i] == 'v' ? RAFT_VOTER : RAFT_STANDBY) == 0);
    return configuration;
}

struct raft_buffer bytes(size_t size)
{
    return (struct raft_buffer){memset(raft_malloc(size), 'x', size), size};
}

struct raft_entry command(raft_term term)
{
    struct raft_buffer buffer = bytes(8);

    return (struct raft_entry){term, RAFT_COMMAND, buffer, buffer.base};
}

struct raft_entry change(raft_term term, const char *roles)
{
    struct raft_configuration configuration = servers(roles);
    struct raft_buffer buffer;

    REQUIRE(raft_configuration_encode(&configuration, &buffer) == 0);
    raft_configuration_close(&configuration);
    return (struct raft_entry){term, RAFT_CHANGE, buffer, buffer.base};
}

static int apply(struct raft_fsm *fsm, const struct raft_buffer *entry, void **result)
{
    (void)fsm, (void)entry;
    *result = NULL;
    return 0;
}

static int snapshot(struct raft_fsm *fsm, struct raft_buffer **buffers, unsigned *count)
{
    (void)fsm;
    *buffers = raft_malloc(sizeof **buffers);
    **buffers = bytes(8);
    *count = 1;
    return 0;
}

static int restore(struct raft_fsm *fsm, struct raft_buffer *buffer)
{
    (void)fsm;
    raft_free(buffer->base);
    return 0;
}

struct raft_fsm *idle_fsm(void)
{
    static struct raft_fsm fsm = {.version = 1, .apply = apply, .snapshot = snapshot, .restore = restore};

    return &fsm;
}
