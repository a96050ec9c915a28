#include "api/fabric/guid2lid.h"

#include "config/guid_table.h"

GArray *guid2lid_parse(const char *name, GBytes *text, GPtrArray *warnings)
{
    g_autoptr(GArray) rows = guid_table_parse(name, text, 2, UINT16_MAX, warnings);
    GArray *lids = g_array_sized_new(FALSE, FALSE, sizeof(GuidLids), rows->len);

    for (unsigned i = 0; i < rows->len; i++) {
        GuidRow row = g_array_index(rows, GuidRow, i);

        g_array_append_val(lids, ((GuidLids){row.guid, (uint16_t)row.values[0], (uint16_t)row.values[1]}));
    }
    return lids;
}

GBytes *guid2lid_reply(const GArray *lids, unsigned imported, const GArray *conflicts, bool is_dry_run)
{
    unsigned known = lids->len - imported - conflicts->len;
    json_t *rows = json_array();

    for (unsigned i = 0; i < conflicts->len; i++) {
        const GuidLids *line = &g_array_index(conflicts, GuidLids, i);

        json_array_append_new(rows, json_pack("{so si si}", "guid", json_guid(line->guid), "first_lid", line->first,
                                              "last_lid", line->last));
    }
    return reply_new(
        EXIT_DONE,
        json_pack("{sb si si so}", "dry_run", is_dry_run, "imported", imported, "known", known, "conflicts", rows),
        "%s %u of %u ports. On record already: %u. Left out, as invalid or against a record: %u.",
        is_dry_run ? "Dry run: would import" : "Imported", imported, lids->len, known, conflicts->len);
}
