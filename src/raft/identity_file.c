#include "raft/identity_file.h"

#include "base/message.h"
#include "consensus.pb-c.h"
#include "model/cluster_record.h"
#include "raft/lineage.h"
#include "raft/seal.h"

/* The version stands for the whole folder. It is the lowest that can hold it, so that older builds go on reading it. */
enum { WITH_FOUNDERS = 1, WITH_CHANGED_MEMBERS, WITH_SQLITE };

#define FOLDER_FORMAT(version) (&(SealFormat){"QSM-DATA", version})

static bool read_message(const Pb__LogIdentity *stored, LogIdentity *identity)
{
    Cluster *cluster = &identity->cluster;

    if (stored->id == 0 || stored->state > FOLDER_STALE || stored->n_founders > stored->n_members ||
        !(stored->list ? cluster_from_record(cluster, stored->list)
                       : cluster_from_names(cluster, stored->members, stored->n_members)) ||
        stored->n_members != cluster->count || cluster_find(cluster, stored->name) < 0)
        return false;
    cluster->self = (unsigned)cluster_find(cluster, stored->name);
    if (stored->n_founders)
        cluster->id = stored->founders[0];
    identity->id = stored->id;
    for (size_t i = 0; i < stored->n_founders; i++)
        identity->lineage.founders[i] = stored->founders[i];
    lineage_unpack_recoveries(&identity->lineage, stored->recoveries);
    identity->state = (FolderState)stored->state;
    identity->is_removed = stored->is_removed;
    identity->has_trust = stored->has_trust;
    identity->log_format = stored->has_sqlite_log ? LOG_IN_SQLITE : LOG_IN_SEGMENTS;
    return true;
}

bool identity_unpack(const void *sealed, size_t size, LogIdentity *identity, GError **error)
{
    g_autoptr(GBytes) packed =
        seal_check(FOLDER_FORMAT(WITH_SQLITE), sealed, size, error) ? seal_open(sealed, size, error) : NULL;

    if (!packed)
        return false;
    scoped_message Pb__LogIdentity *stored = message_unpack(&pb__log_identity__descriptor, packed);

    if (stored && read_message(stored, identity))
        return true;
    g_set_error_literal(error, SEAL_ERROR, SEAL_ERROR_DAMAGED, "is damaged");
    return false;
}

GBytes *identity_pack(LogIdentity identity)
{
    Pb__LogIdentity stored = PB__LOG_IDENTITY__INIT;
    Pb__LogRecoveries recoveries = lineage_pack_recoveries(&identity.lineage);
    ClusterRecord list;

    cluster_record_init(&list, &identity.cluster);
    stored.name = list.names[identity.cluster.self];
    stored.members = list.names;
    stored.n_members = identity.cluster.count;
    stored.list = &list.members;
    stored.id = identity.id;
    stored.founders = identity.lineage.founders;
    stored.n_founders = lineage_count_founders(&identity.lineage);
    stored.recoveries = &recoveries;
    stored.state = identity.state;
    stored.is_removed = identity.is_removed;
    stored.has_trust = identity.has_trust;
    stored.has_sqlite_log = stored.n_founders && identity.log_format == LOG_IN_SQLITE;
    g_autoptr(GBytes) packed = message_pack(&stored.base);
    uint64_t version = identity.cluster.revision || identity.is_removed ? WITH_CHANGED_MEMBERS : WITH_FOUNDERS;

    return seal(FOLDER_FORMAT(stored.has_sqlite_log ? WITH_SQLITE : version), packed);
}
