#include "mad/describe.h"

#include <glib.h>
#include <infiniband/mad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_str.h>
#include <inttypes.h>
#include <string.h>

#include "mad/header.h"
#include "mad/smp.h"

/* Only what is listed is shown, so an attribute that nobody thought of cannot leak a key. */
static const struct {
    uint16_t attribute;
    enum MAD_FIELDS first, end; /* Both IB_NO_FIELD for a table, which is shown in hex. */
} layouts[] = {
    {UMAD_SM_ATTR_NODE_INFO, IB_NODE_FIRST_F, IB_NODE_LAST_F},
    {UMAD_SM_ATTR_SWITCH_INFO, IB_SW_FIRST_F, IB_SW_LAST_F},
    {UMAD_SM_ATTR_PORT_INFO, IB_PORT_FIRST_F, IB_PORT_LAST_F},
    {UMAD_SM_ATTR_SM_INFO, IB_SMINFO_GUID_F, IB_SMINFO_STATE_F + 1},
    {UMAD_ATTR_NOTICE, IB_NOTICE_IS_GENERIC_F, IB_NOTICE_ISSUER_LID_F + 1}, /* The details may hold an M_Key. */
    {UMAD_SM_ATTR_GUID_INFO, IB_NO_FIELD, IB_NO_FIELD},
    {UMAD_SM_ATTR_PKEY_TABLE, IB_NO_FIELD, IB_NO_FIELD},
    {UMAD_SM_ATTR_SLVL_TABLE, IB_NO_FIELD, IB_NO_FIELD},
    {UMAD_SM_ATTR_VL_ARB_TABLE, IB_NO_FIELD, IB_NO_FIELD},
    {UMAD_SM_ATTR_LINEAR_FT, IB_NO_FIELD, IB_NO_FIELD},
    {UMAD_SM_ATTR_MCAST_FT, IB_NO_FIELD, IB_NO_FIELD},
};

/* As numbers: libibmad's own texts span lines, and it warns on stderr about values that it does not know. */
static void describe_field(GString *text, SmpData *data, enum MAD_FIELDS field)
{
    g_string_append_printf(text, " %s=", mad_field_name(field));
    switch (field) {
    case IB_PORT_MKEY_F:
    case IB_SMINFO_KEY_F:
        g_string_append(text, "masked");
        break;
    case IB_NODE_SYSTEM_GUID_F:
    case IB_NODE_GUID_F:
    case IB_NODE_PORT_GUID_F:
    case IB_PORT_GID_PREFIX_F:
    case IB_SMINFO_GUID_F:
        g_string_append_printf(text, "0x%016" PRIx64, mad_get_field64(data->bytes, 0, field));
        break;
    default:
        g_string_append_printf(text, field == IB_PORT_CAPMASK_F ? "0x%x" : "%u", mad_get_field(data->bytes, 0, field));
    }
}

static void describe_attribute(GString *text, Smp *smp)
{
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        if (layouts[i].attribute != smp->attribute)
            continue;
        for (enum MAD_FIELDS field = layouts[i].first; field < layouts[i].end; field++)
            describe_field(text, &smp->data, field);
        if (layouts[i].first == IB_NO_FIELD) {
            g_string_append(text, " data=");
            for (size_t at = 0; at < SMP_DATA_BYTES; at++)
                g_string_append_printf(text, "%02x", smp->data.bytes[at]);
        }
    }
}

static void describe_smp(GString *text, Smp *smp)
{
    if (smp->route.lid == 0) {
        g_string_append(text, " path=0");
        for (unsigned hop = 1; hop <= smp->route.hops; hop++)
            g_string_append_printf(text, ",%u", smp->route.path[hop]);
    }
    if (smp->route.m_key)
        g_string_append(text, " m_key=masked");
    if (smp->method != UMAD_METHOD_GET)
        describe_attribute(text, smp);
}

/* Records are left out: several kinds hold keys. */
static void describe_sa(GString *text, const uint8_t *mad, size_t size)
{
    struct umad_sa_packet wire;

    memcpy(&wire, mad, offsetof(struct umad_sa_packet, data));
    g_string_append_printf(text, " components=0x%" PRIx64 " bytes=%zu", be64toh(wire.comp_mask), size);
}

char *mad_describe(const uint8_t *mad, size_t size)
{
    MadHeader header;
    uint16_t status = 0;
    Smp smp;

    if (!mad_header_decode(mad, size, &header))
        return g_strdup_printf("class=malformed bytes=%zu", size);

    GString *text = g_string_new(NULL);

    g_string_printf(text, "class=%s method=%s attribute=%s(0x%x) modifier=0x%x tid=0x%08x status=0x%x",
                    umad_class_str(header.mgmt_class), umad_method_str(header.mgmt_class, header.method),
                    umad_attribute_str(header.mgmt_class, htobe16(header.attribute)), header.attribute, header.modifier,
                    header.tid, header.status);
    if (smp_decode(mad, size, &smp, &status))
        describe_smp(text, &smp);
    else if (header.mgmt_class == UMAD_CLASS_SUBN_ADM && size >= offsetof(struct umad_sa_packet, data))
        describe_sa(text, mad, size);
    return g_string_free(text, FALSE);
}
