/* sa/services.h: ServiceRecord: lists, registers and deletes services. */
#pragma once
#include "sa/query.h"

SaRead services_read;
SaWrite services_set, services_delete;
