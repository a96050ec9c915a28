/* sa/services.h: ServiceRecord: lists, registers and deletes services. */
#pragma once
#include "sa/query.h"

enum { SA_MAX_PORT_SERVICES = 4096, SA_MAX_SERVICES = 1 << 17 };

SaRead services_read;
SaWrite services_set, services_delete;
