// For a learner whose /etc/hosts is not ours.
//
// Cluster DNS keeps a miss for up to 30 s, so asking for an address a moment too early would cost that long.
// CoreDNS caches by name and record type, and for any type it tells "no such name" from "no such record". So
// we ask whether a name exists with a private-use type, a new one each time, and for its address only then.
#include <ffdl/helper/launch.h>

#include <arpa/inet.h>
#include <netdb.h>
#include <poll.h>
#include <resolv.h>
#include <string.h>

#define FIRST_PRIVATE_TYPE 65280
#define PRIVATE_TYPES 255
// Then the address is asked for anyway, in case another server never says yes.
#define PROBE_PATIENCE SECONDS(5)
#define TROUBLE_AFTER SECONDS(10)
#define FIRST_PAUSE 20
#define LONGEST_PAUSE 250 // so that a type is used again only after a miss has left the cache

static bool may_exist(struct resolver *resolver, const char *host) {
    const char *own_namespace = _res.dnsrch[0];
    struct in6_addr address;
    if (!own_namespace || inet_pton(strchr(host, ':') ? AF_INET6 : AF_INET, host, &address) == 1)
        return true;
    unsigned char answer[NS_PACKETSZ];
    int type = FIRST_PRIVATE_TYPE + (int)(resolver->probes++ % PRIVATE_TYPES);
    return res_querydomain(host, own_namespace, ns_c_in, type, answer, sizeof answer) >= 0 ||
           h_errno != HOST_NOT_FOUND;
}

static bool gives_address(const char *host, const char *address, struct error *error) {
    struct addrinfo hints = {.ai_family = strchr(address, ':') ? AF_INET6 : AF_INET,
                             .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(host, NULL, &hints, &found);
    if (failure)
        return error_set(error, "%s", gai_strerror(failure));
    char given[NI_MAXHOST] = "";
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (getnameinfo(each->ai_addr, each->ai_addrlen, given, sizeof given, NULL, 0, NI_NUMERICHOST) != 0 ||
            !text_equal(given, address))
            break;
    freeaddrinfo(found);
    return text_equal(given, address) || error_set(error, "it gives %s", given);
}

static void complain(const struct storage_observer *observer, const struct peer *peer, const char *why) {
    autofree char *message = text_format(
        "The name %s does not yet give its pod's address, %s (%s). An old answer can last 30 s; "
        "if this lasts longer, check the cluster's DNS, and that no NetworkPolicy keeps this pod from it.",
        text_or(peer->host, ""), text_or(peer->address, ""), why);
    observer->on_trouble(observer->context, &(struct trouble){REASON_PEER_UNRESOLVED, message});
}

static bool await_peer(struct resolver *resolver, const struct peer *peer, int64_t since,
                       const struct storage_observer *observer) {
    const char *host = text_or(peer->host, "");
    for (int pause = FIRST_PAUSE; !observer->is_cancelled(observer->context);
         pause = LESSER(2 * pause, LONGEST_PAUSE)) {
        struct error why = {0};
        if ((time_monotonic() - since >= PROBE_PATIENCE || may_exist(resolver, host)) &&
            gives_address(host, text_or(peer->address, ""), &why))
            return true;
        if (time_monotonic() - since >= TROUBLE_AFTER)
            complain(observer, peer, text_or(why.message, "no such name"));
        poll(NULL, 0, pause);
    }
    return false;
}

bool peers_await(struct resolver *resolver, const struct own_pod *pod, const struct order *order,
                 const struct storage_observer *observer) {
    autotexts before = resolver->resolved;
    resolver->resolved = (struct texts){0};
    int64_t since = time_monotonic();
    const struct peer *own = pod_own_peer(pod, order);
    bool is_cancelled = false;
    // A lookup cannot be cancelled, so keep it short. The setting is this thread's alone.
    res_init();
    _res.retrans = _res.retry = 1;
    FOR_EACH (peer, order->peers) {
        // The kubelet has put the pod's own name in its /etc/hosts.
        if (peer == own)
            continue;
        autofree char *pair = text_format("%s %s", text_or(peer->host, ""), text_or(peer->address, ""));
        if (texts_contain(&before, pair) || await_peer(resolver, peer, since, observer))
            texts_append(&resolver->resolved, pair);
        else
            is_cancelled = true;
    }
    return !is_cancelled;
}
