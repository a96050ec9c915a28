#include "command/reply.h"

#include "base/message.h"
#include "base/text.h"
#include "proto/control.pb-c.h"

GBytes *reply_new(unsigned exit_status, json_t *json, const char *format, ...)
{
    Pb__Reply reply = PB__REPLY__INIT;
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;

    reply.exit_status = exit_status;
    reply.message = message;
    reply.json = text;
    GBytes *bytes = message_pack(&reply.base);

    free(text);
    json_decref(json);
    return bytes;
}

json_t *json_text(const char *text)
{
    const char *end = text;

    while (g_ascii_isprint(*end))
        end++;
    if (!*end) /* As nearly all are. A listing has tens of thousands. */
        return json_stringn_nocheck(text, (size_t)(end - text));
    g_autofree char *printable = text_printable(text);

    return json_string(printable);
}

json_t *json_document(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    return json_string(valid);
}

json_t *json_guid(uint64_t guid)
{
    char text[] = "0x0000000000000000";

    for (char *digit = text + sizeof text - 2; guid; guid >>= 4)
        *digit-- = "0123456789abcdef"[guid & 0xf];
    return json_stringn_nocheck(text, sizeof text - 1);
}

json_t *json_time(int64_t unix_s)
{
    g_autoptr(GDateTime) time = unix_s ? g_date_time_new_from_unix_utc(unix_s) : NULL;
    g_autofree char *stamp = time ? g_date_time_format_iso8601(time) : NULL;

    return stamp ? json_string(stamp) : json_null();
}
