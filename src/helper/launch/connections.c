#include "connections.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#define WORD_DIGITS 8

static bool read_hex(const char **text, size_t digits, uint32_t *number) {
    char copy[WORD_DIGITS + 1] = "";
    if (strspn(*text, "0123456789ABCDEF") < digits)
        return false;
    memcpy(copy, *text, digits);
    *number = (uint32_t)strtoul(copy, NULL, 16);
    *text += digits;
    return true;
}

static bool skip(const char **text, char separator) {
    return **text == separator && ++*text;
}

// The kernel prints each word of an address as the number that this machine takes it for.
static bool read_endpoint(const char **text, char address[INET6_ADDRSTRLEN], int *port) {
    struct in6_addr words = {0};
    size_t count = 0;
    while (count < COUNT_OF(words.s6_addr32) && read_hex(text, WORD_DIGITS, &words.s6_addr32[count]))
        count++;
    uint32_t number;
    if ((count != 1 && count != 4) || !skip(text, ':') || !read_hex(text, 4, &number) || !skip(text, ' '))
        return false;
    *port = (int)number;
    if (count == 1 || IN6_IS_ADDR_V4MAPPED(&words))
        return inet_ntop(AF_INET, &words.s6_addr32[count - 1], address, INET6_ADDRSTRLEN);
    return inet_ntop(AF_INET6, &words, address, INET6_ADDRSTRLEN);
}

bool connection_parse(struct connection *connection, const char *line) {
    line += strspn(line, " 0123456789");
    uint32_t state;
    return skip(&line, ':') && skip(&line, ' ') &&
           read_endpoint(&line, connection->local, &connection->local_port) &&
           read_endpoint(&line, connection->remote, &connection->remote_port) && read_hex(&line, 2, &state) &&
           state != TCP_SYN_SENT && state != TCP_CLOSE && state != TCP_LISTEN;
}
