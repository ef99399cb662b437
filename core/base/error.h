/* A function that can fail returns 0 or -1 (or a pointer or nullptr), and describes a failure in a
 * `struct error` whose message can be shown to the user. */
#pragma once

enum error_code {
    ERROR_NONE,
    ERROR_BAD_INPUT,   /* a file that cannot be used */
    ERROR_BAD_REQUEST, /* an invalid parameter or option */
    ERROR_NOT_FOUND,
    ERROR_NOT_READY, /* requested before its analysis has finished */
    ERROR_TOO_NEW,   /* stored data written by a later release */
    ERROR_NO_SPACE,
    ERROR_CANCELLED,
    ERROR_SYSTEM,
    ERROR_CONFLICT,     /* conflicts with existing state, such as a name in use */
    ERROR_TOO_MANY,     /* too many concurrent requests of this kind; retryable */
    ERROR_BUSY,         /* the daemon is at capacity; retryable */
    ERROR_UPSTREAM,     /* a request to another server failed */
    ERROR_MEMORY_LIMIT, /* it exceeds --max-memory-bytes even without concurrent tasks */
    /* Special cases of ERROR_BAD_INPUT, from import_files(). The catalogue stores these codes. */
    ERROR_UNSUPPORTED_FORMAT, /* content of no supported format, including an empty file */
    ERROR_OTHER_DATA, /* well-formed but not an input: JSON without events, or a fused trace */
};

static inline bool error_is_bad_input(enum error_code code)
{
    return code == ERROR_BAD_INPUT || code == ERROR_UNSUPPORTED_FORMAT || code == ERROR_OTHER_DATA;
}

struct error {
    enum error_code code;
    char message[1024];
};

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))

/* These return -1, so that `return error_set(...)` ends a function. */
int error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3);
/* Appends ": " and the text of errno. */
int error_from_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);
/* Prepends context, such as a file name, and ": " to the message. */
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);
