#include "db/cluster.h"

#include <string.h>
#include <xxhash.h>

#include "base/message.h"
#include "model/cluster_record.h"

bool db_cluster_get(const DbView *view, Cluster *cluster)
{
    scoped_message Pb__Members *record = db_get_message(view, DB_KEY(DB_MEMBERS, 0), &pb__members__descriptor);

    return record && cluster_from_record(cluster, record);
}

void db_cluster_put(DbBatch *batch, const Cluster *cluster)
{
    ClusterRecord record;

    cluster_record_init(&record, cluster);
    db_put_message(batch, DB_KEY(DB_MEMBERS, 0), &record.members.base);
}

DbKey db_accepted_files_key(const char *name)
{
    return *DB_KEY(DB_ACCEPTED_FILES, XXH3_64bits(name, strlen(name)));
}

void db_accepted_files_delete(DbBatch *batch, const char *name)
{
    DbKey key = db_accepted_files_key(name);

    db_delete(batch, &key);
}
