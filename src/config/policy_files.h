/* config/policy_files.h: the three files that make up a policy, as one member or operator has them. */
#pragma once
#include "config/options.h"

enum { QOS_POLICY_MAX_BYTES = 4 << 20 };

typedef enum { FILE_OPTIONS, FILE_PARTITIONS, FILE_QOS, POLICY_FILES } PolicyFile;

extern const char *const policy_file_names[POLICY_FILES]; /* As "partitions". */

typedef struct {
    /* NULL if there is none. The options are only those of the fabric, with the flags worked in. An empty QoS policy
     * says that there shall be none. */
    GBytes *texts[POLICY_FILES];
    char *paths[POLICY_FILES]; /* NULL also for options that come from flags alone. */
    int64_t read_at_s;         /* Unix time, for the history. */
} PolicyFiles;

/* Reads and checks the files that `options` name, and appends to their warnings. It blocks. */
bool policy_files_read(PolicyFiles *files, const Options *options, GError **error);
/* The same for the partitions or the QoS policy alone. */
bool policy_files_add(PolicyFiles *files, PolicyFile file, const char *path, GError **error);
void policy_files_add_options(PolicyFiles *files, const Options *options);
void policy_files_clear(PolicyFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PolicyFiles, policy_files_clear)

/* Checks the text of a QoS policy. */
bool policy_files_check_qos(const char *name, GBytes *text, GError **error);
