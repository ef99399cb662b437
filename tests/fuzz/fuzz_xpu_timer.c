/* xpu_timer's files. The input is up to three of them, with SEPARATOR between: those that are
 * companions are stored, and joined to the first if that is a timeline. */
#include "core/analysis/analyse.h"
#include "core/analysis/companions/companion.h"
#include "core/base/embedded.h"
#include "tests/fuzz/protobuf_check.h"

#define SEPARATOR "===="

constexpr int MAX_FILES = 3;

static void store_and_join(const struct trace *companion, struct trace *timeline)
{
    if (companion->info.join_key == nullptr &&
        !text_equals(companion->info.format, "matmul_shapes"))
        return;
    static sqlite3 *db;
    struct error err = {};
    if (db == nullptr) {
        sqlite3_open(":memory:", &db);
        require(db_exec(db, embedded_find(embedded_schema, "companion/xpu_timer.sql")->bytes,
                        &err) == 0,
                "cannot create the tables", err.message);
    }
    const struct companion_handler *handler =
        companion_find_handler(companion->companion_type->kind);
    bool may_join =
        timeline != nullptr && timeline->info.join_key != nullptr && handler->join != nullptr;
    require(db_exec(db, "BEGIN", &err) == 0, "cannot begin a transaction", err.message);
    DB_WRITER(writer, db);
    handler->write(companion->companion, &writer);
    require(db_writer_finish(&writer, &err) == 0 &&
                (!may_join || handler->join(db, timeline, &err) == 0) &&
                db_exec(db, "ROLLBACK", &err) == 0,
            "a companion that cannot be used", err.message);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct trace *timeline = nullptr;
    for (int i = 0; i < MAX_FILES && length > 0; i++) {
        const uint8_t *end = memmem(bytes, length, SEPARATOR, strlen(SEPARATOR));
        size_t file_bytes = end != nullptr ? (size_t)(end - bytes) : length;
        struct trace *file = import_checked(bytes, file_bytes, 0);
        if (file != nullptr && file->companion_type != nullptr)
            store_and_join(file, timeline);
        if (file != nullptr && file->companion_type == nullptr && i == 0)
            timeline = file;
        else if (file != nullptr)
            trace_free(file);
        size_t used_bytes = end != nullptr ? file_bytes + strlen(SEPARATOR) : length;
        bytes += used_bytes;
        length -= used_bytes;
    }
    if (timeline == nullptr)
        return 0;
    const char *violation = find_invariant_violation(timeline);
    require(violation == nullptr, "an invariant violated by a join", violation);
    struct error err;
    (void)trace_analyse(timeline, nullptr, &err);
    trace_free(timeline);
    return 0;
}
