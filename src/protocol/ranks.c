// What the peers of an order say of ranks.
#include <ffdl/protocol/order.h>

#include <string.h>

struct membership order_membership(const struct order *order) {
    struct membership membership = {order->learner, .pods = (int64_t)order->peers.count};
    FOR_EACH (peer, order->peers)
        membership.learners += text_equal(peer->role, ROLE_OF_LEARNERS);
    return membership;
}

// The learners' StatefulSet has the name of the Service.
char *peer_name(const struct order *order, const struct peer *peer) {
    const char *host = text_or(peer->host, ""), *dot = strchr(host, '.');
    if (!dot || !text_equal(peer->role, ROLE_OF_LEARNERS) || !text_starts_with(host, dot + 1))
        return text_copy(host);
    return text_format("%s-%td%s", dot + 1, peer - order->peers.items, dot);
}
