/* api/fabric/path.h: the reply to `qsmctl path`, from the committed tables. For the Fabric's owner. */
#pragma once
#include "model/fabric.h"

GBytes *path_reply(const Fabric *fabric, const char *source, const char *target);
