#include "config/cluster_list.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "config/number.h"

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"
#define IPV4_IN_IPV6 "::ffff:"

static bool is_word(const char *text, size_t room)
{
    return *text && strlen(text) < room && text[strspn(text, NAME_CHARACTERS)] == '\0';
}

static bool set_name(ClusterMember *member, const char *flag, const char *name, GError **error)
{
    if (!is_word(name, sizeof member->name))
        return error_set(error, "%s: \"%s\" is no member name; use 1 to %d letters, digits, '.', '_' or '-'", flag,
                         name, MEMBER_NAME_BYTES - 1);
    g_strlcpy(member->name, name, sizeof member->name);
    return true;
}

static bool set_address(ClusterMember *member, const char *address)
{
    const char *colon = strrchr(address, ':');
    uint64_t port = 0;

    if (!colon || !number_parse(colon + 1, 10, 1, UINT16_MAX, &port))
        return false;

    bool is_bracketed = address[0] == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(address + is_bracketed, (size_t)(colon - address) - (is_bracketed ? 2 : 0));

    member->port = (uint16_t)port;
    return g_strlcpy(member->host, host, sizeof member->host) < sizeof member->host &&
           (is_bracketed ? g_hostname_is_ip_address(host) : is_word(host, sizeof member->host));
}

bool http_address_parse(const char *address, ClusterMember *place, GError **error)
{
    bool is_split = set_address(place, address);

    if (is_split && g_str_equal(place->host, "localhost"))
        g_strlcpy(place->host, "127.0.0.1", sizeof place->host);
    return (is_split && g_hostname_is_ip_address(place->host)) ||
           error_set(error, "--http: \"%s\" is no address and port; write it as 127.0.0.1:7472 or [::]:7472", address);
}

bool cluster_entry_parse(const char *source, const char *entry, ClusterMember *member, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(entry, "=", 2);

    *member = (ClusterMember){0};
    if (g_strv_length(parts) != 2 || !set_address(member, g_strstrip(parts[1])))
        return error_set(error,
                         "%s: \"%s\" is not NAME=HOST:PORT; write it as sm1=10.0.0.1:7471, or with an IPv6 "
                         "address as sm1=[fd00::1]:7471",
                         source, entry);
    return set_name(member, source, g_strstrip(parts[0]), error);
}

/* One spelling for each host, as far as that can be told without the DNS. */
static char *canonical_host(const char *host)
{
    struct addrinfo *found = NULL;
    char numeric[NI_MAXHOST] = "";

    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) == 0) {
        getnameinfo(found->ai_addr, found->ai_addrlen, numeric, sizeof numeric, NULL, 0, NI_NUMERICHOST);
        freeaddrinfo(found);
    }
    if (g_str_has_prefix(numeric, IPV4_IN_IPV6) && strchr(numeric, '.'))
        return g_strdup(numeric + strlen(IPV4_IN_IPV6));
    if (*numeric)
        return g_strdup(numeric);
    g_autofree char *name = g_ascii_strdown(host, (gssize)strlen(host) - g_str_has_suffix(host, "."));

    return g_strdup(g_str_equal(name, "localhost") ? "127.0.0.1" : name);
}

static bool have_same_address(const ClusterMember *a, const ClusterMember *b)
{
    g_autofree char *host_a = canonical_host(a->host), *host_b = canonical_host(b->host);

    return a->port == b->port && g_str_equal(host_a, host_b);
}

bool cluster_has_room(const char *source, const Cluster *cluster, const ClusterMember *member, GError **error)
{
    FOR_EACH_MEMBER (seat, cluster) {
        const ClusterMember *other = &cluster->members[seat];

        if (strcmp(other->name, member->name) == 0)
            return error_set(error, "%s: %s is listed twice; give each member a name of its own", source, member->name);
        if (have_same_address(other, member))
            return error_set(error, "%s: %s and %s have the same address; give each a host or port of its own", source,
                             other->name, member->name);
    }
    return cluster_size(cluster) < CLUSTER_MAX_MEMBERS ||
           error_set(error, "%s: more than %d members; three or five are enough", source, CLUSTER_MAX_MEMBERS);
}

static bool add_member(Cluster *cluster, const char *entry, GError **error)
{
    ClusterMember member;

    if (!cluster_entry_parse("--cluster", entry, &member, error) ||
        !cluster_has_room("--cluster", cluster, &member, error))
        return false;
    cluster->members[cluster->count++] = member;
    return true;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const ClusterMember *)left)->name, ((const ClusterMember *)right)->name);
}

static bool find_self(Cluster *cluster, const char *name, GError **error)
{
    g_autofree char *self = name ? g_strdup(name) : g_strndup(g_get_host_name(), strcspn(g_get_host_name(), "."));

    for (cluster->self = 0; cluster->self < cluster->count; cluster->self++)
        if (strcmp(cluster->members[cluster->self].name, self) == 0)
            return true;
    return error_set(error, "--cluster does not list \"%s\", %s; give --name with one of the names in the list", self,
                     name ? "this member's name" : "this host's name");
}

bool cluster_list_parse(const char *list, const char *name, Cluster *cluster, GError **error)
{
    *cluster = (Cluster){.count = list ? 0 : 1};
    if (!list)
        return set_name(&cluster->members[0], "--name", name ? name : "local", error);

    g_auto(GStrv) entries = g_strsplit(list, ",", -1);

    for (char **entry = entries; *entry; entry++)
        if (!add_member(cluster, *entry, error))
            return false;
    qsort(cluster->members, cluster->count, sizeof cluster->members[0], compare_names);
    return find_self(cluster, name, error);
}
