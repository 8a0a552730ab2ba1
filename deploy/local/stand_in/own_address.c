// Preloaded into the containers of stand-in nodes, whose pods share one network namespace. It makes the pod's
// address stand for the wildcard and for localhost, and shows it as the interface eth0.
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INTERFACE "eth0"
#define INTERFACE_FLAGS (IFF_UP | IFF_RUNNING | IFF_BROADCAST | IFF_MULTICAST)
#define POD_NETWORK_MASK 0xffff0000

static struct in_addr own;

__attribute__((constructor)) static void read_own_address(void) {
    char text[INET_ADDRSTRLEN] = {0};
    int file = open("/etc/pod-address", O_RDONLY | O_CLOEXEC);
    if (file >= 0 && read(file, text, sizeof text - 1) > 0)
        inet_pton(AF_INET, text, &own);
    close(file);
}

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static int is_local(in_addr_t address) {
    return address == htonl(INADDR_ANY) || address == htonl(INADDR_LOOPBACK);
}

static void use_own(int socket, union address *address) {
    if (address->any.sa_family == AF_INET) {
        address->v4.sin_addr = own;
        return;
    }
    int off = 0;
    setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    address->v6.sin6_addr = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), own.s_addr}};
}

// Returns false for what is not an IP address.
static int translate(int socket, union address *to, const struct sockaddr *from, socklen_t length) {
    if (!own.s_addr || !from || length > sizeof *to ||
        (from->sa_family != AF_INET && from->sa_family != AF_INET6))
        return 0;
    memcpy(to, from, length);
    const struct in6_addr *v6 = &to->v6.sin6_addr;
    if (from->sa_family == AF_INET ? is_local(to->v4.sin_addr.s_addr)
        : IN6_IS_ADDR_V4MAPPED(v6) ? is_local(v6->s6_addr32[3])
                                   : IN6_IS_ADDR_UNSPECIFIED(v6) || IN6_IS_ADDR_LOOPBACK(v6))
        use_own(socket, to);
    return 1;
}

int bind(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    union address translated;
    int is_ip = translate(socket, &translated, address.__sockaddr__, length);
    return (int)syscall(SYS_bind, socket, is_ip ? &translated.any : address.__sockaddr__, length);
}

static int is_datagram(int socket) {
    int type = 0;
    getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_DGRAM;
}

int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t length) {
    union address translated;
    if (!translate(socket, &translated, address.__sockaddr__, length))
        return (int)syscall(SYS_connect, socket, address.__sockaddr__, length);
    // The source too, or a node that is cut off could still call out. It fails harmlessly if already bound.
    union address source = {.any.sa_family = translated.any.sa_family};
    int on = 1;
    setsockopt(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
    use_own(socket, &source);
    syscall(SYS_bind, socket, &source, length);
    int result = (int)syscall(SYS_connect, socket, &translated, length);
    // There is no default route, which programs learn their address from by connecting a UDP socket.
    if (result < 0 && errno == ENETUNREACH && is_datagram(socket)) {
        use_own(socket, &translated);
        result = (int)syscall(SYS_connect, socket, &translated, length);
    }
    return result;
}

static struct sockaddr_in address_of(in_addr_t address) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = address};
}

int getifaddrs(struct ifaddrs **list) {
    struct interface {
        struct ifaddrs entry;
        struct sockaddr_in address, mask;
    } *only = malloc(sizeof *only);
    if (!only)
        return -1;
    *only = (struct interface){{.ifa_name = INTERFACE,
                                .ifa_flags = INTERFACE_FLAGS,
                                .ifa_addr = (struct sockaddr *)&only->address,
                                .ifa_netmask = (struct sockaddr *)&only->mask},
                               address_of(own.s_addr),
                               address_of(htonl(POD_NETWORK_MASK))};
    *list = &only->entry;
    return 0;
}

unsigned if_nametoindex(const char *name) {
    return !strcmp(name, INTERFACE) || !strcmp(name, "lo");
}

static int list_interfaces(struct ifconf *list) {
    if (list->ifc_req && list->ifc_len >= (int)sizeof(struct ifreq)) {
        *list->ifc_req = (struct ifreq){.ifr_name = INTERFACE};
        *(struct sockaddr_in *)&list->ifc_req->ifr_addr = address_of(own.s_addr);
    }
    list->ifc_len = sizeof(struct ifreq);
    return 0;
}

// What is not answered here is answered for the loopback interface.
static int describe_interface(int socket, unsigned long request, struct ifreq *interface) {
    strcpy(interface->ifr_name, "lo");
    int result = (int)syscall(SYS_ioctl, socket, request, interface);
    strcpy(interface->ifr_name, INTERFACE);
    if (request == SIOCGIFFLAGS)
        interface->ifr_flags = INTERFACE_FLAGS;
    else if (request == SIOCGIFADDR || request == SIOCGIFNETMASK)
        *(struct sockaddr_in *)&interface->ifr_addr =
            address_of(request == SIOCGIFADDR ? own.s_addr : htonl(POD_NETWORK_MASK));
    return result;
}

int ioctl(int file, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == SIOCGIFCONF)
        return list_interfaces(argument);
    if (request >= SIOCGIFFLAGS && request <= SIOCGIFINDEX && !strcmp(argument, INTERFACE))
        return describe_interface(file, request, argument);
    return (int)syscall(SYS_ioctl, file, request, argument);
}
