#include "server/http/tls.h"

#include "core/base/memory.h"
#include "server/base/log.h"

#include <gnutls/x509.h>
#include <stdio.h>
#include <string.h>

constexpr int MAX_PEM_BYTES = 1000000;

static char *read_pem(const char *flag, const char *path, struct error *err)
{
    SCOPED_FILE FILE *file = fopen(path, "re");
    if (file == nullptr) {
        error_from_errno(err, "%s: cannot open %s", flag, path);
        return nullptr;
    }
    SCOPED_FREE char *text = xcalloc(MAX_PEM_BYTES + 1, 1);
    if (fread(text, 1, MAX_PEM_BYTES, file) == 0 && ferror(file)) {
        error_from_errno(err, "%s: cannot read %s", flag, path);
        return nullptr;
    }
    return TAKE_POINTER(text);
}

static gnutls_datum_t text_to_datum(char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

/* Identifies a key pair. */
struct key_id {
    unsigned char bytes[64];
    size_t length;
};

static int check_certificate(const char *path, char *text, struct key_id *id, struct error *err)
{
    gnutls_datum_t pem = text_to_datum(text);
    gnutls_x509_crt_t certificate = nullptr;
    id->length = sizeof(id->bytes);
    int code = gnutls_x509_crt_init(&certificate);
    if (code == 0)
        code = gnutls_x509_crt_import(certificate, &pem, GNUTLS_X509_FMT_PEM);
    if (code == 0)
        code = gnutls_x509_crt_get_key_id(certificate, 0, id->bytes, &id->length);
    if (code == 0 && gnutls_x509_crt_get_expiration_time(certificate) < time(nullptr))
        log_event(LEVEL_ERROR, nullptr, "the certificate in %s has expired", path);
    gnutls_x509_crt_deinit(certificate);
    if (code != 0)
        return error_set(err, ERROR_BAD_REQUEST, "--tls-cert: %s contains no PEM certificate: %s",
                         path, gnutls_strerror(code));
    return 0;
}

/* GnuTLS's own comparison with the certificate lets a wrong Ed25519 key pass. */
static int check_key(const char *path, char *text, const struct key_id *expected, struct error *err)
{
    if (strstr(text, "ENCRYPTED") != nullptr)
        return error_set(err, ERROR_BAD_REQUEST,
                         "--tls-key: %s needs a passphrase; `openssl pkey` writes it without one",
                         path);
    gnutls_datum_t pem = text_to_datum(text);
    gnutls_x509_privkey_t key = nullptr;
    struct key_id id = {.length = sizeof(id.bytes)};
    int code = gnutls_x509_privkey_init(&key);
    if (code == 0)
        code = gnutls_x509_privkey_import2(key, &pem, GNUTLS_X509_FMT_PEM, nullptr, 0);
    if (code == 0)
        code = gnutls_x509_privkey_get_key_id(key, 0, id.bytes, &id.length);
    gnutls_x509_privkey_deinit(key);
    if (code != 0)
        return error_set(err, ERROR_BAD_REQUEST, "--tls-key: %s contains no usable PEM key: %s",
                         path, gnutls_strerror(code));
    if (id.length != expected->length || memcmp(id.bytes, expected->bytes, id.length) != 0)
        return error_set(err, ERROR_BAD_REQUEST,
                         "--tls-key: %s is not the key of the first certificate in --tls-cert",
                         path);
    return 0;
}

int tls_load(const char *certificate_path, const char *key_path, char **certificate, char **key,
             struct error *err)
{
    struct key_id id = {};
    *certificate = read_pem("--tls-cert", certificate_path, err);
    if (*certificate == nullptr || check_certificate(certificate_path, *certificate, &id, err) != 0)
        return -1;
    *key = read_pem("--tls-key", key_path, err);
    return *key != nullptr ? check_key(key_path, *key, &id, err) : -1;
}
