#include "hosts.h"

#include <ctype.h>
#include <string.h>

#define OUR_MARK " # ffdl"

// A pod on its node's network has the node's host name, which is the node's name or the first part of that.
static void add_node_names(struct buffer *hosts, const char *node) {
    buffer_printf(hosts, " %s", node);
    if (isalpha((unsigned char)*node) && strchr(node, '.'))
        buffer_printf(hosts, " %.*s", (int)strcspn(node, "."), node);
}

// Every spelling that the search list would complete. The host name and the full name are the pod's own,
// whatever its rank: frameworks ask the system for those, and tell them to each other.
static void add_peer(struct buffer *hosts, const struct order *order, const struct peer *peer,
                     const char *domain) {
    const char *host = text_or(peer->host, "");
    autofree char *name = peer_name(order, peer);
    const char *service_part = domain ? strstr(domain, ".svc.") : NULL;
    buffer_printf(hosts, "%s\t", text_or(peer->address, ""));
    if (service_part) {
        int length = (int)(service_part - domain);
        buffer_printf(hosts, "%s.%s %s.%.*s.svc %s.%.*s ", host, domain, name, length, domain, name, length,
                      domain);
    }
    buffer_printf(hosts, "%s %.*s", name, (int)strcspn(host, "."), host);
    if (peer->port_block)
        add_node_names(hosts, text_or(peer->node, ""));
    buffer_append_text(hosts, OUR_MARK "\n");
}

char *hosts_with_peers(const char *old, const struct order *order, const char *domain) {
    struct buffer hosts = {0};
    autofree char *lines = text_copy(old);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (*line && !text_ends_with(line, OUR_MARK))
            buffer_printf(&hosts, "%s\n", line);
    FOR_EACH (peer, order->peers)
        add_peer(&hosts, order, peer, domain);
    return buffer_take(&hosts);
}

static void add_line_without(struct buffer *hosts, char *line, const char *name) {
    autobuffer kept = {0};
    size_t words = 0;
    for (char *word; (word = strsep(&line, " \t")) && *word != '#';)
        if (*word && strcasecmp(word, name) != 0)
            buffer_printf(&kept, "%s%s", words++ ? " " : "", word);
    if (words > 1)
        buffer_printf(hosts, "%s\n", kept.data);
}

char *hosts_with_own_name(const char *old, const char *name, const char *address) {
    struct buffer hosts = {0};
    autofree char *lines = text_copy(old);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        if (text_ends_with(line, OUR_MARK))
            buffer_printf(&hosts, "%s\n", line);
        else
            add_line_without(&hosts, line, name);
    }
    buffer_printf(&hosts, "%s\t%s" OUR_MARK "\n", address, name);
    return buffer_take(&hosts);
}
