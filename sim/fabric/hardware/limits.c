#include "fabric/hardware/limits.h"

#include "base/error.h"
#include "fabric/inspect.h"
#include "fabric/wire.h"

static const char *const speed_names[] = {"SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR"};

#define LIMIT(name) #name, offsetof(FabLimits, name)

static const struct {
    const char *name;
    size_t offset;
    uint32_t least, most;
} ranges[] = {
    {LIMIT(lft_cap), 1, FIRST_MLID},
    {LIMIT(mft_cap), 0, 0x4000},
    {LIMIT(pkey_cap), 1, 512},
    {LIMIT(enforcement_cap), 0, 512},
    {LIMIT(guid_cap), 1, 255},
    {LIMIT(mtu), 1, 5},
    {LIMIT(vls), 1, 5},
    {LIMIT(speed), FAB_SDR, FAB_NDR},
    {LIMIT(width), 1, 12},
    {LIMIT(capabilities), 0, UINT32_MAX},
    {LIMIT(enhanced_port0), 0, 1},
    {LIMIT(optimized_sl2vl), 0, 1},
    {LIMIT(ext_port_info), 0, 1},
    {LIMIT(junk), 0, 1},
    {LIMIT(hides_speeds), 0, 1},
    {LIMIT(forgets), 0, 15},
    {LIMIT(lid_ffff), 0, 1},
    {LIMIT(needs_reset), 0, 1},
    {LIMIT(refuses_mft_top), FAB_MFT_TOP_TAKEN, FAB_MFT_TOP_SPOILS_SET},
    {LIMIT(vl15_buffer), 1, 65536},
    {LIMIT(firmware_us), 0, 60000000},
    {LIMIT(traps), FAB_TRAPS_ONCE, FAB_TRAPS_REPEATED},
    {LIMIT(hides_port0_state), 0, 1},
    {LIMIT(activates_itself), 0, 1},
    {LIMIT(refuses_above_top), 0, 1},
    {LIMIT(busy), 0, UINT32_MAX},
    {LIMIT(busy_percent), 0, 100},
    {LIMIT(busy_attribute), 0, UINT16_MAX},
    {LIMIT(busy_method), 0, METHOD_SET},
    {LIMIT(port0_us), 0, 60000000},
    {LIMIT(sl2vl_us), 0, 60000000},
    {LIMIT(slow_attribute), 0, UINT16_MAX},
    {LIMIT(slow_us), 0, 60000000},
};

FabLimits fab_default_limits(FabNodeType type)
{
    enum { TRAPS = 1 << 3, SYSTEM_GUID = 1 << 11, SECOND_MASK = 1 << 15, MASK_NOTICES = 1 << 22 };
    bool is_switch = type == FAB_SWITCH;

    return (FabLimits){.lft_cap = FIRST_MLID,
                       .mft_cap = 4096,
                       .pkey_cap = is_switch ? 8 : 64,
                       .enforcement_cap = 32,
                       .guid_cap = is_switch ? 1 : 32,
                       .mtu = 5,
                       .vls = 4,
                       .speed = FAB_HDR,
                       .width = 4,
                       .capabilities = TRAPS | FAB_CAP_SL_MAPPING | SYSTEM_GUID | FAB_CAP_EXTENDED_SPEEDS |
                                       SECOND_MASK | (is_switch ? FAB_CAP_MFT_TOP : MASK_NOTICES | FAB_CAP_REREGISTER),
                       .optimized_sl2vl = 1,
                       .ext_port_info = 1,
                       .vl15_buffer = is_switch ? 8 : 64,
                       .firmware_us = 10,
                       .traps = is_switch ? FAB_TRAPS_REPEATED : FAB_TRAPS_LIMITED};
}

const char *fab_speed_name(FabSpeed speed)
{
    return speed_names[speed];
}

bool fab_speed_parse(const char *name, uint32_t *speed)
{
    for (uint32_t i = 0; i < G_N_ELEMENTS(speed_names); i++)
        if (g_ascii_strcasecmp(name, speed_names[i]) == 0) {
            *speed = i;
            return true;
        }
    return false;
}

static bool check_range(size_t row, uint64_t value, GError **error)
{
    return (value >= ranges[row].least && value <= ranges[row].most) ||
           error_set(error, "%s is out of range; use a number from %u to %u", ranges[row].name, ranges[row].least,
                     ranges[row].most);
}

bool fab_limits_assign(FabLimits *limits, const char *assignment, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(assignment, "=", 2);
    g_autoptr(GString) names = g_string_new(NULL);

    for (size_t row = 0; row < G_N_ELEMENTS(ranges); row++) {
        g_string_append_printf(names, " %s", ranges[row].name);
        if (!parts[0] || !parts[1] || !g_str_equal(parts[0], ranges[row].name))
            continue;
        if (g_str_equal(parts[0], "speed") && fab_speed_parse(parts[1], &limits->speed))
            return true;
        char *end = NULL;
        uint64_t value = g_ascii_strtoull(parts[1], &end, 0);
        if (!check_range(row, *end || end == parts[1] ? UINT64_MAX : value, error))
            return false;
        G_STRUCT_MEMBER(uint32_t, limits, ranges[row].offset) = (uint32_t)value;
        return true;
    }
    return error_set(error, "\"%s\" sets no limit; use NAME=VALUE with one of:%s", assignment, names->str);
}

bool fab_limits_check(const FabLimits *limits, GError **error)
{
    for (size_t row = 0; row < G_N_ELEMENTS(ranges); row++)
        if (!check_range(row, G_STRUCT_MEMBER(uint32_t, limits, ranges[row].offset), error))
            return false;
    return true;
}
