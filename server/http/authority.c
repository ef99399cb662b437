#include "server/http/authority.h"

#include "core/base/memory.h"
#include "core/base/text.h"

#include <ctype.h>
#include <netinet/in.h>

char *authority_get_host(const char *authority)
{
    if (authority[0] == '[')
        return xstrndup(authority + 1, strcspn(authority + 1, "]"));
    return xstrndup(authority, strcspn(authority, ":"));
}

bool address_is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET) {
        const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)address;
        return ntohl(ipv4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    return address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static bool has_only_characters(const char *text, const char *punctuation)
{
    while (isalnum((unsigned char)*text) ||
           (*text != '\0' && strchr(punctuation, *text) != nullptr))
        text++;
    return *text == '\0';
}

bool is_plain_authority(const char *text)
{
    if (*text == '\0' || *text == ':' || !has_only_characters(text, "-._:[]"))
        return false;
    const char *after_host = text + strcspn(text, text[0] == '[' ? "]" : ":[]");
    if (text[0] == '[' && *after_host++ != ']')
        return false;
    int64_t port;
    return *after_host == '\0' || (*after_host == ':' && text_to_int64(after_host + 1, &port) &&
                                   port > 0 && port <= UINT16_MAX);
}

bool is_plain_path(const char *text)
{
    return (*text == '\0' || *text == '/') && has_only_characters(text, "-._~/%@+") &&
           strstr(text, "//") == nullptr && strstr(text, "/./") == nullptr &&
           strstr(text, "/..") == nullptr;
}
