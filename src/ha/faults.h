/* ha/faults.h: the fabric's faults as the master tells them, and which of them operators have acknowledged. For the
 * role's thread. */
#pragma once
#include "ha/role.h"

#define POLICY_NOT_WRITTEN "the newest policy is not written yet"

enum { MAX_FAULTS_TOLD = 20, MAX_ACKNOWLEDGEMENTS = 256 };

typedef struct {
    char *sentences[MAX_FAULTS_TOLD];
    Pb__Heartbeat__Mark marks[MAX_FAULTS_TOLD], *mark_pointers[MAX_FAULTS_TOLD];
    uint32_t open[SEVERITIES], acknowledged[SEVERITIES];
} ToldFaults;

/* Counts all, and lists the gravest first and the acknowledged last. `fabric` then points into `told`. */
void faults_tell(const Role *role, ToldFaults *told, Pb__Heartbeat__Fabric *fabric);

int64_t faults_acknowledged_until(const Role *role, uint32_t id); /* Unix time in ms. 0 if it is not, or no longer. */
bool faults_has_room(const Role *role, uint32_t id);
/* For the holder. A duration of 0 ends it. Gives what faults_acknowledged_until() will. False while another waits. */
bool faults_acknowledge(Role *role, uint32_t id, int64_t duration_ms, int64_t *until);
/* The next record's Pb__Mastership__Acknowledgements, which are borrowed. `ordered` is room for a new one. */
GPtrArray *faults_next_acknowledgements(const Role *role, Pb__Mastership__Acknowledgement *ordered);
