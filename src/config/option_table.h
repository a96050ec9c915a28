/* config/option_table.h: every option, once. The table gives the parsing of opensm.conf and of flags, the defaults,
 * --help, the file that -c writes, what the database stores, and docs/options.md. No state; any thread. */
#pragma once
#include "config/options.h"

#define OPTION_UNSET "(null)"

typedef enum {
    SCOPE_LOCAL,       /* Honoured, and a member's own. */
    SCOPE_POLICY,      /* Honoured, and replicated. */
    SCOPE_NEEDLESS,    /* Any value is accepted in silence. */
    SCOPE_UNSUPPORTED, /* Away from its default it gets a warning. */
    SCOPE_REFUSED,     /* The same, but to ignore it would weaken isolation or move LIDs. */
} OptionScope;

typedef enum {
    KIND_NUMBER,  /* uint32_t */
    KIND_HEX,     /* uint64_t. As in OpenSM, a flag takes it in hex even without 0x, and a file does not. */
    KIND_SECRET,  /* The same, and never shown. m_key and sm_key may also be "auto". */
    KIND_TEXT,    /* char * */
    KIND_BOOLEAN, /* bool */
    KIND_ENFORCE, /* uint32_t, of ENFORCE_ bits */
    KIND_LIMIT,   /* int32_t, from -1 */
    KIND_WEIGHTS, /* VlWeights */
    KIND_LANES,   /* SlToVl */
    KIND_GUIDS,   /* GuidList */
    /* For options that are not honoured: */
    KIND_ANY,
    KIND_PATH,
    KIND_LIST, /* Of words, each of which must be among the defaults. */
} OptionKind;

typedef struct {
    /* As in opensm.conf. NULL for a flag only. A row that is not honoured may list several, with blanks between. */
    const char *key;
    const char *flag; /* NULL if it has none. */
    char letter;
    OptionScope scope;
    size_t field; /* In Options, or in FabricOptions for policy. */
    OptionKind kind;
    const char
        *placeholder; /* For the flag's value. If NULL, the flag has none and means the opposite of the default. */
    /* The default is text, read like any other value. If it is not honoured, these are the values that are silent. */
    const char *fallback;
    uint32_t min, max;
    const char *help; /* Or why it is not honoured. NULL for another name of the row before. */
} Option;

/* Each ends with a row that has neither key nor flag. */
extern const Option honoured_options[], other_options[];

#define FOR_EACH_OPTION(option, table)                                                                                 \
    for (const Option *(option) = (table); (option)->key || (option)->flag; (option)++)
#define FOR_EACH_POLICY_OPTION(option)                                                                                 \
    FOR_EACH_OPTION (option, honoured_options)                                                                         \
        if ((option)->scope == SCOPE_POLICY)

/* `holder` is the struct that `field` is an offset into. */
void *option_holder(const Option *option, Options *options);
bool option_parse(const Option *option, const char *text, bool is_flag, void *holder, GError **error);
char *option_format(const Option *option, const void *holder); /* As opensm.conf has it, keys included. */
char *option_show(const Option *option, const void *holder);   /* The same, with keys hidden. */
bool option_is_equal(const Option *option, const void *holder, const void *other_holder);
