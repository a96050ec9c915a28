#include "mad/node_info.h"

#include <infiniband/mad.h>

SmpData node_info_make(NodeType type, uint64_t guid, uint8_t port_count)
{
    SmpData data = {0};

    mad_set_field(data.bytes, 0, IB_NODE_TYPE_F, type);
    mad_set_field(data.bytes, 0, IB_NODE_NPORTS_F, port_count);
    mad_set_field64(data.bytes, 0, IB_NODE_GUID_F, guid);
    return data;
}
