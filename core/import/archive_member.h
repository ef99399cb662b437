/* Extracts the traces and companions of an archive, and skips its other files. */
#pragma once

#include "core/codec/archive.h"
#include "core/import/import.h"

constexpr int MEMBER_IS_UNSUPPORTED = -2;

/* Copies the archive's current member, whose name is in `options`. One that cannot be used fails
 * with ERROR_BAD_INPUT as soon as that is detected, so a checkpoint or a decompression bomb is
 * never copied in full. If its format is unsupported, the result is MEMBER_IS_UNSUPPORTED in place
 * of -1. */
[[nodiscard]] int archive_copy_supported_member(struct archive_reader *archive,
                                                const struct import_options *options,
                                                const struct sink *sink, struct error *err);
