#include "core/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Sufficient for any file name, and leaves space in the message for the cause. */
constexpr int CONTEXT_BYTES = 400;

int error_set(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof(err->message), format, arguments);
    va_end(arguments);
    err->code = code;
    return -1;
}

int error_from_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    char context[CONTEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);

    char errno_text[128];
    enum error_code code = cause == ENOSPC || cause == EDQUOT ? ERROR_NO_SPACE : ERROR_SYSTEM;
    return error_set(err, code, "%s: %s", context,
                     strerror_r(cause, errno_text, sizeof(errno_text)));
}

int error_prefix(struct error *err, const char *format, ...)
{
    char context[CONTEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof(context), format, arguments);
    va_end(arguments);

    struct error cause = *err;
    return error_set(err, cause.code, "%s: %s", context, cause.message);
}
