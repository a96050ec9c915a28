#include "sa/kinds.h"

#include "sa/members.h"
#include "sa/paths.h"
#include "sa/services.h"

static SaStatus class_port_info_get(Query *query)
{
    /* Without the last of these, older kernels join as full members to send, and then receive the group's traffic. */
    static const ClassPortInfo info = {
        .base_version = UMAD_BASE_VERSION,
        .class_version = UMAD_SA_CLASS_VERSION,
        .response_time = 18, /* About a second: a write waits for its commit. */
        .capabilities = UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP,
        .capabilities2 = UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP | SA_CAPABILITY2_SEND_ONLY_FULL,
    };

    query_reply(query, &info);
    return SA_OK;
}

static const RecordKind kinds[] = {
    {.attribute = UMAD_SA_ATTR_PATH_REC, .layout = &path_record_layout, .get = paths_read, .get_table = paths_read},
    {.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
     .layout = &member_record_layout,
     .get = members_read,
     .get_table = members_read,
     .set = members_join,
     .delete = members_leave,
     .secrets = MEMBER_OWN,
     .subject = MEMBER_MGID | MEMBER_PORT_GID},
    {.attribute = UMAD_SA_ATTR_SERVICE_REC,
     .layout = &service_record_layout,
     .get = services_read,
     .get_table = services_read,
     .set = services_set,
     .delete = services_delete,
     .secrets = SERVICE_KEY,
     .subject = SERVICE_ID | SERVICE_GID},
    {.attribute = UMAD_ATTR_CLASS_PORT_INFO, .layout = &class_port_info_layout, .get = class_port_info_get},
};

const RecordKind *record_kind(uint16_t attribute)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].attribute == attribute)
            return &kinds[i];
    return NULL;
}
