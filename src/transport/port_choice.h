/* transport/port_choice.h: finds the local port that the operator means. Private to transport/. */
#pragma once
#include "transport/umad_port.h"

typedef struct {
    char ca_name[UMAD_CA_NAME_LEN];
    int number;
    uint64_t guid;
    char name[UMAD_CA_NAME_LEN + 12]; /* As "mlx5_0/1". */
    bool has_link, is_simulated;
} LocalPort;

/* No such port is QSM_ERROR_ABSENT. `candidates` is how many would have done. */
bool port_choose(const PortChoice *choice, LocalPort *chosen, unsigned *candidates, GError **error);
