#include "sa/kinds.h"

#include "mad/sa_devices.h"
#include "mad/sa_notices.h"
#include "sa/aliases.h"
#include "sa/devices.h"
#include "sa/members.h"
#include "sa/paths.h"
#include "sa/services.h"
#include "sa/subscriptions.h"

static SaStatus class_port_info_get(Query *query)
{
    /* Without SEND_ONLY_FULL, older kernels join as full members to send, and then receive the group's traffic. */
    ClassPortInfo info = {
        .base_version = UMAD_BASE_VERSION,
        .class_version = UMAD_SA_CLASS_VERSION,
        .response_time = 18, /* About a second: a write waits for its commit. */
        .capabilities = UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                        UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP,
        .capabilities2 = UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP | UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP |
                         UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP | UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
                         UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP | SA_CAPABILITY2_SEND_ONLY_FULL |
                         SA_CAPABILITY2_2X | SA_CAPABILITY2_HDR,
    };

    if (query->subnet->policy.options.qos)
        info.capabilities2 |= UMAD_SA_CAP_MASK2_IS_QOS_SUP;
    query_reply(query, &info);
    return SA_OK;
}

#define LISTED(number, record_layout, read)                                                                            \
    .attribute = (number), .layout = &(record_layout), .get = (read), .get_table = (read)

static const RecordKind kinds[] = {
    {LISTED(UMAD_SA_ATTR_PATH_REC, path_record_layout, paths_read)},
    {LISTED(UMAD_SA_ATTR_MCMEMBER_REC, member_record_layout, members_read), .set = members_join,
     .delete = members_leave, .secrets = MEMBER_OWN},
    {LISTED(UMAD_SA_ATTR_SERVICE_REC, service_record_layout, services_read), .set = services_set,
     .delete = services_delete, .secrets = SERVICE_KEY},
    {LISTED(UMAD_SA_ATTR_GUID_INFO_REC, guid_record_layout, aliases_read), .set = aliases_set,
     .delete = aliases_delete},
    {LISTED(UMAD_SA_ATTR_NODE_REC, node_record_layout, nodes_read)},
    {LISTED(UMAD_SA_ATTR_PORT_INFO_REC, port_record_layout, ports_read), .keys = PORT_RECORD_M_KEY},
    {LISTED(UMAD_SA_ATTR_SWITCH_INFO_REC, switch_record_layout, switches_read)},
    {LISTED(UMAD_SA_ATTR_LINK_REC, link_record_layout, links_read)},
    {LISTED(UMAD_SA_ATTR_LINEAR_FT_REC, lft_record_layout, lfts_read)},
    {LISTED(UMAD_SA_ATTR_MCAST_FT_REC, mft_record_layout, mfts_read)},
    {LISTED(UMAD_SA_ATTR_PKEY_TABLE_REC, pkey_record_layout, pkey_tables_read), .needs_trust = true},
    {LISTED(UMAD_SA_ATTR_SLVL_REC, sl_to_vl_record_layout, sl_to_vls_read)},
    {LISTED(UMAD_SA_ATTR_VL_ARB_REC, arbitration_record_layout, arbitrations_read)},
    {LISTED(UMAD_SA_ATTR_SM_INFO_REC, manager_record_layout, managers_read)},
    {LISTED(UMAD_SA_ATTR_INFORM_INFO_REC, inform_record_layout, subscriptions_read), .keys = INFORM_RECORD_QPN},
    {.attribute = UMAD_ATTR_INFORM_INFO, .layout = &inform_info_layout, .set = subscriptions_set},
    {.attribute = UMAD_SA_ATTR_MULTI_PATH_REC, .layout = &multipath_record_layout, .get_multi = multipaths_read},
    {.attribute = UMAD_ATTR_CLASS_PORT_INFO, .layout = &class_port_info_layout, .get = class_port_info_get},
};

const RecordKind *record_kind(uint16_t attribute)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (kinds[i].attribute == attribute)
            return &kinds[i];
    return NULL;
}
