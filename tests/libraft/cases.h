/* cases.h: runs reproductions of libraft's faults, each in a process of its own. It needs only libraft and libc. */
#pragma once
#include <raft.h>

typedef struct {
    const char *name, *expected;
    /* Returns if libraft does what is expected. Without `is_triggered` it leaves out the one step that brings out the
     * fault, and must return: that shows that the case can pass. */
    void (*run)(bool is_triggered);
} Case;

int cases_main(const Case cases[], size_t count, int n_arguments, char **arguments);

/* Ends the case: the fault has shown. So has it if the process dies after reach_fault(). */
void got(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void reach_fault(void);

/* Ends the case as broken: it has not reached the fault. */
#define REQUIRE(condition) ((condition) ? (void)0 : fail_setup(__FILE__, __LINE__, #condition))
void fail_setup(const char *file, int line, const char *condition) __attribute__((noreturn));

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct raft_configuration servers(const char *roles); /* "vvs": voters 1 and 2, and standby 3. */
struct raft_buffer bytes(size_t size);                /* From raft_malloc(). */
struct raft_entry command(raft_term term);
struct raft_entry change(raft_term term, const char *roles);
struct raft_fsm *idle_fsm(void);
