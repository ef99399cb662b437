#include "core/base/embedded.h"

#include "core/base/text.h"

const struct embedded_file *embedded_find(const struct embedded_file *files, const char *name)
{
    for (const struct embedded_file *file = files; file->name != nullptr; file++) {
        if (text_equals(file->name, name))
            return file;
    }
    return nullptr;
}
