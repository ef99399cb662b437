/* Hosts, socket addresses, and the authority and path of a URL. */
#pragma once

#include <sys/socket.h>

/* The host of HOST, HOST:PORT or [IPV6]:PORT, without brackets. The caller frees it. */
char *authority_get_host(const char *authority);
bool address_is_loopback(const struct sockaddr *address);
/* Whether `text` needs no escaping as a URL's host and port, or as its path. */
bool is_plain_authority(const char *text);
bool is_plain_path(const char *text);
