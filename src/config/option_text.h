/* config/option_text.h: the table of options, written out. The caller frees each result. */
#pragma once
#include "config/options.h"

/* These are in the form of opensm.conf, and hold the keys. */
char *options_format(const Options *options);
char *fabric_options_format(const FabricOptions *options);
/* One file, which qsmd reads as `options` and OpenSM as `for_opensm`. */
char *fabric_options_format_for_both(const FabricOptions *options, const FabricOptions *for_opensm);

char *options_help(void);
char *options_reference(void); /* The tables of docs/options.md. */
