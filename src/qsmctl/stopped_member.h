/* qsmctl/stopped_member.h: the database in the data folder of a member that is not running. */
#pragma once
#include "db/view.h"

/* With every entry of its log, even one whose commit it never heard of. The folder is left as it is. */
DbView *stopped_member_read(const char *data_dir, GError **error);
