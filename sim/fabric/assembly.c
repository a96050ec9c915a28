#include "fabric/assembly.h"

#include "base/error.h"
#include "fabric/firmware/firmware.h"
#include "fabric/hardware/link.h"
#include "fabric/hardware/power.h"
#include "fabric/linux/linux.h"

bool fab_power_on(Fab *fab, GError **error)
{
    if (fab_node_count(fab) == 0)
        return error_set(error, "there is no node; give the output of ibnetdiscover, or a shape such as \"ft2 8\"");
    for (unsigned i = 0; i < fab_node_count(fab); i++) {
        fab_firmware_install(fab_node_at(fab, i));
        fab_linux_install(fab_node_at(fab, i));
        fab_node_reset(fab_node_at(fab, i));
    }
    for (unsigned i = 0; i < fab_node_count(fab); i++)
        FOR_EACH_PORT (port, fab_node_at(fab, i))
            fab_link_train(port);
    return true;
}
